package counters

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	// A handle adds its figures to the file when they are this old, or this many.
	flushAge, flushCount = 100 * time.Millisecond, 256
	// lockWait bounds how long a stopped process can hold up a Close or a Read.
	lockWait = 2 * time.Second
)

// The files that all processes add to.
var (
	Path      = names.Path{Dir: records.Dir, File: "counters"}
	TrendPath = names.Path{Dir: records.Dir, File: "trend"}
)

// Recorder collects one handle's figures. It is safe for many goroutines.
type Recorder struct {
	disk *executor.Executor
	sys  fslinux.System

	mu        sync.Mutex
	pending   Figures
	events    int
	flushedAt time.Duration // on the boot clock
}

// New touches nothing on disk.
func New(disk *executor.Executor) *Recorder { return &Recorder{disk: disk, sys: disk.Sys} }

// Count adds one to a total.
func (r *Recorder) Count(total Total) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending.Totals[total]++
	r.events++
}

// Observe counts a committed transition. If timed, took is how long a claimed job had been due, or how
// long an acked one had been leased.
func (r *Recorder) Observe(t ticket.Transition, took time.Duration, timed bool) {
	total, counted := totalOf(t)
	if !counted {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events++
	r.pending.Totals[total]++
	switch {
	case total == Timeouts && t.To.State == names.Dead:
		r.pending.Totals[Buries]++
	case total == Claims:
		r.pending.Waiting = r.pending.Waiting.then(seriesOf(took))
	case timed:
		r.pending.processed(took)
	}
}

func totalOf(t ticket.Transition) (total Total, counted bool) {
	if t.To.State == names.Dead && t.Operation != ticket.Reap {
		return Buries, true
	}
	switch t.Operation {
	case ticket.Enqueue:
		return Puts, true
	case ticket.Claim:
		return Claims, true
	case ticket.Acknowledge:
		return Acks, true
	case ticket.RetryNow, ticket.RetryLater:
		return Retries, true
	case ticket.Renew:
		return Renewals, true
	case ticket.Reap:
		return Timeouts, true
	case ticket.Remove, ticket.Move:
		return Removals, t.From.State != names.Receipt
	}
	return 0, false
}

// FlushIfDue never waits.
func (r *Recorder) FlushIfDue() {
	if !r.hasPending() {
		return
	}
	now := r.sys.Boottime()
	r.mu.Lock()
	due := r.events > 0 && (r.flushedAt == 0 || now-r.flushedAt >= flushAge || r.events >= flushCount)
	if due {
		r.flushedAt, r.events = now, 1
	}
	r.mu.Unlock()
	if due {
		r.flush(0)
	}
}

// Flush adds all that is pending to the file.
func (r *Recorder) Flush() {
	if r.hasPending() {
		r.flush(lockWait)
	}
}

func (r *Recorder) hasPending() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.events > 0
}

// flush with a wait outlasts a holder of the lock that is suspended, by replacing the file that it has
// locked. Only the figures that the holder had in hand are lost.
func (r *Recorder) flush(wait time.Duration) {
	err := poll(wait, func() (bool, error) {
		file, err := r.open()
		if err != nil {
			return false, err
		}
		defer file.Close()
		if locked, err := file.TryLock(fslinux.Exclusive, fslinux.Span{}); !locked {
			return false, err
		}
		return r.addTo(file, true)
	})
	if !errors.Is(err, context.DeadlineExceeded) {
		return
	}
	if file, err := r.open(); err == nil {
		defer file.Close()
		_, _ = r.addTo(file, false)
	}
}

// open makes the file if it is missing.
func (r *Recorder) open() (*executor.File, error) {
	file, err := r.disk.Open(Path, fslinux.ReadWrite)
	if !errs.Absent(err) {
		return file, err
	}
	err = r.disk.WriteFile(Path, new(Figures).encode(), executor.Advisory|executor.Exclusive)
	if err != nil && !errors.Is(err, syscall.EEXIST) {
		return nil, err
	}
	return r.disk.Open(Path, fslinux.ReadWrite)
}

func poll(wait time.Duration, try func() (done bool, err error)) error {
	if done, err := try(); done || err != nil || wait == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	return gate.Poll(ctx, try)
}

// addTo replaces the file unless the caller has its lock, which guards the trend too.
func (r *Recorder) addTo(file *executor.File, locked bool) (done bool, err error) {
	data, info, err := file.ReadAll()
	if err != nil && !errors.Is(err, errs.ErrCorrupt) || info.Links == 0 {
		return false, err
	}
	figures, valid := decode(data)
	// The file's own time says when a step has passed, so looking costs no call.
	if now := r.sys.Now(); !info.Modified.Truncate(trendStep).Equal(now.Truncate(trendStep)) {
		_ = r.extendTrend(Point{info.Modified, figures.Totals}, now) // or else it has a gap
	}
	r.mu.Lock()
	figures.join(&r.pending)
	r.pending, r.events = Figures{}, 0
	r.mu.Unlock()
	return true, r.overwrite(file, locked && valid && info.Links == 1, figures.encode())
}

// overwrite writes in place only over a valid record that has this one name. A file that a backup links
// to, or that a crash has made a name of something else, is replaced instead.
func (r *Recorder) overwrite(file *executor.File, inPlace bool, record []byte) error {
	if !inPlace {
		return r.disk.WriteFile(file.Path, record, executor.Advisory)
	}
	_, err := file.WriteAt(record, 0)
	return err
}

func (r *Recorder) extendTrend(last Point, now time.Time) error {
	file, err := r.disk.Open(TrendPath, fslinux.ReadWrite)
	if err != nil {
		return r.disk.WriteFile(TrendPath, trend{}.hold(last, now).encode(), executor.Advisory)
	}
	defer file.Close()
	data, info, _ := file.ReadAll() // what cannot be read starts again
	t, valid := decodeTrend(data)
	return r.overwrite(file, valid && info.Links == 1, t.hold(last, now).thin().encode())
}

// Read returns the figures of all processes, this one's latest included.
func (r *Recorder) Read() (figures Figures, err error) {
	err = r.read(func(f Figures, _ time.Time) { figures = f })
	return figures, err
}

// Trend returns the totals at some times from the queue's creation until now, oldest first.
func (r *Recorder) Trend(created time.Time) ([]Point, error) {
	t, last := trend{{At: created}}, Point{At: created}
	err := r.read(func(f Figures, changed time.Time) {
		data, _ := r.disk.ReadFile(TrendPath) // what cannot be read has no points
		points, _ := decodeTrend(data)
		for _, p := range points {
			t = t.add(p)
		}
		last = Point{changed, f.Totals}
	})
	return t.hold(last, r.sys.Now()), err
}

// read calls use under the lock, unless there are no figures.
func (r *Recorder) read(use func(f Figures, changed time.Time)) error {
	r.Flush()
	file, err := r.disk.Open(Path, fslinux.ReadOnly)
	if err != nil {
		return errs.IgnoreAbsent(err)
	}
	defer file.Close()
	// Without the lock a write may tear the record, which its checksum then shows.
	_ = poll(lockWait, func() (bool, error) { return file.TryLock(fslinux.Shared, fslinux.Span{}) })
	data, info, err := file.ReadAll()
	if figures, valid := decode(data); valid {
		use(figures, info.Modified)
	} else if errors.Is(err, errs.ErrCorrupt) {
		return nil
	}
	return err
}
