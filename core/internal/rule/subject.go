package rule

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"strconv"
	"unicode/utf8"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

const (
	// MaxName is how many bytes a key or a group's name may have.
	MaxName   = 255
	hashBytes = 16
)

// Kind is a letter that says what a subject is. Each rule has its own.
type Kind byte

// jobKind is that of a job itself, which is locked while it is removed, moved or requeued.
const jobKind Kind = 'j'

// Subject stands for a user's text in a path or a lock: its kind, and then its hash in hex.
type Subject string

// Of returns the subject for a text.
func (k Kind) Of(text string) Subject {
	sum := sha256.Sum256([]byte("SteadQ-1-" + string(k) + "\x00" + text))
	return Subject(string(k) + hex.EncodeToString(sum[:hashBytes]))
}

// JobSubject returns the subject for one job.
func JobSubject(id names.JobID) Subject { return jobKind.Of(string(id[:])) }

// ParseSubject tells a subject from a stray name.
func ParseSubject(name string) (Subject, bool) {
	raw, err := hex.DecodeString(name[min(len(name), 1):])
	return Subject(name), err == nil && len(raw) == hashBytes
}

// ListSubjects returns, sorted, the entries of one type in a directory that are named for subjects.
func ListSubjects(ext *records.Records, dir string, entries fs.FileMode) ([]Subject, error) {
	all, err := ext.Names(dir, entries)
	var found []Subject
	for _, name := range all {
		if subject, ok := ParseSubject(name); ok {
			found = append(found, subject)
		}
	}
	return found, err
}

// Kind returns the subject's letter.
func (s Subject) Kind() Kind { return Kind(s[0]) }

// Number returns the first eight bytes of its hash.
func (s Subject) Number() uint64 {
	n, _ := strconv.ParseUint(string(s[1:17]), 16, 64) // a Subject is hex
	return n
}

// ParkTime returns the not-before time of the jobs that are parked for the subject.
func (s Subject) ParkTime() uint64 { return catalog.ParkTime(s.Number()) }

// CheckName refuses a key or a name that is too long.
func CheckName(name string) error {
	if len(name) > MaxName {
		const tooLong = "a key or group name may have %d bytes, not %d; use a digest of it"
		return errs.New(errs.ErrInvalid, tooLong, MaxName, len(name))
	}
	return nil
}

// SetName stores a key or a name in metadata, unless it is empty. It need not be UTF-8.
func SetName(metadata format.Metadata, field, name string) {
	if !utf8.ValidString(name) {
		metadata[field] = format.Bytes([]byte(name))
	} else if name != "" {
		metadata[field] = format.Text(name)
	}
}

// Name reads one back.
func Name(metadata format.Metadata, field string) string {
	if raw, ok := metadata[field].Bytes(); ok {
		return string(raw)
	}
	text, _ := metadata[field].Text()
	return text
}
