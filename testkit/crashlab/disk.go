package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// epoch holds the writes between two flushes. A power cut may keep any of them.
type epoch []write

// disk serves an image as one FUSE file and logs what a loop device does to it. The loop driver
// turns each cache flush, and each forced write, into an fsync of that file.
type disk struct {
	fs.Inode
	image  *image
	ledger *ledger.File

	mu     sync.Mutex
	epochs []epoch // never empty; the last is still open
}

var (
	_ fs.NodeGetattrer = (*disk)(nil)
	_ fs.NodeOpener    = (*disk)(nil)
	_ fs.NodeReader    = (*disk)(nil)
	_ fs.NodeWriter    = (*disk)(nil)
	_ fs.NodeFsyncer   = (*disk)(nil)
)

func (d *disk) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	out.Mode, out.Size = 0o600, uint64(len(d.image.mapped))
	return fs.OK
}

func (d *disk) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) {
	return nil, fuse.FOPEN_DIRECT_IO, fs.OK
}

func (d *disk) Read(_ context.Context, _ fs.FileHandle, dest []byte, offset int64) (fuse.ReadResult, syscall.Errno) {
	n, err := d.image.file.ReadAt(dest, offset)
	return fuse.ReadResultData(dest[:n]), fs.ToErrno(err)
}

func (d *disk) Write(_ context.Context, _ fs.FileHandle, data []byte, offset int64) (uint32, syscall.Errno) {
	if offset%blockSize != 0 || len(data)%blockSize != 0 {
		return 0, syscall.EINVAL
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	copy(d.image.mapped[offset:], data)
	open := &d.epochs[len(d.epochs)-1]
	for block := range slices.Chunk(bytes.Clone(data), blockSize) {
		*open = append(*open, write{offset, block})
		offset += blockSize
	}
	return uint32(len(data)), fs.OK
}

// Fsync marks the ledger before it answers, so nothing that rests on this flush is ahead of the mark.
func (d *disk) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.epochs[len(d.epochs)-1]) == 0 {
		return fs.OK
	}
	d.epochs = append(d.epochs, nil)
	return fs.ToErrno(d.ledger.Append(ledger.Entry{Op: ledger.Flush}))
}

// serveDisk shows the image as dir/disk while use runs, and returns what was written to it. Only
// another process, in another mount namespace, may use the file: one that died with a filesystem
// mounted on its own server would wait for itself for ever.
func serveDisk(dir string, m *image, l *ledger.File, use func(path string) error) ([]epoch, error) {
	// The library's own mount leaks the descriptor to children, who would keep a dead server's
	// connection open.
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("open /dev/fuse: %w", err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", fd, os.Geteuid(), os.Getegid())
	if err := unix.Mount("crashlab", dir, "fuse", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
		return nil, fmt.Errorf("mount FUSE on %s: %w", dir, err)
	}
	d := &disk{image: m, ledger: l, epochs: []epoch{nil}}
	root := &fs.Inode{}
	server, err := fs.Mount(fmt.Sprintf("/dev/fd/%d", fd), root, &fs.Options{
		MountOptions: fuse.MountOptions{DisableXAttrs: true, DisableSplice: true},
		OnAdd: func(ctx context.Context) {
			root.AddChild("disk", root.NewPersistentInode(ctx, d, fs.StableAttr{}), false)
		},
	})
	if err != nil {
		return nil, err
	}
	err = use(dir + "/disk")
	if err := unix.Unmount(dir, unix.MNT_DETACH); err != nil {
		return nil, fmt.Errorf("unmount %s: %w", dir, err)
	}
	server.Wait()
	return d.epochs, err
}
