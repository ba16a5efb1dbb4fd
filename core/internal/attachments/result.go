package attachments

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	resultMagic      = "SDQRSLT\x00\x00\x01\x00\x00\x00\x00\x00\x00" // with the version
	resultHeaderSize = len(resultMagic) + 8 + sha256.Size

	// bufferSize is how much of a result is held in memory, so that a small one takes a single write.
	bufferSize = 64 << 10
)

func resultHeader(size int64, digest hash.Hash) []byte {
	return digest.Sum(binary.BigEndian.AppendUint64([]byte(resultMagic), uint64(size)))
}

// Draft is the result of a lease that is not yet acked. It is safe for many goroutines. After one failure every
// call fails in the same way, so that part of a result is never taken for the whole.
type Draft struct {
	d        *queuedir.Dir
	job      names.JobID
	path     names.Path
	makeRoom func() bool

	turn      gate.Gate
	limit     int64 // 0 until it has been read
	size      int64
	digest    hash.Hash
	buffer    []byte
	file      *executor.File // in tmp/
	committed bool
	err       error
}

// NewDraft returns an empty result. On a full disk it calls makeRoom for as long as that frees something.
func NewDraft(d *queuedir.Dir, lease names.Name, makeRoom func() bool) *Draft {
	path := resultPath(d, lease)
	return &Draft{d: d, job: lease.ID, path: path, makeRoom: makeRoom, turn: gate.New(), digest: sha256.New()}
}

func (r *Draft) Write(p []byte) (int, error) {
	r.turn.Hold()
	defer r.turn.Leave()
	if r.committed {
		return 0, errs.New(errs.ErrClosed, "the result has been stored, and cannot be added to")
	}
	if r.err == nil {
		r.fail(r.write(p))
	}
	if r.err != nil {
		return 0, r.err
	}
	return len(p), nil
}

func (r *Draft) write(p []byte) error {
	if r.limit == 0 {
		limits, err := ReadLimits(r.d)
		if err != nil {
			return err
		}
		r.limit = limits.OrDefaults().MaxResult
	}
	if int64(len(p)) > r.limit-r.size {
		return errs.Configure.Errorf(errs.ErrInvalid, "it is over this queue's max-result of %d bytes", r.limit)
	}
	r.digest.Write(p)
	if len(r.buffer)+len(p) <= bufferSize {
		r.buffer, r.size = append(r.buffer, p...), r.size+int64(len(p))
		return nil
	}
	if err := r.flush(); err != nil {
		return err
	}
	r.size += int64(len(p))
	return r.writeAt(p, r.size-int64(len(p)))
}

func (r *Draft) flush() error {
	buffered := r.buffer
	r.buffer = r.buffer[:0]
	return r.writeAt(buffered, r.size-int64(len(buffered)))
}

// writeAt takes an offset in the result, which the header is before.
func (r *Draft) writeAt(p []byte, offset int64) error {
	return r.withRoom(func() (err error) {
		if r.file == nil {
			if r.file, err = r.d.Disk.CreateTemp(); err != nil {
				return err
			}
		}
		_, err = r.file.WriteAt(p, int64(resultHeaderSize)+offset)
		return err
	})
}

func (r *Draft) withRoom(do func() error) error {
	for {
		if err := do(); !errors.Is(err, errs.ErrNoSpace) || !r.makeRoom() {
			return err
		}
	}
}

// fail frees the draft's space at once, since the disk may be full.
func (r *Draft) fail(err error) {
	if err == nil {
		return
	}
	r.err, r.buffer = fmt.Errorf("cannot keep the result: %w", err), nil
	if r.file != nil {
		r.file.Discard()
		r.file = nil
	}
}

// Commit makes the result durable under the lease's token, where an ack will make it count. It may be repeated.
// After a failure the name may exist, with the whole result, but may not last. It takes the job's group, if that has
// one, and returns how many bytes this call has stored.
func (r *Draft) Commit(group string) (int64, error) {
	r.turn.Hold()
	defer r.turn.Leave()
	if r.err != nil || r.committed {
		return 0, r.err
	}
	if err := r.commit(group); err != nil {
		r.fail(err)
		return 0, r.err
	}
	r.committed = true
	return r.size, nil
}

