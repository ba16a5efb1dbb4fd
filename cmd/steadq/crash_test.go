package main

import (
	"os/exec"
	"syscall"
	"testing"

	"github.com/spf13/pflag"
)

func init() {
	testPrograms["steadq-panicking"] = func() {
		_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
		findCommand("help").setup = func(*pflag.FlagSet) action {
			go panic("a bug")
			select {}
		}
		main()
	}
}

func TestAPanicIsNotReportedAsAnUnknownOutcome(t *testing.T) {
	cmd := exec.Command("steadq-panicking", "help")
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGABRT {
		t.Errorf("ended with %v, want SIGABRT:\n%s", err, output)
	}
}
