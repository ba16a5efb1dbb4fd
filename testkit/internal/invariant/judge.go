package invariant

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Options adjust a judgement. The zero value is the strictest.
type Options struct {
	// SkipRecovery goes straight to leasing, as a user does who never runs Recover.
	SkipRecovery bool
	// ReceiptsExpire allows an acknowledged job to be gone, for a test that passes the retention.
	ReceiptsExpire bool
	// Unchecked is for a filesystem without a journal on which e2fsck has not run. Recovery and
	// leasing may then fail and leave two names, but must make nothing worse.
	Unchecked bool
}

// maxPasses bounds the recovery passes, and the clock jumps of a drain, that may be needed.
const maxPasses = 10000

// Judge holds the queue in dir to the ledger's promises: as it lies, after recovery, and after
// leasing and acknowledging all that is left. It uses the queue up, and sets its clocks forward
// to do so. Nobody else may be using the queue. The ledger does not change.
func (l *Ledger) Judge(sys fslinux.System, dir string, options Options) error {
	t := &trial{ledger: l.Clone(), sys: &hurried{System: sys}, dir: dir, Options: options}
	if err := t.run(); err != nil {
		return fmt.Errorf("%w\npromises:\n%s", err, l)
	}
	return nil
}

type trial struct {
	Options
	ledger *Ledger
	sys    *hurried
	dir    string
	latest map[*job]File // the name that counts for each job, as last inspected
}

// hurried is a System whose clocks can be set forward. No crash follows, so it skips fsync.
type hurried struct {
	fslinux.System
	ahead atomic.Int64
}

func (h *hurried) Now() time.Time { return h.System.Now().Add(time.Duration(h.ahead.Load())) }
func (h *hurried) Boottime() time.Duration {
	return h.System.Boottime() + time.Duration(h.ahead.Load())
}
func (h *hurried) Sync(fslinux.FD) error { return nil }

func (t *trial) run() error {
	if err := t.inspect("before recovery", false); err != nil {
		return err
	}
	q, err := core.Open(t.dir, &core.OpenOptions{System: t.sys, AllowUnsupportedFS: true})
	if err != nil {
		return t.tolerate("open", err)
	}
	defer q.Close()
	if !t.SkipRecovery {
		if err := errors.Join(t.tolerate("recover", recoverFully(q)), t.inspect("after recovery", true)); err != nil {
			return err
		}
		if err := t.fsck(); err != nil && !t.Unchecked {
			return at("deep check after recovery", err)
		}
	}
	if err := t.tolerate("repeat the keys", t.repeatKeys(q)); err != nil {
		return err
	}
	return t.drain(q)
}

func (t *trial) tolerate(stage string, err error) error {
	if t.Unchecked && errors.Is(err, core.ErrCorrupt) {
		return nil
	}
	return at(stage, err)
}

func recoverFully(q *core.Queue) error {
	for range maxPasses {
		if report, err := q.Recover(context.Background(), nil); err != nil || !report.Exhausted {
			return err
		}
	}
	return errors.New("it never finishes")
}

// fsck asks core's own check, which users will run after a crash and which must then find no error.
func (t *trial) fsck() error {
	var found error
	_, err := core.Fsck(context.Background(), t.dir, &core.FsckOptions{Deep: true, System: t.sys, Found: func(f core.Finding) {
		if !f.Warning {
			found = errors.Join(found, fmt.Errorf("%s: %s (%s)", f.Path, f.Kind, f.Detail))
		}
	}})
	return errors.Join(found, err)
}

func (t *trial) drain(q *core.Queue) error {
	for waited := false; ; waited = true {
		leased, err := t.ackAll(q)
		if err := errors.Join(t.tolerate("drain", err), t.inspect("while draining", false)); err != nil {
			return err
		}
		stuck, wait := t.active()
		switch {
		case stuck == "":
			return at("after draining", t.compareTies(!t.Unchecked))
		case waited && leased == 0 && t.Unchecked:
			return nil
		case waited && leased == 0:
			return fmt.Errorf("the queue does not drain: %s stays", stuck)
		}
		t.sys.ahead.Add(int64(wait))
		t.ReceiptsExpire = t.ReceiptsExpire || time.Duration(t.sys.ahead.Load()) > 24*time.Hour
	}
}

