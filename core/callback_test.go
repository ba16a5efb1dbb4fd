package core_test

import (
	"os"
	"testing"

	"github.com/steadq-go/steadq/core"
)

// closer is a reader and a writer that closes a queue.
type closer struct{ q *core.Queue }

func (c closer) Read(p []byte) (int, error)  { return len(p), c.q.Close() }
func (c closer) Write(p []byte) (int, error) { return len(p), c.q.Close() }

func TestCloseFromTheCallersOwnCodeEndsTheCallAndFreesEverything(t *testing.T) {
	r := newRig(t)
	job := r.job(r.put("a", core.JobOptions{}), core.Ready)
	r.put("b", core.JobOptions{})
	descriptors := func() int { return len(must(os.ReadDir("/proc/self/fd"))) }
	for name, call := range map[string]func(q *core.Queue) error{
		"Jobs": func(q *core.Queue) error {
			for _, err := range q.Jobs(t.Context(), nil) {
				if err != nil {
					return err
				}
				q.Close()
			}
			return nil
		},
		"EnqueueReader": func(q *core.Queue) error {
			_, err := q.EnqueueReader(t.Context(), closer{q}, nil)
			return err
		},
		"Batch.EnqueueReader": func(q *core.Queue) error {
			_, err := q.Batch().EnqueueReader(t.Context(), closer{q}, nil)
			return err
		},
		"Export": func(q *core.Queue) error { return q.Export(job, closer{q}) },
		"Configure": func(q *core.Queue) error {
			return q.Configure(t.Context(), func(c *core.Config) {
				c.MaxAttempts = 9
				q.Close()
			})
		},
	} {
		before := descriptors()
		r.fails(call(r.another()), core.ErrClosed)
		if left := descriptors() - before; left > 0 {
			t.Errorf("%s: %d descriptors are left", name, left)
		}
	}
	if got := must(r.q.Config()).MaxAttempts; got != 3 {
		t.Errorf("a Configure that failed has set %d attempts", got)
	}
	r.drain("a", "b")
}
