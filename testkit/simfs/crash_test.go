package simfs_test

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/simfs"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// run carries out commands that are separated by semicolons.
func run(p *simfs.Process, script string) {
	const cwd = fslinux.CWD
	for command := range strings.SplitSeq(script, ";") {
		switch args := strings.Fields(command); args[0] {
		case "mkdir":
			check(p.Mkdir(cwd, args[1], 0o700))
		case "rmdir":
			check(p.Rmdir(cwd, args[1]))
		case "rm":
			check(p.Unlink(cwd, args[1]))
		case "touch":
			must(p.Create(cwd, args[1], 0o600))
		case "write":
			must(p.WriteAt(must(p.Open(cwd, args[1], fslinux.ReadWrite)), []byte(args[2]), 0))
		case "mv":
			check(p.Replace(cwd, args[1], cwd, args[2]))
		case "sync":
			check(p.Sync(must(p.Open(cwd, args[1], fslinux.ReadOnly))))
		case "writeback":
			check(p.AwaitWriteback(must(p.Open(cwd, args[1], fslinux.ReadOnly))))
		case "failsync":
			_ = p.FailSync(must(p.Open(cwd, args[1], fslinux.ReadOnly)))
		case "other":
			p.SetOperation(1)
		default:
			panic("unknown command " + command)
		}
	}
}

