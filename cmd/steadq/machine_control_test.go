package main

import (
	"maps"
	"testing"
)

const zeroFile = `n=$(wc -c <"$1"); rm -f "$1"; head -c "$n" /dev/zero >"$1"`

func TestALostControlFileIsNamedAndRebuilt(t *testing.T) {
	for _, test := range []struct{ name, damage, path, meets string }{
		{"zeroed watermark", zeroFile, "control/wall-watermark", "steadq put q --data lost"},
		{"empty watermark", `: >"$1"`, "control/wall-watermark", "steadq lease q"},
		{"no watermark", `rm "$1"`, "control/wall-watermark", "steadq doctor q"},
		{"no maintenance lock", `rm "$1"`, "control/maintenance.lock", "steadq stats q"},
		{"no recovery lock", `rm "$1"`, "control/recovery.lock", "rm q/ext/mountings; steadq lease q"},
		{"no watermark lock", `rm "$1"`, "control/wall-watermark.lock", "steadq-faulty year-ahead put q --data lost"},
		{"no control directory", `rm -r "$1"`, "control", "steadq put q --data lost"},
		{"zeroed settings", zeroFile, "ext/settings", "steadq put q --data lost"},
	} {
		t.Run(test.name, func(t *testing.T) {
			u := newTerminalUser(t)
			u.stock()
			u.do(test.damage, "q/"+test.path)
			u.expect(3, test.meets, test.path, "steadq fsck --repair")
			before := u.snapshot("q")
			u.expect(3, `steadq fsck q`, "ERROR "+test.path+": ")
			if !maps.Equal(before, u.snapshot("q")) {
				t.Error("a check without --repair changed the queue")
			}
			u.expect(3, `steadq fsck q --repair`, "ERROR "+test.path+": ")
			u.isSound()
			u.drains("q", "4 5 6")
		})
	}
}

func TestADamagedFormatIsRefusedAndNeverOverwritten(t *testing.T) {
	for name, damage := range map[string]string{
		"zeroed":   zeroFile,
		"empty":    `rm -f "$1"; : >"$1"`,
		"one byte": `chmod u+w "$1"; printf x | dd of="$1" bs=1 seek=41 conv=notrunc`,
	} {
		t.Run(name, func(t *testing.T) {
			u := newTerminalUser(t)
			u.stock()
			u.do(damage, "q/FORMAT")
			before := u.snapshot("q")
			for _, command := range []string{
				"init q --allow-unsupported-fs", "put q --data lost", "lease q", "recover q", "fsck q --repair", "doctor q",
			} {
				u.expect(3, "steadq "+command, "q/FORMAT is damaged", "backup")
			}
			u.expect(3, "steadq-faulty tmpfs doctor q", "q/FORMAT is damaged")
			if !maps.Equal(before, u.snapshot("q")) {
				t.Error("the queue was changed")
			}
		})
	}
}

func TestInitDoesNotDisownTheJobsOfAQueueThatLostItsFormat(t *testing.T) {
	u := newTerminalUser(t)
	u.stock()
	u.do(`mv q/FORMAT saved`)
	u.expect(3, `steadq fsck q --repair`, "no FORMAT")
	u.expect(1, `steadq init q --allow-unsupported-fs`, "restore its FORMAT")
	u.do(`mv saved q/FORMAT`)
	u.drains("q", "4 5 6")
}

func TestInitHarmsNothingThatIsInItsFolder(t *testing.T) {
	for _, test := range []struct {
		name, contents string
		refused        bool
	}{
		{"other names", `echo a >notes.txt; mkdir photos; echo b >photos/1.jpg; ln -s photos link; mkfifo pipe`, false},
		{"its own tmp and control", `mkdir -m 755 tmp control; echo a >tmp/draft.tmp; echo b >control/rules`, false},
		{"its own ext", `mkdir ext; echo mine >ext/settings; echo mine >ext/merged`, true},
		{"its own ready", `mkdir ready; echo a >ready/report.pdf`, true},
		{"a file called tmp", `echo a >tmp`, true},
		{"a link called dead", `mkdir elsewhere; ln -s elsewhere dead`, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			u := newTerminalUser(t)
			u.do(`mkdir q; cd q; ` + test.contents)
			before := u.snapshot("q")
			if test.refused {
				u.expect(1, `steadq init q --allow-unsupported-fs --shards 2`, "is in the way")
				if !maps.Equal(before, u.snapshot("q")) {
					t.Error("a refused init left something behind")
				}
				return
			}
			u.stock()
			u.drains("q", "4 5 6")
			u.do(`steadq-faulty year-ahead recover q --budget-ms 60000; steadq fsck q --repair`)
			u.unharmed("q", before)
		})
	}
}
