package engine

import (
	"context"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/backlog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/names"
)

// A put that waits for room looks again after roomPoll, or later if that would take over a tenth of its time.
const roomPoll, roomShare = 20 * time.Millisecond, 10

// publishWithinCap is publishNow for a queue that has a cap. It lets in as many of the puts as fit, in
// order, and asks again for the rest, since a duplicate takes no room.
func (e *Engine) publishWithinCap(ops []*operation, atomic bool) {
	puts := slices.DeleteFunc(slices.Clone(ops), func(op *operation) bool { return op.staged == nil })
	for len(puts) > 0 {
		first, begun := puts[0], e.Sys.Boottime()
		ids := make([]names.JobID, len(puts))
		for i, op := range puts {
			ids[i] = op.staged.To.ID
		}
		admitted, err := e.admitJobs(first.ctx, ids, atomic)
		if err == nil {
			e.publishNow(puts[:admitted.Jobs], atomic)
			admitted.Close()
			puts = puts[admitted.Jobs:]
			continue
		}
		if first.block && admitted.Possible {
			err = e.awaitRoom(first.ctx, ops, max(roomPoll, roomShare*(e.Sys.Boottime()-begun)))
		}
		switch {
		case err == nil:
		case first.ctx.Err() != nil && !atomic:
			first.fail(err)
			puts = puts[1:]
		default: // none may overtake the first
			failStaged(puts, err)
			return
		}
	}
}

// capped costs no system call. A put has read the settings a moment ago.
func (e *Engine) capped() bool { return e.Settings.LastRead().MaxJobs != 0 }

// admission is leave for some jobs to appear.
type admission struct {
	backlog.Admission
	Possible bool // if there is no room now, there can be later
}

// admitJobs fails with ErrFull if none of the jobs fits, or if whole is set and not all do.
func (e *Engine) admitJobs(ctx context.Context, jobs []names.JobID, whole bool) (admission, error) {
	current, err := e.admitPut(lookAgain)
	limit := current.MaxJobs
	switch {
	case err != nil:
		return admission{}, err
	case limit == 0:
		return admission{Admission: backlog.Admission{Jobs: len(jobs)}}, nil
	case whole && int64(len(jobs)) > limit:
		const never = "an atomic batch of %d jobs can never fit in %s, whose cap is %d"
		return admission{}, errs.Configure.Errorf(errs.ErrFull, never, len(jobs), e.Root, limit)
	}
	admitted, err := backlog.Admit(ctx, e.Dir, limit, jobs, whole)
	if err != nil || admitted.Jobs > 0 {
		return admission{Admission: admitted}, err
	}
	admitted.Close()
	const full = "%s is full: its cap is %d unfinished jobs, and it has %d"
	return admission{Possible: true}, errs.Block.Errorf(errs.ErrFull, full, e.Root, limit, admitted.Unfinished)
}

// awaitRoom first makes durable what the caller has changed so far, since the wait may be long.
func (e *Engine) awaitRoom(ctx context.Context, ops []*operation, pause time.Duration) error {
	e.finish(ops...)
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	stop := context.AfterFunc(e.closing, cancel)
	defer stop()
	if gate.Sleep(waiting, pause) == nil {
		return nil
	} else if ctx.Err() == nil {
		return e.errClosed()
	}
	return errs.New(ctx.Err(), "waiting for room in %s: %v", e.Root, ctx.Err())
}

// Recount is for whoever has added unfinished jobs other than by a put, or taken delayed ones away. The
// caller has entered.
func (e *Engine) Recount() {
	if e.capped() {
		backlog.Reset(e.Dir)
	}
}
