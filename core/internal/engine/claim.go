package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/order"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// These say that a job is not for this claim, and that nothing is wrong.
var (
	errUnwanted   = errors.New("refused by the filter")
	errPassedOver = errors.New("moved elsewhere")
)

// Lease takes the first job that it can, for a duration or the queue's default.
func (c *Consumer) Lease(ctx context.Context, duration time.Duration, wait Wait) (*Lease, error) {
	if err := c.e.Enter(); err != nil {
		return nil, err
	}
	defer c.e.Leave()
	op, err := c.claim(ctx, duration, wait, lookAgain)
	for c.waited(ctx, wait, &err) {
		op, err = c.claim(ctx, duration, wait, lookAgain)
	}
	if err != nil {
		return nil, err
	}
	c.e.finish(&op)
	return op.Lease, op.Err
}

// claim renames the first job that it can to a lease, and leaves the barrier to the caller. On the way
// it reaps, promotes, parks and quarantines. It passes over a job that it cannot read or move, so that
// one bad file never stops the others, and reports that failure only in place of "empty".
func (c *Consumer) claim(ctx context.Context, asked time.Duration, wait Wait, l look) (operation, error) {
	t, err := c.e.admitClaim(ctx, asked, l)
	if err != nil {
		return operation{}, err
	}
	request := order.Request{Waits: wait != NoWait, Front: t.settings.Front, JustLooked: l == justLooked}
	s := &search{Consumer: c, ctx: ctx, coordinated: t.settings.Coordinated, request: request}
	s.detours = *c.e.Store.NewBulk()
	t.holder = c.holder
	s.begin()
	defer s.end()
	for {
		entry, err := s.nextReady()
		if err != nil {
			return operation{}, err
		}
		op, err := c.e.claimJob(ctx, entry, t, s.admits, &s.detours)
		if err == nil {
			return op, nil
		}
		if err := s.passOver(entry, err); err != nil {
			return operation{}, err
		}
	}
}

// terms are what every job that one claim tries has in common.
type terms struct {
	settings settings.Settings
	duration time.Duration
	holder   store.Holder
	look     look
}

// admitClaim returns the terms of a new lease, unless none may be given.
func (e *Engine) admitClaim(ctx context.Context, asked time.Duration, l look) (t terms, err error) {
	t.look = l
	if t.settings, err = e.settings(l); err != nil {
		return t, err
	}
	t.duration, err = t.settings.LeaseDuration(asked)
	if err = cmp.Or(err, e.Disk.Healthy()); err != nil {
		return t, err
	}
	if t.settings.Paused(e.Sys.Now()) {
		return t, errs.Resume.Errorf(errs.ErrEmpty, "queue empty: %s is paused", e.Root)
	}
	return t, e.WithRoom(func() error { return e.Store.MergeOncePerBoot(ctx) })
}

// claimJob verifies one ready job and renames it to a lease. It verifies first, so that a failure to
// read costs no attempt and hashing takes none of the lease's time. Even before that, admits may refuse
// the job. One that a rule sends elsewhere is added to detours, which is the caller's to commit.
func (e *Engine) claimJob(
	ctx context.Context, entry catalog.Entry, t terms, admits func(*store.Object) error, detours *store.Bulk,
) (op operation, err error) {
	o, err := e.Store.Open(entry)
	if err != nil {
		return operation{}, err
	}
	defer func() {
		if err != nil {
			o.Close()
		}
	}()
	if err := admits(o); err != nil {
		return operation{}, err
	}
	if err := o.Verify(ctx); err != nil {
		return operation{}, err
	}
	if err := e.dropStagedName(o); err != nil {
		return operation{}, err
	}
	floor, err := e.floor(ctx, t.look)
	if err != nil {
		return operation{}, err
	}
	if o.Name.Attempt >= o.Name.MaxAttempts {
		return operation{}, e.buryReady(ctx, o, names.AttemptsExhausted, floor)
	}

	to := e.leasedName(o.Name, floor, t.duration)
	to.Attempt++
	to.Token = e.Store.NewToken(t.holder)
	permit, err := e.permit(ctx, rule.Claim{Job: o, To: to, Floor: floor, Settings: t.settings})
	if err != nil {
		return operation{}, e.followDetour(ctx, o, err, detours)
	}
	change, err := e.Rename(ctx, o.Path, o.Transition(ticket.Claim, to))
	permit.Done(err == nil)
	if err != nil {
		return operation{}, err
	}
	change.Waited = e.timeDue(o)
	o.Entry = change.Entry()
	return operation{change: change, Result: Result{Lease: e.newLease(o, true)}}, nil
}

// permit asks the rules whether a job may be claimed or renewed.
func (e *Engine) permit(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	if len(c.Job.Extension.Metadata) == 0 && !c.Settings.Guarded {
		return rule.NoPermit, nil
	}
	for {
		if permit, err := e.Rules.Claim(ctx, c); !e.madeRoom(err) {
			return permit, err
		}
	}
}

// followDetour begins the transition that a verdict asks for, and then returns errPassedOver. Any other
// verdict it returns as it is.
func (e *Engine) followDetour(ctx context.Context, job *store.Object, verdict error, detours *store.Bulk) error {
	detour, ok := errors.AsType[*rule.Detour](verdict)
	if !ok {
		return verdict
	}
	rename, delays := e.Rename, detour.To.State == names.Delayed
	if delays { // which is not worth the reserve, since the job can as well wait where it is
		rename = e.Store.Begin
	}
	change, err := rename(ctx, job.Path, detour.Transition)
	detour.Permit.Done(err == nil)
	if delays && errors.Is(err, errs.ErrNoSpace) {
		return &rule.Busy{Subject: detour.Subject}
	} else if err != nil {
		return err
	}
	detours.Add(change)
	return errPassedOver
}

// buryReady ends a job that is never to be started. Once it has, the error is errPassedOver.
func (e *Engine) buryReady(ctx context.Context, o *store.Object, reason names.DeadReason, floor uint64) error {
	to := ticket.Buried(e.Format.Layout, o.Name, reason, floor)
	return cmp.Or(store.Incidental(e.Apply(ctx, o.Path, o.Transition(ticket.Bury, to))), errPassedOver)
}

// leasedName returns the name that follows from, with new deadlines and the same token.
func (e *Engine) leasedName(from names.Name, floor uint64, duration time.Duration) names.Name {
	to := ticket.Next(from, names.Leased)
	to.Boot, to.Token = e.Boot, from.Token
	to.BootDeadline, to.WallDeadline = uint64(e.Sys.Boottime()+duration), wall.Add(floor, duration)
	return to
}

// timeDue returns how long a ready job has been due. One that has been through no more than a promotion
// was due at its own time, and any other when it was last renamed.
func (e *Engine) timeDue(o *store.Object) time.Duration {
	due := o.Info.Changed
	if o.Name.Generation == 1 && o.Extension.NotBefore > o.Header.Created {
		due = wall.Time(o.Extension.NotBefore)
	} else if _, micro, ordered := o.Name.ID.Order(); ordered && o.Name.Generation == 0 {
		due = time.UnixMicro(int64(micro)) // finer than the file's time
	}
	return max(e.Sys.Now().Sub(due), 0)
}