// files lists the regular files below dir, with their contents and any link count above 1.
func files(p *simfs.Process, dir string) (found []string) {
	fd := must(p.OpenDir(fslinux.CWD, dir))
	for entries := must(p.ReadDir(fd)); len(entries) > 0; entries = must(p.ReadDir(fd)) {
		for _, e := range entries {
			name := path.Join(dir, e.Name)
			if e.Type.IsDir() {
				found = append(found, files(p, name)...)
				continue
			}
			file, buf := must(p.Open(fd, e.Name, fslinux.ReadOnly)), make([]byte, 16)
			if n := must(p.ReadAt(file, buf, 0)); n > 0 {
				name += "=" + strings.ReplaceAll(string(buf[:n]), "\x00", "0")
			}
			if links := must(p.Stat(file, "")).Links; links > 1 {
				name += fmt.Sprint("*", links)
			}
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return found
}

func describe(m *simfs.Machine) string { return "[" + strings.Join(files(m.Start(), "."), " ") + "]" }

// prepared returns a machine that has run script, from a disk with a/f and an empty b.
func prepared(profile simfs.Profile, script string) *simfs.Machine {
	m := simfs.New(simfs.Config{Profile: profile})
	p := m.Start()
	run(p, "mkdir a; mkdir b; touch a/f")
	m.SyncAll()
	run(p, script)
	return m
}

func TestWhatAPowerCutCanLeave(t *testing.T) {
	for _, c := range []struct{ script, ordered, weak string }{
		{"write a/f xy", "[a/f=00][a/f=x][a/f=xy][a/f]", ""},
		{"write a/f xy; sync a", "[a/f=00][a/f=x][a/f=xy][a/f]", ""},
		{"write a/f xy; sync a/f", "[a/f=xy]", ""},
		{"write a/f xy; failsync a/f; sync a/f", "[a/f=00][a/f=x0][a/f=xy]", ""},
		{"write a/f xy; failsync a/f; write a/f xy; sync a/f", "[a/f=xy]", ""},
		{"touch b/g; sync b/g", "[a/f b/g][a/f]", ""},
		{"touch b/g; rm a/f", "[a/f b/g][a/f][b/g]", "[][a/f b/g][a/f][b/g]"},
		{"touch b/g; rm a/f; sync a", "[b/g]", "[][b/g]"},
		{"touch b/g; rm a/f; sync b", "[a/f b/g][b/g]", ""},
		{"mv a/f a/g", "[a/f][a/g]", "[a/f*2 a/g*2][a/f][a/g]"},
		{"mv a/f a/g; sync a", "[a/g]", ""},
		{"mv a/f b/f", "[a/f][b/f]", "[a/f*2 b/f*2][a/f][b/f]"},
		{"mv a/f b/f; sync b", "[b/f]", "[a/f*2 b/f*2][b/f]"},
		{"mv a/f b/f; sync b; sync a", "[b/f]", ""},
		{"mv a/f b/f; sync a", "[b/f]", "[][b/f]"},
		{"mv a/f b/f; other; sync a", "[b/f]", ""},
		{"mkdir c; mv a/f c/f; sync c", "[c/f]", "[a/f*2 c/f*2][a/f][c/f]"},
		{"mkdir c; mv a/f c/f; sync c; sync a", "[c/f]", "[][c/f]"},
		{"mkdir c; sync .; mv a/f c/f; sync c; sync a", "[c/f]", ""},
		{"mv a/f b/f; rmdir a; other; sync .", "[b/f]", ""},
		{"mv a/f b/f; failsync b; sync b", "[a/f][b/f]", "[a/f*2 b/f*2][a/f][b/f]"},
		{"mv a/f b/f; failsync b; other; sync b; sync a", "[b/f]", "[a/f][b/f]"},
		{"mv a/f b/f; failsync b; other; sync a; mv b/f b/g; sync b", "[b/g]", ""},
		{"mv a b/a", "[a/f][b/a/f]", ""},
	} {
		if c.weak == "" {
			c.weak = c.ordered
		}
		for profile, want := range map[simfs.Profile]string{simfs.Ordered: c.ordered, simfs.Weak: c.weak} {
			m := prepared(profile, c.script)
			listed, drawn := map[string]bool{}, map[string]bool{}
			for state := range m.CrashStates() {
				listed[describe(state)] = true
			}
			for seed := range uint64(100) {
				state := m.Clone()
				state.PowerCut(seed)
				drawn[describe(state)] = true
			}
			if got := strings.Join(slices.Sorted(maps.Keys(listed)), ""); got != want || !maps.Equal(listed, drawn) {
				t.Errorf("%s, %s:\nlisted %s\ndrawn  %v\nwant   %s", profile, c.script, got, drawn, want)
			}
		}
	}
}

func TestOnlyExt4PutsWrittenBackDataBeforeALaterRename(t *testing.T) {
	const anything = "[a/f=00][a/f=x][a/f=xy][a/f]"
	for _, c := range []struct {
		profile      simfs.Profile
		script, want string
	}{
		{simfs.Ext4, "write a/f xy; writeback a/f", anything},
		{simfs.Ext4, "write a/f xy; writeback a/f; mv a/f b/f", anything + "[b/f=xy]"},
		{simfs.Ext4, "write a/f xy; writeback a/f; mv a/f b/f; sync b", "[b/f=xy]"},
		{simfs.Ext4, "write a/f xy; writeback a/f; write a/f z; sync a/f; mv a/f b/f; sync b", "[b/f=zy]"},
		{simfs.Ext4, "write a/f xy; mv a/f b/f; sync b", "[b/f=00][b/f=x][b/f=xy][b/f]"},
		{simfs.XFS, "write a/f xy; writeback a/f; mv a/f b/f; sync b", "[b/f=00][b/f=x][b/f=xy][b/f]"},
	} {
		listed := map[string]bool{}
		for state := range prepared(c.profile, c.script).CrashStates() {
			listed[describe(state)] = true
		}
		if got := strings.Join(slices.Sorted(maps.Keys(listed)), ""); got != c.want {
			t.Errorf("%s, %s:\ngot  %s\nwant %s", c.profile, c.script, got, c.want)
		}
	}
}

func TestUnlinkingAnUncheckedSecondNameDestroysTheFile(t *testing.T) {
	tried := false
	for state := range prepared(simfs.WeakUnchecked, "mv a/f b/f").CrashStates() {
		if describe(state) == "[a/f b/f]" {
			p := state.Start()
			run(p, "rm a/f")
			_, err := p.Open(fslinux.CWD, "b/f", fslinux.ReadOnly)
			tried = errors.Is(err, syscall.EUCLEAN)
		}
	}
	if !tried {
		t.Fatal("no state had two names with one link, of which the second died with the first")
	}
}
