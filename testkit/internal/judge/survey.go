package judge

import (
	"crypto/sha256"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// File is one name of a job, as found on disk.
type File struct {
	names.Name
	Path    string
	Links   uint64
	Compact bool          // a receipt without its payload
	Payload format.Digest // zero if Compact
	Job     ledger.Tag    // empty if Compact

	moved bool // it is in the other queue
}

// Parked reports whether the job waits for a condition, under a time in the year 2160 or later.
func (f File) Parked() bool { return f.State == names.Delayed && f.NotBefore >= 6e18 }

func (f File) ended() bool { return f.State == names.Receipt || f.State == names.Dead }

// acked reports whether the job has succeeded in the queue where it was put.
func (f File) acked() bool { return f.State == names.Receipt && !f.moved }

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
	s := survey(sys, dir)
	s.refuseQuarantine()
	return &s.Disk, s.Err()
}

// Read verifies every byte of a queue at rest, without package core, which is on trial. It fails on a
// file that is damaged or misplaced.
func Read(sys fslinux.System, dir string) (*Disk, error) {
	s := survey(sys, dir)
	return &s.Disk, s.Err()
}

type surveyor struct {
	Disk
	Verdict
	sys  fslinux.System
	root string
}

func survey(sys fslinux.System, dir string) *surveyor {
	s := &surveyor{sys: sys, root: dir}
	queue, err := load(s, "FORMAT", format.DecodeQueue)
	if err != nil {
		s.report(Unusable, "", "FORMAT: %v", err)
		return s
	}
	s.Layout = queue.Layout
	s.Watermark, err = load(s, "control/wall-watermark", format.DecodeWatermark)
	if err != nil {
		s.report(Unclean, "", "control/wall-watermark: %v", err)
	}
	for _, top := range []string{"dead", "delayed", "leased", "quarantine", "ready", "receipts", "tmp"} {
		s.walk(top, s.sort)
	}
	return s
}

func (s *surveyor) refuseQuarantine() {
	for _, file := range s.Quarantined {
		s.report(Unclean, "", "%s: a file was quarantined", file)
	}
}

func load[T any](s *surveyor, file string, decode func([]byte) (T, error)) (record T, err error) {
	data, _, err := s.read(file)
	if err != nil {
		return record, err
	}
	return decode(data)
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

func (s *surveyor) walk(dir string, visit func(file string)) {
	entries, err := s.list(dir)
	if err != nil {
		s.report(Unclean, "", "%s: %v", dir, err)
	}
	for _, entry := range entries {
		if entry.Type.IsDir() {
			s.walk(path.Join(dir, entry.Name), visit)
		} else {
			visit(path.Join(dir, entry.Name))
		}
	}
}

// sort adds a file to the list that it belongs in.
func (s *surveyor) sort(file string) {
	switch {
	case strings.HasPrefix(file, "tmp/"):
		s.Temporary = append(s.Temporary, file)
	case strings.HasPrefix(path.Base(file), ".compact-"): // the original's staging name
	case path.Dir(file) == "quarantine":
		s.Quarantined = append(s.Quarantined, file)
	default:
		s.verify(file)
	}
}

func (s *surveyor) verify(file string) {
	name, err := s.Layout.Parse(names.SplitPath(file))
	if errors.Is(err, names.ErrSyntax) {
		s.report(Stray, "", "%s: %v", file, err)
		return
	}
	if err != nil {
		s.report(Unclean, "", "%s: %v", file, err)
		return
	}
	found, err := s.open(file)
	switch {
	case err != nil:
		s.report(Altered, "", "%s: %v", file, err)
	case !s.matches(found, name):
		s.report(Altered, "", "%s: the contents do not match the name", file)
	default:
		found.Name = name
		s.Files = append(s.Files, found.File)
	}
}

// contents is a file that is whole in itself. Its Name has only what the contents say.
type contents struct {
	File
	bucketStart uint64 // of a compact receipt
}

func (s *surveyor) matches(c contents, name names.Name) bool {
	if !c.Compact {
		return c.ID == name.ID && c.MaxAttempts == name.MaxAttempts
	}
	return name.State == names.Receipt && c.ID == name.ID && c.Token == name.Token && c.Attempt == name.Attempt &&
		c.bucketStart == uint64(name.Bucket)*s.Layout.TerminalWidth
}

func (s *surveyor) open(file string) (contents, error) {
	data, info, err := s.read(file)
	c := contents{File: File{Path: file, Links: info.Links, Compact: format.KindOf(data) == format.KindReceipt}}
	if err != nil {
		return c, err
	}
	if c.Compact {
		r, err := format.DecodeReceipt(data)
		c.ID, c.Token, c.Attempt, c.bucketStart = r.ID, r.Token, r.Attempt, r.BucketStart
		return c, err
	}
	header, extension, err := format.DecodeEnvelope(data)
	if err != nil {
		return c, err
	}
	payload := data[format.HeaderSize+header.ExtensionLength:]
	if uint64(len(payload)) != header.PayloadLength || sha256.Sum256(payload) != header.PayloadDigest {
		return c, errors.New("the payload does not match its digest")
	}
	_, requeued := extension.Metadata["steadq.requeued_from"]
	c.ID, c.MaxAttempts, c.Payload = header.ID, header.MaxAttempts, header.PayloadDigest
	c.Job = ledger.TagOf(extension.ProducerID, payload, requeued)
	return c, nil
}
