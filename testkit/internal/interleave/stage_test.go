package interleave_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/interleave"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

var ctx = context.Background()

// stage has the props that the scenarios share.
type stage struct {
	*interleave.World
	plant func(fslinux.System) fslinux.System
	admin *user // prepares the queue
}

// user is a process with the queue open.
type user struct {
	*interleave.Process
	*core.Queue
	ledger *ledger.Ledger
}

func (s stage) open(wrappers ...func(fslinux.System) fslinux.System) *user {
	p := s.Start(append(wrappers, s.plant)...)
	return &user{p, must(core.Open(interleave.Dir, &core.OpenOptions{System: p.System})), s.Ledger}
}

func (s stage) put(payload string, options *core.JobOptions) core.JobID {
	return must(s.Ledger.Enqueue(ctx, s.admin.Queue, []byte(payload), options))
}

// pass moves the clocks and, by a put that is never published, the watermark.
func (s stage) pass(d time.Duration) {
	s.Machine.Advance(d)
	b := s.admin.Batch()
	must(b.Enqueue(ctx, nil, nil))
	b.Discard()
}

func (s stage) expiredLease(maxAttempts uint32) (*user, *ledger.Held) {
	s.put("job", &core.JobOptions{MaxAttempts: maxAttempts})
	holder := s.open()
	held := must(holder.lease(time.Second))
	s.pass(2 * time.Second)
	return holder, held
}

// cutWithMostNames goes on from the crash state in which the most job names survive.
func (s stage) cutWithMostNames() {
	most := 0
	for m := range s.Machine.CrashStates() {
		if n := len(must(judge.Survey(m.Start(), interleave.Dir)).Files); n > most {
			most, s.Machine = n, m
		}
	}
}

func (u *user) goConsume() {
	u.Go(func() string {
		held, err := u.lease(time.Minute)
		if err == nil {
			err = held.Do(ledger.Ack, held.Lease.Ack)
		}
		return describe(err)
	})
}

func (u *user) lease(d time.Duration) (*ledger.Held, error) {
	lease, err := u.TryLease(ctx, d)
	if err != nil {
		return nil, err
	}
	return u.ledger.Delivered(u.System, lease)
}

func (u *user) goLease() {
	u.Go(func() string {
		if _, err := u.lease(time.Minute); err != nil {
			return describe(err)
		}
		return "leased"
	})
}

func (u *user) goPut(payload string) { u.goPutWith(payload, nil) }

func (u *user) goPutWith(payload string, options *core.JobOptions) {
	u.Go(func() string {
		_, err := u.ledger.Enqueue(ctx, u.Queue, []byte(payload), options)
		return describe(err)
	})
}

func (u *user) goDo(held *ledger.Held, action ledger.Op, call func() error) {
	u.Go(func() string { return describe(held.Do(action, call)) })
}

func (u *user) goDoTo(id core.JobID, action ledger.Op, call func() error) {
	u.Go(func() string { return describe(u.ledger.DoTo(id, action, call)) })
}

// goPop is for a queue that has only this job.
func (u *user) goPop(id core.JobID) {
	u.goDoTo(id, ledger.Ack, func() error {
		_, payload, err := u.TryPop(ctx)
		if err != nil {
			return err
		}
		return payload.Close()
	})
}

func (u *user) goRecover() {
	u.Go(func() string {
		report, err := u.Recover(ctx, nil)
		if err != nil {
			return describe(err)
		}
		return fmt.Sprint("moved ", report.Reaped+report.Dead+report.Promoted)
	})
}

func describe(err error) string {
	switch {
	case err == nil:
		return "done"
	case errors.Is(err, core.ErrEmpty):
		return "empty"
	case errors.Is(err, core.ErrLeaseLost):
		return "lost"
	case errors.Is(err, core.ErrInvalid), errors.Is(err, core.ErrNotFound):
		return "refused"
	}
	return err.Error()
}

// skew stands for a process that read the wall clock at another moment.
type skew struct {
	fslinux.System
	by time.Duration
}

func (s skew) Now() time.Time { return s.System.Now().Add(s.by) }

func skewed(by time.Duration) func(fslinux.System) fslinux.System {
	return func(sys fslinux.System) fslinux.System { return skew{sys, by} }
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
