package faults

import (
	"errors"
	"slices"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/judge"
)

func capAt(jobs int64) func(*world) {
	return having(func(q *core.Queue) error { return q.Configure(ctx, func(c *core.Config) { c.MaxJobs = jobs }) })
}

// capIsExact fills the queue, which must take exactly as many jobs as it lacks.
func capIsExact(w *world) {
	w.open()
	if w.movedOn && value(w.q.Config()).MaxJobs == 0 {
		return // resume has lifted the cap
	}
	var err error
	for range 4 {
		_, err = w.q.Enqueue(ctx, nil, nil)
	}
	files := w.survey().Files
	current := latest(files)
	files = slices.DeleteFunc(files, func(f judge.File) bool { return f.State == core.Receipt || f != current[f.ID] })
	if len(files) != 3 || !errors.Is(err, core.ErrFull) {
		failf("under a cap of 3, the queue has %v and the last put gave %v", files, err)
	}
}

func capped(name string, prepare func(*world)) scenario {
	return scenario{
		name: name, prepare: steps(capAt(3), prepare), act: put(nil), excuses: []error{core.ErrFull},
		verify: capIsExact, resume: steps(open, capAt(0)),
	}
}

var caps = []scenario{
	capped("cap-put", warm),
	capped("cap-put-recounting", steps(lease, lease, put(later), ack, func(w *world) { w.ack(w.leases[1]) })),
}
