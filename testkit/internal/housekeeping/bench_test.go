package housekeeping

import (
	"encoding/json"
	"io/fs"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// bench is a queue, and the means to look at its files.
type bench struct {
	*testing.T
	machine *simfs.Machine // nil on the real kernel
	sys     fslinux.System
	root    string
	q       *core.Queue
	calls   map[hook.Op]int
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func simulated(t *testing.T, settings map[string]int64) *bench {
	m := simfs.New(simfs.Config{DirChunk: 256})
	b := &bench{T: t, machine: m, sys: m.Start(), root: "/q", calls: map[hook.Op]int{}}
	check(must(core.Init(b.root, &core.InitOptions{Shards: 4, System: b.sys})).Close())
	if settings != nil {
		settings["version"] = 1
		check(b.sys.Unlink(fslinux.CWD, "/q/ext/settings"))
		b.write("ext/settings", must(json.Marshal(settings)))
	}
	b.reopen()
	t.Cleanup(func() { check(b.q.Close()) })
	return b
}

func (b *bench) reopen() {
	if b.q != nil {
		check(b.q.Close())
	}
	b.q = must(core.Open(b.root, &core.OpenOptions{System: hook.Wrap(b.machine.Start(), b.root, func(c *hook.Call) error {
		b.calls[c.Op]++
		return c.Run()
	})}))
}

func (b *bench) write(file string, data []byte) {
	fd := must(b.sys.Create(fslinux.CWD, path.Join(b.root, file), 0o600))
	must(b.sys.WriteAt(fd, data, 0))
	check(b.sys.Close(fd))
}

// under returns the paths of the files, and of the directories, below dir.
func (b *bench) under(dir string) (files, dirs []string) {
	fd := must(b.sys.OpenDir(fslinux.CWD, path.Join(b.root, dir)))
	defer func() { check(b.sys.Close(fd)) }()
	for entries := must(b.sys.ReadDir(fd)); len(entries) > 0; entries = must(b.sys.ReadDir(fd)) {
		for _, entry := range entries {
			if name := dir + "/" + entry.Name; entry.Type == fs.ModeDir {
				f, d := b.under(name)
				files, dirs = append(files, f...), append(append(dirs, name), d...)
			} else {
				files = append(files, name)
			}
		}
	}
	return files, dirs
}

func (b *bench) files(dir string) []string {
	files, _ := b.under(dir)
	return files
}

func (b *bench) put(size int, options *core.JobOptions) core.JobID {
	return must(b.q.Enqueue(b.Context(), []byte(strings.Repeat("x", size)), options))
}

func (b *bench) take() *core.Lease { return must(b.q.TryLease(b.Context(), time.Minute)) }

// complete runs n jobs, a step of time apart.
func (b *bench) complete(n, size int, step time.Duration) {
	for range n {
		b.put(size, nil)
		check(b.take().Ack())
		b.machine.Advance(step)
	}
}

// recover repeats passes until one is not exhausted, and adds up their reports.
func (b *bench) recover(maxOps int) (sum core.RecoverReport) {
	for range 1000 {
		r := must(b.q.Recover(b.Context(), &core.RecoverOptions{MaxOps: maxOps, MaxTime: time.Hour}))
		sum.Reaped, sum.Dead, sum.Promoted = sum.Reaped+r.Reaped, sum.Dead+r.Dead, sum.Promoted+r.Promoted
		sum.TempDeleted += r.TempDeleted
		sum.Compacted, sum.Expired = sum.Compacted+r.Compacted, sum.Expired+r.Expired
		if jobs := r.Reaped + r.Dead + r.Promoted + r.Compacted + r.Expired; maxOps > 0 && jobs > maxOps {
			b.Fatalf("a pass with a budget of %d did %+v", maxOps, r)
		}
		if !r.Exhausted {
			return sum
		}
	}
	b.Fatal("recovery does not come to an end")
	return sum
}

func (b *bench) sound() {
	b.Helper()
	found := func(f core.Finding) { b.Errorf("fsck: %+v", f) }
	must(core.Fsck(b.Context(), b.root, &core.FsckOptions{Deep: true, System: b.sys, Found: found}))
}

func want[T comparable](b *bench, what string, got, want T) {
	b.Helper()
	if got != want {
		b.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
