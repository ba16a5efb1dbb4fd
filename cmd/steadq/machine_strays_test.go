package main

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// strayMakers make each kind of stray. The link leads to a directory that must not be touched.
var strayMakers = map[string]func(u terminalUser, path string) error{
	"file":      func(_ terminalUser, path string) error { return os.WriteFile(path, []byte("mine"), 0o600) },
	"directory": func(_ terminalUser, path string) error { return os.Mkdir(path, 0o700) },
	"fifo":      func(_ terminalUser, path string) error { return syscall.Mkfifo(path, 0o600) },
	"symlink":   func(u terminalUser, path string) error { return os.Symlink(filepath.Join(u.dir, "outside"), path) },
}

func (u terminalUser) layout() names.Layout {
	data, err := os.ReadFile(filepath.Join(u.dir, "q/FORMAT"))
	u.check(err)
	record, err := format.DecodeQueue(data)
	u.check(err)
	return record.Layout
}

// create makes strays at paths in q, and returns a snapshot of them.
func (u terminalUser) create(kinds map[string]string) map[string]string {
	for path, kind := range kinds {
		u.check(os.MkdirAll(filepath.Dir(filepath.Join(u.dir, "q", path)), 0o700))
		u.check(strayMakers[kind](u, filepath.Join(u.dir, "q", path)))
	}
	strays := u.snapshot("q")
	maps.DeleteFunc(strays, func(path, _ string) bool { return kinds[strings.TrimPrefix(path, "q/")] == "" })
	return strays
}

// plant creates strays, and returns a function that demands that they have changed
// nothing, are all reported, and are still there.
func (u terminalUser) plant(kinds map[string]string) (demand func()) {
	u.do(`mkdir -p outside/0000; echo precious >outside/0000/file`)
	outside, strays := u.snapshot("outside"), u.create(kinds)
	return func() {
		u.Helper()
		u.expect(0, `steadq stats q`, "dead: 1 ", "delayed: 1 ", "leased: 1 ", "quarantine: 0", "ready: 3 ", "receipts: 1 ")
		u.do(`steadq doctor q; steadq recover q; steadq put q --data 7;
			steadq renew q --handle-file held; steadq ack q --handle-file held`)
		u.expect(1, `steadq inspect q 00000000000000000000000000000001`)
		u.do(`rm q/ext/mountings`) // as after a reboot
		u.drains("q", "4 5 6 7")
		u.do(`steadq-faulty year-ahead recover q --budget-ms 60000`)
		u.drains("q", "later")
		report := u.do(`steadq fsck q --deep --repair`)
		for path := range kinds {
			if !strings.Contains(report, "WARN "+display.Escape(path)+": stray_file") {
				u.Errorf("%s is not reported", path)
			}
		}
		if strings.Count(report, "WARN") != len(kinds) {
			u.Errorf("want %d warnings:\n%s", len(kinds), report)
		}
		u.unharmed("q", strays)
		if !maps.Equal(outside, u.snapshot("outside")) {
			u.Error("a symbolic link was followed")
		}
	}
}

func TestStraysInEveryDirectoryChangeNothing(t *testing.T) {
	u := newTerminalUser(t)
	u.stock()
	u.plant(u.commonStrays(`find . -name ext -prune -o -type d -print`))()
}

// commonStrays returns strays for each directory that a line run in q prints.
func (u terminalUser) commonStrays(line string) map[string]string {
	strays := map[string]string{}
	for dir := range strings.Lines(u.do(`cd q; ` + line)) {
		for name, kind := range map[string]string{
			".DS_Store": "file", "job~": "file", "résumé.txt": "file", "bad\xff\n\x1b[2J": "file",
			"pipe": "fifo", "link": "symlink", "New Folder": "directory",
		} {
			strays[filepath.Join(strings.TrimSpace(dir), name)] = kind
		}
	}
	return strays
}

func TestStraysWithTheQueuesOwnNamesChangeNothing(t *testing.T) {
	for _, kind := range slices.Sorted(maps.Keys(strayMakers)) {
		t.Run(kind, func(t *testing.T) {
			u := newTerminalUser(t)
			u.stock()
			layout, oldBoot := u.layout(), names.BootID{1}
			strays := map[string]string{}
			if kind != "file" {
				for _, state := range []names.State{names.Ready, names.Leased, names.Delayed, names.Dead, names.Receipt} {
					// The first in line, long expired, long due, or long past keeping.
					name := names.Name{State: state, ID: names.JobID{15: 1}, MaxAttempts: 3, Boot: oldBoot, NotBefore: 1, Bucket: 1}
					strays[layout.Path(name).String()] = kind
				}
				strays[names.QuarantinePath(names.QuarantineID{}, names.PayloadCorrupt).String()] = kind
				strays[names.TempDir(oldBoot, 0)+"/"+names.TempFile(1, [16]byte{})] = kind
			}
			if kind != "directory" {
				for _, top := range []string{"delayed/", "dead/", "receipts/"} {
					strays[top+"0000000000000002"] = kind
					strays[top+"0000000000000003/0000"], strays[top+"0000000000000003/0001"] = kind, kind
				}
				strays["tmp/"+names.BootID{2}.String()], strays["leased/"+names.BootID{2}.String()] = kind, kind
			}
			strays["ready/0002"] = kind // one more than the queue has
			u.plant(strays)()
		})
	}
}

func TestAStrayUnderANameThatAJobNeedsIsSetAside(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`steadq init q --allow-unsupported-fs --shards 1 --terminal-bucket-width-ns 86400000000000; mkdir outside`)
	layout := u.layout()
	id, err := names.ParseJobID(strings.Fields(u.do(`steadq put q --data due --delay 1h`))[1])
	u.check(err)
	promoted := layout.Path(names.Name{State: names.Ready, ID: id, Generation: 1, MaxAttempts: 3})
	u.do(`mkfifo "q/$1"; steadq-faulty year-ahead recover q --budget-ms 60000`, promoted.String())
	watermark, err := strconv.ParseUint(strings.TrimSpace(
		u.do(`steadq format-dump q/control/wall-watermark | sed -n 's/^highest_observed_bucket: //p'`)), 10, 64)
	u.check(err)
	bucket := "receipts/" + layout.TerminalBucket(watermark*layout.DelayedWidth).String()
	u.do(`ln -s "$PWD/outside" "q/$1"`, bucket)
	u.drains("q", "due")
	u.do(`rmdir outside`) // it is still empty
	u.expect(0, `steadq fsck q`, "WARN "+promoted.String()+".stray: ", "WARN "+bucket+".stray: ")
}

func TestAStrayWhereFollowersWaitedStopsNothing(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`steadq init q --allow-unsupported-fs; steadq put q --data member --group parts`)
	follower := strings.Fields(u.do(`steadq put q --data follower --after parts`))[1]
	bucket := strings.TrimSpace(u.do(`echo q/delayed/*`))
	u.do(`steadq remove q "$1" && rm -r "$2" && echo mine >"$2"`, follower, bucket)
	u.drains("q", "member")
	u.do(`steadq recover q --budget-ms 60000`)
	u.expect(0, `cat "`+bucket+`"`, "mine")
}
