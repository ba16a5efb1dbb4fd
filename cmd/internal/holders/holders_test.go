package holders

import (
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func TestTheLatestHolderOfTheCurrentAttemptCounts(t *testing.T) {
	worker := func(id core.WorkerID, attempt uint32, started int64) core.Worker {
		return core.Worker{ID: id, Jobs: []core.RunningJob{{Attempt: attempt, Started: time.Unix(started, 0)}}}
	}
	index := New([]core.Worker{worker("expired", 1, 10), worker("current", 2, 30), worker("released", 2, 20)})
	if holder := index.Of(core.Job{State: core.Leased, Attempt: 2}); holder == nil || holder.Worker.ID != "current" {
		t.Errorf("got %+v, want the current worker", holder)
	}
	for _, job := range []core.Job{{State: core.Leased, Attempt: 3}, {State: core.Ready, Attempt: 2}} {
		if holder := index.Of(job); holder != nil {
			t.Errorf("attempt %d, %s: got %+v, want no holder", job.Attempt, job.State, holder)
		}
	}
}
