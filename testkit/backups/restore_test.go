package backups

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func quietArchive() (*world, []byte) {
	w := newWorld(simfs.Config{})
	return w, w.backUp(w.machine.Start(), func(*hook.Call) {})
}

func restoreOn(system fslinux.System, archive io.Reader) error {
	_, err := core.Restore(ctx, archive, restored, &core.RestoreOptions{System: system})
	return err
}

// refused requires that an archive is found corrupt, and leaves nothing on the machine.
func refused(t *testing.T, what string, archive []byte) (message string) {
	t.Helper()
	system := simfs.New(simfs.Config{DirChunk: 100}).Start()
	err := restoreOn(system, bytes.NewReader(archive))
	if left := namesIn(system, fslinux.CWD, "/"); core.Code(err) != core.CodeCorruption || len(left) > 0 {
		t.Fatalf("%s: got %v, and %q is left", what, err, left)
	}
	return err.Error()
}

func TestACutOrAlteredArchiveLeavesNothing(t *testing.T) {
	_, archive := quietArchive()
	for at := len(archive) - 1; at >= 0; at -= max(stride(t, 997, 211), 13) { // every byte would take too long
		refused(t, fmt.Sprint("cut at ", at), archive[:at])
		altered := bytes.Clone(archive)
		altered[at] ^= 1 << (at % 8)
		refused(t, fmt.Sprint("altered at ", at), altered)
	}
	for at := 0; at < len(archive); at += 512 * stride(t, 16, 2) {
		refused(t, fmt.Sprint("cut at the block ", at), archive[:at])
	}
	refused(t, "another version", bytes.Replace(archive, []byte("\x001\n\x00"), []byte("\x002\n\x00"), 1))
	refused(t, "two archives", append(bytes.Clone(archive), archive...))
	padded := append(bytes.Clone(archive), make([]byte, 10240)...)
	check(restoreOn(simfs.New(simfs.Config{}).Start(), iotest.DataErrReader(bytes.NewReader(padded))))
}

func TestEntriesThatNoBackupWrites(t *testing.T) {
	_, archive := quietArchive()
	const headSize = 4 * 2 * 512
	for want, headers := range map[string][]tar.Header{
		"outside the folder": {{Name: "../escaped"}, {Name: "/escaped"}, {Name: "ext/../../escaped"}},
		"a link": {
			{Name: "ext/a", Typeflag: tar.TypeSymlink, Linkname: "/"},
			{Name: "ext/a", Typeflag: tar.TypeLink, Linkname: "FORMAT"},
		},
		"no backup writes": {
			{Name: "FORMAT"}, {Name: "ext/../FORMAT"}, {Name: "ext/a", Typeflag: tar.TypeFifo}, {Name: "ext/moves/a"},
			{Name: "ready/0000/a"}, {Name: "ext"}, {Name: "ext/" + strings.Repeat("a/", 3000) + "b"},
		},
	} {
		for _, h := range headers {
			forged := bytes.NewBuffer(bytes.Clone(archive[:headSize]))
			check(tar.NewWriter(forged).WriteHeader(&h))
			forged.Write(archive[headSize:])
			if got := refused(t, h.Name, forged.Bytes()); !strings.Contains(got, want) {
				t.Errorf("%s: got %q, want %q", h.Name, got, want)
			}
		}
	}
}

// wholeOrNone reports whether there is a queue, and fails if it is not the whole one.
func (w *world) wholeOrNone(t *testing.T, when string, m *simfs.Machine) (whole bool) {
	t.Helper()
	q, err := core.Open(restored, &core.OpenOptions{System: m.Start()})
	if errors.Is(err, core.ErrNotQueue) || errors.Is(err, syscall.ENOENT) {
		return false
	}
	check(err)
	jobs := w.jobs(q)
	err = errors.Join(fsck(restored, m.Start()), w.checkKept(q, jobs))
	if err != nil || !maps.Equal(stateOf(jobs), w.history[0]) {
		t.Fatalf("%s: %v, with %v", when, err, stateOf(jobs))
	}
	return true
}

