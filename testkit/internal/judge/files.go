package judge

import (
	"cmp"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// snapshot holds every intact job file in the queues. A job's first name is the one that counts, and
// that recovery must keep.
type snapshot map[ledger.Tag][]File

func (s snapshot) add(tag ledger.Tag, f File) {
	s[tag] = append(s[tag], f)
	slices.SortStableFunc(s[tag], func(a, b File) int { return cmp.Compare(b.Generation, a.Generation) })
}

func (s snapshot) latest(tag ledger.Tag) (f File, exists bool) {
	if len(s[tag]) == 0 {
		return File{}, false
	}
	return s[tag][0], true
}

func (s snapshot) tags() []ledger.Tag { return slices.Sorted(maps.Keys(s)) }

// scan reads the queues, and reports any file that is damaged or out of place.
func (t *trial) scan() snapshot {
	found := snapshot{}
	for i, dir := range t.dirs {
		s := survey(t.sys, dir)
		if !t.Repair {
			s.refuseQuarantine()
		}
		for _, finding := range s.Findings {
			t.add(finding)
		}
		for _, f := range s.Files {
			f.moved = i > 0
			if f.moved {
				f.Path = dir + "/" + f.Path
			}
			if tag, problem := t.identify(f); problem != "" {
				t.report(Altered, tag, "at %s %s", f.Path, problem)
			} else {
				found.add(tag, f)
			}
		}
	}
	return found
}

// identify says which job a file holds, or why it holds none.
func (t *trial) identify(f File) (tag ledger.Tag, problem string) {
	known, seen := t.byID[f.ID]
	switch put := t.jobs[f.Job].Put(); {
	case f.Compact && !seen:
		return "", "is the receipt of a job that was never put"
	case f.Compact:
		return known, ""
	case put.Op == ledger.Put && put.Payload != f.Payload:
		return f.Job, "does not have the payload that was put"
	}
	t.byID[f.ID] = f.Job
	return f.Job, ""
}

// findStranded notes the jobs that are whole in lost+found. What cannot be read there excuses nothing.
func (t *trial) findStranded() {
	t.stranded = map[ledger.Tag]bool{}
	s := &surveyor{sys: t.sys, root: t.LostAndFound}
	s.walk(".", func(file string) {
		if c, err := s.open(file); err == nil {
			tag, problem := t.identify(c.File)
			t.stranded[tag] = t.stranded[tag] || problem == ""
		}
	})
}

// checkFiles compares the disk with the promises.
func (t *trial) checkFiles() {
	for _, tag := range t.tags {
		if t.found[tag] == nil && t.jobs[tag].Promised(ledger.Put, ledger.Claim, ledger.Ack) {
			t.missing(tag, "it has no intact file")
		}
	}
	for _, tag := range t.found.tags() {
		t.checkState(tag, t.found[tag][0])
		t.checkName(tag, t.found[tag])
	}
	t.checkMoves()
}

// missing reports a job that should be there, unless something explains why it is not.
func (t *trial) missing(tag ledger.Tag, why string) {
	switch history := t.jobs[tag]; {
	case history.Tried(ledger.Remove, ledger.Requeue), t.expired(tag): // checkRequeues looks for the copy
	case t.stranded[tag]:
		t.Stranded = true
	default:
		t.report(Lost, tag, "is lost: %s", why)
	}
}

// expired reports whether the job can have been acked, and its receipt deleted.
func (t *trial) expired(tag ledger.Tag) bool {
	return t.ReceiptsExpire && t.jobs[tag].Tried(ledger.Ack, ledger.Pop)
}

func (t *trial) checkState(tag ledger.Tag, f File) {
	history := t.jobs[tag]
	buried := f.State == names.Dead && f.Reason != names.AttemptsExhausted
	switch {
	case history.Put().Op == "":
		t.report(Phantom, tag, "was never put, but is at %s", f.Path)
	case !history.Tried(ledger.Put):
		t.report(Phantom, tag, "was reported as not put, but is at %s", f.Path)
	case f.acked() && !history.Allows(ledger.Ack, f.Generation):
		t.report(Phantom, tag, "was never acknowledged, but is at %s", f.Path)
	case buried && !history.Allows(ledger.Bury, f.Generation),
		f.State == names.Dead && !buried && f.Attempt < f.MaxAttempts:
		t.report(Phantom, tag, "was never buried, but is at %s", f.Path)
	case history.Promised(ledger.Ack, ledger.Pop) && f.State != names.Receipt,
		history.Promised(ledger.Bury) && !buried && !f.moved,
		history.Promised(ledger.Remove) && (!f.moved || history.Put().Group == ""), // or it only left its group
		history.Promised(ledger.Requeue):
		t.report(Revived, tag, "has come back, at %s", f.Path)
	}
}

func (t *trial) checkName(tag ledger.Tag, files []File) {
	f := files[0]
	for _, other := range files[1:] {
		if other.ID != f.ID {
			t.report(Altered, tag, "has two ids, at %s and %s", f.Path, other.Path)
		}
	}
	for _, e := range t.jobs[tag] {
		if e.Outcome != ledger.Committed {
			continue
		}
		if e.ID != ledger.NoID && e.ID != f.ID {
			t.report(Altered, tag, "had the id %s, but is at %s", e.ID, f.Path)
		}
		if e.Generation > f.Generation {
			t.report(Undone, tag, "had reached generation %d by its %s (%s), but is at %s", e.Generation, e.Op, e.Call, f.Path)
		}
	}
}

// checkMoves checks which queue each job is in. A pop that never returned may have taken any one job.
func (t *trial) checkMoves() {
	unfinishedPops := 0
	for _, e := range t.jobs[""] {
		if e.Op == ledger.Pop && e.Outcome == ledger.Unknown {
			unfinishedPops++
		}
	}
	for _, tag := range t.found.tags() {
		switch f, history := t.found[tag][0], t.jobs[tag]; {
		case f.moved && !history.Tried(ledger.Move):
			t.report(Phantom, tag, "was never moved, but is at %s", f.Path)
		case !f.moved && history.Promised(ledger.Move):
			t.report(Undone, tag, "was moved, but has come back, at %s", f.Path)
		case !f.moved || f.State != names.Receipt || history.Promised(ledger.Pop):
		case unfinishedPops == 0:
			t.report(Phantom, tag, "was never popped, but is at %s", f.Path)
		default:
			unfinishedPops--
		}
	}
}

// checkProgress checks that each job has come through since the last look, with no step back. With no
// crash to come, even a job that was never promised must stay.
func (t *trial) checkProgress(before snapshot) {
	for _, tag := range before.tags() {
		was := before[tag][0]
		switch now, exists := t.found.latest(tag); {
		case !exists && (t.jobs[tag].Tried(ledger.Requeue) || t.expired(tag)): // recovery finishes a requeue
		case !exists:
			t.report(Lost, tag, "is lost: it was intact at %s", was.Path)
		case now.ID != was.ID:
			t.report(Altered, tag, "has two ids, at %s and then %s", was.Path, now.Path)
		case now.Generation < was.Generation, was.ended() && now.State != was.State:
			t.report(Undone, tag, "was taken from %s back to %s", was.Path, now.Path)
		}
	}
}

func (t *trial) checkSingleNames() {
	for _, tag := range t.found.tags() {
		if files := t.found[tag]; len(files) > 1 || files[0].Links > 1 {
			t.report(TwoStates, tag, "still has a second name beside %s", files[0].Path)
		}
	}
}

// checkRequeues requires a dead job that was being requeued, or its copy.
func (t *trial) checkRequeues() {
	for _, tag := range t.tags {
		history, old, replacement := t.jobs[tag], t.found[tag], t.found[tag.Copy()]
		switch {
		case !history.Tried(ledger.Requeue):
		case old != nil && replacement != nil:
			t.report(TwoStates, tag, "is at %s, and requeued at %s", old[0].Path, replacement[0].Path)
		case old != nil || replacement != nil:
		case t.stranded[tag]:
			t.Stranded = true
		case !history.Tried(ledger.Remove):
			t.missing(tag.Copy(), "so is the job that it was to replace")
		}
	}
}
