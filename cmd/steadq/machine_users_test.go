package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These ids need no account, and own nothing but what the tests give them.
const (
	aliceID = 64101 + iota
	bobID
	outsiderID
	teamID
)

// newRoot returns root in a directory that anyone may write, with programs that anyone may run.
func newRoot(t *testing.T) terminalUser {
	if os.Geteuid() != 0 {
		t.Skip("only root can act as several users")
	}
	root := newTerminalUser(t)
	self, err := os.Executable()
	root.check(err)
	root.do(`chmod 755 ..; chmod 777 .; mkdir bin; ln "$1" bin/steadq || cp "$1" bin/steadq;
		ln bin/steadq bin/steadq-faulty; chmod -R a+rx bin`, self)
	root.path = filepath.Join(root.dir, "bin") + ":/usr/bin:/bin"
	probe := exec.Command(filepath.Join(root.dir, "bin/steadq"), "--version")
	probe.SysProcAttr = &syscall.SysProcAttr{Credential: root.as(aliceID).identity}
	if err := probe.Run(); err != nil {
		t.Skipf("other users cannot run a program in the temporary folder: %v", err)
	}
	return root
}

func (u terminalUser) as(id uint32, groups ...uint32) terminalUser {
	u.identity = &syscall.Credential{Uid: id, Gid: id, Groups: groups}
	return u
}

func (u terminalUser) withUmask(mask string) terminalUser {
	u.prelude = "umask " + mask
	return u
}

// queueCommandArguments has a line for each command whose arguments cannot be told from their
// names. It may use $ready and $dead, which are job ids, and the lease handle in the file held.
var queueCommandArguments = map[string]string{
	"init":               "q --allow-unsupported-fs",
	"put":                "q --data new --delay 2h",
	"cat":                "q $ready",
	"ack":                "q --handle-file held",
	"bury":               "q --handle-file held",
	"renew":              "q --handle-file held",
	"retry":              "q --handle-file held --after-seconds 60",
	"resolve":            "q --result-file ticket --stabilize",
	"fsck":               "q --repair",
	"doctor":             "q",
	"verify":             "q/FORMAT",
	"format-dump":        "q/FORMAT",
	"run":                "q -- true",
	"result":             "q $ready",
	"work":               "q --once -- false",
	"wait":               "q $dead",
	"bench":              "q --duration-seconds 1 --allow-nonempty",
	"requeue":            "q $dead",
	"remove":             "q $ready",
	"move":               "q $ready $(steadq init other --allow-unsupported-fs 2>/dev/null; echo other)",
	"purge":              "q --state dead --yes",
	"release":            "q --older-than 0s",
	"config":             "q max-attempts 5",
	"schedule add":       "q other --every 1h",
	"schedule fire":      "q yearly",
	"schedule pause":     "q yearly",
	"schedule remove":    "q yearly",
	"schedule resume":    "q yearly",
	"admin dead-inspect": "q $dead",
	"admin dead-export":  "q $dead out",
	"admin dead-remove":  "q $dead",
}

// forEveryQueueCommand runs a subtest for each command that takes a queue. In it q is a stocked queue
// of Alice's, and line runs the command.
func forEveryQueueCommand(t *testing.T, test func(root terminalUser, line string), initFlags ...string) {
	model := newRoot(t)
	alice := model.as(aliceID)
	alice.stock(initFlags...)
	alice.do(`steadq schedule add q yearly --every 3000d`)
	alice.do(`steadq-faulty barrier put q --data doubtful --ticket-out ticket || test $? = 2
		echo "ready=$(ls q/ready/*/*.g0000000000000000.* | head -1 | xargs basename | cut -c-32)" >ids
		echo "dead=$(basename q/dead/*/*/*.sqj | cut -c-32)" >>ids
		chmod a+r held ticket ids`)
	for _, cmd := range commands {
		arguments := queueCommandArguments[cmd.name]
		if cmd.name == "dash" { // another program
			continue
		} else if arguments == "" && (cmd.setup == nil || !strings.HasPrefix(cmd.args, "QUEUE")) {
			continue
		}
		required, _, _ := strings.Cut(cmd.args, "[")
		arguments = cmp.Or(arguments,
			strings.NewReplacer("QUEUE...", "q", "QUEUE", "q", "ID...", "$ready", "ID", "$ready").Replace(required))
		t.Run(cmd.name, func(t *testing.T) {
			t.Parallel()
			root := model
			root.T, root.dir = t, filepath.Join(model.dir, cmd.name)
			model.do(`mkdir -m 777 "$1"; cp -a q ticket ids held "$1"`, cmd.name)
			test(root, ". ./ids; steadq "+cmd.name+" "+arguments)
		})
	}
}

