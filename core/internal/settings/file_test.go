package settings_test

import (
	"testing"
	"testing/synctest"

	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/simtest"
)

func TestAWriterThatWasSuspendedLosesNobodysChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := simtest.New(t)
		other, calls := q.Another(), 0
		q.OK(q.Settings.Update(t.Context(), func(s *settings.Settings) error {
			calls++
			if calls == 1 { // it has the lock, and has read
				q.OK(other.Settings.Update(t.Context(), func(s *settings.Settings) error {
					s.Draining = true
					return nil
				}))
			}
			s.MaxAttempts = 7
			return nil
		}))
		if got, err := q.PowerCut(1).Settings.Get(); err != nil || !got.Draining || got.MaxAttempts != 7 {
			t.Errorf("got %+v, %v", got, err)
		}
	})
}

func TestAChangeIsAskedForOnceUnlessAnotherComesBetween(t *testing.T) {
	q := simtest.New(t)
	var calls uint32
	q.OK(q.Settings.Update(t.Context(), func(s *settings.Settings) error {
		calls++
		s.MaxAttempts = 6 + calls
		return nil
	}))
	if got, err := q.PowerCut(1).Settings.Get(); err != nil || got.MaxAttempts != 7 {
		t.Errorf("got %+v, %v", got, err)
	}
}
