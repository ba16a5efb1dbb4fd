package schedule

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/wall"
)

const (
	// maxVisits is how many schedules are fired side by side, which lets them share their barriers.
	maxVisits = 32

	// reloadEvery is the safety net for schedules that came unannounced, as from a backup.
	reloadEvery = time.Minute

	// A visit that failed, or found the schedule locked, is repeated after a wait that doubles.
	firstRetry, maxRetry = 20 * time.Millisecond, 2 * time.Second
	// refusedPause is the wait of all schedules once the queue has refused a job.
	refusedPause = time.Second
)

// refusesJobs reports whether a failure would meet every other schedule too.
func refusesJobs(err error) bool { return errors.Is(err, errs.ErrDraining) || errs.Exhausted(err) }

// Report says what [Schedules.FireDue] did.
type Report struct {
	Fired     int
	Exhausted bool // the budget ran out while some were due
}

// FireDue fires the times that came by a cutoff. It passes over a schedule that another process is at,
// and goes on after a failure, the first of which it returns. The budget is checked between rounds.
func (s Schedules) FireDue(ctx context.Context, cutoff time.Time, budget recovery.Budget) (r Report, failure error) {
	begun := s.e.Sys.Boottime()
	agenda, err := engine.Call(s.e, s.agenda)
	if err != nil {
		return r, err
	}
	isLater := func(h hint) bool { return h.due > wall.Nanos(cutoff) }
	due := slices.DeleteFunc(agenda, isLater)
	for first := true; len(due) > 0 && ctx.Err() == nil; first = false {
		r.Exhausted = r.Fired >= budget.Ops || !first && s.e.Sys.Boottime()-begun >= budget.Time
		if r.Exhausted {
			break
		}
		round := make([]visited, min(len(due), maxVisits, budget.Ops-r.Fired))
		s.e.Sys.Parallel(len(round), func(i int) { round[i] = s.visit(ctx, due[i], cutoff) })
		due = due[len(round):]
		for _, v := range round {
			r.Fired += v.fired
			if v.fired > 0 && v.next.file != "" && !isLater(v.next) {
				due = append(due, v.next)
			}
			if !errs.IsAny(v.err, errBusy, errs.ErrDraining) {
				failure = cmp.Or(failure, v.err)
			}
		}
		if slices.ContainsFunc(round, func(v visited) bool { return refusesJobs(v.err) }) {
			break
		}
	}
	return r, cmp.Or(failure, ctx.Err())
}

// watcher is the state of one call of Watch.
type watcher struct {
	Schedules
	trouble func(error)
	changed *executor.Followed[string]

	agenda   []hint        // by time
	seen     string        // what changedPath held when the agenda was loaded
	reloadAt time.Duration // on the boot clock, as is the next
	resumeAt time.Duration
	visiting map[key]hint
	retries  map[key]time.Duration // the last wait of each schedule whose visits are failing
	done     chan endedVisit
}

type endedVisit struct {
	key key
	visited
}

// Watch fires schedules as their times come, until ctx ends. It tells trouble of each failure, and tries
// again. A schedule that is held up delays no other.
func (s Schedules) Watch(ctx context.Context, trouble func(error)) {
	w := &watcher{
		Schedules: s, trouble: trouble, visiting: map[key]hint{}, retries: map[key]time.Duration{},
		changed: executor.Follow(s.e.Disk, changedPath, func(data []byte) (string, error) { return string(data), nil }),
		done:    make(chan endedVisit, maxVisits),
	}
	defer w.changed.Close()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for ctx.Err() == nil {
		select {
		case ended := <-w.done:
			w.endVisit(ended)
		case <-timer.C:
		case <-ctx.Done():
		}
		if err := s.e.Run(w.refresh); err != nil {
			trouble(err)
		}
		timer.Reset(w.startVisits(ctx))
	}
	for range w.visiting {
		<-w.done
	}
}

// refresh loads the agenda again if an operator has changed a schedule.
func (w *watcher) refresh() error {
	mark, _ := w.changed.Get() // empty if it cannot be read, and then the safety net serves
	now := w.e.Sys.Boottime()
	if mark == w.seen && now < w.reloadAt {
		return nil
	}
	agenda, err := w.Schedules.agenda()
	if err == nil {
		w.agenda, w.seen, w.reloadAt = agenda, mark, now+reloadEvery
	}
	return err
}

// startVisits starts on the schedules that are due, and returns how long to sleep.
func (w *watcher) startVisits(ctx context.Context) time.Duration {
	if w.e.Sys.Boottime() < w.resumeAt {
		return gate.UntilTick()
	}
	for len(w.agenda) > 0 && len(w.visiting) < maxVisits && ctx.Err() == nil {
		h, now := w.agenda[0], w.e.Sys.Now()
		if h.due > wall.Nanos(now) {
			return time.Duration(min(h.due-wall.Nanos(now), uint64(gate.UntilTick())))
		}
		w.agenda = w.agenda[1:]
		if _, busy := w.visiting[h.key]; busy {
			w.putOff(h, gate.Tick)
			continue
		}
		w.visiting[h.key] = h
		go func() { w.done <- endedVisit{h.key, w.visit(ctx, h, now)} }()
	}
	return gate.UntilTick()
}

func (w *watcher) endVisit(v endedVisit) {
	h := w.visiting[v.key]
	delete(w.visiting, v.key)
	if v.err == nil {
		delete(w.retries, v.key)
		if v.next.file != "" {
			w.plan(v.next)
		}
		return
	}
	w.retries[v.key] = min(max(2*w.retries[v.key], firstRetry), maxRetry)
	w.putOff(h, w.retries[v.key])
	if refusesJobs(v.err) {
		w.resumeAt = w.e.Sys.Boottime() + refusedPause
	}
	if !errors.Is(v.err, errBusy) {
		w.trouble(v.err)
	}
}

func (w *watcher) putOff(h hint, wait time.Duration) {
	h.due = wall.Nanos(w.e.Sys.Now().Add(wait))
	w.plan(h)
}

func (w *watcher) plan(h hint) {
	if i, planned := slices.BinarySearchFunc(w.agenda, h, compareHints); !planned {
		w.agenda = slices.Insert(w.agenda, i, h)
	}
}
