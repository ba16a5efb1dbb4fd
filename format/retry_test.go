package format

import (
	"math/big"
	"testing"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/names"
)

func TestRetryDelayAgainstExactArithmetic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		job, attempt := rapid.Make[names.JobID]().Draw(t, "job"), rapid.Uint32Range(1, 130).Draw(t, "attempt")
		base, limit := rapid.Uint64().Draw(t, "base"), rapid.Uint64().Draw(t, "cap")
		top := limit
		if exact := new(big.Int).Lsh(new(big.Int).SetUint64(base), uint(attempt-1)); exact.IsUint64() {
			top = min(top, exact.Uint64())
		}
		if got := RetryDelay(names.QueueID{}, job, attempt, base, limit, false); got != top {
			t.Fatalf("delay = %d, want %d", got, top)
		}
		if got := RetryDelay(names.QueueID{}, job, attempt, base, limit, true); got > top || got < top-got {
			t.Fatalf("jittered delay %d is outside the upper half of %d", got, top)
		}
	})
}

func TestRetryDelayAtTheEndsOfAttempts(t *testing.T) {
	for attempt, want := range map[uint32]uint64{0: 100, 1<<32 - 1: 5000} {
		if got := RetryDelay(names.QueueID{}, names.JobID{}, attempt, 100, 5000, false); got != want {
			t.Errorf("attempt %d waits %d, want %d", attempt, got, want)
		}
	}
}
