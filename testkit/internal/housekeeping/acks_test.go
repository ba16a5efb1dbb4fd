package housekeeping

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
)

func TestAcksAloneHoldTheCap(t *testing.T) {
	for _, oneShot := range []bool{false, true} {
		t.Run(fmt.Sprint("one-shot=", oneShot), func(t *testing.T) {
			t.Parallel()
			// Outside a bubble, real time would count against the budget of each pass.
			synctest.Test(t, func(t *testing.T) {
				b := simulated(t, map[string]int64{"max_receipts": 100})
				b.killPut()
				for range 2000 {
					b.complete(1, 1, 10*time.Second)
					if oneShot {
						b.reopen()
					}
				}
				if n := len(b.files("receipts")); n < 70 || n > 1000 {
					t.Errorf("%d receipts are left", n)
				}
				want(b, "temporary files", len(b.files("tmp")), 0)
			})
		})
	}
}

func TestAcksDoNotWaitForTheRecoveryLock(t *testing.T) {
	b := simulated(t, map[string]int64{"max_receipts": 10})
	lock := must(b.sys.Open(fslinux.CWD, "/q/control/recovery.lock", fslinux.ReadWrite))
	check(b.sys.Lock(lock, fslinux.Exclusive, fslinux.Span{}))
	b.complete(300, 1, time.Second)
	want(b, "receipts", len(b.files("receipts")), 300)
}

func TestAcksSeldomListALongDirectory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, listings := simulated(t, nil), 0
		slow := hook.Wrap(b.machine.Start(), b.root, func(c *hook.Call) error {
			if c.Op == hook.ReadDir && c.Path == "delayed" {
				listings++
				b.machine.Advance(50 * time.Millisecond)
			}
			return c.Run()
		})
		check(b.q.Close())
		b.q = must(core.Open(b.root, &core.OpenOptions{System: slow}))
		b.complete(300, 1, 0)
		before := listings
		b.complete(600, 1, 0)
		want(b, "listings soon after the first", listings-before, 0)
		b.machine.Advance(time.Minute)
		b.complete(256, 1, 0)
		want(b, "listings a minute later", listings-before, 1)
	})
}
