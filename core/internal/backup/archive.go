package backup

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
)

const (
	version = "1\n"

	// A digest covers every byte of the stream before its own contents.
	headDigest, endDigest = "head.sha256", "end.sha256"
	digestSize            = 2*sha256.Size + 1

	// guestRecord marks a job whose key, group and place belong to another queue. It is a comment because tar
	// warns of a keyword that it does not know.
	guestRecord, guestValue = "comment", "guest"

	blockSize   = 512
	bufferSize  = 256 << 10
	maxHeadFile = 1 << 20
)

// headNames come first in an archive. FORMAT goes by another name, so that what tar unpacks is not a queue.
var headNames = [...]string{"steadq-backup", "queue-format", "ext/settings"}

// head has the contents of those.
type head [len(headNames)][]byte

type entry struct {
	name      string
	size      int64
	modified  time.Time
	exactTime bool // it gives the job its place in line
	guest     bool
}

// meter sees every byte of the stream.
type meter struct {
	Report
	ctx      context.Context
	progress func(Report)
	sum      hash.Hash
	buffer   []byte
}

func newMeter(ctx context.Context, progress func(Report)) *meter {
	return &meter{ctx: ctx, progress: progress, sum: sha256.New(), buffer: make([]byte, bufferSize)}
}

func (m *meter) Write(p []byte) (int, error) {
	m.Bytes += int64(len(p))
	return m.sum.Write(p)
}

func (m *meter) digest() []byte { return fmt.Appendf(nil, "%x\n", m.sum.Sum(nil)) }

// copy moves exactly size bytes, and shows progress on the way.
func (m *meter) copy(to io.Writer, from io.Reader, size int64) error {
	for {
		if err := m.ctx.Err(); err != nil {
			return err
		}
		chunk := m.buffer[:min(size, bufferSize)]
		if _, err := io.ReadFull(from, chunk); err != nil {
			return err
		}
		if _, err := to.Write(chunk); err != nil {
			return err
		}
		m.progress(m.Report)
		size -= int64(len(chunk))
		if size == 0 {
			return nil
		}
	}
}

type writer struct {
	*meter
	tar *tar.Writer
	now time.Time
}

func newWriter(ctx context.Context, to io.Writer, progress func(Report)) *writer {
	m := newMeter(ctx, progress)
	return &writer{meter: m, tar: tar.NewWriter(io.MultiWriter(output{to}, m))}
}

// output keeps a failure to write from passing for a job that has moved on, whatever its cause.
type output struct{ io.Writer }

func (o output) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	if errs.Absent(err) {
		err = errors.New(err.Error())
	}
	return n, err
}

func (w *writer) header(e entry) error {
	h := &tar.Header{Name: e.name, Size: e.size, Mode: 0o600, ModTime: e.modified, Format: tar.FormatPAX}
	if !e.exactTime {
		h.ModTime = e.modified.Truncate(time.Second) // which spares most entries two blocks
	}
	if e.guest {
		h.PAXRecords = map[string]string{guestRecord: guestValue}
	}
	return w.tar.WriteHeader(h)
}

func (w *writer) file(e entry, contents io.Reader) error {
	if err := w.header(e); err != nil {
		return err
	}
	err := w.copy(w.tar, contents, e.size)
	if errs.IsAny(err, io.EOF, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s was cut short while it was being copied; try again", e.name)
	}
	return err
}

func (w *writer) small(name string, data []byte) error {
	return w.file(entry{name: name, size: int64(len(data)), modified: w.now}, bytes.NewReader(data))
}

func (w *writer) head(contents head, now time.Time) error {
	w.now = now
	for i, name := range headNames {
		if err := w.small(name, contents[i]); err != nil {
			return err
		}
	}
	return w.seal(headDigest)
}

func (w *writer) seal(name string) error {
	if err := w.header(entry{name: name, size: digestSize, modified: w.now}); err != nil {
		return err
	}
	_, err := w.tar.Write(w.digest())
	return err
}

func (w *writer) close() error {
	if err := w.seal(endDigest); err != nil {
		return err
	}
	return w.tar.Close()
}

type reader struct {
	*meter
	from    io.Reader
	tar     *tar.Reader
	failure error // of the stream itself, which says nothing about the archive
}

