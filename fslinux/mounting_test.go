package fslinux

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func mountingOf(t *testing.T, dir string) string {
	t.Helper()
	sys := Kernel()
	fd, err := sys.OpenDir(CWD, dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sys.Close(fd) }()
	return sys.Mounting(fd)
}

func TestAMountingKeepsItsName(t *testing.T) {
	dir := t.TempDir()
	if first, second := mountingOf(t, dir), mountingOf(t, dir); first != second || len(strings.Fields(first)) != 1 {
		t.Errorf("got %q, and then %q", first, second)
	}
}

func TestEachMountingHasANameOfItsOwn(t *testing.T) {
	if os.Geteuid() != 0 || testing.Short() {
		t.Skip("it mounts loop devices, which needs root and is not short")
	}
	for _, kind := range []string{"ext4", "xfs", "btrfs"} {
		t.Run(kind, func(t *testing.T) {
			t.Chdir(t.TempDir())
			sh := func(line string) error { return exec.Command("sh", "-ec", line, "sh", kind).Run() }
			t.Cleanup(func() { _ = sh("umount bound || :; umount disk") })
			if err := sh(`mkdir disk bound; truncate -s 320M image; "mkfs.$1" -q image; mount image disk`); err != nil {
				t.Skipf("cannot make and mount %s here: %v", kind, err)
			}
			first := mountingOf(t, "disk")
			if err := sh("mount --bind disk bound"); err != nil {
				t.Fatal(err)
			}
			if bound := mountingOf(t, "bound"); bound != first {
				t.Errorf("%q is %q through a bind mount", first, bound)
			}
			if err := sh("umount bound disk; mount image disk"); err != nil {
				t.Fatal(err)
			}
			if second := mountingOf(t, "disk"); second == first {
				t.Errorf("two mountings are both %q", first)
			}
		})
	}
}