func TestRootLocksNobodyOutWithAnyCommand(t *testing.T) {
	forEveryQueueCommand(t, func(root terminalUser, line string) {
		// Root is the one to make all that is made on demand, a new watermark included.
		root.do(`rm -rf q/tmp/* q/ext/lock q/ext/merged q/ext/mountings; steadq lease q --handle-file held`)
		output, code := root.withUmask("077").try(strings.Replace(line, "steadq ", "steadq-faulty year-ahead ", 1))
		if code > exitNotCommitted {
			root.Errorf("%s: exit code %d\n%s", line, code, output)
		}
		if foreign := root.do(fmt.Sprintf(`find q ! -uid %d -o ! -gid %[1]d`, aliceID)); foreign != "" {
			root.Errorf("root has kept:\n%s", foreign)
		}
		root.as(aliceID).isSound()
	})
}

func TestEveryoneElseIsRefusedByEveryCommand(t *testing.T) {
	for name, flags := range map[string][]string{"private": nil, "shared": {"--shared"}} {
		t.Run(name, func(t *testing.T) {
			forEveryQueueCommand(t, func(root terminalUser, line string) {
				root.as(outsiderID).expect(5, line, "permission denied")
			}, flags...)
		})
	}
}

func TestRootsRepairIsTheOwnersToo(t *testing.T) {
	root := newRoot(t)
	alice := root.as(aliceID)
	alice.stock()
	alice.do(`rm -r q/control q/tmp q/leased q/quarantine; : >q/ext/settings; for f in q/dead/*/*/*; do : >"$f"; done`)
	root.withUmask("077").expect(3, `steadq fsck q --repair`)
	alice.isSound()
	alice.drains("q", "4 5 6")
}

func TestAGroupSharesAQueueUnderAnyUmask(t *testing.T) {
	for _, mask := range []string{"000", "022", "077", "277"} {
		t.Run(mask, func(t *testing.T) {
			root := newRoot(t)
			alice, bob := root.as(aliceID, teamID).withUmask(mask), root.as(bobID, teamID).withUmask(mask)
			root.do(fmt.Sprintf(`install -d -m 700 -o %d -g %d q`, aliceID, teamID))
			alice.do(`steadq init q --shared --allow-unsupported-fs --shards 2; steadq put q --data 1`)
			bob.do(`steadq put q --data 2; steadq put q --data 3 --delay 1h`)
			root.withUmask(mask).do(`steadq put q --data 4 --delay 2h; rm q/control/recovery.lock q/ext/mountings; rmdir q/dead`)
			bob.expect(3, `steadq fsck q --repair`, "repaired: 2")
			bob.do(`steadq lease q | steadq bury q --handle-file -`)
			alice.do(`steadq lease q | steadq bury q --handle-file -; steadq-faulty year-ahead recover q --budget-ms 60000`)
			alice.expect(1, `steadq work q --once --backoff 0 -- false`)
			bob.expect(1, `steadq work q --once --backoff 0 -- false`)
			bob.do(`steadq work q --once -- true`)
			alice.do(`steadq lease q | steadq ack q --handle-file -`)
			bob.expect(0, `steadq stats q`, "dead: 2 ", "receipts: 2 ")
			alice.isSound()
			bob.isSound()
			if open := root.do(`find q -perm /007`); open != "" {
				t.Errorf("open to everyone:\n%s", open)
			}
		})
	}
}

func TestAnUnreadableDirectoryIsNeverEmpty(t *testing.T) {
	var u terminalUser
	if os.Geteuid() == 0 {
		u = newRoot(t).as(aliceID) // root can read anything
	} else {
		u = newTerminalUser(t)
	}
	u.stock()
	for _, pattern := range []string{"ready/0001", "dead/*", "receipts/*/*", "quarantine"} {
		dir := strings.Fields(u.do(`cd q; ls -d ` + pattern))[0]
		u.do(`chmod 0 "q/$1"`, dir)
		stats, statsCode := u.try(`steadq stats q`)
		fsck, fsckCode := u.try(`steadq fsck q --repair`)
		u.do(`chmod 700 "q/$1"`, dir)
		if statsCode != 5 || fsckCode != 3 || !strings.Contains(fsck, "ERROR "+dir+": unreadable") ||
			!strings.Contains(fsck, "errors: 1 ") {
			t.Errorf("%s: stats exits %d and fsck %d\n%s%s", dir, statsCode, fsckCode, stats, fsck)
		}
	}
	u.isSound()
}

func TestAClosedQueueInAFolderIsNotPassedOver(t *testing.T) {
	root := newRoot(t)
	root.do(`mkdir -m 777 all; mkdir -m 700 all/lost+found`)
	alice := root.as(aliceID)
	alice.do(`steadq init all/mine --allow-unsupported-fs; steadq stats all`)
	root.do(`steadq init all/closed --allow-unsupported-fs`)
	alice.expect(5, `steadq stats all`, "== all/mine ==", "all/closed")
}
