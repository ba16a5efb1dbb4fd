// Package rates lets no window of time hold more claims than a rate allows: of the jobs with one key, or
// of the whole queue. Each keeps a log of its recent claims (see window).
//
// A job whose key is at its rate is given a time of its own and delayed until then, so it is out of the way
// of other keys, and nobody has to wake it. While the queue is at its rate, consumers simply wait.
package rates

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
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
	nextLook atomic.Int64 // on the boot clock: when makeRoom may list the logs again
}

// NewPerKey touches nothing on disk.
func NewPerKey(d *queuedir.Dir) *PerKey { return &PerKey{logs: logs{d, rule.NewLocker(d)}} }

// Prepare implements [rule.Rule].
func (r *PerKey) Prepare(_ context.Context, draft *store.Draft) (guard bool, err error) {
	return Of(draft.Extension.Metadata).Key != "", nil
}

// Claim implements [rule.Rule].
func (r *PerKey) Claim(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	o := Of(c.Job.Extension.Metadata)
	if o.Key == "" || c.Renews() {
		return rule.NoPermit, nil
	}
	for key := keyKind.Of(o.Key); ; {
		permit, err := r.claim(ctx, c, key, o.Rate)
		if !errors.Is(err, errs.ErrNoSpace) {
			return permit, err
		}
		if err := r.makeRoom(ctx, key, err); err != nil {
			return nil, err
		}
	}
}

func (r *PerKey) claim(ctx context.Context, c rule.Claim, key rule.Subject, rate settings.Rate) (rule.Permit, error) {
	w, err := r.open(ctx, key, rate)
	if err != nil {
		return nil, err
	}
	free := w.nextFree()
	last := w.lastInLine()
	if free <= w.now && !w.jumpsLine(c.Job.Name, last) {
		return w.take()
	}
	to := ticket.Next(c.Job.Name, names.Delayed)
	to.NotBefore = catalog.PacedTime(w.book(c.Job.Name, last, max(free, w.now+1)))
	return nil, &rule.Detour{Transition: c.Job.Transition(ticket.Defer, to), Permit: booking{w, to}, Subject: key}
}

// lastInLine returns the job at the back, or the zero id if no job waits there.
func (w *window) lastInLine() names.JobID {
	if w.Last == "" || w.Back <= w.now {
		return names.JobID{}
	}
	if waiting, _ := w.d.Disk.Exists(names.SplitPath(w.Last)); !waiting { // the line has been removed
		w.Front, w.Back, w.Last = 0, 0, ""
		return names.JobID{}
	}
	last, _ := names.ParseFile(names.SplitPath(w.Last).File)
	return last.ID
}

// gap is the time between waiting jobs. It is a little wider than the rate, so that each finds room.
func (w *window) gap() uint64 {
	return uint64(w.rate.Per+w.rate.Per/bookingSlack) / uint64(w.rate.Count)
}

// jumpsLine reports whether a new job would take the room that is meant for one that has waited. A steady
// stream of them could do so for ever. Room that has gone unused, as for jobs that were removed, is anybody's.
func (w *window) jumpsLine(job names.Name, last names.JobID) bool {
	if job.Generation > 0 || last == (names.JobID{}) || sortsBefore(job.ID, last) {
		return false
	}
	return w.Latest+2*w.gap() > w.now
}

func sortsBefore(a, b names.JobID) bool { return bytes.Compare(a[:], b[:]) < 0 }

// book returns a time for one more waiting job.
//
// A job goes to the back, unless it sorts before the last that did: it is then urgent, or has lost its
// time to one that was, and goes to the front. That has a cursor too, or such jobs would all come at once.
//
// One job whose time has come a moment too soon, because the last claim was late, gets the very next room.
// That would otherwise go unused.
func (w *window) book(job names.Name, last names.JobID, free uint64) uint64 {
	if job.Generation > 0 && free < w.now+w.gap() && w.Next < free {
		w.Next = free
		return free
	}
	cursor := &w.Back
	if sortsBefore(job.ID, last) {
		cursor = &w.Front
	}
	*cursor = max(free, *cursor+w.gap())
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
