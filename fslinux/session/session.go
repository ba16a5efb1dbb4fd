// Package session finds the processes of a Unix session. A job is run as a session, because that is
// the one thing which its descendants stay in when timeout(1) or a shell gives them new process
// groups. The kernel can neither signal a session nor wait for one, so this package reads /proc.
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

// Members returns the processes of a session that can still run.
func Members(id int) []int {
	asked := time.Now()
	census.Lock()
	if !census.begun.After(asked) {
		census.begun = time.Now()
		census.sessions = list()
	}
	members := slices.Clone(census.sessions[id])
	census.Unlock()
	return slices.DeleteFunc(members, hasEnded)
}

// Empty reports whether a session is over. It looks twice, since one listing can miss both a process
// that forks and exits meanwhile, and its child.
func Empty(id int) bool {
	for range 2 {
		if len(Members(id)) > 0 {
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

// hasEnded counts a zombie as ended, since a container's init may never collect it. A process whose
// first thread alone has exited shows as one too, but has more threads.
func hasEnded(pid int) bool {
	const state, threads = 0, 17 // among the fields that follow the command's name; see proc_pid_stat(5)
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if err != nil || len(fields) <= threads {
		return unix.Kill(pid, 0) == unix.ESRCH
	}
	return string(fields[state]) == "Z" && string(fields[threads]) == "1"
}
