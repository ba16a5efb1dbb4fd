package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/query"
)

// Count is how many jobs are in a state.
type Count struct {
	Jobs   int64
	Oldest time.Time // when the oldest was put; zero if there is none
}

// Counts has a [Count] for every state.
type Counts map[State]Count

// Counts reads the names of all jobs. On a busy queue a job that moves meanwhile may be missed, or
// counted in two states.
func (q *Queue) Counts(ctx context.Context) (Counts, error) {
	return call(q, func() (Counts, error) {
		census, err := query.TakeCensus(ctx, q.dir, false)
		if err != nil {
			return nil, err
		}
		return countsOf(census), nil
	})
}

func countsOf(census *query.Census) Counts {
	counts := Counts{}
	for state := Ready; state <= Quarantine; state++ {
		counts[state] = Count(census.States[state])
	}
	return counts
}
