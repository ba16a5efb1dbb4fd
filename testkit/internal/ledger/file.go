package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// lineSize divides the page size. SIGKILL can cut a write short only between pages, so a line
// is there in full or not at all.
const lineSize = 512

// Tick is how far each entry moves a file's clock.
const Tick = 200 * time.Millisecond

// File is a ledger that many goroutines and processes may append to.
type File struct{ file *os.File }

// Open opens or creates a ledger's file. It must not be on the filesystem that is to be crashed.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &File{file}, err
}

// Close closes the file.
func (f *File) Close() error { return f.file.Close() }

// Append adds an entry.
func (f *File) Append(e Entry) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if len(text) >= lineSize {
		return fmt.Errorf("ledger entry is over %d bytes: %s", lineSize-1, text)
	}
	_, err = fmt.Fprintf(f.file, "%-*s\n", lineSize-1, text)
	return err
}

// Elapsed reads the file's clock. Time that follows the work, not the wall, makes leases expire
// and buckets turn over at the same pace on a fast disk and on a busy machine.
func (f *File) Elapsed() time.Duration {
	info, err := f.file.Stat()
	if err != nil {
		panic(err) // only a closed file fails
	}
	return time.Duration(info.Size()/lineSize) * Tick
}

// Read returns every entry of the file at path.
func Read(path string) ([]Entry, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for line := range bytes.Lines(text) {
		e := Entry{At: len(entries), Time: time.Duration(len(entries)) * Tick}
		if err := json.Unmarshal(line, &e); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w", path, len(entries)+1, err)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// BeforeFlush returns the entries ahead of flush n, counted from 0, or all if there were fewer flushes.
func BeforeFlush(entries []Entry, n int) []Entry {
	for i, e := range entries {
		if e.Op != Flush {
			continue
		}
		if n == 0 {
			return entries[:i]
		}
		n--
	}
	return entries
}
