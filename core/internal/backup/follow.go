package backup

import (
	"errors"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

// maxFollowed is how many jobs one search looks for, in some 20 MiB.
var maxFollowed = 1 << 15

var errAllFound = errors.New("nothing is left to look for")

// quarry is the jobs that a search is after.
type quarry struct {
	wants func(names.JobID) bool
	// take is given a place where a wanted job has been. Unless it fails with ENOENT, the job is not wanted again.
	take func(sighting) error
	done func() bool
}

// follow returns once no wanted job is in the queue. It never takes one that it has failed to open for gone: only
// a whole survey that does not see a job shows that.
func (b *backup) follow(q quarry) error {
	for !q.done() {
		if missed, err := b.surveyFor(q); err != nil || !missed {
			return err
		}
	}
	return nil
}

// surveyFor reports whether it has seen a wanted job, and then lost track of it.
func (b *backup) surveyFor(q quarry) (missed bool, err error) {
	escaped, misses, taken := map[names.JobID]bool{}, 0, false
	s := newSurvey(b.ctx, b.Dir, leadsToJobs, func(paths []names.Path) (bool, error) {
		tried := map[names.JobID]bool{}
		for _, path := range slices.Backward(paths) { // a job's latest name is the one that may still be there
			if job, isJob := sight(path); !isJob || !q.wants(job.name.ID) || tried[job.name.ID] {
				continue
			}
			job, isJob := verified(b.Format.Layout, path)
			if !isJob {
				continue
			}
			tried[job.name.ID] = true
			switch err := q.take(job); {
			case errs.Absent(err):
				escaped[job.name.ID] = true
				misses++
			case err != nil:
				return false, err
			case q.done():
				return false, errAllFound
			default:
				taken = true
			}
		}
		return false, nil
	})
	defer s.close()
	for before := -1; err == nil && misses > before; { // for as long as events tell where they have gone
		before = misses
		err = s.run()
	}
	if errors.Is(err, errAllFound) {
		return false, nil
	} else if errors.Is(err, errRestless) && taken { // the events overflow while a slow reader holds up each job
		return true, nil
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(escaped)), q.wants), err
}

// followMoved copies the jobs that have left the places where the cut had them, and empties the map.
func (b *backup) followMoved(moved map[names.JobID]sighting) error {
	err := b.follow(quarry{
		wants: func(id names.JobID) bool { return moved[id] != sighting{} },
		done:  func() bool { return len(moved) == 0 },
		take: func(at sighting) error {
			err := b.copyJob(moved[at.name.ID], at)
			if err == nil {
				delete(moved, at.name.ID)
			}
			return err
		},
	})
	for _, job := range slices.SortedFunc(maps.Values(moved), byPath) {
		b.lose(job)
	}
	clear(moved)
	return err
}

// lineage is the end of an id, which a requeue hands on to the copy.
type lineage [5]byte

func lineageOf(id names.JobID) lineage { return lineage(id[len(id)-len(lineage{}):]) }

// eachLost calls do with the lost jobs, some at a time.
func (b *backup) eachLost(do func([]sighting) error) error {
	var batch []sighting
	err := b.lost.each(0, func(path string) (err error) {
		job, _ := verified(b.Format.Layout, names.SplitPath(path)) // as it was before
		batch = append(batch, job)
		if len(batch) == maxFollowed {
			batch, err = nil, do(batch)
		}
		return err
	})
	if err != nil || len(batch) == 0 {
		return err
	}
	return do(batch)
}

// followRequeued finds the lost jobs that live on under new ids. Each copy gets the state that the cut had.
func (b *backup) followRequeued() error {
	return b.eachLost(func(batch []sighting) error {
		lost, unrelated := map[lineage][]sighting{}, map[names.JobID]bool{}
		for _, job := range batch {
			if id := job.name.ID; !b.replaced[id] && job.name.State != 0 {
				lost[lineageOf(id)] = append(lost[lineageOf(id)], job)
			}
		}
		return b.follow(quarry{
			wants: func(id names.JobID) bool { return len(lost[lineageOf(id)]) > 0 && !b.copies[id] && !unrelated[id] },
			done:  func() bool { return len(lost) == 0 },
			take: func(at sighting) error {
				taken, err := b.copyRequeued(at, lost)
				unrelated[at.name.ID] = !taken && err == nil
				return err
			},
		})
	})
}

func (b *backup) copyRequeued(at sighting, lost map[lineage][]sighting) (taken bool, err error) {
	o, err := b.open(at)
	if err != nil {
		return false, err
	}
	defer o.release()
	if o.Object == nil {
		return false, nil
	}
	parent, requeued := requeuedFrom(o.Object)
	if !requeued || o.Header.Created < b.since || b.copies[parent] {
		return false, nil
	}
	line := lineageOf(at.name.ID)
	// After a second requeue the parent is none of them.
	i := max(slices.IndexFunc(lost[line], func(job sighting) bool { return job.name.ID == parent }), 0)
	as := lost[line][i]
	as.name.ID, as.name.MaxAttempts = at.name.ID, at.name.MaxAttempts
	lost[line] = slices.Delete(lost[line], i, i+1)
	if len(lost[line]) == 0 {
		delete(lost, line)
	}
	return true, b.writeJob(as, o)
}
