package housekeeping

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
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

func TestFullExt4(t *testing.T) {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("needs root, and is not short")
	}
	for name, inodes := range map[string]string{"blocks": "2048", "inodes": "160"} {
		t.Run(name, func(t *testing.T) {
			image, mount := filepath.Join(t.TempDir(), "image"), t.TempDir()
			for _, command := range [][]string{
				{"mkfs.ext4", "-q", "-b", "4096", "-m", "0", "-J", "size=4", "-N", inodes, image, "10M"},
				{"mount", "-o", "loop", image, mount},
			} {
				if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
					t.Skipf("%v: %v: %s", command, err, out)
				}
			}
			t.Cleanup(func() { check(exec.Command("umount", mount).Run()) })
			sys := &skewed{System: fslinux.Kernel()}
			b := &bench{T: t, sys: sys, root: mount + "/q"}
			b.q = must(core.Init(b.root, &core.InitOptions{System: sys}))
			defer func() { check(b.q.Close()) }()
			b.fillAndDrain(60_000, func(d time.Duration) { sys.ahead.Add(int64(d)) })
		})
	}
}
