package attachments

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	logMagic      = "SDQLOG\x00\x00\x00\x01\x00\x00" // with the version
	logHeaderSize = 32

	// logPiece is the most that is written before the header says so. The ring is that much larger than what it
	// keeps, so a piece that is being written covers nothing that a reader trusts.
	logPiece = 32 << 10

	// keptLogs is how many of a job's last attempts keep their logs.
	keptLogs = 10

	// maxLogLimit keeps offsets far from overflowing.
	maxLogLimit = 1 << 40
)

// ring is a log's header. Byte n of the output is at n modulo the ring's size.
type ring struct{ kept, total int64 }

func (r ring) encode() []byte {
	header := binary.BigEndian.AppendUint64([]byte(logMagic), uint64(r.kept))
	return appendSum(binary.BigEndian.AppendUint64(header, uint64(r.total)))
}

func appendSum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

// checked returns what lies between the magic and the checksum of a record, if both are right.
func checked(record []byte, magic string) (body []byte, ok bool) {
	end := len(record) - crc32.Size
	if end < len(magic) || string(record[:len(magic)]) != magic {
		return nil, false
	}
	return record[len(magic):end], binary.BigEndian.Uint32(record[end:]) == crc32.ChecksumIEEE(record[:end])
}

// readRing gives the zero ring for a header that is missing, damaged or half written.
func readRing(file *executor.File) (ring, error) {
	var header [logHeaderSize]byte
	if _, err := file.ReadAt(header[:], 0); ignoreEOF(err) != nil {
		return ring{}, err
	}
	body, ok := checked(header[:], logMagic)
	if !ok {
		return ring{}, nil
	}
	r := ring{int64(binary.BigEndian.Uint64(body)), int64(binary.BigEndian.Uint64(body[8:]))}
	if r.kept < 1 || r.kept > maxLogLimit || r.total < 0 {
		return ring{}, nil
	}
	return r, nil
}

// start returns the offset of the oldest byte that is kept.
func (r ring) start() int64 { return max(r.total-r.kept, 0) }

// locate returns where in the file an offset is, and how many bytes from there are in one stretch.
func (r ring) locate(offset int64, most int) (at int64, n int) {
	size := r.kept + logPiece
	return logHeaderSize + offset%size, int(min(int64(most), size-offset%size))
}

// Log takes the output of one attempt, and keeps its end. It is safe for many goroutines. What it cannot write,
// it drops.
type Log struct {
	disk *executor.Executor
	turn gate.Gate
	file *executor.File // nil if it could not be made
	ring ring
}

// CreateLog adds to the log if there is one, since a released attempt has the number of the next.
func CreateLog(d *queuedir.Dir, lease names.Name) *Log {
	l := &Log{disk: d.Disk, turn: gate.New()}
	limits, _ := ReadLimits(d) // or else the default applies
	l.file, _ = createOrOpen(d, logPath(d, lease.ID, lease.Attempt))
	if l.file != nil {
		l.ring, _ = readRing(l.file) // or else it starts again
	}
	if l.ring == (ring{}) {
		l.ring.kept = limits.OrDefaults().MaxLog
	}
	if lease.Attempt > keptLogs {
		_ = d.Disk.Unlink(logPath(d, lease.ID, lease.Attempt-keptLogs)) // or else it is swept
	}
	return l
}

func createOrOpen(d *queuedir.Dir, path names.Path) (*executor.File, error) {
	if err := reserve.Spare(d.Disk); err != nil {
		return nil, err
	}
	file, err := d.Disk.Create(path)
	if errors.Is(err, syscall.EEXIST) {
		return d.Disk.Open(path, fslinux.ReadWrite)
	}
	return file, err
}

// Append adds output.
func (l *Log) Append(p []byte) {
	l.turn.Hold()
	defer l.turn.Leave()
	for piece := range slices.Chunk(p, logPiece) {
		if l.file == nil || reserve.Spare(l.disk) != nil || l.append(piece) != nil {
			return
		}
	}
}

func (l *Log) append(piece []byte) error {
	for len(piece) > 0 {
		at, n := l.ring.locate(l.ring.total, len(piece))
		if _, err := l.file.WriteAt(piece[:n], at); err != nil {
			return err
		}
		l.ring.total += int64(n)
		piece = piece[n:]
	}
	_, err := l.file.WriteAt(l.ring.encode(), 0)
	return err
}

// Close returns how many bytes the log holds, or 0 if it was closed before.
func (l *Log) Close() int64 {
	l.turn.Hold()
	defer l.turn.Leave()
	l.file.Close()
	held := min(l.ring.total, l.ring.kept)
	l.ring.total = 0
	return held
}

// loggedAttempts returns the attempts of a job that may have logs, latest first. One that was released counts no
// more, but has its log.
func loggedAttempts(job names.Name) (attempts []uint32) {
	for n := min(uint64(job.Attempt)+1, uint64(job.MaxAttempts)); n > 0 && n+keptLogs > uint64(job.Attempt); n-- {
		attempts = append(attempts, uint32(n))
	}
	return attempts
}

// logFile reads one attempt's log while it is being written.
type logFile struct {
	file   *executor.File
	offset int64
}

// openLogFile starts at the beginning, or so many bytes from the end.
func openLogFile(d *queuedir.Dir, id names.JobID, attempt uint32, tail int64) (*logFile, error) {
	file, err := d.Disk.Open(logPath(d, id, attempt), fslinux.ReadOnly)
	if err != nil {
		return nil, err
	}
	l := &logFile{file: file}
	if tail > 0 {
		r, _ := readRing(file) // the first read meets the same failure
		l.offset = max(r.total-tail, 0)
	}
	return l, nil
}

// read returns bytes, or else how many it had to pass over; and neither at the end.
func (l *logFile) read(p []byte) (n int, dropped int64, err error) {
	r, err := l.header()
	if err != nil || l.offset >= r.total {
		return 0, 0, err
	}
	if l.offset >= r.start() {
		at, most := r.locate(l.offset, int(min(int64(len(p)), r.total-l.offset)))
		if n, err = l.file.ReadAt(p[:most], at); n == 0 {
			return 0, 0, ignoreEOF(err) // a power cut can leave less than the header says
		}
		if r, err = l.header(); err != nil {
			return 0, 0, err
		}
	}
	dropped = r.start() - l.offset
	if dropped > 0 { // even while it was being read
		l.offset += dropped
		return 0, dropped, nil
	}
	l.offset += int64(n)
	return n, 0, nil
}

// header looks twice at one that may be half written.
func (l *logFile) header() (ring, error) {
	r, err := readRing(l.file)
	if err == nil && r == (ring{}) {
		return readRing(l.file)
	}
	return r, err
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
