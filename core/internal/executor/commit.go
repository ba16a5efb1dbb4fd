package executor

import "slices"

// Commit runs the barriers of steps, each directory's once. Afterwards a step is either Durable,
// or has an Err and a Phase that says how far it is known to have got.
//
// A destination is synced before its source. The other way round, a crash between the two could
// leave a job with neither name.
func (x *Executor) Commit(steps ...*Step) {
	x.committing.Add(1)
	defer x.committing.Add(-1)
	x.syncLateFiles(steps)
	pending := append(make([]*Step, 0, 2), steps...) // the capacities keep a single call off the heap
	for {
		pending = slices.DeleteFunc(pending, (*Step).conclude)
		if len(pending) == 0 {
			return
		}
		outcome := map[*dir]error{}
		x.awaitAll(nextWave(make([]pendingSync, 0, 2), pending), outcome)
		for _, s := range pending {
			s.advance(outcome)
		}
	}
}

// awaitAll runs the barriers of a wave side by side, and notes how each ended.
func (x *Executor) awaitAll(wave []pendingSync, outcome map[*dir]error) {
	if only := wave[0]; len(wave) == 1 {
		outcome[only.dir] = only.dir.await(only.round)
		return
	}
	syncs := append([]pendingSync(nil), wave...)
	x.Sys.Parallel(len(syncs), func(i int) { syncs[i].err = syncs[i].dir.await(syncs[i].round) })
	for _, synced := range syncs {
		outcome[synced.dir] = synced.err
	}
}

// conclude frees a step that waits for nothing more.
func (s *Step) conclude() bool {
	if s.Err == nil && (s.from.dir != nil || s.to.dir != nil) {
		return false
	}
	if s.Err == nil {
		s.Phase = Durable
		s.late.unmark() // not before, or the directory's fsync would have that to commit
	}
	s.release()
	return true
}

// nextWave fills wave with the directories that can be synced side by side: those that no job has left
// for a directory that is not yet durable.
func nextWave(wave []pendingSync, pending []*Step) []pendingSync {
	held := map[*dir]bool{}
	for _, s := range pending {
		if s.to.dir != nil && !s.fresh {
			held[s.from.dir] = true
		}
	}
	if wave := gather(wave, pending, held); len(wave) > 0 {
		return wave
	}
	return gather(wave, pending, nil) // jobs went both ways, so no order is safe for all of them
}

func gather(wave []pendingSync, pending []*Step, held map[*dir]bool) []pendingSync {
	index := map[*dir]int{}
	for _, s := range pending {
		for _, p := range [...]pendingSync{s.to, s.from} {
			if p.dir == nil || held[p.dir] {
				continue
			}
			if i, seen := index[p.dir]; seen {
				wave[i].round = max(wave[i].round, p.round)
			} else {
				index[p.dir] = len(wave)
				wave = append(wave, p)
			}
		}
	}
	return wave
}

func (s *Step) advance(outcome map[*dir]error) {
	for _, p := range [...]*pendingSync{&s.to, &s.from} {
		err, synced := outcome[p.dir]
		if !synced {
			continue
		}
		if err != nil {
			s.fail(err)
			return
		}
		if p == &s.to {
			s.Phase = DestinationDurable
		}
		p.releaseDir()
	}
}
