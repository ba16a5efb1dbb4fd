package conformance

import (
	"errors"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// subject is a System with an empty directory to work in.
type subject struct {
	fslinux.System
	*testing.T
	path string
	root fslinux.FD
}

func newSubject(t *testing.T, sys fslinux.System, path string) subject {
	s := subject{System: sys, T: t, path: path}
	s.root = s.keep(sys.OpenDir(fslinux.CWD, path))
	return s
}

func kernelSubject(t *testing.T) subject {
	return newSubject(t, fslinux.Kernel(), must(fslinux.Kernel().RealPath(t.TempDir())))
}

func simulatedSubject(t *testing.T) subject {
	p := simfs.New(simfs.Config{}).Start()
	if err := p.Mkdir(fslinux.CWD, "/work", 0o700); err != nil {
		t.Fatal(err)
	}
	return newSubject(t, p, "/work")
}

func onEach(t *testing.T, test func(subject)) {
	for name, start := range map[string]func(*testing.T) subject{"kernel": kernelSubject, "simulated": simulatedSubject} {
		t.Run(name, func(t *testing.T) { test(start(t)) })
		t.Run("hooked "+name, func(t *testing.T) {
			s := start(t)
			test(newSubject(t, hook.Wrap(s.System, s.path, (*hook.Call).Run), s.path))
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keep closes fd when the test ends.
func (s subject) keep(fd fslinux.FD, err error) fslinux.FD {
	s.Helper()
	s.ok(err)
	s.Cleanup(func() { s.ok(s.Close(fd)) })
	return fd
}

func (s subject) ok(err error) {
	s.Helper()
	s.fails(err, nil)
}

func (s subject) fails(err, want error) {
	s.Helper()
	if !errors.Is(err, want) || errors.Unwrap(err) != nil {
		s.Fatalf("got error %v, want a bare %v", err, want)
	}
}

func (s subject) that(holds bool, what string, got ...any) {
	s.Helper()
	if !holds {
		s.Fatalf("want %s; got %+v", what, got)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s subject) touch(dir fslinux.FD, name string) {
	s.Helper()
	s.ok(s.Close(must(s.Create(dir, name, 0o600))))
}

func (s subject) subdir(name string) fslinux.FD {
	s.Helper()
	s.ok(s.Mkdir(s.root, name, 0o700))
	return s.keep(s.OpenDir(s.root, name))
}

func (s subject) watcher() fslinux.Watcher {
	w := must(s.Watch())
	s.Cleanup(func() { _ = w.Close() })
	return w
}

func listAll(sys fslinux.System, dir fslinux.FD) (all []fslinux.Entry, err error) {
	for {
		entries, err := sys.ReadDir(dir)
		if len(entries) == 0 {
			return all, err
		}
		all = append(all, entries...)
	}
}
