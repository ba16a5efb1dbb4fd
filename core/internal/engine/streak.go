package engine

import (
	"time"

	"github.com/steadq-go/steadq/core/internal/settings"
)

// look says whether a step reads the files that all processes share: the settings, the watermark, the reserve
// and inotify's events. Those are a third of a job's system calls.
type look bool

const (
	lookAgain  look = true
	justLooked look = false // the step before it did, in the same batch
)

// maxStreak bounds how late a batch learns of a change to those files.
const maxStreak = time.Millisecond

type stepKind uint8

const (
	putStep stepKind = iota
	claimStep
	settleStep
)

// streak is the latest steps of a batch that are of one kind, and so need the same files.
type streak struct {
	kind     stepKind
	began    time.Duration // on the boot clock
	unbroken bool          // by a step that moved no job, and so may not have looked
}

// continues begins a step, in the current streak or a new one.
func (b *Batch) continues(kind stepKind) look {
	now, last := b.e.Sys.Boottime(), b.streak
	if last.unbroken && last.kind == kind && now-last.began < maxStreak {
		b.streak.unbroken = false
		return justLooked
	}
	b.streak = streak{kind: kind, began: now}
	return lookAgain
}

func (e *Engine) settings(l look) (settings.Settings, error) {
	if l == justLooked {
		return e.Settings.LastRead(), nil
	}
	return e.Settings.Get()
}

// knownFloor returns the wall floor if that needs no call.
func (e *Engine) knownFloor(l look) (floor uint64, known bool) {
	if l == lookAgain {
		return 0, false
	}
	return e.Wall.LastFloor()
}
