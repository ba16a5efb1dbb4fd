package hook_test

import (
	"errors"
	"slices"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func TestPathsFollowDescriptorsAndRenames(t *testing.T) {
	var trace []string
	sys := hook.Wrap(simfs.New(simfs.Config{}).Start(), "/q", func(c *hook.Call) error {
		if c.Mutates() {
			trace = append(trace, c.String())
		}
		return c.Run()
	})
	_ = sys.Mkdir(fslinux.CWD, "/q", 0o700)
	root, _ := sys.OpenDir(fslinux.CWD, "/q")
	_ = sys.Mkdir(root, "a", 0o700)
	dir, _ := sys.OpenDir(root, "a")
	file, _ := sys.Create(dir, "f", 0o600)
	_ = sys.Rename(root, "a", root, "b")
	_ = sys.Sync(file)
	if want := []string{"mkdir .", "mkdir a", "create a/f", "rename a b", "sync b/f"}; !slices.Equal(trace, want) {
		t.Fatalf("got %q, want %q", trace, want)
	}
}

func TestFailingBeforeAndAfter(t *testing.T) {
	for _, after := range []bool{false, true} {
		p := simfs.New(simfs.Config{}).Start()
		sys := hook.Wrap(p, "/", func(c *hook.Call) error {
			if after {
				return c.RunThenFail(syscall.EIO)
			}
			return syscall.EIO
		})
		root, _ := p.OpenDir(fslinux.CWD, "/")
		_, createErr := sys.Create(root, "f", 0o600)
		_, watchErr := sys.Watch()
		_, statErr := p.Stat(root, "f")
		closeErr := sys.Close(root)
		for _, err := range []error{createErr, watchErr, closeErr} {
			if !errors.Is(err, syscall.EIO) {
				t.Errorf("after=%v: got %v, want EIO", after, err)
			}
		}
		if (statErr == nil) != after || p.Descriptors() != 0 {
			t.Errorf("after=%v: stat gave %v, with %d descriptors left open", after, statErr, p.Descriptors())
		}
	}
}
