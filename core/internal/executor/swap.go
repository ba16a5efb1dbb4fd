package executor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/names"
)

// draftsDir holds the drafts of Swap. It is small, and no check takes an unknown file there for a stray.
const draftsDir = "ext"

// draftWait is far longer than a healthy writer shows its draft.
const draftWait = 50 * time.Millisecond

// ErrKeep is how the function given to Swap says that the file is good as it is.
var ErrKeep = errors.New("keep the file")

// Swap durably replaces a small file that many processes write, by a compare-and-swap that needs no
// lock. next reads the file and returns its successor, and may be called many times.
//
// A writer shows its finished draft, deletes everybody else's, and asks next again. So the rename that
// follows fails if another can have written since, however long the writer was suspended.
func (x *Executor) Swap(ctx context.Context, path names.Path, next func() ([]byte, error)) error {
	err := x.swap(ctx, path, next)
	if IsUnsynced(err) {
		// Whoever finds the new contents will trust an fsync of their own, which would write nothing.
		_ = x.swap(context.WithoutCancel(ctx), path, func() ([]byte, error) { return x.ReadFile(path) })
	}
	if errors.Is(err, ErrKeep) {
		return x.SyncDir(path.Dir) // whoever wrote it may not have reached its barrier
	}
	return err
}

func (x *Executor) swap(ctx context.Context, path names.Path, next func() ([]byte, error)) error {
	return gate.Await(ctx, "others that write "+x.Abs(path.String()), func() (bool, error) {
		data, err := next()
		if err != nil {
			return false, err
		}
		draft := names.Path{Dir: draftsDir, File: fmt.Sprintf("%s%x.tmp", draftPrefix(path), x.Unique())}
		if err := x.showDraft(draft, data); err != nil {
			return false, err
		}
		swapped, err := x.installDraft(ctx, draft, path, data, next)
		if !swapped {
			_ = x.Unlink(draft) // or else the next writer does
		}
		return swapped, err
	})
}

func draftPrefix(path names.Path) string { return "." + path.File + "-" }

// showDraft syncs first. Writers that deleted drafts during one another's fsync could do so for ever.
func (x *Executor) showDraft(draft names.Path, data []byte) error {
	temp, err := x.writeTemp(data, 0)
	if err != nil {
		return err
	}
	if err = x.Install(temp.Path, draft, Advisory); err != nil {
		temp.Discard()
	}
	return err
}

func (x *Executor) installDraft(
	ctx context.Context, draft, path names.Path, data []byte, next func() ([]byte, error),
) (swapped bool, err error) {
	if err := x.deleteDrafts(ctx, path, draft.File); err != nil {
		return false, err
	}
	if again, err := next(); err != nil || !bytes.Equal(again, data) {
		return false, err
	}
	if err := x.Install(draft, path, 0); err != nil {
		return false, errs.IgnoreAbsent(err)
	}
	if x.skipsSource() {
		return true, nil
	}
	return true, x.SyncDir(x.TempDir) // or a crash could leave the file its first name too
}

// Fence has every Swap of path that is under way look at the file again. It needs no room.
func (x *Executor) Fence(ctx context.Context, path names.Path) error {
	return x.deleteDrafts(ctx, path, "")
}

// deleteDrafts gives those that sort after its own a moment to be installed, so that of two writers one wins.
func (x *Executor) deleteDrafts(ctx context.Context, path names.Path, own string) error {
	var others []names.Path
	for entry, err := range x.List(draftsDir) {
		if err != nil {
			return err
		}
		if entry.Type == 0 && entry.Name != own && strings.HasPrefix(entry.Name, draftPrefix(path)) {
			others = append(others, names.Path{Dir: draftsDir, File: strings.Clone(entry.Name)})
		}
	}
	for _, other := range others {
		if other.File > own {
			x.awaitAbsence(ctx, other)
		}
		if err := errs.IgnoreAbsent(x.Unlink(other)); err != nil {
			return err
		}
	}
	return nil
}

func (x *Executor) awaitAbsence(ctx context.Context, draft names.Path) {
	waiting, cancel := context.WithTimeout(ctx, draftWait)
	defer cancel()
	_ = gate.Poll(waiting, func() (bool, error) {
		exists, err := x.Exists(draft)
		return !exists, err
	})
}
