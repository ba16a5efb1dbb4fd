package core_test

import (
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// interrupted lets somebody else act just before a handle's nth listing or rename.
type interrupted struct {
	*rig
	left  int
	rival func()
}

func (i *interrupted) step() {
	i.left--
	if i.left == 0 {
		i.rival()
	}
}

func (i *interrupted) ReadDir(fd fslinux.FD) ([]fslinux.Entry, error) {
	i.step()
	return i.rig.ReadDir(fd)
}

func (i *interrupted) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	i.step()
	return i.rig.Rename(fromDir, from, toDir, to)
}

func TestAClaimFindsADueJobThatSomebodyElsePromotes(t *testing.T) {
	for n, reached := 1, true; reached; n++ {
		r := newRig(t)
		r.put("due", core.JobOptions{Delay: time.Hour})
		r.pass(2 * time.Hour)
		r.put("later", core.JobOptions{Delay: time.Hour}) // advances the watermark, whose lock the rival would wait for
		system := &interrupted{rig: r, rival: func() { must(r.q.Recover(t.Context(), nil)) }}
		q := must(core.Open(r.dir, &core.OpenOptions{System: system}))
		system.left = n
		if _, err := q.TryLease(t.Context(), 0); err != nil {
			t.Errorf("with a promotion before step %d: %v", n, err)
		}
		reached, system.left = system.left <= 0, 0
		r.ok(q.Close())
	}
}
