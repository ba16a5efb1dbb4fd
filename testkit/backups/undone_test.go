package backups

import (
	"errors"
	"iter"
	"maps"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// doomedBatch commits an atomic batch, and then fills the disk. The producer has to take the batch back, which
// begin lets it do until it has deleted one job, and undo to the end.
func (w *world) doomedBatch(labels ...string) (begin, undo func()) {
	next, finish := iter.Pull(w.act(func() {
		b := w.mover.Atomic()
		for _, label := range labels {
			must(b.Enqueue(ctx, []byte(label), optionsOf(label)))
		}
		if _, err := b.Commit(); !errors.Is(err, core.ErrNoSpace) || core.Code(err) == core.CodeUnknownOutcome {
			panic(errors.Join(errors.New("the batch was not taken back"), err))
		}
	}))
	for call, _ := next(); !strings.HasPrefix(call.To, "ext/commit"); {
		call, _ = next()
	}
	next()
	w.machine.SetLimits(w.machine.Usage())

	committed := maps.Clone(w.history[len(w.history)-1])
	for _, label := range labels {
		committed[label] = "waiting"
	}
	w.history = append(w.history, committed)
	begin = func() {
		for call, _ := next(); call.Op != hook.Unlink || !strings.HasPrefix(call.Path, "ext/intent"); {
			call, _ = next()
		}
		next()
	}
	return begin, func() {
		finish()
		for i, label := range labels { // only now, or the judge would excuse each of them as removed
			w.labels[core.JobID{byte(i)}] = label
		}
	}
}

func TestABatchThatAFullDiskTakesBackIsWholeOrAbsent(t *testing.T) {
	t.Run("at once", func(t *testing.T) { sweepAnUndo(t, false) })
	t.Run("by a producer that is suspended half way", func(t *testing.T) { sweepAnUndo(t, true) })
}

func sweepAnUndo(t *testing.T, halfWay bool) {
	outcomes := map[string]int{}
	for at, reached := 0, true; reached; at++ {
		err := virtually(t, func() error {
			w, calls := newWorld(simfs.Config{}), 0
			check(w.mover.Remove(ctx, w.find("keyed done").ID)) // or the full disk would take it, and its log
			w.note()
			begin, undo := w.doomedBatch("keyed 2", "member 3", "ordered 4", "delayed 2")
			system := hook.Wrap(w.machine.Start(), source, func(c *hook.Call) error {
				if strings.HasPrefix(c.Path, "ext/intent") || strings.HasPrefix(c.Path, "ext/commit") {
					if calls == at && halfWay {
						begin()
					} else if calls == at {
						undo()
					}
					calls++
				}
				return c.Run()
			})
			var archive strings.Builder
			_, err := core.Backup(ctx, source, &archive, &core.BackupOptions{System: system})
			reached = calls > at
			undo()
			switch {
			case core.Code(err) == core.CodeResourceExhausted && strings.Contains(err.Error(), "batch"):
				outcomes["refused"]++
				return w.judge(w.backUp(w.machine.Start(), func(*hook.Call) {}))
			case err != nil:
				return err
			case strings.Contains(archive.String(), "delayed 2"):
				outcomes["whole"]++
			default:
				outcomes["absent"]++
			}
			return w.judge([]byte(archive.String()))
		})
		if err != nil {
			t.Fatalf("before call %d on the batch: %v", at, err)
		}
	}
	t.Log(outcomes)
	if len(outcomes) != 3 {
		t.Errorf("the sweep has met only %v", outcomes)
	}
}
