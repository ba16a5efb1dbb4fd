package simfs

import (
	"cmp"
	"hash/crc32"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

type inode uint32

type attributes struct {
	perm     fslinux.Perm
	uid, gid int
}

// node is a file or directory. Its slices are shared between clones and with the disk, so they are
// replaced and not changed, except for data while ownsData is set.
type node struct {
	inode             inode
	isDir             bool
	attrs, diskAttrs  attributes
	modified, changed time.Time
	links             int
	opens             int
	destroyed         bool // its link count reached 0 while it still had a name

	data, diskData []byte
	ownsData       bool
	dirty          []extent // what the next fsync writes
	diskBehind     bool     // a failed fsync left bytes that are neither dirty nor on disk
	writtenBack    []byte   // the data as AwaitWriteback left it in the disk's cache

	entries, diskEntries listing
	parent               inode

	locks []lock
}

type extent struct{ start, end int }

func (m *Machine) newNode(isDir bool, attrs attributes) *node {
	m.tick()
	n := &node{inode: inode(len(m.nodes)), isDir: isDir, attrs: attrs, diskAttrs: attrs, modified: m.wall, changed: m.wall}
	m.nodes = append(m.nodes, n)
	return n
}

func (n *node) clone() *node {
	n.ownsData, n.dirty = false, slices.Clip(n.dirty)
	c := *n
	c.opens, c.locks = 0, nil
	return &c
}

func (n *node) fileType() fs.FileMode {
	if n.isDir {
		return fs.ModeDir
	}
	return 0
}

func (n *node) write(p []byte, offset int) {
	if !n.ownsData {
		n.data, n.ownsData = slices.Clone(n.data), true
	}
	end := offset + len(p)
	n.data = append(n.data, make([]byte, max(end-len(n.data), 0))...)
	copy(n.data[offset:], p)
	n.dirty = append(n.dirty, extent{offset, end})
}

func (n *node) syncData() {
	if n.diskBehind {
		disk := resized(n.diskData, len(n.data))
		for _, e := range n.dirty {
			copy(disk[e.start:e.end], n.data[e.start:])
		}
		n.diskData = disk
	} else {
		n.diskData, n.ownsData, n.writtenBack = n.data, false, nil
	}
	n.dirty = nil
}

// resized returns a copy of data, cut or padded with zeros.
func resized(data []byte, size int) []byte {
	out := make([]byte, size)
	copy(out, data)
	return out
}

// listing is a directory in order of name hash, as in ext4. A reader keeps its place by hash, so a
// renamed entry can jump over it in either direction.
type listing []entry

type entry struct {
	hash  uint32
	name  string
	inode inode
}

func (l listing) search(name string) (at int, key entry, found bool) {
	key = entry{hash: crc32.ChecksumIEEE([]byte(name)), name: name}
	at, found = slices.BinarySearchFunc(l, key, func(a, b entry) int {
		if order := cmp.Compare(a.hash, b.hash); order != 0 {
			return order
		}
		return strings.Compare(a.name, b.name)
	})
	return at, key, found
}

// find returns 0 for a name that is absent.
func (l listing) find(name string) inode {
	if at, _, found := l.search(name); found {
		return l[at].inode
	}
	return 0
}

// with returns a copy in which name leads to target, or is absent if target is 0.
func (l listing) with(name string, target inode) listing {
	at, key, found := l.search(name)
	rest := l[at:]
	if found {
		rest = rest[1:]
	}
	if target == 0 {
		return slices.Concat(l[:at], rest)
	}
	key.inode = target
	return slices.Concat(l[:at], listing{key}, rest)
}

func (l listing) after(name string) listing {
	at, _, found := l.search(name)
	if found {
		at++
	}
	return l[at:]
}
