package coord

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// unpinWait bounds the wait for the intent lock, which a caller short of space may itself be holding.
const unpinWait = 250 * time.Millisecond

// Phases returns the recovery phases that free waiting jobs and remove spent files.
func (c *Coordinator) Phases() []recovery.Phase {
	ifCoordinated := func(run func(*recovery.Pass) error) func(*recovery.Pass) error {
		return func(p *recovery.Pass) error {
			if settings, err := c.Settings.Get(); !settings.Coordinated {
				return err
			}
			return run(p)
		}
	}
	return []recovery.Phase{
		{Name: "waits", Run: ifCoordinated(c.pollInPass)},
		{Name: "keys", Run: ifCoordinated(c.sweepKeys)},
		{Name: "groups", Run: ifCoordinated(c.sweepGroups)},
		{Name: "limits", Run: c.sweepLimits},
		{Name: "intents", Run: ifCoordinated(c.sweepIntents)},
	}
}

func (c *Coordinator) pollInPass(p *recovery.Pass) error {
	freed, err := c.Poll(p.Ctx)
	p.Promoted, p.Ops = p.Promoted+len(freed), p.Ops+len(freed)
	return err
}

// sweepDirs visits the files in each directory below top, and then removes it if it is empty.
func (c *Coordinator) sweepDirs(p *recovery.Pass, top string, visit func(x *session, dir string) error) error {
	dirs, err := c.list(top, fs.ModeDir)
	dirs = slices.DeleteFunc(dirs, func(name string) bool { // strays are never deleted
		_, group := parseHash(name)
		return !group && (len(name) != 1 || !strings.Contains("0123456789abcdef", name))
	})
	if err != nil || len(dirs) == 0 {
		return err
	}
	for i := range dirs {
		dirs[i] = top + "/" + dirs[i]
	}
	return c.locked(p.Ctx, func(x *session) error {
		p.Each(dirs, func(dir string) error {
			if err := visit(x, dir); err != nil {
				return err
			}
			_, err := c.Disk.RemoveDir(dir)
			return err
		})
		return nil
	})
}

func (c *Coordinator) sweepKeys(p *recovery.Pass) error {
	return c.sweepDirs(p, keysDir, func(x *session, dir string) error {
		keys, err := c.hashes(dir, 0)
		var free []string
		for _, key := range keys {
			place := keyPath(key).String()
			if place < p.From {
				continue
			} else if p.Stop(place) {
				break
			}
			_, held, err := x.keyHolder(key)
			if err == nil && !held {
				p.Ops++
				free = append(free, string(key))
			}
			if !errors.Is(err, catalog.ErrUnproven) {
				p.Fail(err)
			}
		}
		return cmp.Or(err, c.Disk.Erase(dir, free...))
	})
}

func (c *Coordinator) sweepGroups(p *recovery.Pass) error {
	return c.sweepDirs(p, groupsDir, func(x *session, dir string) error {
		members, err := c.members(hash(names.SplitPath(dir).File))
		for _, m := range members {
			if place := m.path.String(); place < p.From {
				continue
			} else if p.Stop(place) {
				break
			}
			entry, _, err := x.locate(m)
			if entry.Name.State == names.Receipt {
				p.Ops++
				err = x.dropAcked(m.path, entry.Path)
			}
			p.Fail(err)
		}
		return err
	})
}

func (c *Coordinator) sweepLimits(p *recovery.Pass) error {
	limits, err := c.hashes(limitsDir, fs.ModeDir)
	for _, limit := range limits {
		if string(limit) < p.From {
			continue
		} else if p.Stop(string(limit)) {
			break
		}
		p.Fail(c.withSlots(p.Ctx, limit, func(t *slots) error {
			if len(t.holders) > 0 {
				return nil
			}
			if err := t.dropTail(); err != nil {
				return err
			}
			_, err := c.Disk.RemoveDir(t.dir())
			return err
		}))
	}
	return err
}

