package fslinux

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
)

func TestSyncReportsTheSameAloneAndInACrowd(t *testing.T) {
	sys := Kernel()
	file, err := sys.Create(CWD, filepath.Join(t.TempDir(), "file"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sys.Close(file) }()
	for others := range int32(2) {
		syncsInFlight.Add(others)
		good, bad := sys.Sync(file), sys.Sync(-1)
		if syncsInFlight.Add(-others) != 0 {
			t.Errorf("beside %d others: a barrier is still counted", others)
		}
		if good != nil || !errors.Is(bad, syscall.EBADF) {
			t.Errorf("beside %d others: got %v for a file and %v for no file, want nil and EBADF", others, good, bad)
		}
	}
}
