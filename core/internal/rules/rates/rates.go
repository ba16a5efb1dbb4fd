// Package rates lets no window of time hold more claims than a rate allows: of the jobs with one key, or
// of the whole queue. Each keeps a log of its recent claims (see window).
//
// A job whose key is at its rate is given a time of its own and delayed until then, so it is out of the way
// of other keys, and nobody has to wake it. While the queue is at its rate, consumers simply wait.
package rates

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const keyKind, laneKind rule.Kind = 'r', 'q'

// PerKey is the rates of one queue's keys.
type PerKey struct {
	rule.Base
	logs
}

// NewPerKey touches nothing on disk.
func NewPerKey(d *queuedir.Dir) *PerKey { return &PerKey{logs: logs{d, rule.NewLocker(d)}} }

// Prepare implements [rule.Rule].
func (r *PerKey) Prepare(draft *store.Draft) (guard bool, err error) {
	return Of(draft.Extension.Metadata).Key != "", nil
}

// Claim implements [rule.Rule].
func (r *PerKey) Claim(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	o := Of(c.Job.Extension.Metadata)
	if o.Key == "" || c.Renews() {
		return rule.NoPermit, nil
	}
	w, err := r.open(ctx, keyKind.Of(o.Key), o.Rate)
	if err != nil {
		return nil, err
	}
	free := w.nextFree()
	if free <= w.now {
		return w.take()
	}
	to := ticket.Next(c.Job.Name, names.Delayed)
	to.NotBefore = catalog.PacedTime(w.book(to.ID, free))
	return nil, &rule.Detour{Transition: c.Job.Transition(ticket.Defer, to), Permit: booking{w, to}}
}

// book returns a time for one more waiting job. Times are spaced a little wider than the rate, so that a
// job finds room when its time comes.
//
// A job goes to the back, unless it sorts before the last that did: it is then urgent, or has lost its
// time to one that was, and goes to the front. That has a cursor too, or such jobs would all come at once.
func (w *window) book(id names.JobID, free uint64) uint64 {
	last, _ := names.ParseFile(names.SplitPath(w.Last).File)
	if w.Last != "" && w.Back > w.now {
		if waiting, _ := w.d.Disk.Exists(names.SplitPath(w.Last)); !waiting { // the line has been removed
			w.Front, w.Back, w.Last = 0, 0, ""
		}
	}
	cursor := &w.Back
	if w.Back > w.now && bytes.Compare(id[:], last.ID[:]) < 0 {
		cursor = &w.Front
	}
	gap := uint64(w.rate.Per+w.rate.Per/bookingSlack) / uint64(w.rate.Count)
	*cursor = max(free, *cursor+gap)
	return *cursor
}

// booking counts only if the job has been delayed to its time. Else another consumer has dealt with it.
type booking struct {
	*window
	to names.Name
}

func (b booking) Done(renamed bool) {
	defer b.close()
	if !renamed {
		return
	}
	if b.to.NotBefore >= b.Back {
		b.Last = b.d.Format.Path(b.to).String()
	}
	_ = b.saveLive() // or else two jobs get one time, and one of them another
}

// IsWaiting reports whether a job has been delayed by its key's rate.
func IsWaiting(job rule.Job) bool {
	return catalog.Paced(job.Name) && Of(job.Extension.Metadata).Key != ""
}

// Phases implements [rule.Rule], for the queue's logs too.
func (r *PerKey) Phases() []recovery.Phase {
	return []recovery.Phase{rule.GuardedPhase("rates", r.sweep)}
}

// PerQueue is the rate of a whole queue. It is shared out among lanes, each with a lock of its own, so that
// a process which is suspended in a claim holds up only its lane's part.
type PerQueue struct {
	rule.Base
	logs
	next atomic.Uint32
}

const maxLanes = 8

// NewPerQueue touches nothing on disk.
func NewPerQueue(d *queuedir.Dir) *PerQueue { return &PerQueue{logs: logs{d, rule.NewLocker(d)}} }

// Claim implements [rule.Rule].
func (r *PerQueue) Claim(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	const busyPause = 100 * time.Millisecond
	rate := c.Settings.Rate
	if rate.Count <= 0 || c.Renews() {
		return rule.NoPermit, nil
	}
	lanes, first, soonest := min(rate.Count, maxLanes), int(r.next.Add(1)%maxLanes), uint64(math.MaxUint64)
	for i := range lanes {
		lane := (first + i) % lanes
		share := settings.Rate{Count: (rate.Count + lanes - 1 - lane) / lanes, Per: rate.Per}
		w, err := r.open(ctx, laneKind.Of(strconv.Itoa(lane)), share)
		if rule.IsBusy(err) {
			soonest = min(soonest, wall.Add(c.Floor, busyPause))
			continue
		} else if err != nil {
			return nil, err
		}
		free := w.nextFree()
		if free <= w.now {
			return w.take()
		}
		w.close()
		soonest = min(soonest, free)
	}
	why := fmt.Sprintf("queue empty: %s is at its rate of %d in %v", r.d.Root, rate.Count, rate.Per)
	return nil, &rule.Hold{Until: soonest, Why: why}
}

// Saturated reports whether the queue's rate is what holds its consumers back: the window is nearly full.
// It only looks, so it takes no lock.
func Saturated(d *queuedir.Dir, rate settings.Rate) bool {
	now, claims := wall.Nanos(d.Sys.Now()), 0
	for lane := range min(rate.Count, maxLanes) {
		w := &window{d: d, durable: pathOf(laneKind.Of(strconv.Itoa(lane)))}
		if live, _ := w.loadLive(); !live {
			continue
		}
		for _, b := range w.Claims {
			if expiry(b, rate.Per) > now {
				claims += b.Count
			}
		}
	}
	return claims >= rate.Count-rate.Count/4
}
