package coord

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// slots is the locked state of one concurrency limit. A slot is an empty file with the name that a
// job has, or is about to get, in ready/: a lease, or a ready job for which the slot is kept. It is
// free as soon as that name is gone, so settling writes nothing. None of this needs a barrier,
// because no lease outlives a reboot.
type slots struct {
	*Coordinator
	ctx     context.Context
	limit   hash
	lock    *executor.File
	holders map[names.JobID]names.State
	leased  int
	tail    string // see line
}

func (c *Coordinator) lockSlots(ctx context.Context, limit hash) (*slots, error) {
	lock, err := c.Records.Lock(ctx, records.FirstKeyLock+records.Lock(limit.number()>>2))
	if err != nil {
		return nil, err
	}
	return &slots{Coordinator: c, ctx: ctx, limit: limit, lock: lock, holders: map[names.JobID]names.State{}}, nil
}

// withSlots runs do with the holders counted.
func (c *Coordinator) withSlots(ctx context.Context, limit hash, do func(*slots) error) error {
	t, err := c.lockSlots(ctx, limit)
	if err != nil {
		return err
	}
	defer t.lock.Close()
	if err := t.count(); err != nil {
		return err
	}
	return do(t)
}

func (t *slots) dir() string { return limitsDir + "/" + string(t.limit) }

func (t *slots) count() error {
	files, err := t.list(t.dir(), 0)
	if err != nil {
		return err
	}
	for _, file := range files {
		name, isSlot := names.ParseFile(file)
		if strings.HasPrefix(file, tailPrefix) {
			t.tail = file
		}
		if !isSlot {
			continue
		}
		taken, err := t.taken(name)
		if err == nil && !taken {
			err = errs.IgnoreAbsent(t.Disk.Unlink(names.Path{Dir: t.dir(), File: file}))
		}
		if err != nil {
			return err
		}
		if taken && t.holders[name.ID] != names.Leased { // a renewed name can be the old one's alias
			if t.holders[name.ID] = name.State; name.State == names.Leased {
				t.leased++
			}
		}
	}
	return nil
}

// taken also looks for the name that a job has for a moment while it is being stabilized.
func (t *slots) taken(name names.Name) (bool, error) {
	alias := name
	alias.Generation++
	for _, n := range []names.Name{name, alias, name} {
		if exists, err := t.Disk.Exists(t.Format.Path(n)); exists || err != nil {
			return exists, err
		}
	}
	return false, nil
}

// take comes before the rename that makes the name, so that no holder is ever unrecorded.
func (t *slots) take(name names.Name) error { return t.touch(t.Format.Path(name).File) }

func (t *slots) touch(file string) error {
	return once(func() error {
		f, err := t.Disk.Create(names.Path{Dir: t.dir(), File: file})
		if f.Close(); errors.Is(err, syscall.EEXIST) {
			return nil
		}
		return err
	})
}