func TestARestoreThatIsKilledOrLosesPower(t *testing.T) {
	w, archive := quietArchive()
	m, calls, late := simfs.New(simfs.Config{Profile: simfs.Weak}), 0, false
	cut := func(seed int) *simfs.Machine {
		after := m.Clone()
		after.PowerCut(uint64(seed))
		return after
	}
	check(restoreOn(hook.Wrap(m.Start(), restored, func(c *hook.Call) error {
		calls++
		late = late || c.To == "FORMAT"
		if late || c.Mutates() && calls%stride(t, 5, 1) == 0 {
			w.wholeOrNone(t, "killed before "+c.String(), m.Clone())
			w.wholeOrNone(t, "cut before "+c.String(), cut(calls))
		}
		return c.Run()
	}), bytes.NewReader(archive)))
	for seed := range 20 {
		if !w.wholeOrNone(t, "cut after the restore", cut(seed)) {
			t.Fatal("a restore that had returned was not durable")
		}
	}
}

func TestARestoreThatFailsAtEachCall(t *testing.T) {
	w, archive := quietArchive()
	for at, reached := 1, true; reached; at += stride(t, 53, 7) {
		m, calls := simfs.New(simfs.Config{DirChunk: 100}), 0
		err := restoreOn(hook.Wrap(m.Start(), restored, func(c *hook.Call) error {
			if c.Mutates() {
				calls++
				if calls == at {
					return syscall.EIO
				}
			}
			return c.Run()
		}), bytes.NewReader(archive))
		reached = calls >= at
		m.PowerCut(uint64(at))
		if w.wholeOrNone(t, fmt.Sprint("call ", at), m) != (err == nil) || errors.Is(err, core.ErrCorrupt) {
			t.Fatalf("call %d: the outcome is not %v", at, err)
		}
	}
}

func TestFullDisks(t *testing.T) {
	w, archive := quietArchive()
	w.machine.SetLimits(w.machine.Usage())
	check(w.judge(w.backUp(w.machine.Start(), func(*hook.Call) {})))
	for blocks, failed := int64(2), true; failed; blocks += int64(stride(t, 17, 3)) {
		m := simfs.New(simfs.Config{Blocks: true, DirChunk: 100})
		m.SetLimits(blocks*4096, 0)
		err := restoreOn(m.Start(), bytes.NewReader(archive))
		failed = err != nil
		left := namesIn(m.Start(), fslinux.CWD, restored)
		if failed && (core.Code(err) != core.CodeResourceExhausted || len(left) > 0) {
			t.Fatalf("with %d blocks: got %v, and %q is left", blocks, err, left)
		}
	}
}

func TestAStreamThatFailsIsNotCalledCorrupt(t *testing.T) {
	_, archive := quietArchive()
	failing := io.MultiReader(bytes.NewReader(archive[:len(archive)/2]), iotest.ErrReader(syscall.EIO))
	if err := restoreOn(simfs.New(simfs.Config{}).Start(), failing); core.Code(err) != core.CodeIOFailure {
		t.Errorf("got %v", err)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestARestoreThatWaitsForItsArchive(t *testing.T) {
	_, archive := quietArchive()
	m := simfs.New(simfs.Config{})
	var q *core.Queue
	var id core.JobID
	err := restoreOn(m.Start(), io.MultiReader(readerFunc(func([]byte) (int, error) {
		if err := restoreOn(m.Start(), bytes.NewReader(archive)); !errors.Is(err, core.ErrExists) {
			t.Errorf("a second restore: %v", err)
		}
		q = must(core.Init(restored, &core.InitOptions{System: m.Start()}))
		id = must(q.Enqueue(ctx, nil, nil))
		return 0, io.EOF
	}), bytes.NewReader(archive)))
	if !errors.Is(err, core.ErrExists) || tryLease(q).Job().ID != id {
		t.Errorf("got %v beside a queue that was made meanwhile", err)
	}
	check(fsck(restored, m.Start()))
}
