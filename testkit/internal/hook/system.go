package hook

import (
	"context"
	"path"
	"strings"
	"sync"

	"github.com/steadq-go/steadq/fslinux"
)

// Wrap returns a System that hands each call on inner to intercept. Paths are shown relative to
// root, an absolute path with no symbolic link in it. Wrappers stack.
func Wrap(inner fslinux.System, root string, intercept Interceptor) fslinux.System {
	return &system{System: inner, root: path.Clean(root), intercept: intercept, open: map[fslinux.FD]opened{}}
}

type system struct {
	fslinux.System
	root      string
	intercept Interceptor

	mu   sync.Mutex
	open map[fslinux.FD]opened
}

type opened struct {
	path string // absolute
	dir  bool
}

func (s *system) locate(fd fslinux.FD, name string) opened {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name == "" {
		return s.open[fd]
	}
	return opened{path: path.Join(s.open[fd].path, name)}
}

func (s *system) relative(absolute string) string {
	if absolute == s.root {
		return "."
	}
	return strings.TrimPrefix(absolute, s.root+"/")
}

func (s *system) describe(op Op, fd fslinux.FD, name string) *Call {
	at := s.locate(fd, name)
	return &Call{Op: op, Path: s.relative(at.path), FD: fd, Name: name, OnDir: at.dir}
}

func (s *system) do(c *Call, run func() error) error {
	c.run = run
	return s.intercept(c)
}

// fetch is do for a call with a result, which is withheld when an error is reported.
func fetch[T any](s *system, c *Call, run func() (T, error)) (T, error) {
	var result, none T
	err := s.do(c, func() (err error) {
		result, err = run()
		c.Result = result
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

func (s *system) opening(op Op, dir fslinux.FD, name string, open func() (fslinux.FD, error)) (fslinux.FD, error) {
	const none = -1
	fd := fslinux.FD(none)
	err := s.do(s.describe(op, dir, name), func() error {
		got, err := open()
		if err == nil {
			fd = got
		}
		return err
	})
	if err != nil {
		if fd != none {
			_ = s.System.Close(fd)
		}
		return none, err
	}
	at := opened{s.locate(dir, name).path, op == OpenDir}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open[fd] = at
	return fd, nil
}

func (s *system) OpenDir(dir fslinux.FD, name string) (fslinux.FD, error) {
	return s.opening(OpenDir, dir, name, func() (fslinux.FD, error) { return s.System.OpenDir(dir, name) })
}

func (s *system) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	return s.opening(Open, dir, name, func() (fslinux.FD, error) { return s.System.Open(dir, name, access) })
}

func (s *system) Create(dir fslinux.FD, name string, perm fslinux.Perm) (fslinux.FD, error) {
	return s.opening(Create, dir, name, func() (fslinux.FD, error) { return s.System.Create(dir, name, perm) })
}

// closing runs release even if the interceptor does not, since a failed close still frees.
func (s *system) closing(c *Call, release func() error) error {
	err := s.do(c, release)
	if !c.ran {
		_ = release()
	}
	return err
}

func (s *system) Close(fd fslinux.FD) error {
	return s.closing(s.describe(Close, fd, ""), func() error {
		s.mu.Lock()
		delete(s.open, fd)
		s.mu.Unlock()
		return s.System.Close(fd)
	})
}

func (s *system) ReadAt(fd fslinux.FD, p []byte, offset int64) (int, error) {
	c := s.describe(ReadAt, fd, "")
	c.Data, c.Offset = p, offset
	return fetch(s, c, func() (int, error) { return s.System.ReadAt(fd, c.Data, offset) })
}

func (s *system) WriteAt(fd fslinux.FD, p []byte, offset int64) (int, error) {
	c := s.describe(WriteAt, fd, "")
	c.Data, c.Offset = p, offset
	n, err := fetch(s, c, func() (int, error) { return s.System.WriteAt(fd, c.Data, offset) })
	if err == nil && !c.ran {
		return len(p), nil
	}
	return n, err
}

func (s *system) ReadDir(fd fslinux.FD) ([]fslinux.Entry, error) {
	return fetch(s, s.describe(ReadDir, fd, ""), func() ([]fslinux.Entry, error) { return s.System.ReadDir(fd) })
}

func (s *system) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	return fetch(s, s.describe(Stat, dir, name), func() (fslinux.Info, error) { return s.System.Stat(dir, name) })
}

func (s *system) Filesystem(fd fslinux.FD) (fslinux.Filesystem, error) {
	return fetch(s, s.describe(Filesystem, fd, ""), func() (fslinux.Filesystem, error) { return s.System.Filesystem(fd) })
}

func (s *system) RealPath(name string) (string, error) {
	return fetch(s, s.describe(RealPath, fslinux.CWD, name), func() (string, error) { return s.System.RealPath(name) })
}

func (s *system) Mkdir(dir fslinux.FD, name string, perm fslinux.Perm) error {
	return s.do(s.describe(Mkdir, dir, name), func() error { return s.System.Mkdir(dir, name, perm) })
}

func (s *system) Rmdir(dir fslinux.FD, name string) error {
	return s.do(s.describe(Rmdir, dir, name), func() error { return s.System.Rmdir(dir, name) })
}

func (s *system) Unlink(dir fslinux.FD, name string) error {
	return s.do(s.describe(Unlink, dir, name), func() error { return s.System.Unlink(dir, name) })
}

func (s *system) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	return s.move(Rename, fromDir, from, toDir, to)
}

