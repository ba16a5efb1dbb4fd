package main

import (
	"context"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// The values of --drop-barriers.
const (
	dropFiles       = "files"
	dropDirectories = "directories"
)

// record mounts the logged disk and runs the workload on it, from the making of the queue to the
// unmount, whose write-back is logged too.
func record(t task, p profile) error {
	l, err := ledger.Open(ledgerPath)
	if err != nil {
		return err
	}
	defer l.Close()
	device, err := attachLoop(t.Disk)
	if err != nil {
		return err
	}
	defer device.Close()

	system := t.system()
	if t.Drop != "" {
		system = hook.Wrap(system, queueDir, func(call *hook.Call) error {
			if call.Op == hook.Sync && call.OnDir == (t.Drop == dropDirectories) {
				return nil
			}
			return call.Run()
		})
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	return device.mounted(p, mountDir, func() error {
		alone := workload.Config{Dir: queueDir, Ledger: l, System: system, Name: "c", Seed: t.Seed + 2, Steps: 16}
		if t.OnlyPuts {
			alone.Steps *= 3
			return workload.PutAlone(ctx, alone)
		}
		half := workload.Config{Dir: queueDir, Ledger: l, System: system, Name: "a", Seed: t.Seed, Handles: 2, Steps: 12}
		if err := workload.Run(ctx, half); err != nil {
			return err
		}
		if err := writeBack(); err != nil {
			return err
		}
		half.Name, half.Seed, half.System = "b", t.Seed+1, markBlind{system}
		if err := workload.Run(ctx, half); err != nil {
			return err
		}
		return workload.PutAlone(ctx, alone)
	})
}

// writeBack stands in for the kernel's periodic write-back, which a recording is too short to see.
func writeBack() error {
	dir, err := os.Open(mountDir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return os.NewSyscallError("syncfs", unix.Syncfs(int(dir.Fd())))
}
