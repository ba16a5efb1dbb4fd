package executor

import (
	"encoding/binary"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Presence names an open handle. The handle holds a lock on that byte of the root directory, so
// anyone can tell whether the maker of a temporary file is alive, at no cost for each file.
type Presence uint64

// The random part of our temporary names is the marker, a presence and a serial number.
const (
	tempMarker    = "sqgo"
	presenceBytes = 7
	serialBytes   = 5
)

func (p Presence) span() fslinux.Span { return fslinux.Span{Start: int64(p), Length: 1} }

func (x *Executor) announce() error {
	var random [8]byte
	x.Sys.Random(random[8-presenceBytes:])
	x.presence = Presence(binary.BigEndian.Uint64(random[:]))
	return errs.System("lock", x.Root, x.Sys.Lock(x.root.fd, fslinux.Shared, x.presence.span()))
}

// Presence returns this handle's own.
func (x *Executor) Presence() Presence { return x.presence }

// Alive reports whether the handle p is still open, in any process.
func (x *Executor) Alive(p Presence) (bool, error) {
	if p == x.presence {
		return true, nil // a handle's own lock does not show
	}
	locked, err := x.Sys.Locked(x.root.fd, p.span())
	return locked, errs.System("test a lock on", x.Root, err)
}

// Unique returns bytes that no other call gives, and that [MakerOf] traces to this handle.
func (x *Executor) Unique() (random [16]byte) {
	binary.BigEndian.PutUint64(random[8:], x.serial.Add(1))
	binary.BigEndian.PutUint64(random[16-serialBytes-8:], uint64(x.presence))
	copy(random[:], tempMarker)
	return random
}

// MakerOf returns the handle that made random, if this implementation did.
func MakerOf(random [16]byte) (Presence, bool) {
	ours := string(random[:len(tempMarker)]) == tempMarker
	clear(random[:len(tempMarker)])
	return Presence(binary.BigEndian.Uint64(random[16-serialBytes-8:])), ours
}

// CreateTemp makes an empty file in tmp/.
func (x *Executor) CreateTemp() (*File, error) { return x.createTemp(0o600) }

func (x *Executor) createTemp(ownerPerm fslinux.Perm) (*File, error) {
	path := names.Path{Dir: x.TempDir, File: names.TempFile(uint64(x.Sys.Boottime()), x.Unique())}
	return x.create(path, ownerPerm)
}

// Create makes an empty file, and its directory if need be. Neither is durable yet.
func (x *Executor) Create(path names.Path) (*File, error) { return x.create(path, 0o600) }

func (x *Executor) create(path names.Path, ownerPerm fslinux.Perm) (*File, error) {
	perm := x.Access.filePerm(ownerPerm)
	var fd fslinux.FD
	err := x.in(path, made, "create", func(dir fslinux.FD) (err error) {
		fd, err = x.Sys.Create(dir, path.File, perm)
		return err
	})
	if err != nil {
		return nil, err
	}
	f := x.track(path, fd)
	if err := x.Access.apply(x.Sys, fd, perm); err != nil {
		f.Discard()
		return nil, x.fail("set the owner and mode of", path, err)
	}
	return f, nil
}

// Discard closes and unlinks a file that was never published. What it cannot remove, recovery does.
func (f *File) Discard() {
	f.Close()
	_ = f.x.Unlink(f.Path)
}
