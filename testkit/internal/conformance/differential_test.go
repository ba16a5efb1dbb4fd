package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/soak"
)

func TestRandomCallsGiveTheSameResults(t *testing.T) {
	const calls = 600
	for seed := range soak.Seeds(t, 5, 30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			onKernel, simulated := newWalk(kernelSubject(t), seed), newWalk(simulatedSubject(t), seed)
			var history []string
			for range calls {
				want, got := onKernel.step(), simulated.step()
				if got != want {
					t.Fatalf("%s\nkernel:    %s\nsimulated: %s", strings.Join(history, "\n"), want, got)
				}
				history = append(history, want)
			}
		})
	}
}

// walk makes random calls on a few names and describes their results.
type walk struct {
	subject
	random      *rand.Rand
	watcher     fslinux.Watcher
	dirs, files []fslinux.FD
}

func newWalk(s subject, seed uint64) *walk {
	w := &walk{subject: s, random: rand.New(rand.NewPCG(seed, 0)), watcher: s.watcher(), dirs: []fslinux.FD{s.root}}
	w.files = append(w.files, must(s.Create(s.root, "a", 0o600)))
	s.Cleanup(func() {
		for _, fd := range slices.Concat(w.dirs[1:], w.files) {
			s.ok(s.Close(fd))
		}
	})
	return w
}

// hold keeps the first descriptor and a few recent ones.
func (w *walk) hold(held *[]fslinux.FD, fd fslinux.FD, err error) error {
	if err != nil {
		return err
	}
	*held = append(*held, fd)
	if len(*held) > 4 {
		w.ok(w.Close((*held)[1]))
		*held = slices.Delete(*held, 1, 2)
	}
	return nil
}

func (w *walk) step() string {
	pick := w.random.IntN
	d, e, f := pick(len(w.dirs)), pick(len(w.dirs)), pick(len(w.files))
	dir, other, file := w.dirs[d], w.dirs[e], w.files[f]
	name, otherName := string(rune('a'+pick(3))), string(rune('a'+pick(3)))
	span := fslinux.Span{Start: int64(pick(4)), Length: int64(pick(3))}
	said := func(call string, results ...any) string {
		return fmt.Sprintf("%s dir%d/%s dir%d/%s file%d %v = %v", call, d, name, e, otherName, f, span, results)
	}
	switch pick(17) {
	case 0:
		fd, err := w.Create(dir, name, 0o600)
		return said("create", w.hold(&w.files, fd, err))
	case 1:
		if info, _ := w.Stat(dir, name); info.Type.IsDir() {
			return said("open directory", errorOf(w.Open(dir, name, fslinux.ReadWrite)))
		}
		fd, err := w.Open(dir, name, fslinux.Access(pick(2)))
		return said("open", w.hold(&w.files, fd, err))
	case 2:
		fd, err := w.OpenDir(dir, name)
		return said("opendir", w.hold(&w.dirs, fd, err))
	case 3:
		return said("mkdir", w.Mkdir(dir, name, 0o700))
	case 4:
		return said("rmdir", w.Rmdir(dir, name))
	case 5:
		return said("unlink", w.Unlink(dir, name))
	case 6, 7:
		return said("rename", w.Rename(dir, name, other, otherName))
	case 8:
		if info, _ := w.Stat(other, otherName); info.Type.IsDir() {
			return said("skip") // filesystems differ in the error for a directory that is not empty
		}
		return said("replace", w.Replace(dir, name, other, otherName))
	case 9:
		n, err := w.WriteAt(file, []byte(strings.Repeat(name, int(span.Length))), span.Start)
		return said("write", n, err)
	case 10:
		buf := make([]byte, 4)
		n, err := w.ReadAt(file, buf, span.Start)
		return said("read", buf[:n], err, must(w.Stat(file, "")).Links)
	case 11:
		info, err := w.Stat(dir, name)
		if info.Type.IsDir() {
			info.Size, info.Links = 0, 0 // these differ between filesystems
		}
		return said("stat", info.Type, info.Perm, info.Size, info.Links, err)
	case 12:
		return said("list", w.list(dir))
	case 13, 14:
		return said("lock", w.Lock(file, fslinux.LockMode(pick(3)), span))
	case 15:
		return said("locked", must(w.Locked(file, span)))
	default:
		return said("events", w.events(), errorOf(w.watcher.Add(dir)))
	}
}

func (w *walk) list(dir fslinux.FD) string {
	fd, err := w.OpenDir(dir, ".")
	if err != nil {
		return err.Error()
	}
	defer w.Close(fd)
	entries, err := listAll(w.System, fd)
	types := map[string]bool{}
	for _, e := range entries {
		types[e.Name] = e.Type.IsDir()
	}
	return fmt.Sprint(types, len(entries), err)
}

// events returns the last change to each name. The kernel merges repeated events, and the moment
// at which it ends a watch depends on its caches.
func (w *walk) events() (changes []string) {
	last := map[string]fslinux.EventKind{}
	for _, e := range must(w.watcher.Drain()) {
		if e.Kind != fslinux.Unwatched {
			last[fmt.Sprint(e.Watch, "/", e.Name)] = e.Kind
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		changes = append(changes, fmt.Sprint(name, ":", last[name]))
	}
	return changes
}