func (t *trial) ackAll(q *core.Queue) (leased int, err error) {
	for ; t.ledger.Err() == nil; leased++ {
		lease, err := q.TryLease(context.Background(), time.Minute)
		if errors.Is(err, core.ErrEmpty) {
			break
		} else if err != nil {
			return leased, err
		}
		held, err := t.ledger.Delivered(t.sys, lease)
		if err == nil {
			err = held.Do(Ack, lease.Ack)
		}
		if err != nil {
			return leased, err
		}
	}
	return leased, nil
}

// active returns the path of a job that has not ended, and a wait after which all such are due.
// A stale name beside a terminal one does not count: only recovery need remove it.
func (t *trial) active() (path string, wait time.Duration) {
	for _, j := range t.ledger.jobs {
		f, exists := t.latest[j]
		if !exists || terminal(f.State) || t.heldBack(j, 0) {
			continue
		}
		if path = f.Path; !parked(f) {
			wait = max(wait, time.Duration(f.BootDeadline)-t.sys.Boottime(), time.Unix(0, int64(f.NotBefore)).Sub(t.sys.Now()))
		}
	}
	return path, wait + time.Minute
}

func terminal(s names.State) bool { return s == names.Dead || s == names.Receipt }

func (t *trial) inspect(stage string, recovered bool) error {
	disk, err := Survey(t.sys, t.dir)
	if settled := recovered && !t.Unchecked; err == nil {
		err = errors.Join(t.ledger.Err(), t.compare(disk, settled), t.compareTies(settled))
	}
	return at(stage, err)
}

// compare holds the files against the promises.
func (t *trial) compare(disk *Disk, singleNames bool) (err error) {
	byID := map[core.JobID]*job{}
	for _, j := range t.ledger.jobs {
		byID[j.id] = j
	}
	t.latest = map[*job]File{}
	for _, f := range disk.Files {
		j := t.ledger.byDigest[f.Payload]
		if f.Compact {
			j = byID[f.ID]
		}
		if j == nil || j.id != f.ID && j.id != (core.JobID{}) {
			err = errors.Join(err, fmt.Errorf("%s was never put", f.Path))
			continue
		}
		other, twin := t.latest[j]
		if singleNames && (f.Links != 1 || twin) {
			err = errors.Join(err, fmt.Errorf("%s still has a second name beside %s", j.label, f.Path))
		}
		if j.id = f.ID; !twin || f.Generation > other.Generation {
			t.latest[j] = f
		}
	}
	for _, j := range t.ledger.jobs {
		err = errors.Join(err, at(j.label, t.weigh(j)))
		if _, exists := t.latest[j]; exists {
			j.put = Committed // with no crash to come, what is there must stay
		}
	}
	return err
}

// weigh holds one job's name against what was promised about it.
func (t *trial) weigh(j *job) error {
	acked, buried := j.outcome(Ack), j.outcome(Bury)
	latest, exists := t.latest[j]
	if !exists {
		if j.outcome(Move) == NotCommitted && (j.put == Committed || len(j.holders) > 0) && (acked == NotCommitted || !t.ReceiptsExpire) {
			return errors.New("is lost")
		}
		return nil
	}
	exhausted := latest.Reason == names.AttemptsExhausted && latest.Attempt >= latest.MaxAttempts
	switch {
	case j.put == NotCommitted:
		return fmt.Errorf("was reported as not put, but is at %s", latest.Path)
	case acked == Committed && latest.State != names.Receipt, buried == Committed && latest.State != names.Dead, j.outcome(Move) == Committed:
		return fmt.Errorf("has come back, at %s", latest.Path)
	case latest.State == names.Receipt && acked == NotCommitted:
		return fmt.Errorf("was never acknowledged, but is at %s", latest.Path)
	case latest.State == names.Dead && buried == NotCommitted && !exhausted:
		return fmt.Errorf("was never buried, but is at %s", latest.Path)
	case latest.Generation < j.generation():
		return fmt.Errorf("had reached generation %d, but is at %s", j.generation(), latest.Path)
	}
	return nil
}
