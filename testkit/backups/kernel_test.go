package backups

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/soak"
)

func restoreOnKernel(t *testing.T, archive io.Reader, system fslinux.System) *core.Queue {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "restored")
	must(core.Restore(ctx, archive, dir, &core.RestoreOptions{AllowUnsupportedFS: true, System: system}))
	check(fsck(dir, system))
	q := must(core.Open(dir, &core.OpenOptions{System: system}))
	t.Cleanup(func() { q.Close() })
	return q
}

// Volatile, since that is how jobs move fastest. Each of the chains is a line of jobs, and each of those puts the
// next before its ack. So an archive of one moment has an end of every chain that is waiting, and no gap.
func TestBesideRealWorkers(t *testing.T) {
	const restless, chains = 200, 4
	dir := t.TempDir()
	q := must(core.Init(dir, &core.InitOptions{Shards: 4, Volatile: true}))
	defer q.Close()
	for i := range restless {
		must(q.Enqueue(ctx, fmt.Append(nil, "restless ", i), &core.JobOptions{Group: "restless", MaxAttempts: 1 << 30}))
	}
	must(q.Enqueue(ctx, []byte("follower 0"), &core.JobOptions{After: "restless"}))
	link := func(chain, n int) error {
		key := fmt.Sprint("chain", chain)
		_, err := q.Enqueue(ctx, fmt.Append(nil, key, " ", n), &core.JobOptions{OrderKey: key, Priority: -1})
		return err
	}
	for chain := range chains {
		check(link(chain, 0))
	}

	working, stop := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	var moves, links atomic.Int64
	for range 3 {
		own := must(core.Open(dir, nil))
		workers.Go(func() {
			defer own.Close()
			err := own.Work(working, func(_ context.Context, task *core.Task) error {
				var chain, n int
				moves.Add(1)
				if _, err := fmt.Fscanf(task.Payload(), "chain%d %d", &chain, &n); err != nil {
					return core.Snooze(0, nil)
				}
				if links.Add(1)%4 != 0 { // or the chains would crowd the others out
					return core.Snooze(time.Millisecond, nil)
				}
				return link(chain, n+1)
			}, &core.WorkOptions{Concurrency: 2, Lease: time.Hour})
			if err != nil && working.Err() == nil {
				t.Error(err)
			}
		})
	}

	for range soak.Seeds(t, 1, 4) {
		for before := moves.Load(); moves.Load() < before+20 && !t.Failed(); {
			time.Sleep(time.Millisecond)
		}
		var archive bytes.Buffer
		before := moves.Load()
		must(core.Backup(ctx, dir, &archive, nil))
		t.Logf("%d claims during a backup of %d bytes", moves.Load()-before, archive.Len())
		copied := restoreOnKernel(t, &archive, nil)
		kinds := map[string][]core.Job{}
		all := []core.State{core.Ready, core.Leased, core.Delayed, core.Dead, core.Receipt}
		for job, err := range copied.Jobs(ctx, &core.Filter{States: all, Preview: 100}) {
			kind, _, _ := bytes.Cut(must(job, err).Preview, []byte(" "))
			kinds[string(kind)] = append(kinds[string(kind)], job)
		}
		group := must(copied.Group(ctx, "restless"))
		if len(kinds["restless"]) != restless || group.Pending != restless || group.Waiting != 1 {
			t.Fatalf("%d of %d jobs, and their group is %+v", len(kinds["restless"]), restless, group)
		}
		for chain := range chains {
			checkChain(t, kinds[fmt.Sprint("chain", chain)])
		}
	}
}

func checkChain(t *testing.T, jobs []core.Job) {
	t.Helper()
	states := make([]core.State, len(jobs))
	for _, job := range jobs {
		var chain, n int
		must(fmt.Sscanf(string(job.Preview), "chain%d %d", &chain, &n))
		if n >= len(jobs) || states[n] != 0 {
			t.Fatalf("%q is there twice, or after a gap", job.Preview)
		}
		states[n] = job.State
	}
	first := slices.IndexFunc(states, func(s core.State) bool { return s != core.Receipt })
	if first < 0 || slices.Contains(states[first:], core.Receipt) || slices.Contains(states, core.Leased) {
		t.Fatalf("a chain has the states %v", states)
	}
}

// ahead is a machine whose clock is beyond every delay in the fixture.
type ahead struct{ fslinux.System }

func (a ahead) Now() time.Time { return a.System.Now().Add(48 * time.Hour) }

func TestAQueueOfRelease1(t *testing.T) {
	dir := t.TempDir()
	check(exec.Command("tar", "--no-same-owner", "-xzf", "../fixture/testdata/v1.tar.gz", "-C", dir).Run())
	var archive bytes.Buffer
	must(core.Backup(ctx, dir, &archive, nil))
	q := restoreOnKernel(t, &archive, ahead{fslinux.Kernel()})
	if release := must(q.MinRelease()); release != 1 {
		t.Errorf("the copy needs release %d", release)
	}
	for dead, err := range q.Jobs(ctx, &core.Filter{States: []core.State{core.Dead}}) {
		failures := must(q.Failures(must(dead, err).ID))
		if len(failures) != 1 || must(q.Enqueue(ctx, nil, &core.JobOptions{Key: "key"})) != dead.ID {
			t.Errorf("the dead job has lost its key, or has the failures %+v", failures)
		}
		must(q.Requeue(ctx, dead.ID, nil))
	}
	must(q.ResetClock(ctx))
	var delivered []string
	check(q.Work(ctx, func(_ context.Context, task *core.Task) error {
		delivered = append(delivered, string(must(io.ReadAll(task.Payload()))))
		return nil
	}, &core.WorkOptions{UntilEmpty: true}))
	want := []string{
		"atomic 1", "atomic 2", "delayed", "follower", "guest", "limited 1", "limited 2", "member", "plain", "urgent",
	}
	inOrder := delivered[0] == "urgent" && slices.Index(delivered, "follower") > slices.Index(delivered, "member")
	if !inOrder || !slices.Equal(slices.Sorted(slices.Values(delivered)), want) {
		t.Errorf("delivered %q, want %q", delivered, want)
	}
}

// The original's ids say nothing of order, so its jobs go by their files' times.
func TestJobsOfTheOriginalKeepTheirOrder(t *testing.T) {
	dir := t.TempDir()
	check(must(core.Init(dir, &core.InitOptions{Shards: 1, Volatile: true})).Close())
	layout := must(format.DecodeQueue(must(os.ReadFile(filepath.Join(dir, "FORMAT")))))
	ids := []names.JobID{{3}, {1}, {2}}
	for i, id := range ids {
		path := filepath.Join(dir, layout.Path(names.Name{State: names.Ready, ID: id, MaxAttempts: 1}).String())
		check(os.WriteFile(path, emptyJob(id), 0o600))
		check(os.Chtimes(path, time.Time{}, time.Unix(1e9, int64(i)*1e6)))
	}
	var archive bytes.Buffer
	must(core.Backup(ctx, dir, &archive, nil))
	q := restoreOnKernel(t, &archive, nil)
	for _, want := range ids {
		if got := tryLease(q).Job().ID; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func emptyJob(id names.JobID) []byte {
	extension := must((&format.Extension{ContentType: "text/plain"}).Encode())
	h := format.Header{ID: id, ExtensionLength: uint32(len(extension)), MaxAttempts: 1, PayloadDigest: sha256.Sum256(nil)}
	header := h.Seal(extension)
	return append(header[:], extension...)
}
