package fslinux

import (
	"crypto/rand"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// maxParallel bounds the threads that one Parallel call keeps in the kernel.
const maxParallel = 32

// Now drops the monotonic reading, so that comparisons follow the clock when it is set.
func (kernel) Now() time.Time { return time.Now().Round(0) }

func (kernel) Boottime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for a bad clock id or pointer
	return time.Duration(now.Nano())
}

func (k kernel) BootID() (string, error) {
	fd, err := k.Open(CWD, "/proc/sys/kernel/random/boot_id", ReadOnly)
	if err != nil {
		return "", err
	}
	defer func() { _ = k.Close(fd) }()
	var text [64]byte
	n, err := k.ReadAt(fd, text[:], 0)
	return strings.TrimSpace(string(text[:n])), err
}

func (kernel) Random(p []byte) { rand.Read(p) }

func (kernel) UID() int { return os.Geteuid() }

func (kernel) FileLimit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for a bad resource or pointer
	return int(min(limit.Cur, math.MaxInt32))
}

func (kernel) Parallel(n int, do func(i int)) {
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	var helpers sync.WaitGroup
	for range min(n, maxParallel) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
}
