package executor

import (
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	setGroupID fslinux.Perm = 0o2000
	groupWrite fslinux.Perm = 0o020
)

// Access says who may use what the executor creates.
type Access struct {
	Shared   bool // with the directory's group, whatever the umask
	UID, GID int  // the owner to give things to, or -1
}

// Private keeps things to the calling user.
var Private = Access{UID: -1, GID: -1}

// AccessLike returns the access that gives new things the audience of an existing directory. Root
// hands what it creates to that directory's owner, who would otherwise be locked out.
func (x *Executor) AccessLike(model fslinux.Info) Access {
	access := Private
	access.Shared = model.Perm&(setGroupID|groupWrite) == setGroupID|groupWrite
	if x.Sys.UID() == 0 && model.UID != 0 {
		access.UID, access.GID = model.UID, model.GID
	}
	return access
}

func (a Access) adjusts() bool { return a != Private }

func (a Access) dirPerm() fslinux.Perm {
	if a.Shared {
		return setGroupID | 0o770
	}
	return 0o700
}

// filePerm extends the owner's bits to the group of a shared queue.
func (a Access) filePerm(owner fslinux.Perm) fslinux.Perm {
	if a.Shared {
		return owner | owner&0o700>>3
	}
	return owner
}

func (a Access) apply(sys fslinux.System, fd fslinux.FD, perm fslinux.Perm) error {
	if a.UID != -1 {
		if err := a.handOver(sys, fd, perm); err != nil {
			return err
		}
	}
	if a.Shared {
		return sys.Chmod(fd, perm)
	}
	return nil
}

// handOver keeps what it may not give away, as without CAP_CHOWN (EPERM), or in a user namespace that has no
// id for the owner (EINVAL). The owner then gets in through the group, or else through an ACL. If even that
// cannot be, it is still better than running a job and failing to ack it.
func (a Access) handOver(sys fslinux.System, fd fslinux.FD, perm fslinux.Perm) error {
	err := sys.Chown(fd, a.UID, a.GID)
	if !errs.IsAny(err, syscall.EPERM, syscall.EINVAL) {
		return err
	}
	if a.Shared {
		return nil
	}
	err = sys.Grant(fd, a.UID, perm)
	if errs.IsAny(err, syscall.EPERM, syscall.EINVAL, syscall.EOPNOTSUPP) {
		return nil
	}
	return err
}

// ShareRoot opens the root to its group, which everything below then inherits.
func (x *Executor) ShareRoot() error {
	x.Access.Shared = true
	info, err := x.Stat(names.Path{})
	if want := x.Access.dirPerm(); err == nil && info.Perm&want != want {
		err = x.fail("chmod", names.Path{}, x.Sys.Chmod(x.root.fd, info.Perm|want))
	}
	return err
}
