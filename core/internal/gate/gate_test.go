package gate

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestWaitsBegunAtDifferentMomentsEndOnTheSameTick(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(UntilTick())
		next := time.Now().Add(Tick)
		for _, step := range []time.Duration{0, 1, Tick / 2, Tick/2 - 2} {
			time.Sleep(step)
			if end := time.Now().Add(UntilTick()); !end.Equal(next) {
				t.Errorf("a wait from %v ends at %v, want %v", time.Now(), end, next)
			}
		}
	})
}