func (r *Draft) commit(group string) error {
	if group != "" {
		err := r.withRoom(func() error { return r.d.Disk.WriteFile(memberPath(r.d, r.job, group), nil, 0) })
		if err != nil {
			return err
		}
	}
	header := resultHeader(r.size, r.digest)
	head := header
	if r.file == nil {
		head = append(head, r.buffer...)
	} else if err := r.flush(); err != nil {
		return err
	}
	if err := r.writeAt(head, -int64(resultHeaderSize)); err != nil {
		return err
	}
	if err := r.file.Sync(); err != nil {
		return err
	}
	r.file.Close()
	err := r.install()
	if errors.Is(err, syscall.EEXIST) {
		err = r.installAgain(header)
	}
	if err == nil {
		r.file, r.buffer = nil, nil
	}
	return err
}

// install makes room only for a rename that has not happened. After one that has, the full disk is the answer.
func (r *Draft) install() error {
	for {
		err := r.d.Disk.Install(r.file.Path, r.path, executor.Exclusive)
		if !errors.Is(err, errs.ErrNoSpace) {
			return err
		}
		if staged, _ := r.d.Disk.Exists(r.file.Path); !staged || !r.makeRoom() {
			return err
		}
	}
}

// installAgain deals with an earlier try at this ack, whose barrier may have failed. Another process with the same
// lease may even have acked by now, so only an identical result can take its place.
func (r *Draft) installAgain(header []byte) error {
	file, stored, err := openHeader(r.d, r.path)
	if err != nil {
		return err
	}
	file.Close()
	if !bytes.Equal(stored, header) {
		return errs.New(errs.ErrInvalid, "this lease has stored a different one already; give the same, or retry the job")
	}
	return r.d.Disk.Install(r.file.Path, r.path, 0)
}

// Discard ends and deletes a draft that is not committed. r may be nil.
func (r *Draft) Discard() {
	if r == nil {
		return
	}
	r.turn.Hold()
	defer r.turn.Leave()
	if !r.committed && r.err == nil {
		r.fail(errs.New(errs.ErrClosed, "it has been replaced, or its lease settled or closed"))
	}
}

func openHeader(d *queuedir.Dir, path names.Path) (*executor.File, []byte, error) {
	file, err := d.Disk.Open(path, fslinux.ReadOnly)
	if err != nil {
		return nil, nil, err
	}
	header := make([]byte, resultHeaderSize)
	n, err := file.ReadAt(header, 0)
	if ignoreEOF(err) != nil {
		file.Close()
		return nil, nil, err
	}
	return file, header[:n], nil
}

// Result is a stored result that matches its digest.
type Result struct {
	*io.SectionReader
	file *executor.File
}

// Close frees the descriptor.
func (r *Result) Close() { r.file.Close() }

// ErrNone says that a job was acked without a result.
var ErrNone = errors.New("no result")

// OpenResult verifies the result that a receipt's ack chose.
func OpenResult(ctx context.Context, d *queuedir.Dir, receipt catalog.Entry) (*Result, error) {
	result, err := openResult(ctx, d, resultPath(d, receipt.Name))
	if !errs.Absent(err) {
		return result, err
	}
	// A result is deleted after its receipt, so one that still has that never had any.
	switch kept, err := d.Disk.Exists(receipt.Path); {
	case err != nil:
		return nil, err
	case kept:
		return nil, ErrNone
	}
	return nil, errs.New(errs.ErrNotFound, "job %s is not in %s: its receipt has just gone", receipt.Name.ID, d.Root)
}

func openResult(ctx context.Context, d *queuedir.Dir, path names.Path) (*Result, error) {
	file, header, err := openHeader(d, path)
	if err != nil {
		return nil, err
	}
	size, digest, err := hashResult(ctx, file)
	if err == nil && !bytes.Equal(header, resultHeader(size, digest)) {
		err = errs.New(errs.ErrCorrupt, "the result %s does not match its digest", d.Disk.Abs(path.String()))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return &Result{io.NewSectionReader(file, int64(resultHeaderSize), size), file}, nil
}

func hashResult(ctx context.Context, file *executor.File) (size int64, digest hash.Hash, err error) {
	digest = sha256.New()
	buffer := make([]byte, 4<<10)
	for ctx.Err() == nil {
		n, err := file.ReadAt(buffer, int64(resultHeaderSize)+size)
		digest.Write(buffer[:n])
		size += int64(n)
		if errors.Is(err, io.EOF) {
			return size, digest, nil
		} else if err != nil {
			return 0, nil, err
		}
		if len(buffer) < bufferSize {
			buffer = make([]byte, bufferSize)
		}
	}
	return 0, nil, ctx.Err()
}
