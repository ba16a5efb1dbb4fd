package run

import (
	"errors"
	"io"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/queuetest"
)

// A folderTest has one item, and plays the workers of its runs a step at a time.
type folderTest struct {
	*testing.T
	q       *core.Queue
	printed string // by all runs
}

func (f *folderTest) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// newFolderTest returns the first run too, which has put the item's job.
func newFolderTest(t *testing.T) (*folderTest, *Run) {
	f := &folderTest{T: t, q: queuetest.New(t).Queue}
	r := f.join()
	f.check(r.feed(t.Context(), Batch{Items: [][]byte{[]byte("item")}}))
	return f, r
}

func (f *folderTest) join() *Run {
	r, err := Open(f.q, Options{Slots: 1, MaxAttempts: 1, Print: func(output Output) error {
		text, err := io.ReadAll(output.Stdout)
		f.printed += string(text)
		return err
	}})
	f.check(err)
	f.Cleanup(func() { f.check(r.Close()) })
	return r
}

// work runs the next job, whose command prints text, and returns it as it was while it ran.
func (f *folderTest) work(r *Run, text string, outcome core.TaskOutcome) core.Job {
	f.Helper()
	lease, err := f.q.TryLease(f.Context(), 0)
	f.check(err)
	job := lease.Job()
	attempt, err := r.Begin(job, "item")
	f.check(err)
	_, err = io.WriteString(io.MultiWriter(attempt.Stdout(), lease.ResultWriter()), text)
	f.check(err)
	f.check(attempt.End(outcome == core.TaskAcked))
	if outcome == core.TaskAcked {
		f.check(lease.Ack())
	} else {
		f.check(lease.RecordFailure("exit code 1"))
		f.check(lease.Retry())
	}
	r.Settled(core.TaskResult{Job: job, Outcome: outcome})
	return job
}

func (f *folderTest) requeue(job core.Job) {
	_, err := f.q.Requeue(f.Context(), job.ID, nil)
	f.check(err)
}

// endsWith demands that a run finds nothing more to do, and that all runs together have printed this.
func (f *folderTest) endsWith(r *Run, want string) {
	f.Helper()
	f.check(r.reconcile(f.Context(), true))
	if open, _ := r.journal.CountOpen(); open != 0 || f.printed != want {
		f.Errorf("printed %q and left %d open, want %q", f.printed, open, want)
	}
}

// A listing, a requeue or a claim can be overtaken by a worker that runs the job, prints it and closes its item.
func TestAJobThatIsAdoptedLateIsPrintedOnce(t *testing.T) {
	for name, outcome := range map[string]core.TaskOutcome{"acked": core.TaskAcked, "dead": core.TaskDead} {
		t.Run(name, func(t *testing.T) {
			f, r := newFolderTest(t)
			other := f.join()
			original := f.work(r, "1", core.TaskDead)
			f.requeue(original)
			requeued := f.work(r, "2", outcome)
			for _, late := range []*Run{r, other, f.join()} {
				f.check(late.journal.Refresh())
				for _, job := range []core.Job{original, requeued} {
					_, _, err := late.adopt(job)
					f.check(err)
					f.endsWith(late, "12")
				}
			}
		})
	}
}

func TestAHolderThatWakesLateDoesNotRunACopyThatIsDone(t *testing.T) {
	f, r := newFolderTest(t)
	f.requeue(f.work(r, "1", core.TaskDead))
	requeued := f.work(r, "2", core.TaskAcked)
	if _, err := f.join().Begin(requeued, "item"); !errors.Is(err, ErrDuplicate) {
		t.Errorf("Begin gives %v", err)
	}
}

func TestADeadCopyIsNoFailureOnceItsItemIsDone(t *testing.T) {
	f, r := newFolderTest(t)
	f.requeue(f.work(r, "1", core.TaskDead))
	item := r.itemOf(f.work(r, "2", core.TaskDead))
	status, _ := r.journal.Lookup(item)
	f.check(r.put(t.Context(), []entry{{item, []byte("item"), status}})) // a retry that has yet to remove the dead job
	f.work(r, "3", core.TaskAcked)
	for failure, err := range f.join().Failures(t.Context()) {
		t.Errorf("job %s is listed as failed: %v", failure.Job.ID, err)
	}
}

func TestACopyOfAJobThatIsDoneIsRun(t *testing.T) {
	f, r := newFolderTest(t)
	behind := f.join() // it has yet to read that the item is done
	f.requeue(f.work(r, "1", core.TaskAcked))
	f.requeue(f.work(behind, "2", core.TaskAcked))
	f.work(r, "3", core.TaskAcked)
	f.endsWith(r, "123")
}
