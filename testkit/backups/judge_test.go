package backups

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// judge restores an archive on another machine, and returns the first promise that it finds broken.
func (w *world) judge(archive []byte, tamper ...func(fslinux.System)) error {
	m := simfs.New(simfs.Config{Seed: 99, DirChunk: 100})
	m.SetWall(w.machine.Now())
	if err := restoreOn(m.Start(), bytes.NewReader(archive)); err != nil {
		return err
	}
	if err := fsck(restored, m.Start()); err != nil {
		return err
	}
	for _, do := range tamper {
		do(m.Start())
	}
	q := must(core.Open(restored, &core.OpenOptions{System: m.Start()}))
	defer q.Close()
	jobs := w.jobs(q)
	if err := errors.Join(w.checkMoment(jobs), w.checkKept(q, jobs)); err != nil {
		return err
	}
	return errors.Join(w.drain(m, q), w.checkTicks(m, q), fsck(restored, m.Start()))
}

func fsck(dir string, system fslinux.System) (findings error) {
	found := func(f core.Finding) { findings = errors.Join(findings, fmt.Errorf("fsck: %+v", f)) }
	_, err := core.Fsck(ctx, dir, &core.FsckOptions{Deep: true, Found: found, System: system})
	return errors.Join(err, findings)
}

// checkMoment wants each job once, and all of them as they were at one moment. Only a job whose payload has left
// the queue since may be done or absent instead.
func (w *world) checkMoment(jobs map[string][]core.Job) error {
	for label, same := range jobs {
		if len(same) > 1 || same[0].State == core.Leased {
			return fmt.Errorf("twice, or leased: %q is %+v", label, same)
		}
	}
	have := stateOf(jobs)
	fits := func(moment state) bool {
		for _, label := range w.labels {
			excused := w.vanished[label] && (have[label] == "" || have[label] == "done")
			if have[label] != moment[label] && !excused {
				return false
			}
		}
		return true
	}
	if !slices.ContainsFunc(w.history, fits) {
		return fmt.Errorf("no such moment: the archive has\n%v, and the queue went from\n%v to\n%v",
			have, w.history[0], w.history[len(w.history)-1])
	}
	return nil
}

// checkKept looks at the settings, keys, results and logs.
func (w *world) checkKept(q *core.Queue, jobs map[string][]core.Job) error {
	if config := must(q.Config()); config.MaxAttempts != 7 {
		return fmt.Errorf("settings: %+v", config)
	}
	for _, label := range slices.Sorted(maps.Keys(jobs)) {
		job := jobs[label][0]
		if strings.HasPrefix(label, "keyed") && !w.vanished[label] {
			if id := must(q.Enqueue(ctx, []byte(label), optionsOf(label))); id != job.ID {
				return fmt.Errorf("key: %q has let a second job in", label)
			}
		}
		if job.State == core.Receipt {
			if result := text(q.OpenResult(ctx, job.ID)); result != "result of "+label {
				return fmt.Errorf("result: %q has %q", label, result)
			}
		}
		if label == "keyed done" { // it was done before the backup
			if log := text(q.OpenLog(ctx, job.ID, nil)); log != "log of "+label {
				return fmt.Errorf("log: %q has %q", label, log)
			}
		}
	}
	return nil
}

func text(r io.ReadCloser, err error) string {
	if err != nil {
		return err.Error()
	}
	defer r.Close()
	return string(must(io.ReadAll(r)))
}

// drain takes all that may run at once, again and again, and requires each job to be free of those that are left.
func (w *world) drain(m *simfs.Machine, q *core.Queue) error {
	for idle := 0; idle < 5; idle++ {
		var batch []*core.Lease
		for l := tryLease(q); l != nil; l = tryLease(q) {
			batch = append(batch, l)
		}
		left := stateOf(w.jobs(q))
		limited := 0
		for _, l := range batch {
			label := w.labels[l.Job().ID]
			if blocker := blockerOf(label, left); blocker != "" {
				return fmt.Errorf("early: %q has started before %q is done", label, blocker)
			}
			if strings.HasPrefix(label, "limited") {
				limited++
			}
		}
		if limited > 1 {
			return errors.New("over the limit")
		}
		for _, l := range batch {
			check(l.Ack())
			if l.Job().Schedule == "" { // those never end
				idle = -1
			}
		}
		if idle >= 0 {
			w.revive(m, q)
		}
	}
	for label, fate := range stateOf(w.jobs(q)) {
		if fate != "done" && len(w.movedOut) == 0 {
			return fmt.Errorf("stuck: %q is %s", label, fate)
		}
	}
	return nil
}

func (w *world) revive(m *simfs.Machine, q *core.Queue) {
	m.Advance(40 * time.Second)
	must(q.Recover(ctx, nil))
	jobs := w.jobs(q)
	for _, label := range slices.Sorted(maps.Keys(jobs)) {
		if job := jobs[label][0]; job.State == core.Dead {
			must(q.Requeue(ctx, job.ID, nil))
		}
	}
}

func blockerOf(label string, jobs state) string {
	kind, _, _ := strings.Cut(label, " ")
	before := map[string]string{"middle": "member", "follower": "middle", "ordered": "ordered"}[kind]
	for other, fate := range jobs {
		earlier := kind != "ordered" || len(other) < len(label) || len(other) == len(label) && other < label
		if before != "" && strings.HasPrefix(other, before) && fate != "done" && earlier {
			return other
		}
	}
	return ""
}

// checkTicks wants one job for each time of the schedule, whether that came before the backup, in it or after.
func (w *world) checkTicks(m *simfs.Machine, q *core.Queue) error {
	must(q.Recover(ctx, nil))
	jobs := w.jobs(q)
	for n := 1; n <= int(m.Now().Sub(w.started)/tick); n++ {
		if label := fmt.Sprint("tick ", n); len(jobs[label]) > 1 || len(jobs[label]) == 0 && !w.vanished[label] {
			return fmt.Errorf("schedule: %q has %d jobs", label, len(jobs[label]))
		}
	}
	return nil
}
