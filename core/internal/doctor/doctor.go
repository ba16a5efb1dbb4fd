// Package doctor finds out whether a machine and a directory can keep a queue's promises.
package doctor

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Diagnosis is core.Diagnosis, which documents the fields.
type Diagnosis struct {
	Name   string
	Value  string
	OK     bool
	Advice string
}

type exam struct {
	sys      fslinux.System
	disk     *executor.Executor
	queue    *queuedir.Dir // nil if the directory is none
	settings settings.Settings

	results []Diagnosis
	verdict error // the first thing found that stops a queue from working here
}

// Examine returns no diagnoses if it cannot look at dir, and otherwise all, whatever the error.
func Examine(sys fslinux.System, dir string) ([]Diagnosis, error) {
	e := &exam{sys: sys}
	queue, queueErr := queuedir.OpenDamaged(sys, dir)
	if queueErr == nil {
		e.queue, e.disk = queue, queue.Disk
		e.settings, queueErr = queue.Settings.Get()
	} else if err := e.openPlain(dir, queueErr); err != nil {
		return nil, err
	}
	defer e.disk.Close()
	filesystem, err := e.disk.Filesystem()
	root, statErr := e.disk.Stat(names.Path{})
	if err = cmp.Or(err, statErr); err != nil {
		return nil, err
	}
	mounts := e.mounts()
	if !errors.Is(queueErr, errs.ErrNotQueue) {
		e.verdict = queueErr // first, since only a queue that can be read says which filesystems it allows
	}

	e.basics()
	e.filesystem(filesystem)
	e.probe()
	e.journal(filesystem, root)
	e.barriers(mounts, root)
	e.sequence()
	e.space(filesystem)
	e.clockNamespace(mounts, root)
	e.inotify()
	e.describeQueue(queueErr)
	return e.results, e.verdict
}

// openPlain opens a directory whose FORMAT is absent or of no use.
func (e *exam) openPlain(dir string, why error) (err error) {
	if _, failedCall := errors.AsType[syscall.Errno](why); failedCall {
		return why
	}
	e.disk, err = executor.Open(e.sys, dir)
	return err
}

func (e *exam) pass(name, value string) {
	e.results = append(e.results, Diagnosis{Name: name, Value: value, OK: true})
}

// judge gives the advice only if the check has failed.
func (e *exam) judge(name, value string, ok bool, advice string) {
	if ok {
		advice = ""
	}
	e.results = append(e.results, Diagnosis{name, value, ok, advice})
}

// require is for what a queue cannot do without. Errors say what to do next, so err is the advice.
func (e *exam) require(name, value string, err error) {
	if err == nil {
		e.pass(name, value)
		return
	}
	e.judge(name, "failed", false, err.Error())
	e.verdict = cmp.Or(e.verdict, err)
}

func (e *exam) basics() {
	e.pass("boot_id", e.disk.Boot.String()) // nothing opens without one
	uptime, now := e.sys.Boottime(), e.sys.Now()
	e.judge("clock_boottime", uptime.Truncate(time.Second).String(), uptime > 0,
		"leases expire by CLOCK_BOOTTIME; use a kernel or sandbox that has it")
	e.judge("clock_realtime", now.UTC().Format(time.RFC3339), now.Year() >= 2020,
		"the clock has not been set; set it before putting jobs with a delay")
	var first, second [16]byte
	e.sys.Random(first[:])
	e.sys.Random(second[:])
	e.judge("getrandom", "16 bytes, twice", first != second,
		"random bytes repeat, so ids and tokens would too; mend the sandbox that supplies them")
}

func (e *exam) filesystem(info fslinux.Filesystem) {
	name, support := queuedir.Classify(info.Magic)
	usable := support == queuedir.Durable || support == queuedir.Local && e.settings.Volatile
	e.judge("filesystem", name, usable,
		"jobs may not survive a crash here; use ext4, XFS, btrfs, f2fs or ZFS, in a container through a volume")
	if !usable && !e.settings.AllowUnsupportedFS && e.verdict == nil {
		e.verdict = errs.AllowFS.Errorf(errs.ErrUnsupported, "%s is on %s, which is not supported", e.disk.Root, name)
	}
}

// probe takes two empty files through the calls that publish a job, and removes them.
func (e *exam) probe() {
	var files [2]*executor.File
	var err error
	for i := 0; i < len(files) && err == nil; i++ {
		if files[i], err = e.disk.Create(e.scratchPath()); err == nil {
			defer files[i].Discard()
			err = files[i].Sync()
		}
	}
	e.require("publication_mode", "named temporary file and rename", err)
	if err == nil {
		err = e.probeRename(files[0].Path, files[1].Path)
	}
	e.require("rename_noreplace", "supported", err)
	e.require("dir_fsync", "supported", e.disk.SyncDir(""))
}

// scratchPath is in tmp/ if there is one, where recovery clears up after a doctor that was killed.
func (e *exam) scratchPath() names.Path {
	random := e.disk.Unique()
	if e.queue == nil {
		return names.Path{File: ".steadq-doctor-" + hex.EncodeToString(random[:])}
	}
	return names.Path{Dir: e.disk.TempDir, File: names.TempFile(uint64(e.sys.Boottime()), random)}
}

func (e *exam) probeRename(file, taken names.Path) error {
	const mode = executor.Exclusive | executor.Advisory
	free := e.scratchPath()
	err := e.disk.Install(file, free, mode)
	if err == nil {
		defer func() { _ = e.disk.Unlink(free) }()
		if err = e.disk.Install(free, taken, mode); errors.Is(err, syscall.EEXIST) {
			return nil
		}
	}
	if err == nil || errors.Is(err, syscall.EINVAL) {
		return errs.New(errs.ErrUnsupported,
			"the filesystem of %s lacks RENAME_NOREPLACE; use another, or OpenZFS 2.2 or later", e.disk.Root)
	}
	return err
}

func (e *exam) describeQueue(openErr error) {
	if errors.Is(openErr, errs.ErrNotQueue) {
		e.pass("queue", "none here yet")
		return
	} else if openErr != nil {
		e.require("queue", "", openErr)
		return
	}
	e.pass("queue", fmt.Sprintf("%s, %d shards", e.queue.Format.Queue, e.queue.Format.Shards))
	if e.settings.Volatile {
		e.pass("durability", "volatile: jobs do not survive a crash of the machine")
	} else {
		e.pass("durability", "every change is synced")
	}
	e.watermark()
}
