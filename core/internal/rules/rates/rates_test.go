package rates_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rules/rates"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

var tenASecond = settings.Rate{Count: 10, Per: time.Second}

// drain takes jobs as fast as it may, through two processes, with a power cut half way.
func drain(t *testing.T, q *simtest.Queue, jobs int) (claims []time.Time) {
	consumers := []*simtest.Queue{q, q.Another()}
	for step := 0; len(claims) < jobs; step++ {
		c := consumers[step%2]
		lease, err := c.Consumer.Lease(t.Context(), 0, engine.NoWait)
		if errors.Is(err, errs.ErrEmpty) {
			q.Machine.Advance(5 * time.Millisecond)
			continue
		}
		q.OK(err)
		if attempt := lease.Snapshot().Name.Attempt; attempt != 1 {
			t.Fatalf("waiting cost an attempt: this is %d", attempt)
		}
		c.Settle(lease, engine.Ack)
		claims = append(claims, q.Machine.Now())
		if len(claims) == jobs/2 {
			consumers = []*simtest.Queue{q.PowerCut(1), q.Another()}
		}
	}
	return claims
}

func TestNoWindowHoldsMoreThanTheRateAndItIsNearlyReached(t *testing.T) {
	synctest.Test(t, saturate) // or the machine's clock would follow the real one
}

func saturate(t *testing.T) {
	for _, perKey := range []bool{true, false} {
		q := simtest.New(t)
		var options rates.Options
		if perKey {
			options = rates.Options{Key: "host", Rate: tenASecond}
		} else {
			q.OK(q.Configure(t.Context(), func(s *settings.Settings) error {
				s.Rate, s.Guarded = tenASecond, true
				return nil
			}))
		}
		const jobs = 60
		for range jobs {
			q.Add("job", options)
		}
		claims := drain(t, q, jobs)
		for i := tenASecond.Count; i < jobs; i++ {
			if window := claims[i].Sub(claims[i-tenASecond.Count]); window <= time.Second {
				t.Errorf("per key %v: 11 claims in %v, up to number %d", perKey, window, i)
			}
		}
		// After the first burst, and before the power cut.
		if rate := 19 / claims[29].Sub(claims[10]).Seconds(); rate < 9.5 {
			t.Errorf("per key %v: %.2f a second", perKey, rate)
		}
	}
}

func TestAKeyAtItsRateHoldsUpNoOtherAndAnUrgentJobGoesFirst(t *testing.T) {
	q := simtest.New(t)
	slow := rates.Options{Key: "slow", Rate: settings.Rate{Count: 1, Per: time.Minute}}
	first := q.Add("first", slow)
	for range 5 {
		q.Add("waiting", slow)
	}
	q.Finish(first, q.Add("other", rates.Options{Key: "other", Rate: slow.Rate}))
	urgent := q.Add("urgent", slow, simtest.Priority(-1))
	q.Empty()
	q.Machine.Advance(62 * time.Second)
	q.Finish(urgent)
	q.Empty()
}

func until(q *simtest.Queue, delayed names.JobID) time.Duration {
	return wall.Time(q.Find(delayed).Name.NotBefore).Sub(q.Machine.Now())
}

func TestNewJobsDoNotOvertakeThoseThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := simtest.New(t)
		options := rates.Options{Key: "host", Rate: settings.Rate{Count: 1, Per: time.Second}}
		first, second := q.Add("first", options), q.Add("second", options)
		third := q.Add("third", options)
		q.Finish(first)
		q.Empty()
		q.Machine.Advance(until(q, second))
		q.Finish(second)
		q.Machine.Advance(until(q, third) - time.Millisecond) // there is room by now
		q.Add("new", options)
		q.Empty()
		q.Machine.Advance(time.Millisecond)
		q.Finish(third)
	})
}

func TestAShorterWindowTakesEffectAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := simtest.New(t)
		q.Finish(q.Add("job", rates.Options{Key: "host", Rate: settings.Rate{Count: 1, Per: 24 * time.Hour}}))
		for range 30 {
			q.Add("job", rates.Options{Key: "host", Rate: tenASecond})
		}
		begun := q.Machine.Now()
		if claims := drain(t, q, 30); claims[14].Sub(begun) > 2*time.Second {
			t.Errorf("15 jobs took %v", claims[14].Sub(begun))
		}
	})
}
