package housekeeping

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/soak"
)

// accelerated is the kernel with a wall clock, and change times, that run 300 times too fast.
type accelerated struct {
	fslinux.System
	start time.Time
}

func (h accelerated) scale(t time.Time) time.Time { return h.start.Add(300 * t.Sub(h.start)) }
func (h accelerated) Now() time.Time              { return h.scale(h.System.Now()) }

func (h accelerated) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	info, err := h.System.Stat(dir, name)
	info.Changed = h.scale(info.Changed)
	return info, err
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestAMillionJobsLevelOff(t *testing.T) {
	if soak.Duration(t) == 0 {
		t.Skip("set STEADQ_SOAK")
	}
	const jobs, stretch, limit = 1_000_000, 50_000, 100_000
	root := must(os.MkdirTemp("/dev/shm", "steadq-soak"))
	t.Cleanup(func() { check(os.RemoveAll(root)) })
	b := &bench{T: t, sys: accelerated{fslinux.Kernel(), time.Now().Round(0)}, root: root}
	b.q = must(core.Init(root, &core.InitOptions{Volatile: true, System: b.sys}))
	defer func() { check(b.q.Close()) }()
	for done := stretch; done <= jobs; done += stretch {
		before := cpuTime()
		for range stretch {
			b.put(64, nil)
			check(b.take().Ack())
		}
		perJob := (cpuTime() - before) / stretch
		files, dirs := b.under(".")
		var blocks int64
		for _, file := range files {
			var info syscall.Stat_t
			check(syscall.Stat(root+"/"+file, &info))
			blocks += info.Blocks
		}
		t.Logf("%7d jobs: %6d files, %4d directories, %3d MiB, %v of CPU a job",
			done, len(files), len(dirs), blocks>>11, perJob)
		if inodes := len(files) + len(dirs); inodes > limit*5/4 || blocks*512 > limit*5/4*int64(os.Getpagesize()) {
			t.Fatal("use has not levelled off")
		}
	}
}
