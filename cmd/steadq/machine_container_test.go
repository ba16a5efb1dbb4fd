package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// need skips the test unless a line succeeds on this machine.
func (u terminalUser) need(line string) {
	u.Helper()
	if output, code := u.try(line); code != 0 {
		u.Skipf("%s: exit code %d\n%s", line, code, output)
	}
}

// busyDay makes every kind of directory that is made on demand, and leaves the job "left" ready.
const busyDay = `sh -ec 'steadq put q --data keyed --key k --group g; steadq put q --data later --delay 1h
	steadq work q --until-empty -- true; steadq put q --data left'`

func TestRootWithoutTheRightToChownWorksAndLocksNobodyOut(t *testing.T) {
	root := newRoot(t)
	const restricted = "setpriv --bounding-set -chown --inh-caps -chown "
	root.need(restricted + "true")
	alice := root.as(aliceID)
	alice.do(`steadq init q --allow-unsupported-fs --shards 1; steadq put q --data first; chmod -R go+rX q`)
	root.expect(0, restricted+busyDay, "2 acked")
	if root.do(`find q -uid 0`) == "" {
		t.Fatal("root owns nothing, so it could chown after all")
	}
	if open := root.do(`find q -uid 0 -perm /007`); open != "" {
		t.Errorf("open to everyone:\n%s", open)
	}

	if _, err := syscall.Getxattr(root.dir, "system.posix_acl_access", nil); errors.Is(err, syscall.EOPNOTSUPP) {
		t.Skip("the temporary folder has no ACLs, by which the owner would get in")
	}
	alice.expect(0, `steadq put q --data again --key k`, "duplicate")
	alice.drains("q", "left")
	alice.isSound()
}

func TestRootInAUserNamespaceWorksASharedQueue(t *testing.T) {
	root := newRoot(t)
	alice, bob := root.as(aliceID, teamID), root.as(bobID, teamID)
	const contained = "unshare --user --map-root-user "
	bob.need(contained + "true")
	root.do(fmt.Sprintf(`install -d -m 700 -o %d -g %d q`, aliceID, teamID))
	alice.do(`steadq init q --shared --allow-unsupported-fs --shards 1; steadq put q --data first`)
	bob.expect(0, contained+busyDay, "2 acked")
	alice.drains("q", "left")
	alice.isSound()
}

// newMounter returns root, for a test that mounts its own images at the given places.
func newMounter(t *testing.T, places string) terminalUser {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("it mounts loop devices, which needs root and is not short")
	}
	root := newTerminalUser(t)
	t.Cleanup(func() {
		unmount := exec.Command("sh", "-c", "umount "+places)
		unmount.Dir = root.dir
		_ = unmount.Run() // the removal of the folder reports what is left
	})
	return root
}

func TestInitOnAMountPointInsideSquashfs(t *testing.T) {
	root := newMounter(t, "system/var/jobs system")
	root.need(`mkdir -p tree/var/jobs system; mksquashfs tree image -quiet -no-progress; mount image system
		truncate -s 16M disk; mkfs.ext4 -q disk; mount disk system/var/jobs`)
	root.do(`steadq init system/var/jobs --shards 1; steadq put system/var/jobs --data 1`)
	root.drains("system/var/jobs", "1")
}

func TestDoubleNamesAreMergedAfterARemountInTheSameBoot(t *testing.T) {
	root := newMounter(t, "disk")
	// Its device number has to be the same after the remount, so the loop device stays attached.
	root.need(`mkdir disk; truncate -s 16M image; mkfs.ext4 -q image; losetup --find --show image >device`)
	device := strings.TrimSpace(root.do(`cat device`))
	t.Cleanup(func() { _ = exec.Command("losetup", "--detach", device).Run() }) // takes effect at the unmount
	root.do(`mount "$(cat device)" disk; steadq init disk/q --shards 1; steadq put disk/q --data acked
		ready=$(echo disk/q/ready/0000/*); ln "$ready" disk/stale
		steadq work disk/q --once -- true
		mv disk/stale "$ready" # as a crash without a journal can leave it
		cp disk/q/ext/merged before
		umount disk; mount "$(cat device)" disk; steadq put disk/q --data new`)
	root.drains("disk/q", "new")
	root.do(`cmp before disk/q/ext/merged`) // which is all that release 1 reads
}
