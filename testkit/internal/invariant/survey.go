package invariant

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// File is one name of a job, as found on disk.
type File struct {
	names.Name
	Path    string
	Links   uint64
	Compact bool          // a receipt without its payload
	Payload format.Digest // zero if Compact
}

// Disk is what a queue's directory holds.
type Disk struct {
	Layout      names.Layout
	Watermark   format.Watermark
	Files       []File   // in order of path
	Temporary   []string // the files under tmp
	Quarantined []string
}

// Survey is [Read], but also fails on a file in quarantine.
func Survey(sys fslinux.System, dir string) (*Disk, error) {
	disk, err := Read(sys, dir)
	if disk != nil && len(disk.Quarantined) > 0 {
		err = errors.Join(err, fmt.Errorf("%s: a file was quarantined", disk.Quarantined[0]))
	}
	return disk, err
}

// Read verifies every byte of a queue at rest, without package core. It fails on a file that is
// damaged or misplaced.
func Read(sys fslinux.System, dir string) (*Disk, error) {
	s := surveyor{sys: sys, root: dir}
	queue, err := load(&s, "FORMAT", format.DecodeQueue)
	if err != nil {
		return nil, err
	}
	s.Layout = queue.Layout
	s.Watermark, err = load(&s, "control/wall-watermark", format.DecodeWatermark)
	for _, top := range []string{"dead", "delayed", "leased", "quarantine", "ready", "receipts", "tmp"} {
		err = errors.Join(err, s.walk(top))
	}
	return &s.Disk, err
}

type surveyor struct {
	Disk
	sys  fslinux.System
	root string
}

func load[T any](s *surveyor, file string, decode func([]byte) (T, error)) (record T, err error) {
	data, _, err := s.read(file)
	if err == nil {
		record, err = decode(data)
	}
	return record, at(file, err)
}

func at(file string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (s *surveyor) read(file string) ([]byte, fslinux.Info, error) {
	fd, err := s.sys.Open(fslinux.CWD, s.root+"/"+file, fslinux.ReadOnly)
	if err != nil {
		return nil, fslinux.Info{}, err
	}
	defer s.sys.Close(fd)
	info, err := s.sys.Stat(fd, "")
	data := make([]byte, info.Size)
	for done, n := 0, 1; err == nil && done < len(data) && n > 0; done += n {
		n, err = s.sys.ReadAt(fd, data[done:], int64(done))
	}
	return data, info, err
}

func (s *surveyor) list(dir string) (all []fslinux.Entry, err error) {
	fd, err := s.sys.OpenDir(fslinux.CWD, s.root+"/"+dir)
	if err != nil {
		return nil, err
	}
	defer s.sys.Close(fd)
	for {
		entries, err := s.sys.ReadDir(fd)
		if len(entries) == 0 {
			slices.SortFunc(all, func(a, b fslinux.Entry) int { return strings.Compare(a.Name, b.Name) })
			return all, err
		}
		all = append(all, entries...)
	}
}

func (s *surveyor) walk(dir string) error {
	entries, err := s.list(dir)
	err = at(dir, err)
	for _, entry := range entries {
		switch file := path.Join(dir, entry.Name); {
		case entry.Type.IsDir():
			err = errors.Join(err, s.walk(file))
		case strings.HasPrefix(file, "tmp/"):
			s.Temporary = append(s.Temporary, file)
		case strings.HasPrefix(entry.Name, ".compact-"): // the original's staging name
		case dir == "quarantine":
			s.Quarantined = append(s.Quarantined, file)
		default:
			err = errors.Join(err, at(file, s.verify(file)))
		}
	}
	return err
}

func (s *surveyor) verify(file string) error {
	name, err := s.Layout.Parse(names.SplitPath(file))
	if err != nil {
		return err
	}
	data, info, err := s.read(file)
	if err != nil {
		return err
	}
	found := File{Name: name, Path: file, Links: info.Links, Compact: format.KindOf(data) == format.KindReceipt}
	if found.Compact {
		err = s.verifyReceipt(name, data)
	} else {
		found.Payload, err = verifyJob(name, data)
	}
	if err == nil {
		s.Files = append(s.Files, found)
	}
	return err
}

var errMismatch = errors.New("the contents do not match the name")

func (s *surveyor) verifyReceipt(name names.Name, data []byte) error {
	r, err := format.DecodeReceipt(data)
	if err == nil && (name.State != names.Receipt || r.ID != name.ID || r.Token != name.Token ||
		r.Attempt != name.Attempt || r.BucketStart != uint64(name.Bucket)*s.Layout.TerminalWidth) {
		return errMismatch
	}
	return err
}

func verifyJob(name names.Name, data []byte) (format.Digest, error) {
	header, _, err := format.DecodeEnvelope(data)
	if err != nil {
		return format.Digest{}, err
	}
	payload := data[format.HeaderSize+header.ExtensionLength:]
	if header.ID != name.ID || header.MaxAttempts != name.MaxAttempts {
		err = errMismatch
	} else if uint64(len(payload)) != header.PayloadLength || sha256.Sum256(payload) != header.PayloadDigest {
		err = errors.New("the payload does not match its digest")
	}
	return header.PayloadDigest, err
}
