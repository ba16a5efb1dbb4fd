package simfs

import (
	"cmp"
	"math"
	"slices"
	"syscall"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

const (
	device    = 0x801
	ext4Magic = 0xEF53
	blockSize = 4096
)

func (p *Process) ReadAt(fd fslinux.FD, out []byte, offset int64) (n int, err error) {
	err = p.withFile(fd, func(f *file) error {
		switch {
		case offset < 0:
			return syscall.EINVAL
		case f.node.isDir:
			return syscall.EISDIR
		case offset < int64(len(f.node.data)):
			n = copy(out, f.node.data[offset:])
		}
		return nil
	})
	return n, err
}

func (p *Process) WriteAt(fd fslinux.FD, data []byte, offset int64) (n int, err error) {
	err = p.withFile(fd, func(f *file) error {
		m := p.machine
		switch {
		case offset < 0:
			return syscall.EINVAL
		case !f.writable:
			return syscall.EBADF
		case len(data) == 0:
			return nil
		}
		fits := m.footprint(f.node) + m.room() - offset
		if fits <= 0 {
			return syscall.ENOSPC
		}
		data = data[:min(int64(len(data)), fits)]
		m.tick()
		f.node.write(data, int(offset))
		f.node.modified, f.node.changed, n = m.wall, m.wall, len(data)
		return nil
	})
	return n, err
}

func (p *Process) ReadDir(fd fslinux.FD) (entries []fslinux.Entry, err error) {
	err = p.withFile(fd, func(f *file) error {
		switch {
		case !f.node.isDir:
			return syscall.ENOTDIR
		case f.node.links == 0:
			return syscall.ENOENT
		case f.atEnd:
			return nil
		}
		rest, chunk := f.node.entries.after(f.lastRead), p.machine.config.DirChunk
		for _, e := range rest[:min(len(rest), chunk)] {
			kind := p.machine.nodes[e.inode].fileType()
			entries = append(entries, fslinux.Entry{Name: e.name, Inode: uint64(e.inode), Type: kind})
			f.lastRead = e.name
		}
		f.atEnd = len(rest) <= chunk
		return nil
	})
	return entries, err
}

func (p *Process) Stat(dir fslinux.FD, name string) (info fslinux.Info, err error) {
	if name == "" {
		err = p.withFile(dir, func(f *file) error {
			info = p.machine.describe(f.node)
			return nil
		})
		return info, err
	}
	err = p.call(func() error {
		at, err := p.existing(dir, name)
		if err == nil {
			info = p.machine.describe(at.node)
		}
		return err
	})
	return info, err
}

func (m *Machine) describe(n *node) fslinux.Info {
	info := fslinux.Info{
		Device: device, Inode: uint64(n.inode), Links: uint64(n.links), Size: int64(len(n.data)), Type: n.fileType(),
		Perm: n.attrs.perm, UID: n.attrs.uid, GID: n.attrs.gid, Modified: n.modified, Changed: n.changed,
	}
	if n.isDir && n.links > 0 {
		info.Size, info.Links = blockSize, 2
		for _, e := range n.entries {
			if m.nodes[e.inode].isDir {
				info.Links++
			}
		}
	}
	return info
}

func (p *Process) Filesystem(fd fslinux.FD) (stats fslinux.Filesystem, err error) {
	err = p.withFile(fd, func(*file) error {
		usedBytes, usedInodes := p.machine.usage()
		bytes, inodes := cmp.Or(p.machine.maxBytes, 1<<40), cmp.Or(p.machine.maxInodes, 1<<30)
		stats = fslinux.Filesystem{
			Magic: ext4Magic, BlockSize: blockSize,
			Bytes: uint64(bytes), FreeBytes: uint64(max(bytes-usedBytes, 0)),
			Inodes: uint64(inodes), FreeInodes: uint64(max(inodes-usedInodes, 0)),
		}
		return nil
	})
	return stats, err
}

func (p *Process) setAttributes(fd fslinux.FD, set func(*attributes)) error {
	return p.withFile(fd, func(f *file) error {
		set(&f.node.attrs)
		p.machine.tick()
		f.node.changed = p.machine.wall
		p.machine.record(change{node: f.node.inode, attrs: f.node.attrs, operation: p.operation})
		return nil
	})
}

func (p *Process) Chmod(fd fslinux.FD, perm fslinux.Perm) error {
	return p.setAttributes(fd, func(a *attributes) { a.perm = perm })
}

func (p *Process) SetModified(fd fslinux.FD, t time.Time) error {
	return p.withFile(fd, func(f *file) error {
		f.node.modified = t
		return nil
	})
}

func (p *Process) Chown(fd fslinux.FD, uid, gid int) error {
	return p.setAttributes(fd, func(a *attributes) {
		if uid != -1 {
			a.uid = uid
		}
		if gid != -1 {
			a.gid = gid
		}
	})
}

func (p *Process) Sync(fd fslinux.FD) error {
	return p.withFile(fd, func(f *file) error {
		p.machine.sync(f.node, p.operation)
		return nil
	})
}

func (p *Process) StartWriteback(fd fslinux.FD) error {
	return p.withFile(fd, func(*file) error { return nil })
}

func (p *Process) AwaitWriteback(fd fslinux.FD) error {
	return p.withFile(fd, func(f *file) error {
		if n := f.node; p.machine.config.Profile == Ext4 && len(n.dirty) > 0 && !n.diskBehind {
			n.writtenBack, n.ownsData = n.data, false
			p.machine.record(change{node: n.inode, contents: true, operation: p.operation})
		}
		return nil
	})
}

// lock holds the bytes from start up to end.
type lock struct {
	owner      *file
	mode       fslinux.LockMode
	start, end int64
}

func newLock(owner *file, mode fslinux.LockMode, span fslinux.Span) lock {
	if span.Length == 0 {
		return lock{owner, mode, span.Start, math.MaxInt64}
	}
	return lock{owner, mode, span.Start, span.Start + span.Length}
}

func (l lock) overlaps(other lock) bool { return l.start < other.end && other.start < l.end }

func (l lock) conflicts(held lock) bool {
	return l.owner != held.owner && l.overlaps(held) && max(l.mode, held.mode) == fslinux.Exclusive
}

func (p *Process) Lock(fd fslinux.FD, mode fslinux.LockMode, span fslinux.Span) error {
	return p.withFile(fd, func(f *file) error {
		wanted := newLock(f, mode, span)
		var locks []lock
		switch {
		case mode == fslinux.Unlocked:
		case mode == fslinux.Exclusive && !f.writable:
			return syscall.EBADF
		case slices.ContainsFunc(f.node.locks, wanted.conflicts):
			return syscall.EAGAIN
		default:
			locks = append(locks, wanted)
		}
		for _, held := range f.node.locks {
			if held.owner != f || !held.overlaps(wanted) {
				locks = append(locks, held)
				continue
			}
			if held.start < wanted.start {
				locks = append(locks, lock{f, held.mode, held.start, wanted.start})
			}
			if wanted.end < held.end {
				locks = append(locks, lock{f, held.mode, wanted.end, held.end})
			}
		}
		f.node.locks = locks
		return nil
	})
}

func (p *Process) Locked(fd fslinux.FD, span fslinux.Span) (locked bool, err error) {
	err = p.withFile(fd, func(f *file) error {
		locked = slices.ContainsFunc(f.node.locks, newLock(f, fslinux.Exclusive, span).conflicts)
		return nil
	})
	return locked, err
}
