// Package pid1 lets signals end the program properly when it is a container's first process. The kernel
// lets no signal kill that process, and Go then exits 2, which here would mean an unknown outcome.
//
// It imports so little that it is initialized before nearly everything else.
package pid1

import (
	"os"
	"os/signal"
	"syscall"
)

var caught = make(chan os.Signal, 1)

func init() {
	if os.Getpid() == 1 {
		Notify(caught)
		go func() { os.Exit(ExitCode(<-caught)) }()
	}
}

// Notify asks for the signals that tell a program to end.
func Notify(signals chan<- os.Signal) {
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// TakeOver is for a command that has just asked for those signals, to end in its own way.
func TakeOver() { signal.Stop(caught) }

// ExitCode is what a shell reports of a program that a signal has killed.
func ExitCode(s os.Signal) int { return 128 + int(s.(syscall.Signal)) }
