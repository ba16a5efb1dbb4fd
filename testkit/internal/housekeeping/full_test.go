package housekeeping

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// fill puts jobs until the disk refuses even an empty one.
func (b *bench) fill(largest int) (jobs int) {
	for _, size := range []int{largest, 0} {
		for {
			_, err := b.q.Enqueue(b.Context(), make([]byte, size), nil)
			if errors.Is(err, core.ErrNoSpace) {
				break
			}
			check(err)
			jobs++
		}
	}
	want(b, "files that the failed puts left", len(b.files("tmp")), 0)
	return jobs
}

// fillAndDrain has a new bucket and watermark fall due on the way, and a producer take what it can.
func (b *bench) fillAndDrain(size int, advance func(time.Duration)) {
	for range 2 {
		jobs := b.fill(size)
		if jobs < 20 {
			b.Fatalf("only %d jobs fit", jobs)
		}
		for i := 0; i < jobs; i++ {
			if i%10 == 0 && i < 200 {
				jobs += b.fill(size)
				advance(time.Hour)
			}
			check(b.take().Ack())
		}
		want(b, "jobs left", len(b.files("ready")), 0)
		b.recover(0)
	}
	b.sound()
}

func TestFullSimulatedDisk(t *testing.T) {
	for name, limits := range map[string][2]int64{"bytes": {600 << 10, 0}, "inodes": {0, 120}} {
		t.Run(name, func(t *testing.T) {
			b := simulated(t, nil)
			b.machine.SetLimits(limits[0], limits[1])
			b.fillAndDrain(2000, b.machine.Advance)
		})
	}
}

// skewed is the kernel with a wall clock that can be put forward.
type skewed struct {
	fslinux.System
	ahead atomic.Int64
}

func (s *skewed) Now() time.Time { return s.System.Now().Add(time.Duration(s.ahead.Load())) }

// onExt4 makes a queue on a filesystem of its own, which has so many inodes and MiB.
func onExt4(t *testing.T, sys fslinux.System, inodes, size int) *bench {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("needs root, and is not short")
	}
	image, mount := filepath.Join(t.TempDir(), "image"), t.TempDir()
	for _, command := range [][]string{
		{"mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-J", "size=4", "-N", fmt.Sprint(inodes), image, fmt.Sprint(size, "M")},
		{"mount", "-o", "loop", image, mount},
	} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Skipf("%v: %v: %s", command, err, out)
		}
	}
	t.Cleanup(func() { check(exec.Command("umount", mount).Run()) })
	b := &bench{T: t, sys: sys, root: mount + "/q"}
	b.q = must(core.Init(b.root, &core.InitOptions{System: sys}))
	t.Cleanup(func() { check(b.q.Close()) })
	return b
}

func TestFullExt4(t *testing.T) {
	for name, inodes := range map[string]int{"blocks": 2048, "inodes": 240} {
		t.Run(name, func(t *testing.T) {
			sys := &skewed{System: fslinux.Kernel()}
			onExt4(t, sys, inodes, 10).fillAndDrain(60_000, func(d time.Duration) { sys.ahead.Add(int64(d)) })
		})
	}
}

// crowd fills a real disk with files beside the queue, and then frees so many bytes.
func (b *bench) crowd(free int) {
	beside := filepath.Dir(b.root)
	gap := filepath.Join(beside, "gap")
	if free > 0 {
		check(os.WriteFile(gap, make([]byte, free), 0o600))
	}
	for _, size := range []int{1 << 20, 4 << 10} {
		for err := error(nil); err == nil; {
			var file *os.File
			if file, err = os.CreateTemp(beside, "filler"); err == nil {
				_, err = file.Write(make([]byte, size))
				err = errors.Join(err, file.Sync(), file.Close())
			}
		}
	}
	if free > 0 {
		check(os.Remove(gap))
	}
}

func (b *bench) putMany(n int, options *core.JobOptions) error {
	batch := b.q.Batch()
	for i := range n {
		if _, err := batch.Enqueue(b.Context(), fmt.Append(nil, i), options); err != nil {
			batch.Discard()
			return err
		}
	}
	_, err := batch.Commit()
	return err
}

func (b *bench) jobs(states ...core.State) (jobs []core.Job) {
	for job, err := range b.q.Jobs(b.Context(), &core.Filter{States: states}) {
		jobs = append(jobs, must(job, err))
	}
	return jobs
}

// workOff runs every job to the same end, and returns how many attempts that took.
func (b *bench) workOff(outcome error) int {
	var attempts atomic.Int64
	ctx, cancel := context.WithTimeout(b.Context(), 5*time.Minute)
	defer cancel()
	check(b.q.Work(ctx, func(context.Context, *core.Task) error {
		attempts.Add(1)
		return outcome
	}, &core.WorkOptions{
		UntilEmpty: true, Concurrency: 4, Logger: slog.New(slog.DiscardHandler),
		Backoff: core.Backoff{Base: time.Millisecond, Max: time.Millisecond},
	}))
	check(ctx.Err())
	return int(attempts.Load())
}

