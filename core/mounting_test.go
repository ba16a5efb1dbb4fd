package core_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// mountedAs has its own word for the mounting, as after a remount or in another container.
type mountedAs struct {
	*rig
	word string
}

func (m mountedAs) Mounting(fslinux.FD) string { return m.word }

func TestEachMountingMergesOnce(t *testing.T) {
	r := newRig(t)
	r.put("acked", core.JobOptions{})
	ready, kept := must(filepath.Glob(r.dir + "/ready/*/*"))[0], filepath.Join(r.dir, "../kept")
	r.ok(os.Link(ready, kept))
	r.ok(r.lease("acked").Ack())

	for i, step := range []struct {
		word   string
		merges bool
	}{{"a", true}, {"b", true}, {"a", false}, {"b", false}, {"c", true}} {
		r.ok(os.Link(kept, ready))
		q := must(core.Open(r.dir, &core.OpenOptions{System: mountedAs{r, step.word}}))
		must(q.Recover(t.Context(), nil))
		r.ok(q.Close())
		if merged := os.Remove(ready) != nil; merged != step.merges {
			t.Errorf("step %d, as %q: merged is %v", i, step.word, merged)
		}
	}
}
