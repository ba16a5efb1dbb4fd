// Package order tells a consumer what to do next: which job is first, which leases have run out and
// which delayed jobs are due. It is only a view. The rename decides, and a view can be dropped at any time.
package order

import (
	"context"
	"math"
	"time"

	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	// maxDue bounds the reaping and promoting that shares one set of barriers.
	maxDue = 256
	// scansBeforeWatching spares a one-shot command inotify, which takes milliseconds to close.
	scansBeforeWatching = 2
	// Without inotify, a busy view spends at most a tenth of its time scanning, and an idle one a fiftieth.
	busyScanShare, idleScanShare = 10, 50
	minPoll                      = 50 * time.Millisecond
	// maxSleep bounds a wait for a time, because timers follow neither a clock that is set nor a suspend.
	maxSleep   = time.Second
	watchRetry = time.Minute
)

// View is one consumer's sorted view of a queue. Its goroutines get different jobs from it.
type View struct {
	*queuedir.Dir
	newestFirst bool
	waiting     gate.Gate // held by the one goroutine that waits on the watcher
	gate        gate.Gate // guards the rest

	ready, leased, delayed window
	farBuckets             []names.Bucket // sorted: the delayed buckets that have not been read

	front     []names.Path // the jobs of frontText that have not been offered yet
	frontText string

	valid     bool
	scans     int
	scannedAt time.Duration // on the boot clock, like the next two
	scanCost  time.Duration
	watchAt   time.Duration // when to ask for inotify again
	watcher   fslinux.Watcher
	watched   map[fslinux.WatchID]string
	wake      context.CancelFunc // tells the waiter that the windows have changed
}

// New returns a view that has read nothing yet.
func New(d *queuedir.Dir, newestFirst bool) *View {
	return &View{Dir: d, newestFirst: newestFirst, waiting: gate.New(), gate: gate.New(), wake: func() {}}
}

// Close frees the inotify instance.
func (v *View) Close() {
	v.gate.Hold()
	defer v.gate.Leave()
	v.stopWatching()
}

// Request is one search for a job, over several calls of Next.
type Request struct {
	Waits bool // the caller will wait if there is none, so inotify is worth having
	// PreferReady puts off reaping and promoting while there is a ready job, for a caller that has done its share.
	PreferReady bool
	Front       string // from the settings
	// JustLooked says that the caller had a job from Next an instant ago, so the first pick needs no refresh.
	JustLooked bool
	scanned    bool
}

// LookAgain says that a job has just moved, to a name that the view may not have seen.
func (r *Request) LookAgain() { r.scanned = false }

// Pick is what to do next: to move the Due jobs if there are any, else to claim Ready if it is set.
type Pick struct {
	Due   []names.Path // expired leases and due jobs
	Ready names.Path
}

// Next removes the first things to do from the view and returns them. A zero Pick means that the
// queue had nothing at some moment during the request.
func (v *View) Next(ctx context.Context, r *Request) (Pick, error) {
	if err := v.gate.Enter(ctx); err != nil {
		return Pick{}, err
	}
	defer v.gate.Leave()
	fresh := r.JustLooked && v.valid && v.ready.size > 0
	r.JustLooked = false
	if fresh {
		return Pick{Ready: v.popReady(r.Front)}, nil
	}
	if err := v.refresh(ctx, r); err != nil {
		return Pick{}, err
	}
	var pick Pick
	if !r.PreferReady || v.ready.size == 0 {
		floor, err := v.floor()
		if err != nil {
			return pick, err
		}
		pick.takeDue(&v.leased, uint64(v.Sys.Boottime()))
		pick.takeDue(&v.delayed, floor)
	}
	if len(pick.Due) == 0 {
		pick.Ready = v.popReady(r.Front)
	}
	return pick, nil
}

// popReady offers each job at the front once. If it is not claimed, it still has its own place.
func (v *View) popReady(front string) names.Path {
	if front != v.frontText {
		v.front, v.frontText = settings.Settings{Front: front}.FrontJobs(), front
	}
	if len(v.front) > 0 {
		first := v.front[0]
		v.front = v.front[1:]
		return first
	}
	it, _ := v.ready.pop()
	return it.path
}

func (p *Pick) takeDue(w *window, now uint64) {
	for until(w, now) == 0 && len(p.Due) < maxDue {
		it, _ := w.pop()
		p.Due = append(p.Due, it.path)
	}
}

const never = time.Duration(math.MaxInt64)

// until returns how long it is from now to a window's first time.
func until(w *window, now uint64) time.Duration {
	it, ok := w.first()
	if !ok {
		return never
	}
	return time.Duration(min(it.key.time()-min(it.key.time(), now), math.MaxInt64-1))
}

// floor reads the watermark only if there is a delayed job to compare it with.
func (v *View) floor() (uint64, error) {
	if v.delayed.size == 0 {
		return 0, nil
	}
	return v.Wall.Peek()
}

// Note tells the view of names that the caller has just made, or has taken and could not deal with.
func (v *View) Note(paths ...names.Path) {
	if len(paths) == 0 {
		return
	}
	v.gate.Hold()
	defer v.gate.Leave()
	for _, path := range paths {
		if v.valid && v.noteFile(path) != nil {
			v.valid = false
		}
	}
	v.wake()
}

// Wait returns when Next may have something, or after limit. It fails when ctx ends.
func (v *View) Wait(ctx context.Context, limit time.Duration) error {
	if err := v.waiting.Enter(ctx); err != nil {
		return err
	}
	defer v.waiting.Leave()
	for end := time.Now().Add(limit); ; {
		if done, err := v.nap(ctx, max(time.Until(end), 0)); done || err != nil {
			return err
		}
	}
}

// nap sleeps until something changes or a time comes, unless there is work already.
func (v *View) nap(ctx context.Context, limit time.Duration) (done bool, err error) {
	if err := v.gate.Enter(ctx); err != nil {
		return false, err
	}
	err = v.refresh(ctx, &Request{Waits: true, scanned: true})
	var sleep time.Duration
	if err == nil && v.ready.size == 0 {
		sleep, err = v.sleepTime()
	}
	sleep = min(sleep, limit)
	nap, cancel := context.WithTimeout(ctx, sleep)
	defer cancel()
	watcher := v.watcher
	v.wake = cancel
	v.gate.Leave()
	if err != nil || sleep == 0 {
		return true, err
	}
	if watcher == nil || watcher.Wait(nap) != nil {
		<-nap.Done()
	}
	return watcher == nil, ctx.Err()
}

func (v *View) sleepTime() (time.Duration, error) {
	floor, err := v.floor()
	sleep := min(until(&v.leased, uint64(v.Sys.Boottime())), until(&v.delayed, floor))
	if v.watcher == nil {
		return min(sleep, max(minPoll, idleScanShare*v.scanCost)), err
	}
	return min(sleep, maxSleep), err
}
