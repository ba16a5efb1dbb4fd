package simfs_test

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func TestASeedReplays(t *testing.T) {
	story := func(seed uint64) string {
		m := simfs.New(simfs.Config{Profile: simfs.Weak, Seed: seed})
		p := m.Start()
		p.Parallel(20, func(i int) {
			var name [4]byte
			p.Random(name[:])
			run(p, fmt.Sprintf("touch %x; write %[1]x %d", name, i))
		})
		m.PowerCut(seed)
		return describe(m) + must(m.Start().BootID())
	}
	if first := story(1); first != story(1) || first == story(2) {
		t.Fatalf("want equal stories from equal seeds only:\n%s\n%s\n%s", first, story(1), story(2))
	}
}

func TestClonesAreIndependent(t *testing.T) {
	m := prepared(simfs.Ordered, "write a/f one")
	clone := m.Clone()
	run(m.Start(), "write a/f two; mv a/f b/f")
	if got := describe(m) + describe(clone); got != "[b/f=two][a/f=one]" || m.Fingerprint() == clone.Fingerprint() {
		t.Fatal(got)
	}
}

func TestKillFreesLocksAndKeepsWrites(t *testing.T) {
	m := prepared(simfs.Ordered, "sync a")
	victim, survivor := m.Start(), m.Start()
	check(victim.Lock(must(victim.Open(fslinux.CWD, "a/f", fslinux.ReadWrite)), fslinux.Exclusive, fslinux.Span{}))
	run(victim, "write a/f x")
	victim.Kill()
	if err := victim.Unlink(fslinux.CWD, "a/f"); !errors.Is(err, simfs.ErrKilled) {
		t.Fatalf("a dead process got %v", err)
	}
	file := must(survivor.Open(fslinux.CWD, "a/f", fslinux.ReadOnly))
	if must(survivor.Locked(file, fslinux.Span{})) || describe(m) != "[a/f=x]" {
		t.Fatalf("the lock outlived its process, or the write did not: %s", describe(m))
	}
}

func TestClocks(t *testing.T) {
	m := simfs.New(simfs.Config{})
	synctest.Test(t, func(t *testing.T) {
		p := m.Start()
		wall, up, boot := p.Now(), p.Boottime(), must(p.BootID())
		m.SetWall(wall.Add(-time.Hour))
		time.Sleep(time.Minute)
		m.Advance(time.Minute)
		if p.Now().Sub(wall) != -58*time.Minute || p.Boottime()-up != 2*time.Minute {
			t.Fatalf("clocks moved by %v and %v", p.Now().Sub(wall), p.Boottime()-up)
		}
		m.PowerCut(0)
		p = m.Start()
		if p.Boottime() > up || must(p.BootID()) == boot {
			t.Fatal("a power cut kept the boot clock or the boot id")
		}
	})
}

func TestLimits(t *testing.T) {
	m := simfs.New(simfs.Config{FileLimit: 2})
	m.SetLimits(3, 2)
	p := m.Start()
	fd := must(p.Create(fslinux.CWD, "f", 0o600))
	short := must(p.WriteAt(fd, []byte("12345"), 0))
	_, noBytes := p.WriteAt(fd, []byte("45"), 3)
	noInodes := p.Mkdir(fslinux.CWD, "d", 0o700)
	must(p.Watch())
	_, noFiles := p.OpenDir(fslinux.CWD, "/")
	if short != 3 || !errors.Is(noBytes, syscall.ENOSPC) || !errors.Is(noInodes, syscall.ENOSPC) ||
		!errors.Is(noFiles, syscall.EMFILE) {
		t.Fatal(short, noBytes, noInodes, noFiles)
	}
}

func TestBlocksAreTakenWhole(t *testing.T) {
	const block = 4096
	m := simfs.New(simfs.Config{Blocks: true})
	m.SetLimits(2*block+100, 0) // the root has one
	p := m.Start()
	run(p, "touch f; touch g; write f x")
	rest := must(p.WriteAt(must(p.Open(fslinux.CWD, "f", fslinux.ReadWrite)), make([]byte, block), 1))
	_, noFile := p.WriteAt(must(p.Open(fslinux.CWD, "g", fslinux.ReadWrite)), []byte("x"), 0)
	noDir := p.Mkdir(fslinux.CWD, "d", 0o700)
	if rest != block-1 || !errors.Is(noFile, syscall.ENOSPC) || !errors.Is(noDir, syscall.ENOSPC) {
		t.Fatal(rest, noFile, noDir)
	}
}

func TestAListingCanMissOrRepeatARenamedFile(t *testing.T) {
	counts := map[int]bool{}
	for i := range 20 {
		p := simfs.New(simfs.Config{DirChunk: 1 + i%2}).Start()
		run(p, "touch a; touch b; touch c")
		dir := must(p.OpenDir(fslinux.CWD, "/"))
		seen := len(must(p.ReadDir(dir)))
		run(p, fmt.Sprintf("mv %c new%d", 'a'+i%3, i))
		for len(must(p.ReadDir(dir))) > 0 {
			seen++
		}
		counts[seen] = true
	}
	if !counts[2] || !counts[4] {
		t.Fatalf("listings of three files had lengths %v", counts)
	}
}
