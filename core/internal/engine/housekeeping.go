package engine

import (
	"context"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/receipts"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// Housekeeping after acks may do several times the work that they caused, so that it catches up.
const (
	opsPerAck     = 4
	minOpsPerPass = 1024
	timePerPass   = 100 * time.Millisecond
	// Cleaning up lists a directory for each subject that jobs wait for, so it gets only a share of the time.
	cleanupShare = 100
)

// Recover makes one bounded pass of housekeeping.
func (e *Engine) Recover(ctx context.Context, budget recovery.Budget) (report recovery.Report, err error) {
	if err := e.Enter(); err != nil {
		return report, err
	}
	defer e.Leave()
	// The rules' records rest on receipts, so they come before them. A job's history goes after its receipt.
	phases := slices.Concat(
		recovery.JobPhases(), e.Rules.Phases(), []recovery.Phase{e.Intents.Phase()},
		recovery.CleanupPhases(), receipts.Phases(e.Rules), workerPhases())
	phases = append(phases, attachments.Phase())
	err = e.WithRoom(func() error {
		pass, err := recovery.Run(ctx, e.Dir, phases, budget)
		report = report.Then(pass)
		return err
	})
	e.tellRulesOf(ctx, report.Ended)
	return report, err
}

// CompactReceipts runs to the end, however long that takes.
func (e *Engine) CompactReceipts(ctx context.Context) (report recovery.Report, err error) {
	if err := e.Enter(); err != nil {
		return report, err
	}
	defer e.Leave()
	err = e.WithRoom(func() error {
		pass, err := receipts.CompactAll(ctx, e.Dir, e.Rules)
		report = report.Then(pass)
		return err
	})
	return report, err
}

// workerPhases sweep what workers leave under ext/.
func workerPhases() []recovery.Phase {
	return []recovery.Phase{{Name: "workers", Run: registry.Sweep}, {Name: "history", Run: recovery.SweepHistories}}
}

// keepHouseAfter now and then follows committed acks with bounded housekeeping, unless somebody else is
// at it. The acks have their outcome, so a failure here is left for Recover to report.
func (e *Engine) keepHouseAfter(changes []*store.Change) {
	due := false
	for _, c := range changes {
		if c.Operation == ticket.Acknowledge && c.Outcome() == nil {
			due = e.acks.Add(c.To.Token, c.PayloadLength) || due
		}
	}
	if !due || e.Disk.Healthy() != nil {
		return
	}
	lock, locked := e.Store.TryLockRecovery()
	if !locked {
		return
	}
	defer lock.Close()
	mark, err := e.Wall.Mark() // as good as the floor, and it needs no lock
	if err != nil {
		return
	}
	added := e.acks.Take()
	budget := recovery.Budget{Ops: max(opsPerAck*int(added.Count), minOpsPerPass), Time: timePerPass}
	floor := uint64(mark.Bucket) * e.Format.DelayedWidth
	done, _ := recovery.RunNow(e.closing, e.Dir, floor, receipts.AfterAcks(e.Rules, added), budget)
	if begun := e.Sys.Boottime(); !done.Exhausted && int64(begun) >= e.nextCleanup.Load() {
		cleaned, _ := recovery.RunNow(e.closing, e.Dir, floor, recovery.CleanupPhases(), budget)
		if cleaned.Ops == 0 { // or the time went on work, not on looking
			e.nextCleanup.Store(int64(begun + cleanupShare*(e.Sys.Boottime()-begun)))
		}
	}
	if done.Expired > 0 && !done.Exhausted { // a job's history follows its receipt
		_, _ = recovery.RunNow(e.closing, e.Dir, floor, workerPhases(), budget)
	}
}
