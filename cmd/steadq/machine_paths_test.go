package main

import (
	"testing"
)

func TestAnySpellingOfAPathWorks(t *testing.T) {
	for _, test := range []struct{ name, prepare, path string }{
		{"relative", `mkdir a`, "./a/../q"},
		{"trailing slash", ``, "q//"},
		{"dot", ``, "."},
		{"missing parents", ``, "a/b/q"},
		{"symlinked root", `mkdir real; ln -s real q`, "q"},
		{"dot-dot after a symlink", `mkdir -p a/b; ln -s a/b link`, "link/../q"},
		{"spaces", ``, " my jobs "},
		{"not UTF-8", ``, "caf\xe9 \xff\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			u := newTerminalUser(t)
			u.do(test.prepare)
			u.do(`steadq init "$1" --allow-unsupported-fs --shards 2
				seq 4 | steadq put "$1" --lines
				steadq lease "$1" --handle-file h
				steadq work "$1" --once -- true
				steadq stats "$1"; steadq doctor "$1"; steadq recover "$1"; steadq fsck "$1" --deep; steadq verify "$1/FORMAT"
				handle=$PWD/h; cd -P "$1"; steadq renew . --handle-file "$handle";
					steadq ack "$PWD" --handle-file "$handle"`, test.path)
			u.drains(test.path, "3 4")
		})
	}
}

func TestManyShardsNeedFewDescriptors(t *testing.T) {
	if testing.Short() {
		t.Skip("makes 4,096 directories")
	}
	u := newTerminalUser(t)
	u.prelude = "ulimit -n 256"
	u.do(`steadq init q --allow-unsupported-fs --shards 4096
		seq 1000 | steadq put q --lines
		seq 500 | steadq put q --lines --delay 1h
		steadq-faulty year-ahead recover q --budget-ops 10000 --budget-ms 60000
		steadq lease q --handle-file h; steadq ack q --handle-file h
		steadq doctor q`)
	u.expect(0, `steadq stats q`, "ready: 1499 ")
	u.do(`steadq work q --concurrency 8 --max-jobs 300 --quiet -- true`)
	u.expect(0, `steadq stats q`, "ready: 1199 ")
	u.do(`rmdir q/ready/0[0-3]* 2>/dev/null || true`)
	u.expect(3, `steadq fsck q --repair`, "made again")
	u.isSound()
}

func TestAClosedPipeIsNoError(t *testing.T) {
	u := newTerminalUser(t)
	u.stock()
	u.prelude = `rm -f pipe; mkfifo pipe; exec 3<>pipe 4>pipe 3<&-`
	for _, command := range []string{
		"stats q", "doctor q", "fsck q --json", "format-dump q/FORMAT", "put q --data x", "--help",
	} {
		u.do(`steadq ` + command + ` >&4 2>remarks; if grep . remarks; then exit 1; fi`)
	}
	u.drains("q", "4 5 6 x") // the put was committed all the same
}
