package conformance

import (
	"io/fs"
	"os"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
)

// The simulated machine has neither symbolic links nor FIFOs.

func TestKernelFollowsLinksOnlyFromTheWorkingDirectory(t *testing.T) {
	s := kernelSubject(t)
	s.subdir("d")
	s.subdir("d/e")
	s.ok(os.Symlink("d/e", s.path+"/link"))
	s.fails(errorOf(s.OpenDir(s.root, "link")), syscall.ENOTDIR)
	s.fails(errorOf(s.Open(s.root, "link", fslinux.ReadOnly)), syscall.ELOOP)
	s.that(must(s.Stat(s.root, "link")).Type == fs.ModeIrregular, "the link itself")
	s.keep(s.OpenDir(fslinux.CWD, s.path+"/link"))
	t.Chdir(s.path)
	got := must(s.RealPath("link/.."))
	s.that(got == s.path+"/d", "the parent of the link's target", got)
}

func TestKernelDoesNotWaitOnAFIFO(t *testing.T) {
	s := kernelSubject(t)
	s.ok(syscall.Mkfifo(s.path+"/fifo", 0o600))
	s.keep(s.Open(s.root, "fifo", fslinux.ReadOnly))
	entries := must(listAll(s.System, s.root))
	s.that(len(entries) == 1 && entries[0].Type == fs.ModeIrregular, "one irregular entry", entries)
}
