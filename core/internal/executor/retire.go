package executor

import (
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Mounting returns the kernel's word for this mounting of the queue's filesystem.
func (x *Executor) Mounting() string { return x.Sys.Mounting(x.root.fd) }

// Unjournaled reports whether the queue is on ext4 without a journal.
func (x *Executor) Unjournaled() bool { return x.unjournaled }

// pin keeps the inode at path from being freed, where that matters. Otherwise it returns nil.
//
// Without a journal, a freed inode is reused while its old name is still on the disk. After a crash
// that name leads to a newer job, or to a newer directory, which e2fsck may then leave under it.
func (x *Executor) pin(path names.Path) *File {
	if x.Volatile || !x.Unjournaled() {
		return nil
	}
	f, _ := x.Open(path, fslinux.ReadOnly) // the removal reports whatever is wrong with the name
	return f
}

// retire runs remove, which takes away the last name of the file or directory at path. A pinned
// inode is let go only once the disk has neither its name nor its old content, which a new name
// could otherwise lead to.
func (x *Executor) retire(path names.Path, remove func() error) error {
	old := x.pin(path)
	defer old.Close()
	if err := remove(); err != nil || old == nil {
		return err
	}
	err := x.inDir(path, existing, "sync the directory of", func(d *dir) error { return d.await(d.next()) })
	if errs.IgnoreAbsent(err) != nil {
		return err
	}
	return old.Sync()
}
