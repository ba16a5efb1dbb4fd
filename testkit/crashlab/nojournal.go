package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// limit is harm that no order of barriers rules out on ext4 without a journal. It is counted apart
// from failures, but only once it is shown to be that and nothing more.
type limit string

const (
	stranded    limit = "a job had no name, and was intact in lost+found"
	littered    limit = "a stray file stood under the name of a new directory"
	needsRepair limit = "no job was harmed, but the queue needed `steadq fsck --repair`"
	overwritten limit = "A JOB OR THE QUEUE WAS DAMAGED: a new file took an inode or block that was in use"
)

// checkWithoutJournal judges the image that prepare makes, after e2fsck.
func (s state) checkWithoutJournal(prepare func() error) (verdict, error) {
	v, err := s.judgeAfterFsck(prepare, false)
	aboutJob := func(f judge.Finding) bool {
		return !slices.Contains([]judge.Kind{judge.Unclean, judge.Unusable, judge.WrongKey}, f.Kind)
	}
	if err != nil || len(v.findings) == 0 || slices.ContainsFunc(v.findings, aboutJob) {
		return v, err
	}
	v, err = s.judgeAfterFsck(prepare, true)
	if len(v.findings) == 0 {
		v.limits = append(v.limits, needsRepair)
	}
	return v, err
}

func (s state) judgeAfterFsck(prepare func() error, repair bool) (verdict, error) {
	if err := prepare(); err != nil {
		return verdict{}, err
	}
	if err := e2fsck(imagePath); err != nil {
		return unusable(err), nil
	}
	const reboots = 2 // prepare may have used the first
	options := judge.Options{Repair: repair, LostAndFound: filepath.Join(mountDir, "lost+found")}
	v, err := s.mountAndJudge(reboots, options)
	if stray := func(f judge.Finding) bool { return f.Kind == judge.Stray }; slices.ContainsFunc(v.findings, stray) {
		v.findings, v.limits = slices.DeleteFunc(v.findings, stray), append(v.limits, littered)
	}
	return v, err
}

// checkEarlyRecovery lets recovery loose before e2fsck. It may refuse or fail, but afterwards the
// queue must pass the same trial as if it had not been touched.
//
// The bitmaps of such a filesystem are stale, so the kernel may give a new file what belongs to a
// job. To tell that from harm done by recovery's own renames and unlinks, a state that fails is
// tried again with a recovery that can make no file or directory.
func (s state) checkEarlyRecovery() (verdict, error) {
	machine := s.crash(1).Machine()
	v, err := s.checkAfterRecovery(machine)
	if err != nil || len(v.findings) == 0 {
		return v, err
	}
	v, err = s.checkAfterRecovery(unableToCreate(machine))
	v.refused = false
	if len(v.findings) == 0 {
		v.limits = append(v.limits, overwritten)
	}
	return v, err
}

func (s state) checkAfterRecovery(system fslinux.System) (verdict, error) {
	var refusal error
	v, err := s.checkWithoutJournal(func() error {
		if err := s.cut(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), trialTime)
		defer cancel()
		refusal = s.device.mounted(s.profile, mountDir, func() error { return workload.Recover(ctx, queueDir, system) })
		if errors.Is(refusal, errStillMounted) {
			return refusal
		}
		return nil
	})
	v.refused = refusal != nil
	return v, err
}

func unableToCreate(m workload.Machine) fslinux.System {
	m.Elapsed = func() time.Duration { return 0 } // or recovery would stop at writing a new watermark
	return hook.Wrap(m, queueDir, func(call *hook.Call) error {
		if call.Op == hook.Create || call.Op == hook.Mkdir {
			return syscall.EROFS
		}
		return call.Run()
	})
}
