package executor

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

// Sequence is the way in which a change is made durable. The zero value leans on nothing but what fsync
// promises everywhere. docs/reliability.md has the grounds for the others.
type Sequence struct {
	Name string
	// skipsSource needs a rename to be one transaction, which an fsync of the new directory commits.
	skipsSource bool
	// syncsLate needs data that has been written back to reach the disk before any later rename does.
	syncsLate bool
	// keepsOrder needs one log for all changes to names, of which a power cut keeps a prefix.
	keepsOrder bool

	filesystem     string
	needs, forbids []string // traits
}

// leanSequences is all that is known about filesystems. One that is not here gets the full sequence.
var leanSequences = []Sequence{
	{
		Name: "one-commit", skipsSource: true, syncsLate: true, keepsOrder: true, filesystem: "ext4",
		needs:   []string{"internal_journal", "data=ordered", "barrier", "readable_features"},
		forbids: []string{"fast_commit", "inline_data", "journal_async_commit", "dax", "dax=always", "dax=inode"},
	},
	{Name: "one-directory", skipsSource: true, keepsOrder: true, filesystem: "xfs"},
}

// sequenceFor returns the sequence for a filesystem with these traits, and why.
func sequenceFor(traits []string) (Sequence, string) {
	for _, s := range leanSequences {
		if !slices.Contains(traits, s.filesystem) {
			continue
		}
		for _, needed := range s.needs {
			if !slices.Contains(traits, needed) {
				return full, s.filesystem + " shows no " + needed
			}
		}
		for _, forbidden := range s.forbids {
			if slices.Contains(traits, forbidden) {
				return full, s.filesystem + " has " + forbidden
			}
		}
		return s, strings.Join(append([]string{s.filesystem}, s.needs...), ", ")
	}
	return full, "no shorter one is known to be safe here"
}

var full = Sequence{Name: "full"}

// settingPath is a file of its own, since release 1 would write the settings back without a new member.
var settingPath = names.Path{Dir: "ext", File: "barriers"}

const settingAuto, settingFull = "1 auto\n", "1 full\n"

// choice is the sequence in force, and why.
type choice struct {
	Sequence
	reason string
}

type choiceSlot = atomic.Pointer[choice]

// Sequence returns the sequence in force, and why.
func (x *Executor) Sequence() (Sequence, string) {
	slot := x.chosen.Load()
	chosen := slot.Load()
	if chosen == nil {
		chosen = x.choose()
		slot.Store(chosen)
	}
	return chosen.Sequence, chosen.reason
}

func (x *Executor) choose() *choice {
	s, reason := sequenceFor(x.traits)
	if s.Name == full.Name {
		return &choice{s, reason}
	}
	switch forced, err := x.FullForced(); {
	case err != nil:
		return &choice{full, err.Error()}
	case forced:
		return &choice{full, "set for this queue"}
	}
	return &choice{s, reason}
}

// Reconsider has the next change look again whether the full sequence is forced. A look that is under way
// leaves its answer in the old slot.
func (x *Executor) Reconsider() { x.chosen.Store(new(choiceSlot)) }

func (x *Executor) skipsSource() bool { return x.inForce().skipsSource }

func (x *Executor) inForce() Sequence {
	if x.Volatile {
		return full // it syncs nothing, so it cannot commit a rename for another queue either
	}
	s, _ := x.Sequence()
	return s
}

// FullForced reports whether the queue asks for the full sequence on every filesystem. A file that is damaged,
// or of a later version, does.
func (x *Executor) FullForced() (bool, error) {
	text, err := x.ReadFile(settingPath)
	if errors.Is(err, errs.ErrCorrupt) {
		return true, nil
	}
	return err == nil && string(text) != settingAuto, errs.IgnoreAbsent(err)
}

// ForceFull durably sets or clears that. It writes even a setting that is as asked already, which may rest on a
// barrier that failed. Open handles follow when they next Reconsider.
func (x *Executor) ForceFull(forced bool) error {
	if forced {
		return x.WriteFile(settingPath, []byte(settingFull), 0)
	}
	if wasSet, err := x.Exists(settingPath); !wasSet {
		return err
	}
	return x.WriteFile(settingPath, []byte(settingAuto), 0)
}
