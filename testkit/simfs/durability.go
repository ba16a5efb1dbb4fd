package simfs

import "slices"

// change is one edit to a directory entry or, with no name, to an inode's attributes or contents.
type change struct {
	seq    uint64
	node   inode
	name   string
	target inode // 0 removes the name
	attrs  attributes
	// contents stands for the node's writtenBack.
	contents bool

	operation operation
	// secondHalf marks the removal in a rename, which a journal commits with the change before it.
	secondHalf bool
	// needs lists the changes without which this removal would leave a file with no name.
	needs []uint64
	// dropped is set by a failed fsync: the change may be on disk, but no fsync will write it.
	dropped bool
	// due is set on a synced removal that is held back because something it needs was dropped.
	due bool
}

// operation identifies whose change something is.
type operation struct {
	process uint64
	id      int
}

func (c *change) sameSlot(other *change) bool { return c.node == other.node && c.name == other.name }

// waitsFor reports whether c can reach the disk unasked only after earlier has.
func (c *change) waitsFor(earlier *change) bool {
	return c.sameSlot(earlier) || slices.Contains(c.needs, earlier.seq)
}

func (m *Machine) record(c change) uint64 {
	m.lastSeq++
	c.seq = m.lastSeq
	m.pending = append(m.pending, c)
	return c.seq
}

// pendingWhere lists the changes that match.
func (m *Machine) pendingWhere(match func(*change) bool) (seqs []uint64) {
	for i := range m.pending {
		if match(&m.pending[i]) {
			seqs = append(seqs, m.pending[i].seq)
		}
	}
	return seqs
}

// persist writes the chosen changes to disk.
func (m *Machine) persist(chosen []bool) {
	kept := m.pending[:0]
	for i, c := range m.pending {
		switch n := m.nodes[c.node]; {
		case !chosen[i]:
			kept = append(kept, c)
		case c.contents:
			if n.writtenBack != nil {
				n.diskData, n.writtenBack = n.writtenBack, nil
			}
		case c.name == "":
			n.diskAttrs = c.attrs
		default:
			n.diskEntries = n.diskEntries.with(c.name, c.target)
		}
	}
	m.pending = kept
}

func (m *Machine) prefix(length int) []bool {
	chosen := make([]bool, len(m.pending))
	for i := range chosen {
		chosen[i] = i < length || i == length && m.pending[i].secondHalf
	}
	return chosen
}

func (m *Machine) sync(n *node, by operation) {
	n.syncData()
	if !m.config.Profile.journaled() {
		m.syncUnordered(n, by)
		return
	}
	for i, c := range slices.Backward(m.pending) {
		if c.node == n.inode && !c.dropped {
			m.persist(m.prefix(i + 1))
			return
		}
	}
}

// syncUnordered writes n's own changes. Writing the removal in somebody else's rename would lose
// a file in a way that no protocol can prevent, so there the new name is written too.
func (m *Machine) syncUnordered(n *node, by operation) {
	chosen := make([]bool, len(m.pending))
	for i := range slices.Backward(m.pending) {
		c := &m.pending[i]
		own := c.node == n.inode && c.operation == by
		if c.node == n.inode && !c.dropped && !chosen[i] {
			c.due = !own && m.needsAny(i, func(needed *change) bool { return needed.dropped })
			chosen[i] = !c.due
		}
		if chosen[i] {
			for j := range i {
				chosen[j] = chosen[j] || c.sameSlot(&m.pending[j]) || !own && c.waitsFor(&m.pending[j])
			}
		}
	}
	m.persist(chosen)

	chosen = make([]bool, len(m.pending))
	for i := range m.pending {
		if c := &m.pending[i]; c.due && !m.needsAny(i, func(*change) bool { return true }) {
			for j := range i + 1 {
				chosen[j] = chosen[j] || c.sameSlot(&m.pending[j])
			}
		}
	}
	m.persist(chosen)
}

func (m *Machine) needsAny(i int, match func(*change) bool) bool {
	needs := m.pending[i].needs
	for j := 0; j < i && len(needs) > 0; j++ {
		if slices.Contains(needs, m.pending[j].seq) && match(&m.pending[j]) {
			return true
		}
	}
	return false
}

// drop marks n clean without writing it.
func (m *Machine) drop(n *node) {
	n.diskBehind = n.diskBehind || len(n.dirty) > 0
	n.dirty = nil
	for i := range m.pending {
		if m.pending[i].node == n.inode {
			m.pending[i].dropped = true
		}
	}
}

// SyncAll puts everything on disk, as a clean shutdown does.
func (m *Machine) SyncAll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.persist(m.prefix(len(m.pending)))
	for _, n := range m.nodes {
		if n != nil {
			n.diskBehind = false
			n.syncData()
		}
	}
}
