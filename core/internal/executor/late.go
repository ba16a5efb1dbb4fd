package executor

import (
	"slices"

	"github.com/steadq-go/steadq/fslinux"
)

// A late file is synced after its rename, so that its contents and its name share one commit of the journal.
// Until then it has unsyncedMark in its mode, and whoever finds it so syncs it too. A program that does not know
// the mark is safe all the same, because the filesystem lets no such name reach the disk before the contents.

// unsyncedMark is the sticky bit, which means nothing to Linux on a regular file.
const unsyncedMark fslinux.Perm = 0o1000

// crowd is how many callers must be waiting for barriers for a late file not to pay. So many share their commits
// anyway, and their consumers would keep finding files that are still marked.
const crowd = 16

// CreateLateTemp is CreateTemp for a file that is Late if the sequence allows it.
func (x *Executor) CreateLateTemp() (*File, error) {
	if !x.inForce().syncsLate || x.committing.Load() >= crowd {
		return x.CreateTemp()
	}
	f, err := x.createTemp(0o600 | unsyncedMark)
	if err == nil {
		f.late = true
	}
	return f, err
}

// Late reports whether WriteBack and Step.Cover may stand in for a Sync before the rename. A Sync ends that.
func (f *File) Late() bool { return f.late }

// WriteBack waits until the disk has been given the contents of a late file. After a failure the file must be
// discarded.
func (f *File) WriteBack() error {
	return f.use(func() error { return f.x.fail("write back", f.Path, f.x.Sys.AwaitWriteback(f.fd)) })
}

// Cover makes the sync of the file that the step has renamed one of its barriers, if the file is late. The step
// then closes it.
func (s *Step) Cover(f *File) {
	if f.late {
		s.late = f
	}
}

// syncLateFiles comes before the directories, whose fsyncs then find the rename committed. The other way round,
// each file's fsync would find nothing to commit, and flush the disk's cache once more.
func (x *Executor) syncLateFiles(steps []*Step) {
	if len(steps) == 1 {
		steps[0].syncLateFile()
		return
	}
	if slices.ContainsFunc(steps, func(s *Step) bool { return s.late != nil }) {
		all := append([]*Step(nil), steps...) // a copy, so that only a batch needs the heap
		x.Sys.Parallel(len(all), func(i int) { all[i].syncLateFile() })
	}
}

func (s *Step) syncLateFile() {
	if s.late == nil || s.Err != nil {
		return
	}
	if err := s.late.sync(); err != nil {
		s.fail(err)
	}
}

// unmark is for a file that has been synced. A mark that stays, or that a crash brings back, only costs its
// readers an fsync.
func (f *File) unmark() {
	if f == nil || !f.late {
		return
	}
	f.late = false
	perm := f.x.Access.filePerm(0o600)
	if f.x.Access.UID != -1 { // the group's bits may be the mask of an ACL
		info, err := f.Stat()
		if err != nil {
			return
		}
		perm = info.Perm &^ unsyncedMark
	}
	_ = f.use(func() error { return f.x.Sys.Chmod(f.fd, perm) })
}

// SyncIfMarked syncs another's file, which info describes, if its maker may not have got so far.
func (f *File) SyncIfMarked(info fslinux.Info) error {
	if info.Perm&unsyncedMark == 0 {
		return nil
	}
	return f.sync()
}
