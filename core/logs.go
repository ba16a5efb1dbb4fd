package core

import (
	"context"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/attachments"
)

// LogWriter returns the writer of this attempt's log, which keeps the last MaxLog bytes until the job is removed or
// its receipt expires. A log is advisory: it is never synced, and a write never fails.
func (l *Lease) LogWriter() io.Writer {
	l.lease.WriteLog(nil)
	return logWriter{l}
}

type logWriter struct{ l *Lease }

func (w logWriter) Write(p []byte) (int, error) {
	w.l.lease.WriteLog(p)
	return len(p), nil
}

// LogWriter is as for a [Lease].
func (t *Task) LogWriter() io.Writer { return t.lease.LogWriter() }

// LogOptions configures [Queue.OpenLog]. The zero value, or nil, is the default.
type LogOptions struct {
	// Attempt is one of the job's last ten. Default: the latest that has a log.
	Attempt uint32
	// Tail starts so many bytes before the end.
	Tail int64
	// Follow makes Read wait for the job to start and for more output, until the job is finished; or with Attempt,
	// until that is.
	Follow bool
}

// OpenLog returns a job's log, for one goroutine to read and close. ctx applies to the reads too. A line in brackets
// stands for bytes that are no longer kept. The error is [ErrNotFound] if there is no log, and none to wait for.
func (q *Queue) OpenLog(ctx context.Context, id JobID, options *LogOptions) (io.ReadCloser, error) {
	return call(q, func() (io.ReadCloser, error) {
		log, err := attachments.OpenLog(ctx, q.dir, id, attachments.LogRequest(orZero(options)))
		if err != nil {
			return nil, err
		}
		return logReader{ctx, q, log}, nil
	})
}

type logReader struct {
	ctx context.Context
	q   *Queue
	log *attachments.LogReader
}

func (r logReader) Read(p []byte) (n int, err error) {
	err = r.q.runUntilClosed(r.ctx, func(ctx context.Context) (err error) {
		n, err = r.log.Read(ctx, p)
		return err
	})
	return n, err
}

func (r logReader) Close() error {
	r.q.engine.CloseObject(r.log)
	return nil
}

// Progress is what a running attempt last said of itself. It is zero if that has said nothing.
type Progress struct {
	Fraction float64 // from 0 to 1
	Text     string
	Updated  time.Time
}

// SetProgress reports how far an attempt at a job has got, with a text of up to 1,024 bytes. It costs one write and
// no barrier. Progress is advisory, so a failure to write it is no error; a bad argument is [ErrInvalid].
func (q *Queue) SetProgress(id JobID, attempt uint32, fraction float64, text string) error {
	return q.run(func() error { return attachments.SetProgress(q.dir, id, attempt, fraction, text) })
}

// SetProgress is [Queue.SetProgress] for this attempt.
func (l *Lease) SetProgress(fraction float64, text string) error {
	name := l.lease.Snapshot().Name
	return l.q.SetProgress(name.ID, name.Attempt, fraction, text)
}

// SetProgress is [Queue.SetProgress] for this attempt.
func (t *Task) SetProgress(fraction float64, text string) error {
	return t.lease.SetProgress(fraction, text)
}

func (q *Queue) progressOf(id JobID, attempt uint32, began time.Time) Progress {
	return Progress(attachments.ReadProgress(q.dir, id, attempt, began))
}