func newReader(ctx context.Context, from io.Reader, progress func(Report)) *reader {
	r := &reader{meter: newMeter(ctx, progress)}
	r.from = readerFunc(func(p []byte) (int, error) {
		n, err := from.Read(p)
		_, _ = r.Write(p[:n]) // a hash takes everything
		if err != nil && !errs.IsAny(err, io.EOF, io.ErrUnexpectedEOF) {
			r.failure = err
		}
		return n, err
	})
	r.tar = tar.NewReader(r.from)
	return r
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func damaged(why string, args ...any) error {
	return errs.New(errs.ErrCorrupt, "the archive %s; nothing was restored, so use another copy of it",
		fmt.Sprintf(why, args...))
}

// explain is for an error that came of reading.
func (r *reader) explain(err error) error {
	switch {
	case r.failure != nil:
		return fmt.Errorf("cannot read the archive: %w", r.failure)
	case errs.IsAny(err, io.EOF, io.ErrUnexpectedEOF):
		return damaged("is cut short after %d bytes", r.Bytes)
	}
	return damaged("is damaged before byte %d", r.Bytes)
}

// maxDepth is far beyond any name in a queue. Making a path costs the square of its depth.
const maxDepth = 32

// next returns an entry that is a plain file, with a name that stays inside the folder.
func (r *reader) next() (entry, error) {
	h, err := r.tar.Next()
	if err != nil {
		return entry{}, r.explain(err)
	}
	sparse := false
	for key := range h.PAXRecords {
		sparse = sparse || strings.HasPrefix(key, "GNU.sparse.")
	}
	switch {
	case !filepath.IsLocal(h.Name):
		return entry{}, damaged("has an entry that lies outside the folder, %.200q", h.Name)
	case h.Typeflag == tar.TypeLink || h.Typeflag == tar.TypeSymlink:
		return entry{}, damaged("has a link, %.200q", h.Name)
	case h.Typeflag != tar.TypeReg || sparse || path.Clean(h.Name) != h.Name || strings.Count(h.Name, "/") > maxDepth:
		return entry{}, damaged("has an entry that no backup writes, %.200q", h.Name)
	}
	return entry{name: h.Name, size: h.Size, modified: h.ModTime, guest: h.PAXRecords[guestRecord] == guestValue}, nil
}

// contents copies those of the entry that next has returned.
func (r *reader) contents(e entry, to io.Writer) error {
	return r.copy(to, readerFunc(func(p []byte) (int, error) {
		n, err := r.tar.Read(p)
		if err != nil && n < len(p) {
			return n, r.explain(err)
		}
		return n, nil
	}), e.size)
}

func (r *reader) small(e entry) ([]byte, error) {
	if e.size > maxHeadFile {
		return nil, damaged("has a %s of %d bytes", e.name, e.size)
	}
	var data bytes.Buffer
	err := r.contents(e, &data)
	return data.Bytes(), err
}

// head returns what has been checked against its digest, so that damage cannot pass for another version.
func (r *reader) head() (contents head, err error) {
	for i, name := range append(headNames[:], headDigest) {
		e, err := r.next()
		switch {
		case i == 0 && r.failure == nil && e.name != name:
			const foreign = "the archive is not a backup of a queue, or is damaged; if it is compressed, decompress it"
			return contents, errs.New(errs.ErrCorrupt, foreign)
		case err != nil:
		case e.name != name:
			err = damaged("has %.200q where %s belongs", e.name, name)
		case name == headDigest:
			err = r.checkDigest(e)
		default:
			contents[i], err = r.small(e)
		}
		if err != nil {
			return contents, err
		}
	}
	return contents, nil
}

func (r *reader) checkDigest(e entry) error {
	want := r.digest()
	have, err := r.small(e)
	if err == nil && !bytes.Equal(have, want) {
		return damaged("has been altered: it does not match its %s", e.name)
	}
	return err
}

// finish checks the last digest, and that only tar's zeros follow. A tape may have added more of those.
func (r *reader) finish(e entry) error {
	if err := r.checkDigest(e); err != nil {
		return err
	}
	end := r.Bytes + blockSize - digestSize + 2*blockSize
	for r.ctx.Err() == nil {
		n, err := r.from.Read(r.buffer)
		switch {
		case slices.ContainsFunc(r.buffer[:n], func(b byte) bool { return b != 0 }):
			return damaged("has other data after its end")
		case errors.Is(err, io.EOF) && r.Bytes >= end:
			return nil
		case err != nil:
			return r.explain(err)
		}
	}
	return r.ctx.Err()
}
