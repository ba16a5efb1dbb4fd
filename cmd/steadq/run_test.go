package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// newRunUser has await, which waits for a condition, and lines, which counts those of a file.
func newRunUser(t *testing.T) terminalUser {
	u := newTerminalUser(t)
	u.prelude = `await() { until eval "$1"; do sleep 0.01; done; }
		lines() { cat "$@" 2>/dev/null | wc -l; }`
	return u
}

func sortedLines(text string) []string { return slices.Sorted(slices.Values(strings.Fields(text))) }

func (u terminalUser) hasEachOnce(files string, count int) {
	u.Helper()
	got, want := sortedLines(u.do("cat "+files)), sortedLines(u.do(fmt.Sprint("seq ", count)))
	if !slices.Equal(got, want) {
		u.Errorf("%s has %d lines, want 1 to %d once each: %v", files, len(got), count, got)
	}
}

// stuckFirst notes each start. Item 1 hangs until the file go exists, and so holds up the output under -k.
const stuckFirst = `sh -c 'echo $0 >>started; echo err $0 >&2
	if [ $0 = 1 ] && [ ! -e go ]; then exec sleep 600; fi; echo $0'`

func TestRunCarriesOnAfterAnyInterruption(t *testing.T) {
	for signal, code := range map[string]int{"KILL": 137, "TERM": 143} {
		t.Run(signal, func(t *testing.T) {
			u := newRunUser(t)
			line := "steadq run q --from items -j 2 -k -- " + stuckFirst
			u.expect(code, `seq 6 >items; `+line+` >first 2>/dev/null &
				await '[ $(lines started) = 6 ] && [ $(find q/receipts -type f | wc -l) = 5 ]'
				kill -`+signal+` $!; wait $!`)
			u.expect(0, `touch go; `+line+` >second`, "err 1\nerr 2\nerr 3\nerr 4\nerr 5\nerr 6\n", "6 done")
			if got := u.do(`cat first second; sort started`); got != "1\n2\n3\n4\n5\n6\n"+"1\n1\n2\n3\n4\n5\n6\n" {
				t.Errorf("printed, and then started:\n%s", got)
			}
		})
	}
}

func TestRunPrintsWhatFinishedBeforeACrash(t *testing.T) {
	for name, loss := range map[string]string{
		"spools lost to a power cut": `for f in q/ext/run/output/*; do : >$f; done`,
		"receipts expired":           `steadq purge q --state receipt --yes`,
		"lease reaped by another":    `rm q/ext/workers/*; await 'steadq recover q; [ -n "$(find q/dead -type f)" ]'`,
	} {
		t.Run(name, func(t *testing.T) {
			u := newRunUser(t)
			line := "steadq run q --from items -j 2 -k -- " + stuckFirst
			u.expect(137, `seq 3 >items; steadq init q --allow-unsupported-fs --shards 2; steadq config q lease 1s
				`+line+` 2>/dev/null &
				await '[ $(lines started) = 3 ] && [ $(find q/receipts -type f | wc -l) = 2 ]'
				kill -KILL $!; wait $!`)
			u.do(loss)
			if got := u.do(`touch go; ` + line + ` 2>/dev/null; grep -v 1 started | sort`); got != "1\n2\n3\n2\n3\n" {
				t.Errorf("printed, and then started:\n%s", got)
			}
		})
	}
}

func TestRunSurvivesKillsAtAnyMoment(t *testing.T) {
	u := newRunUser(t)
	u.do(`seq 300 >items; : >printed
		run() { "$@" steadq run q --from items -j 3 -q -- echo >>printed 2>>said; }
		for delay in 0.01 0.02 0.03 0.05 0.07 0.1 0.13 0.16 0.2; do run timeout -s KILL $delay || true; done
		run env || { cat said; exit 1; }`)
	printed := sortedLines(u.do(`cat printed`))
	// A kill can come between printing one item and noting that.
	if distinct := len(slices.Compact(slices.Clone(printed))); distinct != 300 || len(printed) > 300+9 {
		t.Errorf("%d lines, of which %d differ", len(printed), distinct)
	}
	u.expect(0, `steadq stats q`, "receipts: 300 ", "dead: 0\n")
	u.isSound()
}

