// Package sigkill kills real processes that share a queue, and checks what they had been promised.
// It needs no privileges. STEADQ_SOAK=10m runs it for that long.
package sigkill

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

const (
	victimVariable = "STEADQ_SIGKILL_VICTIM"
	slots          = 3 // processes at once
	livesPerSlot   = 8 // on each queue
)

// victim is one process, which works until it is killed.
type victim struct {
	Queue, Ledger, Name string
	Seed                uint64
	Changes             int64 // it dies after making this many
}

func TestMain(m *testing.M) {
	if encoded, ok := os.LookupEnv(victimVariable); ok {
		fmt.Fprintln(os.Stderr, work(encoded))
		os.Exit(1)
	}
	m.Run()
}

func work(encoded string) error {
	var v victim
	if err := json.Unmarshal([]byte(encoded), &v); err != nil {
		return err
	}
	l, err := ledger.Open(v.Ledger)
	if err != nil {
		return err
	}
	// A timer would nearly always land in an fsync. This way one goroutine dies between two steps,
	// and the others wherever they happen to be.
	var changes atomic.Int64
	system := hook.Wrap(fslinux.Kernel(), v.Queue, func(call *hook.Call) error {
		err := call.Run()
		if call.Mutates() && changes.Add(1) == v.Changes {
			_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return err
	})
	return workload.Run(context.Background(), workload.Config{
		Dir: v.Queue, Ledger: l, System: system, Name: v.Name, Seed: v.Seed, Handles: 1, Steps: math.MaxInt,
	})
}

// live runs the victim, and fails unless it ends by its own SIGKILL.
func (v victim) live(ctx context.Context) error {
	encoded, err := json.Marshal(v)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	child := exec.CommandContext(ctx, "/proc/self/exe")
	child.Env = append(os.Environ(), victimVariable+"="+string(encoded))
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGQUIT) } // shows where it hangs
	output, err := child.CombinedOutput()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || exit.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL || len(output) > 0 {
		return fmt.Errorf("%+v: %w\n%s", v, err, output)
	}
	return nil
}

// killInTurn makes a queue, kills one process after another on it, and judges what is left.
func killInTurn(t *testing.T, seed uint64) (jobs int) {
	dir := t.TempDir()
	queue, ledgerPath := filepath.Join(dir, "queue"), filepath.Join(dir, "ledger")
	var running sync.WaitGroup
	for slot := range slots {
		random := rand.New(rand.NewPCG(seed, uint64(slot)))
		running.Go(func() {
			for life := range livesPerSlot {
				// The first lives are short, so that they end while the queue is being made.
				name := fmt.Sprintf("p%d-%d", slot, life)
				v := victim{queue, ledgerPath, name, random.Uint64(), 1 + random.Int64N(40*int64(life+1))}
				if err := v.live(t.Context()); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	running.Wait()

	entries, err := ledger.Read(ledgerPath)
	if err != nil {
		t.Fatal(err)
	}
	verdict := workload.Crash{Dir: queue, Entries: entries}.Judge(t.Context(), judge.Options{})
	for _, finding := range verdict.Findings {
		t.Error(finding)
		logCalls(t, entries, finding.Job)
	}
	return verdict.Jobs
}

// logCalls shows the calls on a job, and on those with its key: a run cannot be repeated.
func logCalls(t *testing.T, entries []ledger.Entry, job ledger.Tag) {
	jobs := ledger.Histories(entries)
	for _, e := range entries {
		if e.Job == job || jobs[e.Job].Put().SameKey(jobs[job].Put().Rules) {
			t.Log(e.At, e)
		}
	}
}

func TestKilledProcessesBreakNoPromise(t *testing.T) {
	queues, seed := 8, uint64(1)
	if testing.Short() {
		queues = 2
	}
	var soakUntil time.Time
	if text := os.Getenv("STEADQ_SOAK"); text != "" {
		length, err := time.ParseDuration(text)
		if err != nil {
			t.Fatalf("STEADQ_SOAK must be a duration such as 10m: %v", err)
		}
		soakUntil, seed = time.Now().Add(length), uint64(rand.Uint32())
	}
	done, jobs := 0, 0
	for ; !t.Failed() && (done < queues || time.Now().Before(soakUntil)); done++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { jobs += killInTurn(t, seed) })
		seed++
	}
	// Not for each queue: now and then all of its processes die before their first put.
	if jobs < done {
		t.Errorf("only %d jobs were put on %d queues, so next to nothing was checked", jobs, done)
	}
	t.Logf("%d processes killed on %d queues, %d jobs checked", done*slots*livesPerSlot, done, jobs)
}
