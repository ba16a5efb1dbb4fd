package counters

import (
	"encoding/binary"
	"hash/adler32"
	"math"
	"time"
)

const (
	magic = "SDQCNT1\x00"
	// The totals and four series, the two lengths, the samples and the checksum.
	recordSize = len(magic) + 8*(int(totals)+4*5) + 2*(4+4*keptSamples) + 4
)

func (f *Figures) series() [4]*Series {
	return [...]*Series{&f.Processing, &f.Waiting, &f.Fast.Series, &f.Slow.Series}
}

// encode has a fixed size, so that the file never needs another block.
func (f *Figures) encode() []byte {
	be := binary.BigEndian
	out := append(make([]byte, 0, recordSize), magic...)
	for _, n := range f.Totals {
		out = be.AppendUint64(out, n)
	}
	for _, s := range f.series() {
		for _, n := range [...]uint64{s.Count, uint64(s.Min), uint64(s.Max), uint64(s.First), math.Float64bits(s.Average)} {
			out = be.AppendUint64(out, n)
		}
	}
	for _, kept := range [...][]float32{f.Fast.kept(), f.Slow.kept()} {
		out = be.AppendUint32(out, uint32(len(kept)))
		for _, sample := range kept {
			out = be.AppendUint32(out, math.Float32bits(sample))
		}
		out = out[:len(out)+4*(keptSamples-len(kept))]
	}
	return be.AppendUint32(out, adler32.Checksum(out))
}

func decode(data []byte) (f Figures, valid bool) {
	be := binary.BigEndian
	if !isRecord(data, magic, recordSize) {
		return f, false
	}
	data = data[len(magic):]
	next := func() (n uint64) {
		n, data = be.Uint64(data), data[8:]
		return n
	}
	for i := range f.Totals {
		f.Totals[i] = next()
	}
	for _, s := range f.series() {
		*s = Series{next(), time.Duration(next()), time.Duration(next()), time.Duration(next()), math.Float64frombits(next())}
	}
	for _, class := range [...]*Class{&f.Fast, &f.Slow} {
		class.recent = make([]float32, min(be.Uint32(data), keptSamples))
		for i := range class.recent {
			class.recent[i] = math.Float32frombits(be.Uint32(data[4+4*i:]))
		}
		data = data[4+4*keptSamples:]
	}
	return f, true
}

// isRecord checks the frame that the counters and the trend share.
func isRecord(data []byte, magic string, size int) bool {
	return len(data) == size && string(data[:len(magic)]) == magic &&
		binary.BigEndian.Uint32(data[size-4:]) == adler32.Checksum(data[:size-4])
}
