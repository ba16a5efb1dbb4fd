package names

import (
	"encoding/hex"
	"errors"
	"math"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawName(t *rapid.T) Name {
	all := rapid.Make[Name]().Draw(t, "fields")
	n := Name{
		State:       rapid.SampledFrom([]State{Ready, Leased, Delayed, Dead, Receipt}).Draw(t, "state"),
		ID:          all.ID,
		Generation:  all.Generation,
		Attempt:     min(all.Attempt, all.MaxAttempts),
		MaxAttempts: all.MaxAttempts,
	}
	switch n.State {
	case Leased:
		n.Boot, n.BootDeadline, n.WallDeadline, n.Token = all.Boot, all.BootDeadline, all.WallDeadline, all.Token
	case Delayed:
		n.NotBefore = all.NotBefore
	case Dead:
		n.Reason, n.Bucket = all.Reason, all.Bucket
	case Receipt:
		n.Token, n.Bucket = all.Token, all.Bucket
	}
	return n
}

func TestPathRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		width := rapid.Uint64Min(1)
		layout := Layout{
			Queue:         rapid.Make[QueueID]().Draw(t, "queue"),
			Shards:        1 << rapid.IntRange(0, 12).Draw(t, "shard bits"),
			LeaseWidth:    width.Draw(t, "lease width"),
			DelayedWidth:  width.Draw(t, "delayed width"),
			TerminalWidth: width.Draw(t, "terminal width"),
		}
		name := drawName(t)
		path := layout.Path(name)
		if got, err := layout.Parse(SplitPath(path.String())); got != name || err != nil {
			t.Fatalf("Parse(%s) = %+v, %v", path, got, err)
		}
		if shard := layout.Shard(name.ID); uint32(shard) >= layout.Shards || SplitPath(path.Dir).File != shard.String() {
			t.Fatalf("%s is not in shard %s of %d", path, shard, layout.Shards)
		}
		name.Bucket = 0
		if got, ok := ParseFile(path.File); got != name || !ok {
			t.Fatalf("ParseFile(%s) = %+v, %v", path.File, got, ok)
		}
		layout.Queue[15]++
		if _, err := layout.Parse(path); !errors.Is(err, ErrTag) {
			t.Fatalf("another queue's Parse(%s): %v", path, err)
		}
	})
}

// grammar restates spec/names.md, as a second opinion on the scanner.
var grammar = regexp.MustCompile(strings.ReplaceAll(
	`^H{32}\.gH{16}\.aH{8}\.mH{8}(((\.oH{32})?\.bH{16}\.wH{16}\.tH{32}|\.dH{16}|\.xH{4})?\.kH{16}\.sqj|`+
		`\.tH{32}\.kH{16}\.rct)$`,
	"H", "[0-9a-f]"))

// edits returns text with each byte in turn dropped, doubled, replaced, or made the end.
func edits(text string) (all []string) {
	for i := range len(text) {
		all = append(all, text[:i], text[:i]+text[i+1:], text[:i+1]+text[i:])
		for _, c := range []string{"0", "f", "F", "g", ".", "/", "\xff"} {
			if c != text[i:i+1] {
				all = append(all, text[:i]+c+text[i+1:])
			}
		}
	}
	return all
}

func TestEveryEditOfAPathIsRefused(t *testing.T) {
	v, layout := loadVectors(t)
	for _, c := range v.Paths {
		for _, edit := range edits(c.Path) {
			path, want := SplitPath(edit), ErrSyntax
			if grammar.MatchString(path.File) {
				want = ErrTag
			}
			if got, err := layout.Parse(path); got != (Name{}) || !errors.Is(err, want) {
				t.Fatalf("Parse(%q) = %+v, %v, want %v", edit, got, err, want)
			}
		}
	}
}

func TestAFileBelongsInOneDirectory(t *testing.T) {
	v, layout := loadVectors(t)
	for _, file := range v.Paths {
		for _, dir := range v.Paths {
			home, moved := SplitPath(file.Path), Path{SplitPath(dir.Path).Dir, SplitPath(file.Path).File}
			// A lease that names its boot has the same tag in both layouts.
			allowed := moved == home || dir.State == Leased && dir.Older && file.State == Leased ||
				strings.Contains(home.File, ".o") && moved.Dir == layout.Path(Name(file.vectorName)).Dir
			if _, err := layout.Parse(moved); (err == nil) != allowed {
				t.Errorf("Parse(%s): %v, want accepted = %v", moved, err, allowed)
			}
		}
	}
}

