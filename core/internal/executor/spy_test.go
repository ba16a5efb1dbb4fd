package executor

import (
	"errors"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// spy is the real kernel, but for fsync, with a log of calls and a way to spoil them.
type spy struct {
	fslinux.System
	*testing.T
	root        string
	uid, limit  int
	unjournaled bool
	traits      []string
	// spoil, if set, stands in for each call.
	spoil func(call string, run func() error) error

	mu    sync.Mutex
	log   []string
	calls int
	paths map[fslinux.FD]string
}

// setup opens an executor on the top directories and the given files, each holding its own name.
// The test fails if a descriptor outlives it.
func setup(t *testing.T, files ...string) (*Executor, *spy) {
	s := &spy{System: fslinux.Kernel(), T: t, root: t.TempDir(), uid: 1000, limit: 1024, paths: map[fslinux.FD]string{}}
	for _, dir := range TopDirs {
		s.ok(os.Mkdir(s.abs(dir), 0o700))
	}
	for _, file := range files {
		s.ok(os.MkdirAll(path.Dir(s.abs(file)), 0o700))
		s.ok(os.WriteFile(s.abs(file), []byte(file), 0o600))
	}
	t.Cleanup(func() {
		if len(s.paths) > 0 {
			t.Errorf("left open: %v", s.paths)
		}
	})
	return s.open(), s
}

func (s *spy) open() *Executor {
	x, err := Open(s, s.root)
	s.ok(err)
	x.TempDir, s.log = "tmp", nil
	s.Cleanup(func() {
		if len(x.dirs.all) == 0 {
			return // the test has closed it
		}
		s.spoil = nil
		for _, d := range x.dirs.all {
			if d.users != 0 && d != x.root {
				s.Errorf("%q has %d users", d.path, d.users)
			}
		}
		x.Close()
	})
	return x
}

func (s *spy) abs(file string) string { return s.root + "/" + file }

func at(file string) names.Path { return names.SplitPath(file) }

func (s *spy) ok(err error) {
	s.Helper()
	s.is(err, nil)
}

func (s *spy) is(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("got the error %v, want %v", err, want)
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// holds returns a file's contents, or nothing if it is absent.
func (s *spy) holds(file string) string {
	data, _ := os.ReadFile(s.abs(file))
	return string(data)
}

func (s *spy) listing(dir string) string {
	entries, err := os.ReadDir(s.abs(dir))
	s.ok(err)
	var files []string
	for _, entry := range entries {
		files = append(files, entry.Name())
	}
	return strings.Join(files, " ")
}

// saw returns the calls with these verbs since it was last asked.
func (s *spy) saw(verbs ...string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := slices.DeleteFunc(s.log, func(call string) bool { return !slices.Contains(verbs, strings.Fields(call)[0]) })
	s.log = nil
	return strings.Join(calls, "; ")
}

func (s *spy) changes() string { return s.saw("mkdir", "rmdir", "rename", "replace", "unlink", "sync") }

// once stands in for the next call that begins with prefix.
func (s *spy) once(prefix string, spoil func(run func() error) error) {
	earlier, spent := s.spoil, false
	s.spoil = func(call string, run func() error) error {
		if !spent && strings.HasPrefix(call, prefix) {
			spent = true
			return spoil(run)
		} else if earlier != nil {
			return earlier(call, run)
		}
		return run()
	}
}

func (s *spy) failBefore(prefix string, errno error) {
	s.once(prefix, func(func() error) error { return errno })
}

func (s *spy) failAfter(prefix string, errno error) {
	s.once(prefix, func(run func() error) error { s.ok(run()); return errno })
}

func (s *spy) path(dir fslinux.FD, name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case dir == fslinux.CWD:
		return path.Clean(strings.Replace(path.Clean(name), s.root, ".", 1))
	case strings.HasSuffix(name, ".tmp"):
		name = "TEMP"
	case strings.HasPrefix(name, ".mkdir-"):
		name = "DRAFT"
	}
	return path.Join(s.paths[dir], name)
}

func (s *spy) do(verb string, dir fslinux.FD, name string, run func() error) error {
	call := verb + " " + s.path(dir, name)
	s.mu.Lock()
	s.log, s.calls = append(s.log, call), s.calls+1
	endless := s.calls > 10_000
	s.mu.Unlock()
	if endless {
		panic("the calls never end: " + call)
	}
	if s.spoil == nil {
		return run()
	}
	return s.spoil(call, run)
}

func fetch[T any](s *spy, verb string, dir fslinux.FD, name string, run func() (T, error)) (result T, err error) {
	err = s.do(verb, dir, name, func() (err error) {
		result, err = run()
		return err
	})
	return result, err
}

func (s *spy) opening(verb string, dir fslinux.FD, name string, open func() (fslinux.FD, error)) (fslinux.FD, error) {
	fd, err := fetch(s, verb, dir, name, open)
	if opened := s.path(dir, name); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.paths[fd] = opened
	}
	return fd, err
}

