package fslinux

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	appearedMask = unix.IN_CREATE | unix.IN_MOVED_TO
	vanishedMask = unix.IN_DELETE | unix.IN_MOVED_FROM
	largestEvent = unix.SizeofInotifyEvent + unix.NAME_MAX + 1
)

// inotify waits in the runtime's poller, so it needs no goroutine or thread of its own.
type inotify struct {
	file *os.File
	conn syscall.RawConn

	mu sync.RWMutex // held to use fd, so that Close cannot free its number meanwhile
	fd int          // -1 once closed
}

func (kernel) Watch() (Watcher, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "inotify")
	conn, err := file.SyscallConn()
	return &inotify{file: file, conn: conn, fd: fd}, err
}

func (*inotify) sealed() {}

func (w *inotify) Close() error {
	w.mu.Lock()
	w.fd = -1
	w.mu.Unlock()
	return w.file.Close()
}

func (w *inotify) Add(dir FD) (WatchID, error) {
	path := "/proc/self/fd/" + strconv.Itoa(int(dir))
	w.mu.RLock()
	defer w.mu.RUnlock()
	id, err := unix.InotifyAddWatch(w.fd, path, appearedMask|vanishedMask|unix.IN_ONLYDIR)
	return WatchID(id), err
}

func (w *inotify) Drain() ([]Event, error) {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	w.mu.RLock()
	defer w.mu.RUnlock()
	var events []Event
	for {
		n, err := unix.Read(w.fd, buf[:])
		if errors.Is(err, unix.EAGAIN) {
			return events, nil
		} else if err != nil {
			return nil, err
		}
		events = appendEvents(events, buf[:n])
		if len(buf)-n >= largestEvent {
			return events, nil // there was room for another, so there is none
		}
	}
}

// appendEvents decodes a run of struct inotify_event, from inotify(7).
func appendEvents(events []Event, raw []byte) []Event {
	events = slices.Grow(events, len(raw)/typicalEntry)
	for text := string(raw); len(raw) > 0; {
		mask := binary.NativeEndian.Uint32(raw[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(raw[12:]))
		event := Event{
			Watch: WatchID(binary.NativeEndian.Uint32(raw)),
			Name:  strings.TrimRight(text[unix.SizeofInotifyEvent:end], "\x00"),
		}
		switch {
		case mask&appearedMask != 0:
			event.Kind = Appeared
		case mask&vanishedMask != 0:
			event.Kind = Vanished
		case mask&unix.IN_Q_OVERFLOW != 0:
			event.Kind = Overflow
		default:
			event.Kind = Unwatched
		}
		events, raw, text = append(events, event), raw[end:], text[end:]
	}
	return events
}

func (w *inotify) Wait(ctx context.Context) error {
	if err := w.file.SetReadDeadline(time.Time{}); err != nil {
		return unix.EBADF
	}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = w.file.SetReadDeadline(time.Unix(1, 0)) // fails only once closed, which also ends the wait
		close(interrupted)
	})
	err := w.conn.Read(func(fd uintptr) bool {
		waiting, err := unix.IoctlGetInt(int(fd), unix.TIOCINQ) // FIONREAD
		return err != nil || waiting > 0
	})
	if !stop() {
		<-interrupted // or its deadline could land on the next wait
		return nil
	}
	if err != nil {
		return unix.EBADF
	}
	return nil
}