func TestTwoRunsShareTheWork(t *testing.T) {
	for _, flags := range []string{"", "-k"} {
		t.Run("flags"+flags, func(t *testing.T) {
			u := newRunUser(t)
			// No job ends until both runs have started one.
			u.do(`seq 100 >items
				run() { WHO=$1 steadq run q --from items -j 2 ` + flags + ` -- sh -c '
					echo $0 >>by-$WHO; until [ -e by-a ] && [ -e by-b ]; do sleep 0.01; done; echo $0' >out-$1; }
				run a & run b; wait $!`)
			u.hasEachOnce("by-a by-b", 100)
			u.hasEachOnce("out-a out-b", 100)
			if flags == "-k" {
				u.do(`sort -nc out-a; sort -nc out-b`)
			}
		})
	}
}

func TestRunTakesOverFromOneThatStops(t *testing.T) {
	for _, signal := range []string{"KILL", "STOP"} {
		t.Run(signal, func(t *testing.T) {
			u := newRunUser(t)
			line := "steadq run q --from items -j 1 -- " + stuckFirst
			u.do(`seq 4 >items; steadq init q --allow-unsupported-fs --shards 2; steadq config q lease 1s
				` + line + ` >first 2>/dev/null &
				first=$!; trap 'kill -KILL $first 2>/dev/null || true' EXIT
				await '[ $(lines started) = 1 ]'
				` + line + ` >second &
				await '[ $(lines second) = 3 ]'
				touch go; kill -` + signal + ` $first; wait $!`)
			u.hasEachOnce("first second", 4)
		})
	}
}

func TestRunStartsOnItemsAsTheyArrive(t *testing.T) {
	u := newRunUser(t)
	u.do(`(for i in 1 2 3; do echo $i; await "[ \$(lines out) = $i ]"; done) | steadq run q -k -- echo >out`)
	u.hasEachOnce("out", 3)
}

func TestRunKeepsOutputThatNobodyRead(t *testing.T) {
	u := newRunUser(t)
	u.expect(0, `seq 20 >items
		(await '[ -e closed ]'; steadq run q --from items -- echo || echo "exit $?" >&2) | (exec <&-; touch closed)`,
		"exit 141")
	u.do(`steadq run q --from items -- echo >out`)
	u.hasEachOnce("out", 20)
}

func TestRunWarnsOnceOfAWeakFilesystem(t *testing.T) {
	u := newRunUser(t)
	dir, code := u.try(`[ "$(stat -f -c %T /dev/shm)" = tmpfs ] && mktemp -d -p /dev/shm`)
	if code != 0 {
		t.Skip("/dev/shm is no tmpfs that can be written")
	}
	got := u.do(`trap 'rm -r "$1"' EXIT; echo hello | steadq run "$1/q" -q -- echo`, strings.TrimSpace(dir))
	lines := strings.Split(got, "\n")
	if len(lines) != 3 || !strings.Contains(lines[0], "warning") || lines[1] != "hello" {
		t.Errorf("got:\n%s", got)
	}
}

func TestRootsRunLocksNobodyOut(t *testing.T) {
	root := newRoot(t)
	alice := root.as(aliceID)
	alice.do(`steadq init q --allow-unsupported-fs --shards 2`)
	root.withUmask("077").do(`echo 1 | steadq run q -- echo`)
	alice.expect(0, `seq 2 | steadq run q -- echo`, "2 done (1 by")
}

func TestShellWordsReadBack(t *testing.T) {
	u := newRunUser(t)
	words := []string{"plain", "", "a b", "it's", "$x `y` \\ \"z\"", "{}", "~", "día", "a\nb\x1b'\\", "\xff0"}
	if got := u.do(`bash -c "printf '%s|' $1"`, shellLine(words)); got != strings.Join(words, "|")+"|" {
		t.Errorf("%s reads back as %q", shellLine(words), got)
	}
}
