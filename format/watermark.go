package format

import "github.com/steadq-go/steadq/names"

// A Watermark records the latest wall time that a queue has seen, so that its time never
// runs back with the clock.
type Watermark struct {
	Bucket   names.Bucket // in delayed bucket widths
	Sequence uint64       // how many times it has been replaced
}

// Encode returns the record.
func (w Watermark) Encode() []byte {
	return KindWatermark.build(func(b []byte) {
		be.PutUint64(b[16:], uint64(w.Bucket))
		be.PutUint64(b[24:], w.Sequence)
	})
}

// DecodeWatermark reads a whole watermark file.
func DecodeWatermark(b []byte) (Watermark, error) {
	if err := KindWatermark.check(b); err != nil {
		return Watermark{}, err
	}
	if err := KindWatermark.checkZero(b, gap{12, 16}); err != nil {
		return Watermark{}, err
	}
	return Watermark{Bucket: names.Bucket(be.Uint64(b[16:])), Sequence: be.Uint64(b[24:])}, nil
}