func (s *spy) OpenDir(dir fslinux.FD, name string) (fslinux.FD, error) {
	return s.opening("opendir", dir, name, func() (fslinux.FD, error) { return s.System.OpenDir(dir, name) })
}

func (s *spy) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	return s.opening("open", dir, name, func() (fslinux.FD, error) { return s.System.Open(dir, name, access) })
}

func (s *spy) Create(dir fslinux.FD, name string, perm fslinux.Perm) (fslinux.FD, error) {
	return s.opening("create", dir, name, func() (fslinux.FD, error) { return s.System.Create(dir, name, perm) })
}

func (s *spy) Close(fd fslinux.FD) error {
	name := s.path(fd, "")
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.paths[fd]; !open {
		s.Errorf("descriptor %d is closed, but was not open", fd)
		return nil
	}
	delete(s.paths, fd)
	s.log = append(s.log, "close "+name)
	return s.System.Close(fd)
}

// ReadAt and WriteAt move a few bytes at a time, as the seam allows.
const mouthful = 8

func (s *spy) ReadAt(fd fslinux.FD, p []byte, offset int64) (int, error) {
	return fetch(s, "read", fd, "", func() (int, error) { return s.System.ReadAt(fd, p[:min(len(p), mouthful)], offset) })
}

func (s *spy) WriteAt(fd fslinux.FD, p []byte, offset int64) (int, error) {
	return fetch(s, "write", fd, "", func() (int, error) {
		return s.System.WriteAt(fd, p[:min(len(p), mouthful)], offset)
	})
}

func (s *spy) ReadDir(fd fslinux.FD) ([]fslinux.Entry, error) {
	return fetch(s, "readdir", fd, "", func() ([]fslinux.Entry, error) { return s.System.ReadDir(fd) })
}

func (s *spy) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	return fetch(s, "stat", dir, name, func() (fslinux.Info, error) { return s.System.Stat(dir, name) })
}

func (s *spy) Mkdir(dir fslinux.FD, name string, perm fslinux.Perm) error {
	return s.do("mkdir", dir, name, func() error { return s.System.Mkdir(dir, name, perm) })
}

func (s *spy) Rmdir(dir fslinux.FD, name string) error {
	return s.do("rmdir", dir, name, func() error { return s.System.Rmdir(dir, name) })
}

func (s *spy) Unlink(dir fslinux.FD, name string) error {
	return s.do("unlink", dir, name, func() error { return s.System.Unlink(dir, name) })
}

func (s *spy) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	return s.do("rename", toDir, to, func() error { return s.System.Rename(fromDir, from, toDir, to) })
}

func (s *spy) Replace(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	return s.do("replace", toDir, to, func() error { return s.System.Replace(fromDir, from, toDir, to) })
}

func (s *spy) Lock(fd fslinux.FD, mode fslinux.LockMode, span fslinux.Span) error {
	if mode == fslinux.Unlocked {
		return s.do("unlock", fd, "", func() error { return s.System.Lock(fd, mode, span) })
	}
	return s.do("lock", fd, "", func() error { return s.System.Lock(fd, mode, span) })
}

func (s *spy) Chmod(fd fslinux.FD, perm fslinux.Perm) error {
	return s.do("chmod", fd, "", func() error { return s.System.Chmod(fd, perm) })
}

func nothing() error { return nil }

func (s *spy) Chown(fd fslinux.FD, _, _ int) error { return s.do("chown", fd, "", nothing) }
func (s *spy) Sync(fd fslinux.FD) error            { return s.do("sync", fd, "", nothing) }
func (s *spy) StartWriteback(fd fslinux.FD) error  { return s.do("writeback", fd, "", nothing) }
func (s *spy) AwaitWriteback(fd fslinux.FD) error  { return s.do("await", fd, "", nothing) }
func (s *spy) Traits(fslinux.FD) []string          { return s.traits }
func (s *spy) UID() int                            { return s.uid }
func (s *spy) FileLimit() int                      { return s.limit }
func (s *spy) Unjournaled(fslinux.FD) bool         { return s.unjournaled }

// Parallel goes in order, and logs how many calls it was given.
func (s *spy) Parallel(n int, do func(int)) {
	s.mu.Lock()
	s.log = append(s.log, "parallel "+strconv.Itoa(n))
	s.mu.Unlock()
	for i := range n {
		do(i)
	}
}
