package simfs

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// Fingerprint identifies some part of a machine's state.
type Fingerprint [sha256.Size]byte

// Fingerprint digests the names, contents, attributes and link counts that processes see.
func (m *Machine) Fingerprint() Fingerprint {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := make(encoder, 0, 4096)
	e.tree(m, m.nodes[rootInode])
	return sha256.Sum256(e)
}

// State digests all that calls have done to a machine. Two machines with a common past and the same
// storage have the same crash states. If running is the same too, they answer later calls alike.
func (m *Machine) State() (storage, running Fingerprint) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tick()
	e := make(encoder, 0, 8192)
	for _, n := range m.nodes {
		if n != nil {
			e.node(n)
		}
	}
	for _, c := range m.pending {
		e.numbers(int(c.node), int(c.target), bit(c.contents), bit(c.secondHalf), bit(c.dropped), bit(c.due))
		e.numbers(int(c.operation.process), c.operation.id)
		e.attributes(c.attrs)
		e.text(c.name)
		for _, needed := range m.pending {
			e.numbers(bit(slices.Contains(c.needs, needed.seq)))
		}
	}
	storage, e = sha256.Sum256(e), e[:0]

	e.numbers(int(m.uptime), int(m.wall.UnixNano()))
	for _, n := range m.nodes {
		if n != nil {
			e.numbers(int(m.wall.Sub(n.modified)), int(m.wall.Sub(n.changed)))
		}
	}
	for _, p := range m.processes {
		e.process(p)
	}
	for _, w := range m.watchers {
		e.numbers(int(w.process.operation.process), len(w.ids), len(w.events))
		for _, event := range w.events {
			e.numbers(int(event.Watch), int(event.Kind))
			e.text(event.Name)
		}
	}
	return storage, sha256.Sum256(e)
}

type encoder []byte

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func (e *encoder) numbers(values ...int) {
	for _, v := range values {
		*e = binary.AppendUvarint(*e, uint64(v))
	}
}

func (e *encoder) text(s string) { *e = append(append(*e, s...), 0) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// bytes stands two checksums in for long contents. Every queue holds a large reserve, and SHA-256 of
// that would take most of a sweep's time.
func (e *encoder) bytes(b []byte) {
	e.numbers(len(b))
	if len(b) < blockSize {
		*e = append(*e, b...)
		return
	}
	*e = binary.BigEndian.AppendUint32(*e, crc32.ChecksumIEEE(b))
	*e = binary.BigEndian.AppendUint32(*e, crc32.Checksum(b, castagnoli))
}

func (e *encoder) attributes(a attributes) { e.numbers(int(a.perm), a.uid, a.gid) }

func (e *encoder) tree(m *Machine, n *node) {
	e.numbers(bit(n.isDir), n.links, len(n.entries))
	e.attributes(n.attrs)
	e.bytes(n.data)
	for _, child := range n.entries {
		e.text(child.name)
		e.tree(m, m.nodes[child.inode])
	}
}

// node leaves out the entries and attributes that processes see, which follow from the pending changes.
func (e *encoder) node(n *node) {
	e.numbers(int(n.inode), n.links, len(n.dirty), bit(n.diskBehind), len(n.diskEntries))
	e.attributes(n.diskAttrs)
	e.bytes(n.data)
	e.bytes(n.diskData)
	e.bytes(n.writtenBack)
	for _, child := range n.diskEntries {
		e.text(child.name)
		e.numbers(int(child.inode))
	}
}

func (e *encoder) process(p *Process) {
	e.numbers(int(p.operation.process), len(p.files))
	for _, f := range p.files {
		if f == nil {
			e.numbers(0)
			continue
		}
		e.numbers(int(f.node.inode), bit(f.atEnd))
		e.text(f.lastRead)
		for _, l := range f.node.locks {
			if l.owner == f {
				e.numbers(int(l.mode), int(l.start), int(l.end))
			}
		}
		e.numbers(0)
	}
}
