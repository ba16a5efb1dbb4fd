package faults

import (
	"errors"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// fsck fails if the check does, or if it leaves a finding. A finding holds its cause only as text.
func (w *world) fsck(repair bool) error {
	var left []error
	found := func(f core.Finding) {
		if f.Repaired || f.Kind == "unexpected_hard_link" {
			return
		}
		left = append(left, errors.New(f.Path+": "+f.Kind+": "+f.Detail))
		if i := slices.IndexFunc(w.excuses, func(e error) bool { return strings.Contains(f.Detail, e.Error()) }); i >= 0 {
			left = append(left, w.excuses[i])
		}
	}
	_, err := core.Fsck(ctx, root, &core.FsckOptions{Deep: true, Repair: repair, System: w.sys, Found: found})
	return errors.Join(append(left, err)...)
}

func repair(w *world) { w.tell("repair", func() error { return w.fsck(true) }) }

// finishRepair requires that a repair which ended well has lasted, and that any other can be repeated.
func finishRepair(w *world) {
	if w.told["repair"] != ledger.Committed || w.movedOn {
		repair(w)
	}
	within("after a repair", func() { must(w.fsck(false)) })
}

// repairing sweeps `fsck --repair` on a queue that nobody has open. What it moves has no ticket.
func repairing(name string, prepare, verify func(*world)) scenario {
	return scenario{name: name, housekeeping: true, prepare: steps(prepare, (*world).close), act: repair,
		mend: finishRepair, verify: verify}
}

func lose(paths ...string) func(*world) {
	return func(w *world) {
		for _, path := range paths {
			if w.process.Unlink(fslinux.CWD, root+"/"+path) != nil {
				must(w.process.Rmdir(fslinux.CWD, root+"/"+path))
			}
		}
		w.machine.SyncAll()
	}
}

// zero blanks every file whose path has this prefix.
func zero(prefix string) func(*world) {
	return func(w *world) {
		files := slices.DeleteFunc(w.filesUnder(""), func(file string) bool { return !strings.HasPrefix(file, prefix) })
		if len(files) == 0 {
			failf("there is no %s to damage", prefix)
		}
		for _, file := range files {
			w.write(file, make([]byte, len(w.read(file))))
		}
	}
}

func loseUnder(dir string) func(*world) { return func(w *world) { lose(w.filesUnder(dir)...)(w) } }

var repairs = []scenario{
	repairing("repair-layout", steps(put(later),
		lose("dead", "ready/0000", "control/recovery.lock", "control/wall-watermark")), nil),
	repairing("inherit-repair", steps(lose("ready/0000"), killedAt("ready/0000", repair)), nil),
	repairing("repair-control", steps(put(nil), zero("control/wall-watermark"), zero("ext/settings")), nil),
	repairing("repair-corrupt", steps(putCorrupt, put(nil)), nil),
	repairing("repair-twins", steps(lease, twins(ack)), nil),
	repairing("repair-key", steps(putKeyed, zero("ext/keys/")), repeatKeyed),
	repairing("repair-key-of-acked", steps(unjournaled, putKeyed, claim, ack, loseUnder("ext/keys")), repeatKeyed),
	repairing("repair-group", steps(putMember, putFollower, loseUnder("ext/groups"), loseUnder("ext/waits")),
		followsItsGroup),
	repairing("repair-intent", steps(killedAt("ready/", putAtomic), zero("ext/commit")), allOrNone),
}
