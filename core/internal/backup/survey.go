package backup

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	// settled is an age beyond the coarsest timestamps. The next change to so old a directory gives it another time.
	settled = 2 * time.Second
	// thriftyRounds watch only the directories that are in use, since a user's watches are limited.
	thriftyRounds = 3
	// maxRounds is reached only if inotify refuses a directory that keeps changing, or overflows every time.
	maxRounds = 200
	// drainEvery is how many entries of a listing go between two looks at the events.
	drainEvery = 256
)

var errRestless = errs.New(errs.ErrFull, "the queue changes too fast")

// survey finds every file that is in a tree at one moment, however they are being renamed.
//
// A listing misses only what changes while it runs. So each directory is either watched from before its listing,
// and inotify then names all that arrives, or has a change time which shows afterwards that nothing did. The
// moment is that of the last look at the events: every listing comes before it, and every check of a time after.
type survey struct {
	*queuedir.Dir
	ctx    context.Context
	enters func(dir string) bool
	// see is given paths that files have had, oldest first. It says whether it has read one of them, in which case
	// the moment has to be later than that read.
	see func([]names.Path) (read bool, err error)

	watcher fslinux.Watcher // nil if there is none to be had
	dirs    map[string]*surveyed
	watches map[fslinux.WatchID]string
	todo    []string
	round   int

	overflowed bool // events were lost, so every watched directory has to be listed again
}

type surveyed struct {
	inode   uint64
	changed time.Time // zero if it is watched, or was too new to prove anything
	watched bool
	queued  bool
}

func newSurvey(
	ctx context.Context, d *queuedir.Dir, enters func(string) bool, see func([]names.Path) (bool, error),
) *survey {
	s := &survey{
		Dir: d, ctx: ctx, enters: enters, see: see, dirs: map[string]*surveyed{}, watches: map[fslinux.WatchID]string{},
	}
	if watcher, err := d.Sys.Watch(); err == nil {
		s.watcher = watcher
	}
	s.queue("")
	return s
}

func (s *survey) close() {
	if s.watcher != nil {
		_ = s.watcher.Close()
	}
}

func (s *survey) queue(path string) {
	if s.dirs[path] == nil {
		s.dirs[strings.Clone(path)] = &surveyed{}
	}
	if dir := s.dirs[path]; !dir.queued {
		dir.queued, s.todo = true, append(s.todo, path)
	}
}

// run returns once see has had every file of one moment. Another call goes on to a later one.
func (s *survey) run() error {
	for s.round = 0; s.round < maxRounds; s.round++ {
		if err := s.catchUp(); err != nil {
			return err
		}
		if s.overflowed {
			s.overflowed = false
			for _, path := range s.paths(true) {
				s.queue(path)
			}
		} else if err := s.checkTimes(); err != nil || len(s.todo) == 0 {
			return err
		}
	}
	const restless = "%s changes too fast to be listed without more of inotify; " +
		"raise fs.inotify.max_user_instances, max_user_watches and max_queued_events, or pause the queue"
	return errs.New(errRestless, restless, s.Root)
}

// catchUp lists and reads until one look at the events calls for no more of either.
func (s *survey) catchUp() error {
	for {
		batch := s.todo
		s.todo = nil
		for _, path := range batch {
			if err := s.list(path); err != nil {
				return err
			}
		}
		if read, err := s.drain(); err != nil || !read && len(s.todo) == 0 {
			return err
		}
	}
}

func (s *survey) list(path string) error {
	dir := s.dirs[path]
	*dir = surveyed{}
	info, err := s.Disk.Stat(names.SplitPath(path))
	if errs.Absent(err) || err == nil && info.Type != fs.ModeDir {
		delete(s.dirs, path)
		return nil
	} else if err != nil {
		return err
	}
	dir.inode = info.Inode
	old := s.Sys.Now().Sub(info.Changed).Abs() > settled
	if !old || s.round > 0 {
		if err := s.watch(path, dir); err != nil {
			return err
		}
	}
	if old && !dir.watched {
		dir.changed = info.Changed
	}
	var files []names.Path
	for entry, err := range s.Disk.List(path) {
		if err != nil {
			return err
		}
		child := names.Path{Dir: path, File: entry.Name}
		if entry.Type == 0 {
			files = append(files, child)
		} else if entry.Type == fs.ModeDir && s.enters(child.String()) {
			if known := s.dirs[child.String()]; known == nil || known.inode != entry.Inode {
				s.queue(child.String())
			}
		}
		if len(files) == drainEvery {
			if err := s.report(files); err != nil {
				return err
			}
			files = files[:0]
		}
	}
	return s.report(files)
}

func (s *survey) report(files []names.Path) error {
	if _, err := s.see(files); err != nil {
		return err
	}
	_, err := s.drain()
	return err
}

func (s *survey) watch(path string, dir *surveyed) error {
	if s.watcher == nil {
		return nil
	}
	id, err := s.Disk.Watch(s.watcher, path)
	if err == nil {
		dir.watched, s.watches[id] = true, path
	}
	if errs.IsAny(err, executor.ErrCannotWatch, syscall.ENOENT) {
		return nil
	}
	return err
}

// drain passes on what has arrived, and reports whether see has read any of it.
func (s *survey) drain() (read bool, err error) {
	if err := s.ctx.Err(); err != nil || s.watcher == nil {
		return false, err
	}
	events, err := s.watcher.Drain()
	if err != nil {
		return false, errs.System("read the events of", s.Root, err)
	}
	var files []names.Path
	for _, event := range events {
		dir, known := s.watches[event.Watch]
		path := names.Path{Dir: dir, File: event.Name}
		switch {
		case event.Kind == fslinux.Overflow:
			s.overflowed = true
		case known && event.Kind == fslinux.Unwatched:
			delete(s.watches, event.Watch)
			s.queue(dir)
		case known && event.Kind == fslinux.Appeared && s.mayBeDir(path):
			s.queue(path.String())
		case known && event.Kind == fslinux.Appeared:
			files = append(files, path)
		}
	}
	return s.see(files)
}

// mayBeDir is for an event, which does not say. A bucket or a shard is taken for one unseen: it may have held
// a job until a moment ago.
func (s *survey) mayBeDir(path names.Path) bool {
	if _, isJob := names.ParseFile(path.File); isJob || !s.enters(path.String()) || isStaging(path.Dir) {
		return false
	}
	if isJobDir(path.Dir) {
		return true
	}
	info, err := s.Disk.Stat(path)
	return info.Type == fs.ModeDir || err != nil && !errors.Is(err, syscall.ENOENT) // a listing reports the failure
}

func (s *survey) paths(watched bool) (paths []string) {
	for path, dir := range s.dirs {
		if dir.watched == watched {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// checkTimes queues the directories that are not watched, and may have changed since their listings.
func (s *survey) checkTimes() error {
	unproven := false
	for _, path := range s.paths(false) {
		dir := s.dirs[path]
		if s.round >= thriftyRounds { // with so many to check, one of them would have changed each time
			if err := s.watch(path, dir); err != nil {
				return err
			}
		}
		info, err := s.Disk.Stat(names.SplitPath(path))
		if errs.IgnoreAbsent(err) != nil {
			return err
		}
		unproven = unproven || dir.changed.IsZero()
		if err != nil || dir.changed.IsZero() || !info.Changed.Equal(dir.changed) || info.Inode != dir.inode {
			s.queue(path)
		}
	}
	if unproven {
		return gate.Sleep(s.ctx, settled/20)
	}
	return nil
}
