package proc

import (
	"encoding/binary"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The guardian is this program started again under another name. It sleeps on a pipe that only the
// worker can write to. When that pipe ends, it kills the groups listed in a table in shared memory,
// so starting a job never wakes it.
const (
	guardianName = "steadq-guardian"
	tableFD      = 3
	slotSize     = 4 // a process group id, or 0
	respawnPause = 100 * time.Millisecond
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == guardianName {
		guard()
		os.Exit(0)
	}
}

func guard() {
	// A service manager signals every process of a service, and this one must go last.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT)
	_, _ = io.Copy(io.Discard, os.Stdin)
	table, _ := io.ReadAll(os.NewFile(tableFD, "table")) // it has nobody left to report to
	for slot := range slices.Chunk(table, slotSize) {
		if group := int(binary.NativeEndian.Uint32(slot)); group > 1 {
			_ = syscall.Kill(-group, syscall.SIGKILL)
		}
	}
}

// guardian is the worker's side of the arrangement.
type guardian struct {
	pid       int
	lifeline  [2]int // the pipe
	memory    int
	table     []byte
	slots     chan int // the free places in table
	dismissed atomic.Bool
}

func startGuardian(limit int) (*guardian, error) {
	g := &guardian{lifeline: [2]int{-1, -1}, memory: -1, slots: make(chan int, limit)}
	for slot := range limit {
		g.slots <- slot
	}
	err := g.connect(limit * slotSize)
	if err == nil {
		err = g.spawn()
	}
	if err != nil {
		g.dismiss()
		g.free()
		return nil, err
	}
	return g, nil
}

func (g *guardian) connect(size int) (err error) {
	if g.memory, err = unix.MemfdCreate(guardianName, unix.MFD_CLOEXEC); err != nil {
		return err
	}
	if err = unix.Ftruncate(g.memory, int64(size)); err != nil {
		return err
	}
	if g.table, err = unix.Mmap(g.memory, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	return unix.Pipe2(g.lifeline[:], unix.O_CLOEXEC)
}

func (g *guardian) spawn() (err error) {
	const closed = ^uintptr(0) // it must not keep the worker's output open
	g.pid, err = syscall.ForkExec("/proc/self/exe", []string{guardianName}, &syscall.ProcAttr{
		Dir:   "/",
		Files: []uintptr{uintptr(g.lifeline[0]), closed, closed, tableFD: uintptr(g.memory)},
		Sys:   &syscall.SysProcAttr{Setsid: true}, // out of reach of a kill aimed at the worker's group
	})
	return err
}

// replace starts a guardian in place of one that has ended, unless that one was dismissed.
func (g *guardian) replace() bool {
	for !g.dismissed.Load() {
		if g.spawn() == nil {
			return true
		}
		time.Sleep(respawnPause)
	}
	return false
}

func (g *guardian) note(slot, group int) {
	binary.NativeEndian.PutUint32(g.table[slot*slotSize:], uint32(group))
}

func (g *guardian) forget(slot int) {
	g.note(slot, 0)
	g.slots <- slot
}

func (g *guardian) dismiss() {
	g.dismissed.Store(true)
	_ = unix.Close(g.lifeline[1])
}

func (g *guardian) free() {
	_ = unix.Munmap(g.table)
	_ = unix.Close(g.memory)
	_ = unix.Close(g.lifeline[0])
}
