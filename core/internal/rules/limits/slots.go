package limits

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// slots is the locked state of one limit. Its directory has an empty file for each job that is leased or
// has been woken, with the name that the job has, or is about to get, in ready/. The file counts for as
// long as that name exists, so settling writes nothing. None of this needs a barrier, because no lease
// outlives a reboot.
type slots struct {
	*Rule
	ctx     context.Context
	limit   rule.Subject
	held    *executor.File
	holders map[names.JobID]names.State
	leased  int
	tail    string // see line
}

// lock fails with *rule.Busy if the limit is not to be had soon.
func (r *Rule) lock(ctx context.Context, limit rule.Subject) (*slots, error) {
	held, err := r.locker.Lock(ctx, limit)
	if err != nil {
		return nil, err
	}
	s := &slots{Rule: r, ctx: ctx, limit: limit, held: held, holders: map[names.JobID]names.State{}}
	if err := s.count(); err != nil {
		held.Close()
		return nil, err
	}
	return s, nil
}

// Done unlocks the limit. The file of a name that was not made is cleared by the next count.
func (s *slots) Done(bool) { s.held.Close() }

func (s *slots) dir() string { return dir + "/" + string(s.limit) }

func (s *slots) count() error {
	files, err := s.d.Records.Names(s.dir(), 0)
	if err != nil {
		return err
	}
	for _, file := range files {
		name, isSlot := names.ParseFile(file)
		if strings.HasPrefix(file, tailPrefix) {
			s.tail = file
		}
		if !isSlot {
			continue
		}
		taken, err := s.taken(name)
		if err == nil && !taken {
			err = errs.IgnoreAbsent(s.d.Disk.Unlink(names.Path{Dir: s.dir(), File: file}))
		}
		if err != nil {
			return err
		}
		if taken && s.holders[name.ID] != names.Leased { // a renewed name can be the old one's alias
			s.holders[name.ID] = name.State
			if name.State == names.Leased {
				s.leased++
			}
		}
	}
	return nil
}

// taken also looks for the name that a job has for a moment while it is being stabilized.
func (s *slots) taken(name names.Name) (bool, error) {
	alias := name
	alias.Generation++
	for _, n := range []names.Name{name, alias, name} {
		if exists, err := s.d.Disk.Exists(s.d.Format.Path(n)); exists || err != nil {
			return exists, err
		}
	}
	return false, nil
}

// take comes before the rename that makes the name, so that no holder is ever unrecorded.
func (s *slots) take(name names.Name) error { return s.touch(s.d.Format.Path(name).File) }

func (s *slots) touch(file string) error {
	return s.d.Records.Touch(names.Path{Dir: s.dir(), File: file})
}

// ahead returns how many jobs would get a slot before this one: the leased, and the woken that sort first.
func (s *slots) ahead(id names.JobID) (n int) {
	for other, state := range s.holders {
		if state == names.Leased || bytes.Compare(other[:], id[:]) < 0 {
			n++
		}
	}
	return n
}

// wakeFront wakes as many from the front of the line as could get a slot, and returns their names.
func (s *slots) wakeFront() (woken []names.Path, err error) {
	for {
		waiting, err := s.line()
		if err != nil {
			return woken, err
		}
		paths, full, err := s.wake(waiting.front, s.ahead)
		woken = append(woken, paths...)
		if err != nil || full || len(paths) == 0 {
			return woken, err
		}
	}
}

// wakeWanted wakes the first job that an idle consumer would take, if a slot is free.
func (s *slots) wakeWanted(wants rule.Filter) ([]names.Path, error) {
	parked, err := s.parking.List(s.ctx, s.limit)
	for _, path := range parked {
		entry, invalid := s.d.Catalog.Parse(path)
		if invalid != nil {
			continue
		}
		if wanted, err := wants(entry); errs.IgnoreAbsent(err) != nil {
			return nil, err
		} else if wanted {
			woken, _, err := s.wake([]names.Path{path}, func(names.JobID) int { return s.leased })
			return woken, err
		}
	}
	return nil, err
}

// wake makes parked jobs ready, up to the first that has as many ahead of it as its limit.
func (s *slots) wake(parked []names.Path, ahead func(names.JobID) int) (woken []names.Path, full bool, err error) {
	bulk := s.d.Store.NewBulk()
	for i := 0; i < len(parked) && err == nil && !full; i++ {
		var job rule.Job
		if job, err = s.parking.Read(parked[i]); err == nil && slices.Contains(s.Conditions(job), s.limit) {
			full = ahead(job.Name.ID) >= Of(job.Extension.Metadata).Limit
			if !full {
				err = s.beginWaking(bulk, job)
			}
		}
		err = errs.IgnoreAbsent(err)
	}
	changes, barrierErr := bulk.Commit()
	return store.Paths(changes), full, cmp.Or(err, barrierErr)
}

func (s *slots) beginWaking(bulk *store.Bulk, job rule.Job) error {
	to := ticket.Next(job.Name, names.Ready)
	if err := s.take(to); err != nil {
		return err
	}
	if err := bulk.Begin(s.ctx, job.Path, job.Transition(ticket.Promote, to)); err != nil {
		return err
	}
	s.holders[to.ID] = names.Ready
	return nil
}
