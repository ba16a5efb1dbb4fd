package proc

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The guardian is this program started again under another name. It sleeps on a pipe that only the
// worker can write to. When that pipe ends, it kills the sessions listed in a table in shared memory,
// so starting a job never wakes it.
const (
	guardianName = "steadq-guardian"
	tableFD      = 3
	slotSize     = 4 // a session id, or 0

	// The pause before a guardian is replaced doubles for as long as they keep failing.
	firstPause, longestPause = 50 * time.Millisecond, 10 * time.Second
)

// guardianPath is changed only by tests.
var guardianPath = "/proc/self/exe"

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
	var killing sync.WaitGroup
	for slot := range slices.Chunk(table, slotSize) {
		if id := int(binary.NativeEndian.Uint32(slot)); id > 1 {
			killing.Go(func() { killSession(id) })
		}
	}
	killing.Wait()
}

// guardian is the worker's side of the arrangement.
type guardian struct {
	runner    *Runner
	lifeline  [2]int // the pipe
	memory    int
	table     []byte
	slots     chan int // the free places in table
	dismissed chan struct{}
	keeping   sync.WaitGroup
}

func newGuardian(r *Runner, limit int) (*guardian, error) {
	g := &guardian{runner: r, lifeline: [2]int{-1, -1}, memory: -1}
	g.slots, g.dismissed = make(chan int, limit), make(chan struct{})
	for slot := range limit {
		g.slots <- slot
	}
	if err := g.connect(limit * slotSize); err != nil {
		g.dismiss()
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

// start makes its first try before it returns, so that the first job is guarded too.
func (g *guardian) start() {
	first, err := g.spawn()
	g.keeping.Go(func() { g.keep(first, err) })
}

func (g *guardian) spawn() (*child, error) {
	const closed = ^uintptr(0) // it must not keep the worker's output open
	g.runner.forking.RLock()
	defer g.runner.forking.RUnlock()
	return g.runner.fork(guardianPath, []string{guardianName}, &syscall.ProcAttr{
		Dir:   "/",
		Files: []uintptr{uintptr(g.lifeline[0]), closed, closed, tableFD: uintptr(g.memory)},
		Sys:   &syscall.SysProcAttr{Setsid: true}, // out of reach of a kill aimed at the worker's group
	})
}

// keep replaces a guardian that has ended or could not be started, until dismiss.
func (g *guardian) keep(current *child, err error) {
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		begun := time.Now()
		if err == nil {
			err = g.outlast(current)
		}
		if time.Since(begun) > longestPause {
			pause = firstPause
		}
		select {
		case <-g.dismissed:
			return
		case <-time.After(pause):
		}
		if pause > firstPause {
			g.runner.warn("cannot keep a guardian running, so killing this worker would leave its jobs' children", err)
		}
		current, err = g.spawn()
	}
}

// outlast returns how a guardian ended.
func (g *guardian) outlast(current *child) error {
	select {
	case <-current.exited:
	case <-g.dismissed:
		_ = unix.Kill(current.pid, unix.SIGKILL) // it has nothing left to do, and may be suspended
		<-current.exited
	}
	return errors.New(Status(current.status).String())
}

func (g *guardian) note(slot, session int) {
	binary.NativeEndian.PutUint32(g.table[slot*slotSize:], uint32(session))
}

func (g *guardian) forget(slot int) {
	g.note(slot, 0)
	g.slots <- slot
}

// dismiss waits for the guardian to end, and frees what it used.
func (g *guardian) dismiss() {
	close(g.dismissed)
	_ = unix.Close(g.lifeline[writeEnd])
	g.keeping.Wait()
	_ = unix.Munmap(g.table)
	_ = unix.Close(g.memory)
	_ = unix.Close(g.lifeline[readEnd])
}
