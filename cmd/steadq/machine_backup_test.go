package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestABackupDrainsInBothPlaces(t *testing.T) {
	for name, line := range map[string]string{
		"cp -a":  `cp -a q copy`,
		"cp -al": `cp -al q copy`,
		"tar":    `mkdir copy; tar -C q -cf backup.tar .; tar -C copy -xf backup.tar`,
		"rsync":  `rsync -a q/ copy/`,
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath(strings.Fields(name)[0]); err != nil {
				t.Skip(err)
			}
			u := newTerminalUser(t)
			u.stock()
			u.do(line)
			u.expect(0, `steadq fsck copy --deep --repair`, "errors: 0")
			backup := u.snapshot("copy")
			u.do(`steadq put q --data here; steadq ack q --handle-file held`)
			u.drains("q", "4 5 6 here")
			u.do(`steadq-faulty year-ahead recover q --budget-ms 60000`)
			u.drains("q", "later")
			u.unharmed("copy", backup)

			u.do(`steadq put copy --data there; steadq-faulty hour-later,year-ahead recover copy --budget-ms 60000`)
			u.drains("copy", "3 4 5 6 there later")
			u.expect(0, `steadq fsck q --deep; steadq fsck copy --deep`)
		})
	}
}

// A file that was written in place would change in both queues.
func TestWorkersLeaveAHardLinkedBackupAlone(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`steadq init q --allow-unsupported-fs --shards 2
		steadq put q --data 1 --key one --group parts; steadq put q --data 2 --after parts
		steadq work q --once --backoff 0 -- false || test $? = 1
		cp -al q copy`)
	backup := u.snapshot("copy")
	u.do(`steadq work q --once --backoff 0 -- false || test $? = 1`)
	u.expect(0, `steadq work q --until-empty --quiet -- cat`, "12")
	u.unharmed("copy", backup)
	u.expect(0, `steadq work copy --until-empty --quiet -- cat`, "12")
}

func TestABackupThatLostItsEmptyDirectoriesIsToldSoAndMended(t *testing.T) {
	u := newTerminalUser(t)
	u.do(`steadq init q --allow-unsupported-fs --shards 8; seq 3 | steadq put q --lines; find q -type d -empty -delete`)
	for _, command := range []string{"stats q", "put q --data lost", "lease q", "recover q"} {
		if output, code := u.try("steadq " + command); code == 0 || !strings.Contains(output, "is missing") ||
			!strings.Contains(output, "fsck --repair") {
			t.Errorf("%s: exit code %d\n%s", command, code, output)
		}
	}
	u.expect(3, `steadq fsck q`, "ERROR dead: missing_directory", "ERROR ready/000", "--repair")
	u.expect(3, `steadq fsck q --repair`, "made again")
	u.isSound()
	u.do(`steadq put q --data 4`)
	u.drains("q", "1 2 3 4")
}

// The jobs that were finished since the backup have two names, and must not run again.
func TestABackupRestoredOverItsQueueIsMerged(t *testing.T) {
	u := newTerminalUser(t)
	u.stock()
	u.do(`cp -a q copy; steadq lease q --handle-file h; steadq ack q --handle-file h; cp -a copy/ready q/`)
	u.expect(3, `steadq fsck q --repair`, "duplicate_state_conflict", "errors: 1 ", "repaired: 1")
	u.isSound()
	u.drains("q", "5 6")
}
