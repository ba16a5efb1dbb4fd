package attachments

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

// followPause is how often a reader that has caught up looks for more.
const followPause = 50 * time.Millisecond

// LogRequest says what to read. Package core documents the fields.
type LogRequest struct {
	Attempt uint32
	Tail    int64
	Follow  bool
}

// LogReader reads a job's log. It is for one goroutine.
type LogReader struct {
	d       *queuedir.Dir
	request LogRequest
	job     catalog.Entry // as last seen; its state is 0 once it has left the queue
	attempt uint32
	log     *logFile // of that attempt, once it has one
	notice  []byte   // to be read before any more of it
}

// OpenLog fails with ErrNotFound if there is no such log, and none to wait for.
func OpenLog(ctx context.Context, d *queuedir.Dir, id names.JobID, request LogRequest) (*LogReader, error) {
	r := &LogReader{d: d, request: request, attempt: request.Attempt}
	if err := r.find(ctx, id); err != nil {
		return nil, err
	}
	candidates := []uint32{request.Attempt}
	if request.Attempt == 0 {
		candidates, r.attempt = loggedAttempts(r.job.Name), max(r.job.Name.Attempt, 1)
	}
	for _, attempt := range candidates {
		log, err := openLogFile(d, id, attempt, request.Tail)
		if err == nil {
			r.log, r.attempt = log, attempt
			return r, nil
		} else if !errs.Absent(err) {
			return nil, err
		}
	}
	switch {
	case request.Follow && !r.ended():
		return r, nil
	case request.Attempt != 0:
		return nil, errs.New(errs.ErrNotFound, "job %s has no log of attempt %d", id, request.Attempt)
	}
	return nil, errs.New(errs.ErrNotFound, "job %s has no log", id)
}

func (r *LogReader) find(ctx context.Context, id names.JobID) error {
	return r.d.Catalog.WithJob(ctx, id, func(job catalog.Entry) error {
		r.job = job
		return nil
	})
}

// attemptOver reports whether nothing more will be added to the log of r.attempt.
func (r *LogReader) attemptOver() bool {
	job := r.job.Name
	return isFinished(job.State) || job.Attempt > r.attempt || job.Attempt == r.attempt && job.State != names.Leased
}

func isFinished(state names.State) bool {
	return state == names.Receipt || state == names.Dead || state == 0
}

// ended reports whether there is nothing to wait for.
func (r *LogReader) ended() bool {
	job := r.job.Name
	if r.request.Attempt != 0 {
		return r.attemptOver() || r.attempt > job.MaxAttempts
	}
	return isFinished(job.State) && r.attempt >= job.Attempt
}

// Read waits for more only under Follow. Bytes that have been dropped come as a line that says so.
func (r *LogReader) Read(ctx context.Context, p []byte) (int, error) {
	for len(p) > 0 {
		if n, err := r.readWritten(p); n > 0 || err != nil {
			return n, err
		}
		if !r.request.Follow || r.ended() { // the job was looked at before the log, so that is whole
			return 0, io.EOF
		}
		if r.attemptOver() {
			r.Close()
			r.log, r.attempt = nil, r.attempt+1
		} else if err := r.pause(ctx); err != nil {
			return 0, err
		}
	}
	return 0, nil
}

func (r *LogReader) readWritten(p []byte) (n int, err error) {
	if r.log == nil {
		if r.log, err = openLogFile(r.d, r.job.Name.ID, r.attempt, 0); err != nil {
			return 0, errs.IgnoreAbsent(err)
		}
	}
	if len(r.notice) == 0 {
		atStart := r.log.offset == 0
		n, dropped, err := r.log.read(p)
		if dropped == 0 {
			return n, err
		}
		if !atStart {
			r.notice = append(r.notice, '\n')
		}
		r.notice = fmt.Appendf(r.notice, "[steadq: %d bytes are not kept]\n", dropped)
	}
	n = copy(p, r.notice)
	r.notice = r.notice[n:]
	return n, nil
}

// pause waits a little, and looks at the job again. That is one stat for as long as it keeps its name.
func (r *LogReader) pause(ctx context.Context) error {
	if err := gate.Sleep(ctx, followPause); err != nil {
		return err
	}
	if same, err := r.d.Disk.Exists(r.job.Path); same || err != nil {
		return err
	}
	err := r.find(ctx, r.job.Name.ID)
	if errors.Is(err, errs.ErrNotFound) {
		r.job.Name.State = 0
		return nil
	}
	return err
}

// Close may be repeated.
func (r *LogReader) Close() {
	if r.log != nil {
		r.log.file.Close()
	}
}
