package workload

import (
	"context"
	"errors"
	"time"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// Crash is a workload that has been cut short.
type Crash struct {
	Dir     string
	Entries []ledger.Entry // up to the crash
	Reboots int            // since then
}

// downtime is long enough for every lease, delay and temporary file to be over, and short enough for
// every receipt to be kept.
const downtime = 25 * time.Hour

// Machine is the one that wakes after the crash.
func (c Crash) Machine() Machine {
	woke := time.Now()
	elapsed := func() time.Duration { return time.Duration(len(c.Entries))*ledger.Tick + downtime + time.Since(woke) }
	return Machine{System: unsynced{fslinux.Kernel()}, Elapsed: elapsed, Reboots: c.Reboots}
}

// unsynced saves the cost of barriers, since no second crash follows.
type unsynced struct{ fslinux.System }

func (unsynced) Sync(fslinux.FD) error           { return nil }
func (unsynced) AwaitWriteback(fslinux.FD) error { return nil }

// Judge holds both queues to the ledger. If the crash came before they were made, it makes them first.
func (c Crash) Judge(ctx context.Context, options judge.Options) *judge.Verdict {
	machine := c.Machine()
	if !ledger.History(c.Entries).Promised(ledger.Init) {
		q, err := Open(c.Dir, machine)
		if err == nil {
			err = q.Close()
		}
		if err != nil {
			return &judge.Verdict{Findings: []judge.Finding{{Kind: judge.Unusable, Detail: err.Error()}}}
		}
	}
	options.Other, options.MidRecovery = Dirs(c.Dir)[1], c.Reboots == 0
	return judge.Run(ctx, ledger.Of(c.Entries...), machine, c.Dir, options)
}

// Recover only opens the queues and recovers them, and judges nothing.
func Recover(ctx context.Context, dir string, system fslinux.System) error {
	q, err := Open(dir, system)
	if err != nil {
		return err
	}
	err = judge.Recover(ctx, q.First)
	if err == nil {
		err = judge.Recover(ctx, q.Other)
	}
	return errors.Join(err, q.Close())
}
