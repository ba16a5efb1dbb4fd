package housekeeping

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
)

const week = 7 * 24 * time.Hour

// killPut leaves the temporary file of a put whose process died.
func (b *bench) killPut() {
	process := b.machine.Start()
	q := must(core.Open(b.root, &core.OpenOptions{System: process}))
	must(q.Batch().Enqueue(b.Context(), []byte("lost"), nil))
	process.Kill()
	check(q.Close())
}

func TestEveryPhaseUnderAnyBudget(t *testing.T) {
	for _, budget := range []int{1, 2, 7, 0} {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			b := simulated(t, nil)
			b.complete(5, 10, time.Hour)
			b.machine.Advance(week - 6*time.Hour)
			b.complete(3, 10_000, 0)
			b.complete(2, 10, 0)
			for _, attempts := range []uint32{1, 3, 3} {
				b.put(1, &core.JobOptions{MaxAttempts: attempts})
				b.take()
			}
			for i := range 4 {
				b.put(1, &core.JobOptions{Delay: time.Duration(i+1) * time.Minute})
			}
			b.put(1, &core.JobOptions{Delay: week})
			b.killPut()
			b.write(path.Dir(b.files("receipts")[0])+"/.compact-"+strings.Repeat("0", 32)+".tmp", []byte("half"))
			b.machine.Advance(9 * time.Hour)

			want(b, "report", b.recover(budget),
				core.RecoverReport{Reaped: 2, Dead: 1, Promoted: 4, TempDeleted: 2, Compacted: 3, Expired: 5})
			want(b, "second report", b.recover(budget), core.RecoverReport{})
			_, delayed := b.under("delayed")
			want(b, "directories for one delayed job", len(delayed), 2)
			files, dirs := b.under("receipts")
			want(b, "receipts", len(files), 5)
			for _, dir := range dirs {
				want(b, dir+" is empty", len(b.files(dir)) == 0, false)
			}
			b.sound()
		})
	}
}

func TestAnOldCursorSkipsNothing(t *testing.T) {
	b := simulated(t, nil)
	b.complete(3, 1, 0)
	b.machine.Advance(2 * week)
	want(b, "exhausted", must(b.q.Recover(t.Context(), &core.RecoverOptions{MaxOps: 1})).Exhausted, true)
	b.put(1, nil)
	b.take()
	b.machine.Advance(time.Hour)
	b.reopen()
	want(b, "report", b.recover(0), core.RecoverReport{Reaped: 1, Expired: 2})
}

func TestALivePutKeepsItsTemporaryFile(t *testing.T) {
	b := simulated(t, nil)
	other := must(core.Open(b.root, &core.OpenOptions{System: b.machine.Start()}))
	batch := other.Batch()
	must(batch.Enqueue(t.Context(), nil, nil))
	b.machine.Advance(week)
	want(b, "report", b.recover(0), core.RecoverReport{})
	must(batch.Commit())
	check(other.Close())
}

func TestCompactReceipts(t *testing.T) {
	b := simulated(t, nil)
	b.complete(40, 10, 0)
	b.put(10_000, nil)
	lease := b.take()
	check(lease.Ack())
	want(b, "background, in the first minute", b.recover(0), core.RecoverReport{})

	busy := must(b.sys.Open(fslinux.CWD, path.Join(b.root, b.files("receipts")[0]), fslinux.ReadWrite))
	check(b.sys.Lock(busy, fslinux.Exclusive, fslinux.Span{}))
	want(b, "all but the busy one", must(b.q.CompactReceipts(t.Context())).Compacted, 40)
	check(b.sys.Close(busy))
	want(b, "the busy one", must(b.q.CompactReceipts(t.Context())).Compacted, 1)
	check(lease.Ack())

	b.machine.PowerCut(1)
	b.sys = b.machine.Start()
	want(b, "receipts", len(b.files("receipts")), 41)
	for _, file := range b.files("receipts") {
		want(b, file, must(b.sys.Stat(fslinux.CWD, path.Join(b.root, file))).Size, 128)
	}
	b.sound()
}

