package rule

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/fslinux"
)

// patience is longer than a healthy process holds a lock, unless it is parking thousands of jobs.
const patience = 250 * time.Millisecond

// Locker takes the locks that a consumer meets on its way to a job, one at a time. It waits a moment for
// each, but only once for a holder that does not let go. It is safe for many goroutines.
type Locker struct {
	d *queuedir.Dir

	mu    sync.Mutex
	stuck map[Subject]bool
}

// NewLocker touches nothing on disk.
func NewLocker(d *queuedir.Dir) *Locker { return &Locker{d: d, stuck: map[Subject]bool{}} }

// Lock locks a subject's byte of ext/lock, or fails with *Busy. Close unlocks.
func (l *Locker) Lock(ctx context.Context, subject Subject) (*executor.File, error) {
	file, err := l.d.Disk.OpenOrCreate(records.LockPath)
	if err != nil {
		return nil, err
	}
	try := func() error { return tryByte(file, fslinux.Exclusive, records.HashLock(subject.Number()), subject) }
	if err = try(); IsBusy(err) && !l.isStuck(subject) {
		waiting, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		if err = WhileBusy(waiting, try); errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			err = &Busy{subject}
		}
	}
	l.setStuck(subject, IsBusy(err))
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Taken reports whether anyone holds the lock that a Locker takes for a subject.
func Taken(d *queuedir.Dir, subject Subject) bool {
	file, err := d.Disk.Open(records.LockPath, fslinux.ReadOnly)
	if err != nil {
		return false // whoever tries the lock meets the error
	}
	defer file.Close()
	taken, _ := file.Locked(records.HashLock(subject.Number()).Span())
	return taken
}

func (l *Locker) isStuck(subject Subject) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.stuck[subject]
}

func (l *Locker) setStuck(subject Subject, stuck bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if stuck {
		l.stuck[subject] = true
	} else {
		delete(l.stuck, subject)
	}
}
