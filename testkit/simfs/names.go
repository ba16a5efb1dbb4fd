package simfs

import (
	"path"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/fslinux"
)

const (
	maxName              = 255
	umask   fslinux.Perm = 0o022
	sticky  fslinux.Perm = 0o1000
	setGID  fslinux.Perm = 0o2000
)

// place is where a name is or would be.
type place struct {
	dir  *node
	name string
	node *node // nil if the name is free
}

func (p *Process) locate(fd fslinux.FD, name string) (place, error) {
	m := p.machine
	at := place{node: m.nodes[rootInode]}
	if name == "" {
		return at, syscall.ENOENT
	}
	if fd != fslinux.CWD && name[0] != '/' {
		f, err := p.file(fd)
		if err != nil {
			return at, err
		}
		at.node = f.node
	}
	for part := range strings.SplitSeq(name, "/") {
		switch dir := at.node; {
		case part == "":
		case dir == nil:
			return at, syscall.ENOENT
		case !dir.isDir:
			return at, syscall.ENOTDIR
		case part == ".":
		case part == "..":
			at = place{node: m.nodes[max(dir.parent, rootInode)]}
		case dir.links == 0:
			return at, syscall.ENOENT
		case len(part) > maxName:
			return at, syscall.ENAMETOOLONG
		default:
			at = place{dir, part, m.nodes[dir.entries.find(part)]}
			if at.node != nil && at.node.destroyed {
				return at, syscall.EUCLEAN
			}
		}
	}
	return at, nil
}

func (p *Process) existing(fd fslinux.FD, name string) (place, error) {
	at, err := p.locate(fd, name)
	if err == nil && at.node == nil {
		return at, syscall.ENOENT
	}
	return at, err
}

// setEntry points a name at target, or removes it if that is 0, and records the change.
func (p *Process) setEntry(at place, c change) uint64 {
	m := p.machine
	m.tick()
	c.node, c.name, c.operation = at.dir.inode, at.name, p.operation
	at.dir.entries, at.dir.modified, at.dir.changed = at.dir.entries.with(at.name, c.target), m.wall, m.wall
	if at.node != nil {
		at.node.changed = m.wall
	}
	return m.record(c)
}

func (p *Process) make(fd fslinux.FD, name string, isDir bool, perm fslinux.Perm) (*node, error) {
	m := p.machine
	at, err := p.locate(fd, name)
	if err != nil {
		return nil, err
	} else if at.node != nil {
		return nil, syscall.EEXIST
	}
	if m.maxInodes > 0 {
		if _, used := m.usage(); used >= m.maxInodes {
			return nil, syscall.ENOSPC
		}
	}
	if isDir && m.config.Blocks && m.room() == 0 {
		return nil, syscall.ENOSPC
	}
	attrs := attributes{perm & (sticky | 0o777) &^ umask, userID, userID}
	if at.dir.attrs.perm&setGID != 0 {
		attrs.gid = at.dir.attrs.gid
		if isDir {
			attrs.perm |= setGID
		}
	}
	n := m.newNode(isDir, attrs)
	n.links, n.parent = 1, at.dir.inode
	p.setEntry(at, change{target: n.inode})
	m.notify(at, fslinux.Appeared)
	return n, nil
}

func (p *Process) OpenDir(dir fslinux.FD, name string) (fslinux.FD, error) {
	return p.opening(false, func() (*node, error) {
		at, err := p.existing(dir, name)
		if err == nil && !at.node.isDir {
			return nil, syscall.ENOTDIR
		}
		return at.node, err
	})
}

func (p *Process) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	writable := access == fslinux.ReadWrite
	return p.opening(writable, func() (*node, error) {
		at, err := p.existing(dir, name)
		if err == nil && at.node.isDir && writable {
			return nil, syscall.EISDIR
		}
		return at.node, err
	})
}

func (p *Process) Create(dir fslinux.FD, name string, perm fslinux.Perm) (fslinux.FD, error) {
	return p.opening(true, func() (*node, error) { return p.make(dir, name, false, perm) })
}

