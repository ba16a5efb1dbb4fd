// Package journal remembers which items of "steadq run" are done, for longer than their receipts last.
//
// It is one file of small records, which any number of runs append to and read back. The kernel orders the
// appends, so when two runs give an item a job each, both see the same one win, and neither waits for the other.
// spec/run.md has the format.
package journal

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Journal is safe for many goroutines.
type Journal struct {
	file *os.File // nil if there is none to read

	mu sync.Mutex
	table
	buffer []byte

	// These are offsets: of the next record, of the end of the last Bound, and of the end of what is durable.
	read, bound, synced atomic.Int64

	syncing sync.Mutex
	failure error // of a sync; another would succeed, and prove nothing
}

// OpenToAppend opens a journal to add to. A new one is an empty file.
func OpenToAppend(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	return load(file)
}

// Read opens a journal only to look at it. One that does not exist is empty.
func Read(path string) (*Journal, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Journal{table: newTable()}, nil
	} else if err != nil {
		return nil, err
	}
	return load(file)
}

func load(file *os.File) (*Journal, error) {
	j := &Journal{file: file, table: newTable(), buffer: make([]byte, 64<<10)}
	if err := j.Refresh(); err != nil {
		j.Close()
		return nil, err
	}
	for item, status := range j.statuses {
		if status == Failed {
			j.statuses[item] = New // until NoteFailed
		}
	}
	return j, nil
}

// Close frees the file and its locks. It syncs nothing.
func (j *Journal) Close() { _ = j.file.Close() }

// Refresh reads what other runs have added.
func (j *Journal) Refresh() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for {
		offset := j.read.Load()
		n, err := unix.Pread(int(j.file.Fd()), j.buffer, offset) // ReadAt would make a second call to find the end
		if err != nil {
			return &fs.PathError{Op: "read", Path: j.file.Name(), Err: err}
		}
		at := 0
		for at+recordSize <= n {
			record, ok := decode(j.buffer[at:n])
			if !ok {
				at++ // a full disk or a power cut left part of a record, and others may follow it
				continue
			}
			at += recordSize
			j.apply(record)
			if record.Event == Bound {
				j.bound.Store(offset + int64(at))
			}
		}
		j.read.Store(offset + int64(at))
		if n < len(j.buffer) {
			return nil
		}
	}
}

// Append adds records, and reads up to them. They survive the death of the process, and after Sync a power cut.
func (j *Journal) Append(records ...Record) error {
	raw := make([]byte, 0, len(records)*recordSize)
	for _, record := range records {
		raw = record.appendTo(raw)
	}
	if _, err := j.file.Write(raw); err != nil {
		return err
	}
	return j.Refresh()
}

// Position grows whenever a record is read.
func (j *Journal) Position() int64 { return j.read.Load() }

// Sync makes every record that has been read durable.
func (j *Journal) Sync() error { return j.syncThrough(j.read.Load()) }

// SyncBindings is Sync for the Bound records alone, and so mostly has nothing to do.
func (j *Journal) SyncBindings() error { return j.syncThrough(j.bound.Load()) }

func (j *Journal) syncThrough(offset int64) error {
	if j.synced.Load() >= offset {
		return nil
	}
	j.syncing.Lock()
	defer j.syncing.Unlock()
	if j.failure != nil || j.synced.Load() >= offset {
		return j.failure
	}
	end := j.read.Load()
	j.failure = j.file.Sync()
	if j.failure == nil {
		j.synced.Store(end)
	}
	return j.failure
}

// Lock is a byte of the file, which one run at a time can hold. It does not keep goroutines apart.
type Lock int64

// FeedLock is held from seeing that items are new until they are bound.
const FeedLock Lock = 0

// PrintLock is held from seeing that an item is open until its output is printed and it is closed.
func PrintLock(item Item) Lock { return 1 + Lock(binary.BigEndian.Uint64(item[:])>>2) }

// TryLock reports whether it got the lock.
func (j *Journal) TryLock(lock Lock) (bool, error) {
	err := j.setLock(lock, unix.F_WRLCK)
	if errors.Is(err, unix.EAGAIN) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("lock "+j.file.Name(), err)
}

// Unlock gives a lock up, if it is held.
func (j *Journal) Unlock(lock Lock) { _ = j.setLock(lock, unix.F_UNLCK) } // or else Close does

func (j *Journal) setLock(lock Lock, kind int16) error {
	return unix.FcntlFlock(j.file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: int64(lock), Len: 1})
}