func TestAUniquePutThatDoesNotFitOnExt4HoldsUpNoJob(t *testing.T) {
	b := onExt4(t, fslinux.Kernel(), 6144, 24)
	check(b.putMany(20, nil))
	b.crowd(1300 << 10)
	if err := b.putMany(200, &core.JobOptions{Unique: true}); !errors.Is(err, core.ErrNoSpace) {
		t.Fatalf("the put gave %v", err)
	}
	there := len(b.jobs(core.Ready))
	want(b, "jobs run", b.workOff(nil), max(there, 20))
	want(b, "jobs left", len(b.jobs(core.Ready, core.Delayed, core.Dead)), 0)
	b.sound()
}

func TestJobsThatFailOnAFullExt4CanBeDeleted(t *testing.T) {
	for name, inodes := range map[string]int{"blocks": 6144, "inodes": 800} {
		t.Run(name, func(t *testing.T) {
			sys := &skewed{System: fslinux.Kernel()}
			b := onExt4(t, sys, inodes, 24)
			check(b.putMany(600, &core.JobOptions{MaxAttempts: 2}))
			b.crowd(0)
			sys.ahead.Add(int64(time.Hour))
			want(b, "attempts", b.workOff(errors.New("it fails")), 1200)
			dead := b.jobs(core.Dead)
			want(b, "dead jobs", len(dead), 600)
			b.crowd(0)
			check(b.q.Remove(b.Context(), dead[0].ID))
			b.crowd(0)
			must(b.q.RemoveJobs(b.Context(), dead[1:]))
			want(b, "jobs left", len(b.jobs(core.Ready, core.Delayed, core.Dead)), 0)
			b.sound()
		})
	}
}

// exhaust takes the reserve away, and leaves the simulated disk no block and no inode.
func (b *bench) exhaust() {
	for _, file := range b.files("ext") {
		if strings.Contains(file, "spare/") || strings.Contains(file, "reserve.") && !strings.HasSuffix(file, "forgotten") {
			check(b.sys.Unlink(fslinux.CWD, b.root+"/"+file))
		}
	}
	b.machine.SetLimits(b.machine.Usage())
}

func (b *bench) forgotten() uint64 {
	fd := must(b.sys.Open(fslinux.CWD, "/q/ext/forgotten", fslinux.ReadOnly))
	defer func() { check(b.sys.Close(fd)) }()
	line := make([]byte, 64)
	n := must(b.sys.ReadAt(fd, line, 0))
	return must(strconv.ParseUint(strings.Fields(string(line[:n]))[1], 10, 64))
}

func TestRemovalNeedsNoRoomAtAll(t *testing.T) {
	b := simulated(t, nil)
	ids := []core.JobID{b.put(1, nil), b.put(1, nil), b.put(1, nil)}
	for _, id := range ids[:2] {
		b.exhaust()
		check(b.q.Remove(b.Context(), id))
		want(b, "the time forgotten", b.forgotten(), math.MaxUint64-1)
	}
	b.machine.SetLimits(0, 0)
	check(b.q.Remove(b.Context(), ids[2]))
	if ahead := time.Duration(int64(b.forgotten()) - b.sys.Now().UnixNano()); ahead < 0 || ahead > 2*time.Minute {
		t.Errorf("with room again, the time forgotten is %v ahead", ahead)
	}
	must(b.sys.Stat(fslinux.CWD, "/q/ext/reserve.forgotten"))
}

func TestAJobWithNoRoomAmongTheDeadHoldsUpNoOther(t *testing.T) {
	b := simulated(t, nil)
	b.put(1, &core.JobOptions{MaxAttempts: 1})
	next := b.put(1, nil)
	failed := b.take()
	b.exhaust()
	check(failed.Retry())
	lease := b.take()
	want(b, "the next job", lease.Job().ID, next)
	if _, err := b.q.TryLease(b.Context(), 0); !errors.Is(err, core.ErrNoSpace) {
		t.Errorf("a claim with only that job left gave %v", err)
	}
	if err := lease.RetryAfter(time.Hour); !errors.Is(err, core.ErrNoSpace) {
		t.Errorf("a delay with no room gave %v", err)
	}
	b.machine.SetLimits(0, 0)
	b.machine.Advance(time.Second)
	if _, err := b.q.TryLease(b.Context(), 0); !errors.Is(err, core.ErrEmpty) {
		t.Errorf("with room again, a claim gave %v", err)
	}
	want(b, "dead jobs", len(b.jobs(core.Dead)), 1)
}

func TestAScheduleNeitherTakesTheReserveNorNeedsRoomToGo(t *testing.T) {
	b := simulated(t, nil)
	_, _, err := b.q.AddSchedule(b.Context(), core.Schedule{Name: "tick", Every: time.Minute, Payload: []byte("x")})
	check(err)
	b.put(1, nil)
	b.machine.SetLimits(b.machine.Usage())
	for range 20 {
		b.machine.Advance(time.Minute)
		_, _ = b.q.Recover(b.Context(), nil) // it says that the schedule cannot fire
	}
	check(b.take().Ack())
	b.exhaust()
	check(b.q.RemoveSchedule(b.Context(), "tick"))
}
