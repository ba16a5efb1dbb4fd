// Package records reads and writes the small files under ext/, which hold all that this implementation
// adds to SteadQ/1. Each begins with a version, and this package alone checks it. A record is replaced
// whole, so a reader sees the old one or the new.
package records

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Dir is ignored by the original.
const Dir = "ext"

// Version is that of every record but the settings.
const Version = 1

// Records is the ext/ directory of one queue. It is safe for many goroutines.
type Records struct {
	disk *executor.Executor
	sys  fslinux.System
}

// New touches nothing on disk.
func New(disk *executor.Executor) *Records { return &Records{disk, disk.Sys} }

// Encode returns a struct as a JSON object whose first member is the version.
func Encode[T any](version int, value T) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // a record's type is fixed in the code, and has nothing that JSON lacks
	}
	head := fmt.Appendf(nil, `{"version":%d`, version)
	if len(data) > len("{}") {
		head = append(head, ',')
	}
	return append(head, data[1:]...)
}

// Decode is the inverse of Encode. It fails with ErrUnsupported for a version after newest, and with
// ErrCorrupt for anything else that is not such a record.
func Decode[T any](r *Records, path names.Path, data []byte, newest int) (value T, err error) {
	// Most queues' settings are just this, so a process that only puts need not warm up package json.
	if string(data) == `{"version":1}`+"\n" {
		return value, nil
	}
	var head struct {
		Version int `json:"version"`
	}
	err = json.Unmarshal(data, &head)
	if head.Version > newest {
		const newer = "%s has version %d; use a newer version of steadq"
		return value, errs.New(errs.ErrUnsupported, newer, r.disk.Abs(path.String()), head.Version)
	}
	if err != nil || head.Version < 1 || json.Unmarshal(data, &value) != nil {
		return *new(T), r.damaged(path)
	}
	return value, nil
}

func (r *Records) damaged(path names.Path) error {
	return errs.Repair.Errorf(errs.ErrCorrupt, "%s is damaged", r.disk.Abs(path.String()))
}

// Read returns a JSON record. The error is ENOENT if there is none, or else as for Decode.
func Read[T any](r *Records, path names.Path) (value T, err error) {
	data, err := r.disk.ReadFile(path)
	if err != nil {
		return value, err
	}
	return Decode[T](r, path, data, Version)
}

// Unusable reports whether an error of Read is about the file itself, rather than about reading it:
// it is absent, damaged or of a later version. An advisory record then counts as none.
func Unusable(err error) bool {
	return errs.Absent(err) || errs.IsAny(err, errs.ErrCorrupt, errs.ErrUnsupported)
}

// Write replaces a JSON record, durably unless mode says otherwise.
func Write[T any](r *Records, path names.Path, value T, mode executor.WriteMode) error {
	return r.disk.WriteFile(path, Encode(Version, value), mode)
}

// Note is Write for an advisory record that is written once. It costs no rename and no barrier, so a reader may find
// the record damaged.
func Note[T any](r *Records, path names.Path, value T) error {
	file, err := r.disk.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(Encode(Version, value), 0)
	return err
}

// ReadLine returns the rest of a record that is one line of text, after its version.
func (r *Records) ReadLine(path names.Path) (string, error) {
	data, err := r.disk.ReadFile(path)
	if err != nil {
		return "", err
	}
	line, versioned := strings.CutPrefix(string(data), strconv.Itoa(Version)+" ")
	line, whole := strings.CutSuffix(line, "\n")
	if !versioned || !whole {
		return "", r.damaged(path)
	}
	return line, nil
}

// WriteLine is Write for a line of text.
func (r *Records) WriteLine(path names.Path, line string, mode executor.WriteMode) error {
	return r.disk.WriteFile(path, fmt.Appendf(nil, "%d %s\n", Version, line), mode)
}

// ReadTime is ReadLine for a time in Unix ns.
func (r *Records) ReadTime(path names.Path) (uint64, error) {
	line, err := r.ReadLine(path)
	if err != nil {
		return 0, err
	}
	nanos, err := strconv.ParseUint(line, 10, 64)
	if err != nil {
		return 0, r.damaged(path)
	}
	return nanos, nil
}

// WriteTime durably replaces a record that ReadTime reads.
func (r *Records) WriteTime(path names.Path, nanos uint64) error {
	return r.WriteLine(path, strconv.FormatUint(nanos, 10), 0)
}

// Names returns, sorted, the entries of one type in a directory. One that is absent has none.
func (r *Records) Names(dir string, kind fs.FileMode) ([]string, error) {
	var found []string
	for entry, err := range r.disk.List(dir) {
		if err != nil {
			return nil, err
		}
		if entry.Type == kind {
			found = append(found, entry.Name)
		}
	}
	slices.Sort(found)
	return found, nil
}

// File is a record that is ready to be written. One with no data says all by its name.
type File struct {
	Path names.Path
	Data []byte
}

// WriteAll writes files durably, side by side. It replaces even one that is there, since the barrier
// for that may have failed.
func (r *Records) WriteAll(files ...File) error {
	failures := make([]error, len(files))
	r.sys.Parallel(len(files), func(i int) { failures[i] = r.disk.WriteFile(files[i].Path, files[i].Data, 0) })
	return cmp.Or(failures...)
}

// Touch makes an empty file unless it exists. It runs no barrier.
func (r *Records) Touch(path names.Path) error {
	file, err := r.disk.Create(path)
	file.Close()
	if errors.Is(err, syscall.EEXIST) {
		return nil
	}
	return err
}

// Discard removes those of the files that exist, which a crash may bring back.
func (r *Records) Discard(paths ...names.Path) (failure error) {
	byDir := map[string][]string{}
	for _, path := range paths {
		if r.disk.Unjournaled() { // where every unlink needs a barrier, and Erase lets them share one
			byDir[path.Dir] = append(byDir[path.Dir], path.File)
		} else {
			failure = cmp.Or(failure, errs.IgnoreAbsent(r.disk.Unlink(path)))
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		failure = cmp.Or(failure, r.disk.Erase(dir, byDir[dir]...))
	}
	return failure
}
