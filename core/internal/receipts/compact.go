package receipts

import (
	"cmp"
	"encoding/hex"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	compactSize = 128
	// compactsPerBarrier is small because each holds two descriptors.
	compactsPerBarrier = 16
)

// compaction is a verified receipt and its replacement. The old file stays open, and so locked and
// its inode taken, until the new name is durable.
type compaction struct{ old, draft *executor.File }

func (w *sweep) compactIf(found []receipt, wanted func(receipt) bool) error {
	found, err := w.stat(found)
	if err != nil {
		return err
	}
	return w.inSteps(slices.DeleteFunc(found, func(r receipt) bool { return !wanted(r) }), compactsPerBarrier, w.compact)
}

// compact leaves each receipt either whole or compact, whenever it stops.
func (w *sweep) compact(receipts []receipt) error {
	free, err := w.releasable(receipts)
	if err != nil {
		return err
	}
	var staged []compaction
	var opened []*executor.File
	defer func() {
		for _, file := range opened {
			file.Close()
		}
	}()
	for _, entry := range free {
		c, err := w.stage(entry.Path)
		opened = append(opened, c.old)
		if corrupt, failure := w.Store.Quarantine(err); corrupt {
			err = failure
		}
		w.p.Fail(err)
		if c.draft != nil {
			staged = append(staged, c)
		}
	}
	if len(staged) == 0 {
		return nil
	}
	dir := staged[0].old.Path.Dir
	failures := make([]error, len(staged))
	w.Sys.Parallel(len(staged), func(i int) { failures[i] = staged[i].draft.Sync() })
	unsettled := w.finishAcks(dir)
	for i, c := range staged {
		err := cmp.Or(unsettled, failures[i])
		c.draft.Close()
		if err == nil {
			err = w.Disk.Install(c.draft.Path, c.old.Path, executor.Advisory)
		}
		w.p.Fail(err)
		if err != nil {
			c.draft.Discard()
			continue
		}
		w.p.Ops, w.p.Compacted = w.p.Ops+1, w.p.Compacted+1
	}
	return w.Disk.SyncDir(dir)
}

// stage returns no draft for a receipt that is busy or compact.
func (w *sweep) stage(path names.Path) (c compaction, err error) {
	entry, err := w.Catalog.Parse(path)
	if err != nil {
		return c, err
	}
	if c.old, err = w.Disk.Open(path, fslinux.ReadWrite); err != nil {
		return c, err
	}
	if locked, err := c.old.TryLock(fslinux.Exclusive, fslinux.Span{}); !locked {
		return c, err
	}
	o, err := w.Store.OpenVerified(w.ctx, entry)
	o.Close()
	if err != nil || o.Compact {
		return c, errs.IgnoreAbsent(err)
	}
	var random [16]byte
	w.Sys.Random(random[:])
	draft, err := w.Disk.Create(names.Path{Dir: path.Dir, File: ".compact-" + hex.EncodeToString(random[:]) + ".tmp"})
	if err != nil {
		return c, err
	}
	if _, err := draft.WriteAt(o.CompactForm().Encode(), 0); err != nil {
		draft.Discard()
		return c, err
	}
	c.draft = draft
	return c, nil
}