func (s *system) Replace(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	return s.move(Replace, fromDir, from, toDir, to)
}

func (s *system) move(op Op, fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	source, destination := s.locate(fromDir, from).path, s.locate(toDir, to).path
	c := &Call{Op: op, Path: s.relative(source), To: s.relative(destination), FD: fromDir, Name: from}
	return s.do(c, func() error {
		rename := s.System.Rename
		if c.Op == Replace {
			rename = s.System.Replace
		}
		if err := rename(fromDir, from, toDir, to); err != nil {
			return err
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for fd, at := range s.open {
			if rest, ok := strings.CutPrefix(at.path, source); ok && (rest == "" || rest[0] == '/') {
				s.open[fd] = opened{destination + rest, at.dir}
			}
		}
		return nil
	})
}

func (s *system) Chmod(fd fslinux.FD, perm fslinux.Perm) error {
	return s.do(s.describe(Chmod, fd, ""), func() error { return s.System.Chmod(fd, perm) })
}

func (s *system) Chown(fd fslinux.FD, uid, gid int) error {
	return s.do(s.describe(Chown, fd, ""), func() error { return s.System.Chown(fd, uid, gid) })
}

func (s *system) Sync(fd fslinux.FD) error {
	return s.do(s.describe(Sync, fd, ""), func() error { return s.System.Sync(fd) })
}

func (s *system) StartWriteback(fd fslinux.FD) error {
	return s.do(s.describe(StartWriteback, fd, ""), func() error { return s.System.StartWriteback(fd) })
}

func (s *system) AwaitWriteback(fd fslinux.FD) error {
	return s.do(s.describe(AwaitWriteback, fd, ""), func() error { return s.System.AwaitWriteback(fd) })
}

func (s *system) Lock(fd fslinux.FD, mode fslinux.LockMode, span fslinux.Span) error {
	c := s.describe(Lock, fd, "")
	c.Mode = mode
	return s.do(c, func() error { return s.System.Lock(fd, mode, span) })
}

func (s *system) Locked(fd fslinux.FD, span fslinux.Span) (bool, error) {
	return fetch(s, s.describe(Locked, fd, ""), func() (bool, error) { return s.System.Locked(fd, span) })
}

func (s *system) BootID() (string, error) { return fetch(s, &Call{Op: BootID}, s.System.BootID) }

func (s *system) Watch() (fslinux.Watcher, error) {
	var inner fslinux.Watcher
	if err := s.do(&Call{Op: Watch}, func() (err error) { inner, err = s.System.Watch(); return err }); err != nil {
		if inner != nil {
			_ = inner.Close()
		}
		return nil, err
	}
	return &watcher{inner, s}, nil
}

type watcher struct {
	fslinux.Watcher
	system *system
}

func (w *watcher) Add(dir fslinux.FD) (fslinux.WatchID, error) {
	c := w.system.describe(WatchAdd, dir, "")
	return fetch(w.system, c, func() (fslinux.WatchID, error) { return w.Watcher.Add(dir) })
}

func (w *watcher) Drain() ([]fslinux.Event, error) {
	return fetch(w.system, &Call{Op: WatchDrain}, w.Watcher.Drain)
}

func (w *watcher) Wait(ctx context.Context) error {
	return w.system.do(&Call{Op: WatchWait}, func() error { return w.Watcher.Wait(ctx) })
}

func (w *watcher) Close() error { return w.system.closing(&Call{Op: WatchClose}, w.Watcher.Close) }