// sweepIntents removes the jobs of intents that were never committed. When nothing at all is left,
// the queue goes back to paying nothing for coordination.
func (c *Coordinator) sweepIntents(p *recovery.Pass) error {
	return c.locked(p.Ctx, func(*session) error {
		files, err := c.list(store.IntentDir, 0)
		if err != nil {
			return err
		}
		if len(files) > 0 { // or a crash could bring back a commit record that names them
			if err := c.Disk.SyncDir(records.Dir); err != nil {
				return err
			}
		}
		for _, file := range files {
			if _, base, _ := strings.Cut(file, "."); !isJobFile(base) {
				continue
			} else if p.Stop("") {
				return nil
			}
			if err := c.Disk.Unlink(names.Path{Dir: store.IntentDir, File: file}); err != nil {
				return err
			}
			p.Ops, p.TempDeleted = p.Ops+1, p.TempDeleted+1
		}
		return c.Settings.Update(p.Ctx, func(current *settings.Settings) error {
			for _, dir := range []string{keysDir, groupsDir, waitsDir} {
				for _, err := range c.Disk.List(dir) {
					return err
				}
			}
			// A member that a crash brought back would otherwise outlive its receipt.
			if err := c.syncDirs([]string{groupsDir}); err != nil {
				return err
			}
			current.Coordinated = false
			return nil
		})
	})
}

func isJobFile(file string) bool {
	_, ok := names.ParseFile(file)
	return ok
}

// RecordAcks files the acks that keys and groups rest on, and returns the receipts that may now go.
func (c *Coordinator) RecordAcks(ctx context.Context, receipts []catalog.Entry) ([]catalog.Entry, error) {
	if settings, err := c.Settings.Get(); err != nil {
		return nil, err
	} else if !settings.Coordinated || len(receipts) == 0 {
		return receipts, nil
	}
	untied, tied, _ := c.splitByTies(receipts) // one that cannot be read stays
	waiting, cancel := context.WithTimeout(ctx, unpinWait)
	defer cancel()
	err := c.locked(waiting, func(x *session) error { return x.recordAcks(tied) })
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errs.ErrNoSpace) {
		return untied, nil
	} else if err != nil {
		return nil, err
	}
	for _, o := range tied {
		untied = append(untied, o.Entry)
	}
	return untied, nil
}

// RecordAllAcks is RecordAcks for a caller that needs every one of the receipts to go.
func (c *Coordinator) RecordAllAcks(ctx context.Context, receipts []catalog.Entry) error {
	if settings, err := c.Settings.Get(); err != nil || !settings.Coordinated || len(receipts) == 0 {
		return err
	}
	_, tied, err := c.splitByTies(receipts)
	if err != nil {
		return err
	}
	return once(func() error {
		return c.locked(ctx, func(x *session) error { return x.recordAcks(tied) })
	})
}

// splitByTies leaves out the receipts that it cannot read, and returns the first such failure.
func (c *Coordinator) splitByTies(receipts []catalog.Entry) (untied []catalog.Entry, tied []*store.Object, failure error) {
	for _, entry := range receipts {
		o, err := c.Store.Open(entry)
		if o.Close(); err == nil && TiesOf(o.Extension.Metadata).NeedsIntent() {
			tied = append(tied, o)
		} else if errs.IgnoreAbsent(err) == nil || errors.Is(err, errs.ErrCorrupt) {
			untied = append(untied, entry)
		} else {
			failure = cmp.Or(failure, err)
		}
	}
	return untied, tied, failure
}

func (x *session) recordAcks(receipts []*store.Object) error {
	var acks []string
	var members []names.Path
	for _, o := range receipts {
		acks = append(acks, o.Path.Dir)
	}
	if err := x.syncDirs(acks); err != nil {
		return err
	}
	var files []record
	for _, o := range receipts {
		gone := leavingOf(o)
		if gone.Member != "" {
			members = append(members, names.SplitPath(gone.Member))
		}
		if gone.Key == "" {
			continue
		}
		r, err := x.readKey(gone.Key)
		if errs.IgnoreAbsent(err) != nil && !errors.Is(err, errs.ErrCorrupt) {
			return err
		}
		if acked := wall.Nanos(o.Info.Changed); r.ID == gone.ID && !x.outlived(r, acked) {
			r.Acked = cmp.Or(r.Acked, acked)
			files = append(files, r.at(gone.Key))
		}
	}
	// Not write, whose way of making room is to come here.
	if err := x.parallel(len(files), func(i int) error { return x.Disk.WriteFile(files[i].path, files[i].data, 0) }); err != nil {
		return err
	}
	if err := x.eraseMembers(members); err != nil || len(members) == 0 {
		return err
	}
	return x.syncDirs([]string{groupsDir, records.Dir}) // a sweep may have removed a group's directory
}
