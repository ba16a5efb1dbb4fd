package main

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

func init() {
	// "steadq-faulty FAULT[,FAULT][=N] ARG..." is steadq on a faulty machine. Disk faults start
	// with the Nth rename of a job, by default the first.
	testPrograms["steadq-faulty"] = func() {
		faults, count, _ := strings.Cut(os.Args[1], "=")
		from, _ := strconv.Atoi(count)
		openOptions.System = &faultySystem{
			System: fslinux.Kernel(), faults: strings.Split(faults, ","), from: int64(max(from, 1)),
		}
		os.Args = os.Args[1:]
		main()
	}
	// "steadq-anyfs" opens a queue that was made elsewhere, whatever holds the temporary folder.
	testPrograms["steadq-anyfs"] = func() {
		openOptions.AllowUnsupportedFS = true
		main()
	}
}

type faultySystem struct {
	fslinux.System
	faults   []string
	from     int64
	renames  atomic.Int64
	removals atomic.Int64
	failed   atomic.Bool
}

func (s *faultySystem) has(fault string) bool { return slices.Contains(s.faults, fault) }

func (s *faultySystem) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	if isJob := strings.HasSuffix(to, ".sqj") || strings.HasSuffix(to, ".rct"); isJob {
		switch n := s.renames.Add(1); {
		case s.has("rename-full") && n == s.from:
			return syscall.ENOSPC
		case s.has("rename-denied") && n >= s.from:
			return syscall.EACCES
		case s.has("killed") && n == s.from:
			defer syscall.Kill(os.Getpid(), syscall.SIGKILL) //nolint:errcheck // it does not return
		}
	}
	return s.System.Rename(fromDir, from, toDir, to)
}

func (s *faultySystem) Unlink(dir fslinux.FD, name string) error {
	err := s.System.Unlink(dir, name)
	if s.has("killed-removing") && strings.HasSuffix(name, ".sqj") && s.removals.Add(1) == s.from {
		return syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}
	return err
}

func (s *faultySystem) Sync(fd fslinux.FD) error {
	if s.has("every-barrier") || s.has("barrier") && s.renames.Load() >= s.from {
		return syscall.EIO
	}
	if s.has("one-barrier") && s.renames.Load() >= s.from && !s.failed.Swap(true) {
		return syscall.EIO
	}
	return s.System.Sync(fd)
}

func (s *faultySystem) Filesystem(fd fslinux.FD) (fslinux.Filesystem, error) {
	const tmpfsMagic = 0x01021994
	info, err := s.System.Filesystem(fd)
	if s.has("tmpfs") {
		info.Magic = tmpfsMagic
	}
	return info, err
}

func (s *faultySystem) Now() time.Time {
	if s.has("year-ahead") {
		return s.System.Now().AddDate(1, 0, 0)
	}
	return s.System.Now()
}

func (s *faultySystem) Boottime() time.Duration {
	if s.has("hour-later") {
		return s.System.Boottime() + time.Hour
	}
	return s.System.Boottime()
}
