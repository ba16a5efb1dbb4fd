// Package hook passes every call on the kernel seam through one function. Faults, traces, crashes,
// planted faults and the scheduler are all such functions, over the real kernel or a simulated one.
package hook

import (
	"strings"

	"github.com/steadq-go/steadq/fslinux"
)

// Op names a method of the seam that can fail. Clocks, Random and Parallel are not intercepted:
// embed the System to change those.
type Op string

// The operations.
const (
	OpenDir        Op = "opendir"
	Open           Op = "open"
	Create         Op = "create"
	Close          Op = "close"
	ReadAt         Op = "read"
	WriteAt        Op = "write"
	ReadDir        Op = "readdir"
	Stat           Op = "stat"
	Filesystem     Op = "statfs"
	RealPath       Op = "realpath"
	Mkdir          Op = "mkdir"
	Rmdir          Op = "rmdir"
	Unlink         Op = "unlink"
	Rename         Op = "rename"
	Replace        Op = "replace"
	Chmod          Op = "chmod"
	Chown          Op = "chown"
	Sync           Op = "sync"
	StartWriteback Op = "writeback"
	AwaitWriteback Op = "await-writeback"
	Lock           Op = "lock"
	Locked         Op = "locked"
	BootID         Op = "bootid"
	Watch          Op = "watch"
	WatchAdd       Op = "watch-add"
	WatchDrain     Op = "watch-drain"
	WatchWait      Op = "watch-wait"
	WatchClose     Op = "watch-close"
)

// Interceptor decides the fate of a call. It returns [Call.Run] to let it through,
// [Call.RunThenFail] to fail it afterwards, an errno to fail it beforehand, or nil to skip it and
// report success. It is called from whichever goroutine makes the call.
type Interceptor func(*Call) error

// Call describes one call that has not run yet.
type Call struct {
	// Op may be changed from Rename to Replace before the call runs.
	Op Op
	// Path is what the call acts on, and To the new name in a rename. They are relative to the root,
	// which is ".", unless they lie outside it. A descriptor's path follows renames by this wrapper.
	Path, To string
	// FD is the descriptor that was passed, and Name the name under it, if any.
	FD   fslinux.FD
	Name string
	// OnDir is set when the call has no Name and FD is a directory.
	OnDir bool
	// Data is the buffer of a read or write. Shorten it to make the transfer short.
	Data   []byte
	Offset int64
	// Mode is the state that a Lock asks for.
	Mode fslinux.LockMode
	// Result is the value that the call gave, once it has run, if it gives one.
	Result any

	run func() error
	ran bool
}

// Run makes the call. What it opens is closed again if the interceptor goes on to report an error.
func (c *Call) Run() error {
	c.ran = true
	return c.run()
}

// RunThenFail makes the call and reports errno in place of success. A real failure stands.
func (c *Call) RunThenFail(errno error) error {
	if err := c.Run(); err != nil {
		return err
	}
	return errno
}

// Mutates reports whether the call can change what a power cut leaves behind.
func (c *Call) Mutates() bool {
	switch c.Op {
	case Create, WriteAt, Mkdir, Rmdir, Unlink, Rename, Replace, Chmod, Chown, Sync, AwaitWriteback:
		return true
	}
	return false
}

// String returns a line for a trace.
func (c *Call) String() string {
	detail := c.To
	if c.Op == Lock {
		detail = [...]string{fslinux.Unlocked: "release", fslinux.Shared: "shared", fslinux.Exclusive: "exclusive"}[c.Mode]
	}
	return strings.TrimSpace(string(c.Op) + " " + c.Path + " " + detail)
}
