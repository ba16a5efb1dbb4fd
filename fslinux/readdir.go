package fslinux

import (
	"encoding/binary"
	"errors"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Offsets in struct linux_dirent64, from getdents(2).
const (
	direntLength = 16
	direntType   = 18
	direntName   = 19
)

// typicalEntry is the size of a directory entry or an event with a job's shortest name.
const typicalEntry = 112

// readBuffer receives directory entries and inotify events.
type readBuffer [64 << 10]byte

var readBuffers = sync.Pool{New: func() any { return new(readBuffer) }}

func (k kernel) ReadDir(fd FD) ([]Entry, error) {
	buf := readBuffers.Get().(*readBuffer)
	defer readBuffers.Put(buf)
	for {
		var n int
		err := uninterrupted(func() (err error) {
			n, err = unix.Getdents(int(fd), buf[:])
			return err
		})
		if err != nil || n == 0 {
			return nil, err
		}
		if entries, err := k.parseDirents(fd, buf[:n]); err != nil || len(entries) > 0 {
			return entries, err
		}
	}
}

func (k kernel) parseDirents(dir FD, raw []byte) ([]Entry, error) {
	text := string(raw)
	entries := make([]Entry, 0, len(raw)/typicalEntry+1)
	for at := 0; at < len(raw); at += int(binary.NativeEndian.Uint16(raw[at+direntLength:])) {
		name, _, _ := strings.Cut(text[at+direntName:], "\x00")
		if name == "." || name == ".." {
			continue
		}
		// d_type is the top four bits of st_mode, where the filesystem records it.
		entry := Entry{name, binary.NativeEndian.Uint64(raw[at:]), fileType(uint32(raw[at+direntType]) << 12)}
		if raw[at+direntType] == unix.DT_UNKNOWN {
			info, err := k.Stat(dir, name)
			if errors.Is(err, unix.ENOENT) {
				continue
			} else if err != nil {
				return nil, err
			}
			entry.Type = info.Type
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
