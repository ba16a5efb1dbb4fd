package backup

import (
	"path"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	firstCommit  = "ext/commit"
	commitsDir   = "ext/commits"
	schedulesDir = "ext/schedules/records"
	groupsDir    = "ext/groups"
	runJournal   = "ext/run/journal"
)

// leftOut has patterns for what is under ext/ and is not copied as a file. Anything else there is, so that a
// new feature is backed up unless it says otherwise. spec/backup.md gives the reasons.
var leftOut = []string{
	// A restore makes these anew.
	"ext/settings", "ext/waits", "ext/forgotten", "ext/reserve.*", "ext/spare", "ext/merged", "ext/mountings",
	// These go with their jobs.
	store.IntentDir, store.IntentDir + "s", firstCommit, commitsDir, engine.StagedDir, attachments.ResultsDir,
	// These are about processes, or about another queue.
	"ext/lock", "ext/locks", "ext/limits", "ext/workers", "ext/orders", "ext/moves", "ext/order/*/turn",
	"ext/rates/*.live", "ext/schedules/lock", "ext/run/output/draft.*", attachments.ProgressDir,
	// These are hints, and would be wrong.
	"ext/hint", "ext/backlog", "ext/recovery", "ext/receipts", "ext/schedules/due", "ext/schedules/changed",
}

func under(name, dir string) bool {
	rest, below := strings.CutPrefix(name, dir)
	return below && (rest == "" || rest[0] == '/')
}

// isCopied reports whether a path is, or may lead to, a file that is archived as it is.
func isCopied(name string) bool {
	if !under(name, "ext") && !under(name, names.Quarantine.Dir()) || strings.Contains(name, "/.") {
		return false
	}
	return !slices.ContainsFunc(leftOut, func(pattern string) bool {
		if before, _, wild := strings.Cut(pattern, "*"); wild && strings.HasPrefix(name, before) {
			matches, _ := path.Match(pattern, name) // the patterns are valid
			return matches
		}
		return under(name, pattern)
	})
}

func isJobDir(dir string) bool {
	top, _, _ := strings.Cut(dir, "/")
	return slices.Contains([]string{"ready", "leased", "delayed", "dead", "receipts"}, top)
}

func isStaging(dir string) bool {
	return dir == store.IntentDir || dir == store.IntentDir+"s" || dir == engine.StagedDir
}

// leadsToJobs reports whether a job can be in a directory, or below it.
func leadsToJobs(dir string) bool {
	return isJobDir(dir) && !strings.Contains(dir, "/.") || isStaging(dir) || under(engine.StagedDir, dir)
}

// sighting is a place where a job's file has been.
type sighting struct {
	path  names.Path
	name  names.Name // of a staged job, the one that it is to get; of a schedule's, only the id
	nonce string     // of the intent that has it staged
}

// sight reads a path by its grammar alone.
func sight(at names.Path) (s sighting, isJob bool) {
	s.path = at
	prefix, rest, _ := strings.Cut(at.File, ".")
	switch {
	case at.Dir == engine.StagedDir:
		id, err := names.ParseJobID(rest)
		s.name.ID = id
		return s, err == nil
	case isStaging(at.Dir):
		s.name, isJob = names.ParseFile(rest)
		s.nonce = prefix
	case isJobDir(at.Dir):
		s.name, isJob = names.ParseFile(at.File)
	}
	return s, isJob
}

// verified also checks the tag, and so tells a job of this queue from a stray.
func verified(layout names.Layout, at names.Path) (s sighting, isJob bool) {
	s, isJob = sight(at)
	if !isJob || isStaging(at.Dir) {
		return s, isJob
	}
	var err error
	s.name, err = layout.Parse(at)
	return s, err == nil
}

// before reports whether s is an earlier stage of the job's life than other.
func (s sighting) before(other sighting) bool {
	if s.stage() != other.stage() {
		return s.stage() < other.stage()
	}
	return s.name.Generation < other.name.Generation
}

func (s sighting) stage() int {
	switch {
	case s.name.State == 0:
		return 0
	case s.nonce != "":
		return 1
	case s.name.State == names.Dead:
		return 3
	case s.name.State == names.Receipt:
		return 4
	}
	return 2
}
