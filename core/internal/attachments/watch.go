package attachments

import (
	"context"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// watch tells waiters when their jobs leave ready/, through which a job passes on its way to being finished. All of
// a handle's waiters share one inotify instance, since a user has few, and one goroutine while there are any.
type watch struct {
	d *queuedir.Dir

	turn    gate.Gate
	watcher fslinux.Watcher
	shards  map[names.Shard]bool
	waiters map[names.JobID][]*waiter
	stop    context.CancelFunc // ends the goroutine
	stopped chan struct{}      // closed when the last one has ended
}

type waiter struct {
	id      names.JobID
	left    chan names.Name // the name that the job had, or the zero name if events were lost
	watched bool
}

// patience is how long to wait for an event. With inotify, only the removal of a delayed job brings none.
func (w *waiter) patience(looks int) time.Duration {
	if w.watched {
		return 5 * time.Second
	}
	return min(2*time.Millisecond<<min(looks, 8), 200*time.Millisecond)
}

func (w *waiter) wake(left names.Name) {
	select {
	case w.left <- left:
	default:
	}
}

func newWatch(d *queuedir.Dir) watch { return watch{d: d, turn: gate.New()} }

// join returns a waiter that misses nothing from now on, unless no inotify instance or watch is free.
func (w *watch) join(id names.JobID) *waiter {
	w.turn.Hold()
	defer w.turn.Leave()
	joined := &waiter{id: id, left: make(chan names.Name, 1), watched: w.cover(w.d.Format.Shard(id))}
	if !joined.watched {
		return joined
	}
	if len(w.waiters) == 0 {
		ctx, stop := context.WithCancel(context.Background())
		stopped := make(chan struct{})
		go w.dispatch(ctx, w.stopped, stopped)
		w.stop, w.stopped = stop, stopped
	}
	w.waiters[id] = append(w.waiters[id], joined)
	return joined
}

func (w *watch) cover(shard names.Shard) bool {
	if w.watcher == nil {
		watcher, err := w.d.Sys.Watch()
		if err != nil {
			return false
		}
		w.watcher, w.shards, w.waiters = watcher, map[names.Shard]bool{}, map[names.JobID][]*waiter{}
	}
	if !w.shards[shard] {
		_, err := w.d.Disk.Watch(w.watcher, "ready/"+shard.String())
		w.shards[shard] = err == nil
	}
	return w.shards[shard]
}

func (w *watch) leave(leaving *waiter) {
	if !leaving.watched {
		return
	}
	w.turn.Hold()
	defer w.turn.Leave()
	rest := slices.DeleteFunc(w.waiters[leaving.id], func(other *waiter) bool { return other == leaving })
	w.waiters[leaving.id] = rest
	if len(rest) == 0 {
		delete(w.waiters, leaving.id)
	}
	if len(w.waiters) == 0 {
		w.stop()
	}
}

// dispatch first waits for the goroutine before it, since only one may wait on a watcher. After an error the waiters
// are left to their timers.
func (w *watch) dispatch(ctx context.Context, previous <-chan struct{}, stopped chan<- struct{}) {
	defer close(stopped)
	if previous != nil {
		<-previous
	}
	for w.watcher.Wait(ctx) == nil && ctx.Err() == nil {
		events, err := w.watcher.Drain()
		if err != nil {
			return
		}
		w.deliver(events)
	}
}

// deliver passes over a claim or a renewal, after which the job is still there.
func (w *watch) deliver(events []fslinux.Event) {
	w.turn.Hold()
	defer w.turn.Leave()
	left := map[names.JobID]names.Name{}
	for _, event := range events {
		name, isJob := names.ParseFile(event.Name)
		switch {
		case event.Kind == fslinux.Overflow:
			for id := range w.waiters {
				left[id] = names.Name{}
			}
		case !isJob || w.waiters[name.ID] == nil:
		case event.Kind == fslinux.Vanished:
			left[name.ID] = name
		default:
			delete(left, name.ID)
		}
	}
	for id, name := range left {
		for _, waiter := range w.waiters[id] {
			waiter.wake(name)
		}
	}
}

func (w *watch) close() {
	if w.stopped != nil {
		<-w.stopped
	}
	if w.watcher != nil {
		_ = w.watcher.Close()
	}
}