func TestARightTagIsNotEnough(t *testing.T) {
	_, layout := loadVectors(t)
	if _, err := layout.Parse(layout.Path(Name{State: Ready, Attempt: 4, MaxAttempts: 3})); !errors.Is(err, ErrTag) {
		t.Errorf("attempt above the maximum: %v", err)
	}

	lease := Name{State: Leased, Attempt: 1, MaxAttempts: 1}
	shard, zeroBoot := layout.Shard(lease.ID), ".o"+strings.Repeat("0", 32)
	olderDir := string(layout.appendLeaseDir(nil, &lease, shard))
	for _, c := range []struct {
		dir, bootField string
		want           error
	}{
		{olderDir, "", nil},
		{olderDir, ".o" + plainID, ErrTag},   // the name and the directory disagree
		{layout.Path(lease).Dir, "", ErrTag}, // nothing names the boot
	} {
		stem := strings.Replace(string(lease.appendStem(nil)), zeroBoot, c.bootField, 1)
		tag := sumTag(append(layout.appendContext(nil, &lease, shard), stem...))
		path := Path{c.dir, stem + ".k" + hex.EncodeToString(tag[:]) + ".sqj"}
		if _, err := layout.Parse(path); !errors.Is(err, c.want) {
			t.Errorf("Parse(%s): %v, want %v", path, err, c.want)
		}
	}
}

func TestStatesWithoutAPath(t *testing.T) {
	_, layout := loadVectors(t)
	for _, state := range []State{0, Quarantine, Quarantine + 1} {
		if got := layout.Path(Name{State: state}); got != (Path{}) {
			t.Errorf("Path in %s = %s", state, got)
		}
	}
}

func TestBucketRounding(t *testing.T) {
	layout := Layout{DelayedWidth: 10, TerminalWidth: 20}
	for _, c := range []struct {
		time              uint64
		delayed, terminal Bucket
	}{
		{0, 0, 0}, {1, 1, 0}, {10, 1, 0}, {11, 2, 0}, {19, 2, 0}, {20, 2, 1}, {21, 3, 1},
		{math.MaxUint64, 1844674407370955162, 922337203685477580},
	} {
		delayed, terminal := layout.DelayedBucket(c.time), layout.TerminalBucket(c.time)
		if delayed != c.delayed || terminal != c.terminal {
			t.Errorf("buckets of %d = %d and %d, want %d and %d", c.time, delayed, terminal, c.delayed, c.terminal)
		}
	}
}

func TestAllocations(t *testing.T) {
	v, layout := loadVectors(t)
	for _, c := range v.Paths {
		path := SplitPath(c.Path)
		reading := testing.AllocsPerRun(10, func() {
			ParseFile(path.File)
			layout.Shard(c.ID)
			_, _ = layout.Parse(path)
		})
		building := testing.AllocsPerRun(10, func() { layout.Path(Name(c.vectorName)) })
		if reading != 0 || building > 1 {
			t.Errorf("%s: %v allocations to read and %v to build, want 0 and 1", c.Path, reading, building)
		}
	}
}

func FuzzParse(f *testing.F) {
	v, layout := loadVectors(f)
	for _, c := range v.Paths {
		f.Add(c.Path)
	}
	f.Fuzz(func(t *testing.T, text string) {
		path := SplitPath(text)
		loose, ok := ParseFile(path.File)
		name, err := layout.Parse(path)
		if ok != grammar.MatchString(path.File) || ok == errors.Is(err, ErrSyntax) {
			t.Fatalf("ParseFile gives %v and Parse %v, against the grammar", ok, err)
		}
		if err == nil && (name.ID != loose.ID || layout.Path(name) != path && !strings.HasPrefix(text, "leased/")) {
			t.Fatalf("accepted as %+v, whose path is %s", name, layout.Path(name))
		}
	})
}

func BenchmarkName(b *testing.B) {
	v, layout := loadVectors(b)
	name, path := Name(v.Paths[0].vectorName), SplitPath(v.Paths[0].Path)
	b.Run("ParseFile", func(b *testing.B) {
		for b.Loop() {
			ParseFile(path.File)
		}
	})
	b.Run("Parse", func(b *testing.B) {
		for b.Loop() {
			_, _ = layout.Parse(path)
		}
	})
	b.Run("Path", func(b *testing.B) {
		for b.Loop() {
			layout.Path(name)
		}
	})
}
