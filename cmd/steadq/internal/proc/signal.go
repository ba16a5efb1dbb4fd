package proc

import (
	"errors"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/fslinux/session"
)

// killWait bounds the wait for killed processes to vanish. One that is stuck in the kernel longer
// than this runs no more code of its own.
const killWait = 5 * time.Second

// signalSession counts the processes that it reached, and lists those that it may not signal. It signals
// whole groups, because a process that is forking cannot slip a child past that.
func signalSession(id int, signals ...syscall.Signal) (reached int, refused []int) {
	groups := map[int]bool{id: true}
	for _, pid := range session.Members(id) {
		if errors.Is(unix.Kill(pid, 0), unix.EPERM) {
			refused = append(refused, pid)
			continue
		}
		reached++
		if group, _ := unix.Getpgid(pid); group > 1 {
			groups[group] = true
		}
	}
	for _, signal := range signals {
		for group := range groups {
			_ = unix.Kill(-group, signal) // it may have ended
		}
	}
	return reached, refused
}

// killSession returns once nothing is left of a session but the processes that it may not signal.
func killSession(id int) (refused []int) {
	poll(time.Now().Add(killWait), func() bool {
		var reached int
		reached, refused = signalSession(id, unix.SIGKILL)
		return reached == 0 && (len(refused) > 0 || session.Empty(id))
	})
	return refused
}

func poll(deadline time.Time, done func() bool) {
	for pause := time.Millisecond; !done() && time.Now().Before(deadline); pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
	}
}