func TestCompactionSetsACorruptReceiptAside(t *testing.T) {
	b := simulated(t, nil)
	b.complete(2, 10_000, 0)
	fd := must(b.sys.Open(fslinux.CWD, path.Join(b.root, b.files("receipts")[0]), fslinux.ReadWrite))
	must(b.sys.WriteAt(fd, []byte("y"), 9000))
	want(b, "compacted", must(b.q.CompactReceipts(t.Context())).Compacted, 1)
	want(b, "quarantined", len(b.files("quarantine")), 1)
}

func TestAnIdlePassLooksAtNoReceipt(t *testing.T) {
	b := simulated(t, nil)
	b.complete(1500, 1, time.Minute)
	b.recover(0)
	clear(b.calls)
	b.recover(0)
	if calls := b.calls[hook.Stat] + b.calls[hook.ReadDir]; calls > 60 {
		t.Errorf("an idle pass made these calls: %v", b.calls)
	}
}

func TestCapsTakeTheOldestAckFirst(t *testing.T) {
	for name, limit := range map[string]int64{"max_receipts": 40, "max_receipt_bytes": 40 * 1200} {
		t.Run(name, func(t *testing.T) {
			b := simulated(t, map[string]int64{name: limit})
			var leases []*core.Lease
			for range 100 {
				b.put(1000, nil)
				leases = append(leases, b.take())
			}
			for i := range leases {
				check(leases[len(leases)-1-i].Ack()) // the reverse of the order of their ids
				b.machine.Advance(300 * time.Millisecond)
			}
			b.recover(0)
			want(b, "receipts in their first minute", len(b.files("receipts")), 100)
			b.machine.Advance(time.Minute)
			b.recover(3)
			kept := len(b.files("receipts"))
			if kept < 25 || kept > 40 {
				t.Fatalf("%d receipts are left", kept)
			}
			for i, lease := range leases {
				want(b, fmt.Sprint("receipt ", i, " is kept"), lease.Ack() == nil, i < kept)
			}
			must(b.sys.Stat(fslinux.CWD, "/q/ext/forgotten"))
		})
	}
}

func TestAKeyOutlivesItsReceipt(t *testing.T) {
	b := simulated(t, map[string]int64{"receipt_retention_ns": int64(time.Minute)})
	options := &core.JobOptions{Key: "once", KeyTTL: week}
	id := b.put(1, options)
	check(b.take().Ack())
	b.machine.Advance(2 * time.Hour)
	want(b, "expired", b.recover(0).Expired, 1)
	want(b, "id of a second put", b.put(1, options), id)
}

func TestTheOlderLeaseLayoutIsReapedAndPruned(t *testing.T) {
	b := simulated(t, nil)
	id := b.put(1, nil)
	b.take()
	file := b.files("ready")[0]
	name, _ := names.ParseFile(path.Base(file))
	dir := "/q/leased"
	bucket := names.Bucket(name.BootDeadline / 10e9)
	for _, part := range []string{name.Boot.String(), bucket.String(), path.Base(path.Dir(file))} {
		dir += "/" + part
		check(b.sys.Mkdir(fslinux.CWD, dir, 0o700))
	}
	check(b.sys.Rename(fslinux.CWD, "/q/"+file, fslinux.CWD, dir+"/"+path.Base(file)))
	want(b, "while the lease lasts", b.recover(1), core.RecoverReport{})

	b.machine.SyncAll()
	b.machine.PowerCut(1)
	b.sys = b.machine.Start()
	b.reopen()
	want(b, "after a reboot", b.recover(1), core.RecoverReport{Reaped: 1})
	_, dirs := b.under("leased")
	want(b, "directories left", len(dirs), 0)
	must(b.q.LeaseID(t.Context(), id, 0))
}