func (p *Process) Mkdir(dir fslinux.FD, name string, perm fslinux.Perm) error {
	return p.call(func() error {
		_, err := p.make(dir, name, true, perm)
		return err
	})
}

func (p *Process) RealPath(name string) (string, error) {
	if err := p.call(func() error { _, err := p.existing(fslinux.CWD, name); return err }); err != nil {
		return "", err
	}
	return path.Join("/", name), nil
}

func (p *Process) Rmdir(dir fslinux.FD, name string) error  { return p.remove(dir, name, true) }
func (p *Process) Unlink(dir fslinux.FD, name string) error { return p.remove(dir, name, false) }

func (p *Process) remove(dir fslinux.FD, name string, isDir bool) error {
	return p.call(func() error {
		m := p.machine
		at, err := p.existing(dir, name)
		if err != nil {
			return err
		} else if err := removable(at, isDir); err != nil {
			return err
		}
		var emptiedBy []uint64
		if isDir {
			emptiedBy = m.pendingWhere(func(c *change) bool { return c.node == at.node.inode && len(c.needs) > 0 })
		}
		p.setEntry(at, change{needs: emptiedBy})
		m.unlinked(at.node)
		m.notify(at, fslinux.Vanished)
		return nil
	})
}

func removable(at place, asDir bool) error {
	switch {
	case at.node.isDir && !asDir:
		return syscall.EISDIR
	case !at.node.isDir && asDir:
		return syscall.ENOTDIR
	case len(at.node.entries) > 0:
		return syscall.ENOTEMPTY
	case at.dir == nil:
		return syscall.EBUSY
	}
	return nil
}

func (m *Machine) unlinked(n *node) {
	n.links--
	if m.config.Profile == WeakUnchecked && m.hasName(n) {
		n.destroyed, n.data, n.diskData = true, nil, nil
	}
	m.unwatchIfGone(n)
}

func (m *Machine) hasName(n *node) bool {
	for _, dir := range m.nodes {
		for i := 0; dir != nil && i < len(dir.entries); i++ {
			if dir.entries[i].inode == n.inode {
				return true
			}
		}
	}
	return false
}

// within reports whether dir is the directory with that inode, or lies below it.
func (m *Machine) within(dir *node, ancestor inode) bool {
	for ; dir != nil; dir = m.nodes[dir.parent] {
		if dir.inode == ancestor {
			return true
		}
	}
	return false
}

func (p *Process) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	return p.call(func() error { return p.rename(fromDir, from, toDir, to, false) })
}

func (p *Process) Replace(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	return p.call(func() error { return p.rename(fromDir, from, toDir, to, true) })
}

func (p *Process) rename(fromDir fslinux.FD, fromName string, toDir fslinux.FD, toName string, replace bool) error {
	m := p.machine
	from, err := p.existing(fromDir, fromName)
	if err != nil {
		return err
	}
	to, err := p.locate(toDir, toName)
	switch {
	case err != nil:
		return err
	case to.node != nil && !replace:
		return syscall.EEXIST
	case from.dir == nil:
		return syscall.EBUSY
	case m.within(to.dir, from.node.inode):
		return syscall.EINVAL
	case to.node == from.node:
		return nil
	case to.node != nil && m.within(from.dir, to.node.inode):
		return syscall.ENOTEMPTY
	case to.node != nil:
		if err := removable(to, from.node.isDir); err != nil {
			return err
		}
	}
	needs := m.pendingWhere(func(c *change) bool { return m.within(to.dir, c.target) })
	needs = append(needs, p.setEntry(to, change{target: from.node.inode}))
	p.setEntry(from, change{secondHalf: true, needs: needs})
	from.node.parent = to.dir.inode
	m.notify(from, fslinux.Vanished)
	m.notify(to, fslinux.Appeared)
	if to.node != nil {
		m.unlinked(to.node)
	}
	return nil
}
