// Package session finds the processes of a Unix session. A job is run as a session, because that is
// the one thing which its descendants stay in when timeout(1) or a shell gives them new process
// groups. The kernel can neither signal a session nor wait for one, so this package reads /proc.
//
// It is not API, and may change in any release. It lies outside internal/ only because both core and the
// command use it.
package session

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// census is the last listing of /proc. Callers that ask together share one, or stopping a thousand
// jobs would list their thousand processes a thousand times.
var census struct {
	sync.Mutex
	begun    time.Time
	sessions map[int][]int
}

// Members returns the processes of some sessions that can still run.
func Members(ids ...int) (members []int) {
	if len(ids) == 0 {
		return nil
	}
	asked := time.Now()
	census.Lock()
	if !census.begun.After(asked) {
		census.begun = time.Now()
		census.sessions = list()
	}
	for _, id := range ids {
		members = append(members, census.sessions[id]...)
	}
	census.Unlock()
	return slices.DeleteFunc(members, Ended)
}

// Empty reports whether the sessions are over. It looks twice, since one listing can miss both a
// process that forks and exits meanwhile, and its child.
func Empty(ids ...int) bool {
	for range 2 {
		if len(Members(ids...)) > 0 {
			return false
		}
	}
	return true
}

// Namespace names the PID namespace in which this process can look sessions up. It is "" if /proc is
// missing, or is that of another namespace.
func Namespace() string {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return ""
	}
	name, _ := os.Readlink("/proc/self/ns/pid")
	return name
}

func list() map[int][]int {
	sessions := map[int][]int{}
	dir, err := os.Open("/proc")
	if err != nil {
		return sessions
	}
	defer dir.Close()
	entries, _ := dir.Readdirnames(0) // what it did read is still of use
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry)
		if err != nil {
			continue
		}
		if id, err := unix.Getsid(pid); err == nil {
			sessions[id] = append(sessions[id], pid)
		}
	}
	return sessions
}

// Ended reports whether a process is gone or a zombie, which a container's init may never collect. One
// whose first thread alone has exited shows as a zombie too, but has more threads.
func Ended(pid int) bool {
	const state, threads = 0, 17 // among the fields that follow the command's name; see proc_pid_stat(5)
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if err != nil || len(fields) <= threads {
		return unix.Kill(pid, 0) == unix.ESRCH
	}
	return string(fields[state]) == "Z" && string(fields[threads]) == "1"
}
