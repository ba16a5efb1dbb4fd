package main

import (
	"os/exec"
	"testing"
)

const withFewFiles = `ulimit -S -n 256 && exec "$@"`

func TestALinkedHostKeepsItsSignalsAndItsFileLimit(t *testing.T) {
	t.Parallel()
	run(t, compile(t, "testdata/host.c", "steadq"), "sh", "-c", withFewFiles, "sh", "./program")
}

// dlopen holds the loader's lock while the library waits for the runtime to start.
func TestAHostThatCallsDlopenKeepsThemToo(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not on PATH")
	}
	const script = `
import ctypes, os, resource, signal
library = ctypes.CDLL("libsteadq.so.1")
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0], signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM]))
library.steadq_open(b"absent")
os.kill(os.getpid(), signal.SIGTERM)
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0], int(signal.sigwait([signal.SIGTERM])))
`
	got := run(t, t.TempDir(), "sh", "-c", withFewFiles, "sh", "python3", "-c", script)
	if want := "256 set()\n256 15\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
