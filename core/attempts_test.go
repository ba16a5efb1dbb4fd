package core

import (
	"context"
	"errors"
	"testing"
)

func TestCancellingAnAttemptThatIsOverSparesTheNext(t *testing.T) {
	t.Parallel()
	b := newWorkBench(t)
	id := b.put("1", nil)
	b.start(WorkOptions{}, holdTask)
	shown := b.worker(1).Jobs[0]
	b.check(b.q.Release(t.Context(), id)) // so the next has the same number
	next := b.worker(1).Jobs[0]
	if err := b.q.CancelAttempt(t.Context(), shown); !errors.Is(err, ErrInvalid) {
		t.Errorf("got %v", err)
	}
	b.wantJob(id, Leased, 1)
	b.check(b.q.CancelAttempt(t.Context(), next))
	b.wantJob(id, Dead, 1)
}

func TestAWorkerThatIsBusyInAnotherQueueIsNotIdle(t *testing.T) {
	t.Parallel()
	here, there := newWorkBench(t), newWorkBench(t)
	there.put("1", nil)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Work(ctx, []*Queue{here.q, there.q}, holdTask, nil) }()
	here.until("the other job shows", func() bool { return here.worker(0).JobsElsewhere == 1 })
	stats, err := here.q.Stats(ctx, nil)
	if err != nil || stats.Workers != 1 || stats.IdleWorkers != 0 || there.worker(1).JobsElsewhere != 0 {
		t.Errorf("got %+v, %v", stats, err)
	}
	stop()
	here.check(<-ended)
}
