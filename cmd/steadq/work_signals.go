package main

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/pid1"
	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
)

// shutdown has a context for each stage of a worker's end.
type shutdown struct {
	signals chan os.Signal
	// Each stage ends in turn. After taking, no more jobs are taken; after interrupt, the running ones are
	// stopped; and after kill, whose cause is the exit code, they are killed.
	taking, interrupt, kill context.Context
	drain                   context.CancelFunc
	endInterrupt, endKill   context.CancelCauseFunc
}

// newShutdown catches signals from now on, and keeps them for watch.
func newShutdown() *shutdown {
	s := &shutdown{signals: make(chan os.Signal, 2)}
	pid1.Notify(s.signals)
	pid1.TakeOver()
	s.kill, s.endKill = context.WithCancelCause(context.Background())
	s.interrupt, s.endInterrupt = context.WithCancelCause(context.Background())
	s.taking, s.drain = context.WithCancel(context.Background())
	return s
}

func (s *shutdown) watch(log *slog.Logger, finish time.Duration) {
	// lastChance is how long a worker that must exit at once has to hand its jobs back.
	const lastChance = 500 * time.Millisecond
	<-s.signals
	s.drain()
	message := "stopping"
	if finish > 0 {
		message += " once the running jobs have finished, or in " + display.Duration(finish)
	}
	time.AfterFunc(finish, func() { s.endInterrupt(attempt.ErrShutdown) })
	go log.Info(message + "; a second signal kills the running jobs") // a full pipe must not make it deaf
	code := pid1.ExitCode(<-s.signals)
	s.endInterrupt(attempt.ErrShutdown)
	s.endKill(withExitCode(code, nil))
	time.Sleep(lastChance)
	os.Exit(code)
}

// followJobControl makes Ctrl-Z suspend the jobs with the worker, since no terminal reaches them. It
// returns the function that ends that.
func followJobControl(processes *proc.Runner) (end func()) {
	stops := make(chan os.Signal, 1)
	if !leadsTerminal() {
		signal.Notify(stops, syscall.SIGTSTP, syscall.SIGTTOU)
	}
	go func() {
		for range stops {
			processes.Suspend(stopSelf)
			select {
			case <-stops: // from before the suspension
			default:
			}
		}
	}()
	return func() {
		signal.Stop(stops)
		close(stops)
	}
}

// leadsTerminal reports whether there is a terminal but no shell to resume the worker, as under
// "ssh -t". The kernel then ignores Ctrl-Z.
func leadsTerminal() bool {
	if session, _ := unix.Getsid(0); session != os.Getpid() {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	terminal.Close()
	return err == nil
}

// stopSelf returns after SIGCONT. A signal to the calling thread takes effect before the call returns.
func stopSelf() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), unix.SIGSTOP) // a thread may always signal itself
}
