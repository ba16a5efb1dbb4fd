package recovery_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

func TestALeaseIsReapedOnlyOnceItHasExpiredAndDiesOnItsLastAttempt(t *testing.T) {
	q := simtest.New(t)
	id := q.Add("job")
	for _, want := range []names.State{names.Ready, names.Ready, names.Dead} {
		q.Claim(id)
		q.Machine.Advance(59 * time.Second)
		q.Pass(100)
		q.Want(id, names.Leased)
		q.Machine.Advance(time.Second)
		q.Pass(100)
		q.Want(id, want)
	}
}

func TestPassesKeepToTheirBudgetAndResumeInAnyProcess(t *testing.T) {
	q := simtest.New(t)
	job := q.Job()
	job.Delay = time.Minute
	for range 10 {
		q.OK(q.Put(t.Context(), job, strings.NewReader("job")).Err)
	}
	if early := q.Pass(100); early.Promoted != 0 {
		t.Fatalf("promoted early: %+v", early)
	}
	q.Machine.Advance(time.Minute)
	var promoted []int
	for range 4 {
		promoted = append(promoted, q.Another().Pass(3).Promoted)
	}
	if !slices.Equal(promoted, []int{3, 3, 3, 1}) {
		t.Errorf("promoted %v", promoted)
	}
}

func TestATemporaryFileGoesOnlyOnceItsMakerIsDead(t *testing.T) {
	q := simtest.New(t)
	maker := q.Another()
	_, err := maker.Disk.CreateTemp()
	q.OK(err)
	alive := q.Pass(100).TempDeleted
	maker.Process.Kill()
	if dead := q.Pass(100).TempDeleted; alive != 0 || dead != 1 {
		t.Errorf("deleted %d while it lived, and %d after", alive, dead)
	}
}
