package simfs

import (
	"bytes"
	"iter"
	"math/rand/v2"
	"slices"
)

// chooser picks one of n fates.
type chooser func(n int) int

// PowerCut kills every process, leaves the disk in one of the states that the profile allows, chosen
// by seed, and boots again. To keep the running machine as well, cut a [Machine.Clone].
func (m *Machine) PowerCut(seed uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r := rand.New(rand.NewPCG(seed, m.boots))
	// Even odds for each change would hardly ever give "nearly all" or "nearly none".
	odds := r.Float64()
	m.cut(func(n int) int {
		if n != 2 {
			return r.IntN(n)
		} else if r.Float64() < odds {
			return 1
		}
		return 0
	})
}

// CrashStates yields a newly booted machine for each distinct state that a power cut now could
// leave, starting with the one in which nothing unsynced survives. It does not disturb m. In the
// weak profiles their number is exponential in the unsynced changes.
func (m *Machine) CrashStates() iter.Seq[*Machine] {
	frozen := m.Clone()
	return func(yield func(*Machine) bool) {
		type digit struct{ value, base int }
		var odometer []digit
		seen := map[Fingerprint]bool{}
		for {
			state, depth := frozen.Clone(), 0
			state.cut(func(n int) int {
				if depth == len(odometer) {
					odometer = append(odometer, digit{0, n})
				}
				depth++
				return odometer[depth-1].value
			})
			if id := state.Fingerprint(); !seen[id] {
				seen[id] = true
				if !yield(state) {
					return
				}
			}
			for depth > 0 && odometer[depth-1].value == odometer[depth-1].base-1 {
				depth--
			}
			if depth == 0 {
				return
			}
			odometer = odometer[:depth]
			odometer[depth-1].value++
		}
	}
}

func (m *Machine) cut(choose chooser) {
	for len(m.processes) > 0 {
		m.processes[0].kill()
	}
	m.persist(m.survivors(choose))
	m.pending = nil
	if ambiguous := m.mount(slices.All); ambiguous && choose(2) == 1 {
		m.mount(slices.Backward)
	}
	for i, n := range m.nodes {
		if n == nil || n.links == 0 {
			m.nodes[i] = nil
			continue
		}
		n.attrs, n.diskEntries = n.diskAttrs, n.entries
		n.data = n.survivingData(choose)
		n.diskBehind = false
		n.syncData()
		if m.config.Profile == WeakUnchecked {
			n.links = 1
		}
	}
	m.tick()
	m.boots, m.wall, m.uptime = m.boots+1, m.wall.Add(rebootTime), uptimeAtBoot
}

func (m *Machine) survivors(choose chooser) []bool {
	if m.config.Profile.journaled() {
		return m.prefix(choose(len(m.pending) + 1))
	}
	chosen := make([]bool, len(m.pending))
	for i := range m.pending {
		c, possible := &m.pending[i], true
		for j := range i {
			possible = possible && (chosen[j] || !c.waitsFor(&m.pending[j]))
		}
		chosen[i] = possible && (c.due || choose(2) == 1)
	}
	return chosen
}

// mount rebuilds the tree from the disk. A directory with two names keeps the one that is met
// first, as under e2fsck; mount reports whether there was one.
func (m *Machine) mount(order func(listing) iter.Seq2[int, entry]) (ambiguous bool) {
	for _, n := range m.nodes {
		if n != nil {
			n.links = 0
		}
	}
	var visit func(dir *node)
	visit = func(dir *node) {
		dir.entries = dir.diskEntries
		for _, e := range order(dir.diskEntries) {
			child := m.nodes[e.inode]
			if child.isDir && child.links > 0 {
				dir.entries, ambiguous = dir.entries.with(e.name, 0), true
				continue
			}
			child.links, child.parent = child.links+1, dir.inode
			visit(child)
		}
	}
	m.nodes[rootInode].links = 1
	visit(m.nodes[rootInode])
	return ambiguous
}

func (n *node) survivingData(choose chooser) []byte {
	if bytes.Equal(n.data, n.diskData) {
		return n.data
	}
	switch choose(4) {
	case 0:
		return n.diskData
	case 1:
		return n.data
	case 2: // the new size, without the new bytes
		return resized(n.diskData, len(n.data))
	default: // torn half way
		torn := resized(n.diskData, max(len(n.diskData), len(n.data)/2))
		copy(torn, n.data[:len(n.data)/2])
		return torn
	}
}
