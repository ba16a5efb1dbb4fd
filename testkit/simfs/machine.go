// Package simfs is a Linux machine in memory, behind the kernel seam. It keeps what processes see
// apart from what is on disk, so that a test can cut the power at any point and look at every state
// the disk may be in. The same seed and the same calls give the same results.
//
// It has one filesystem, rooted at "/", with no symbolic links and no permission checks.
package simfs

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

// Profile says in what order unsynced changes may reach the disk.
type Profile string

const (
	// Ordered is a journal: changes to names and attributes survive as a prefix, and a rename is
	// atomic. An fsync forces that prefix only as far as the last change to its own inode.
	Ordered Profile = "ordered"
	// XFS is Ordered, and says so, so that a queue syncs one directory for each rename.
	XFS Profile = "xfs"
	// Ext4 is XFS, and data that AwaitWriteback has waited for takes its place in the prefix too. In every other
	// profile that call promises nothing.
	Ext4 Profile = "ext4"
	// Weak has no journal: each name survives on its own, so a rename can leave both. The old name
	// is lost without the new only when the operation that renamed syncs the source first (see
	// [Process.SetOperation]). Link counts are right after a cut, as e2fsck leaves them.
	Weak Profile = "weak"
	// WeakUnchecked is Weak without e2fsck: a file with two names has a link count of 1, and
	// unlinking either destroys it.
	WeakUnchecked Profile = "weak-unchecked"
)

func (p Profile) journaled() bool { return p == Ordered || p == XFS || p == Ext4 }

// Traits returns what [Process.Traits] does on a machine with this profile.
func (p Profile) Traits() []string {
	switch p {
	case XFS:
		return []string{"xfs"}
	case Ext4:
		return []string{"ext4", "internal_journal", "data=ordered", "barrier", "readable_features"}
	}
	return nil
}

// Config describes a machine. The zero value is usable.
type Config struct {
	Profile   Profile // default Ordered
	Seed      uint64
	DirChunk  int // entries that one ReadDir returns; default 3
	MaxEvents int // events that a watcher holds before it overflows; default 16384
	FileLimit int // descriptors for each process; default 1024
	// Blocks makes each file take whole blocks of 4 KiB, and each directory one, as on ext4.
	Blocks bool
}

// Machine is a disk, its cache, its clocks and its processes. It is safe for many goroutines.
type Machine struct {
	mu     sync.Mutex
	config Config

	nodes   []*node  // by inode number; nil once a power cut has shown one to be unreachable
	pending []change // not on disk for certain, oldest first
	lastSeq uint64

	maxBytes, maxInodes int64

	boots, started uint64
	processes      []*Process
	watchers       []*watcher

	wall   time.Time
	uptime time.Duration
	ticked time.Time // package time's reading when wall and uptime were last right
}

const (
	rootInode    inode = 1
	uptimeAtBoot       = 5 * time.Second
	rebootTime         = 2 * time.Second
)

// New returns a machine with an empty root directory. Its clocks run at the pace of package time,
// and so are virtual inside testing/synctest.
func New(config Config) *Machine {
	config.Profile = cmp.Or(config.Profile, Ordered)
	config.DirChunk = cmp.Or(config.DirChunk, 3)
	config.MaxEvents = cmp.Or(config.MaxEvents, 16384)
	config.FileLimit = cmp.Or(config.FileLimit, 1024)
	m := &Machine{
		config: config,
		nodes:  []*node{nil},
		wall:   time.Date(2030, 1, 1, 0, 0, 1, 0, time.UTC),
		uptime: uptimeAtBoot,
		ticked: time.Now().Round(0),
	}
	m.newNode(true, attributes{perm: 0o755, uid: userID, gid: userID}).links = 1
	return m
}

// Profile returns the machine's profile.
func (m *Machine) Profile() Profile { return m.config.Profile }

// Clone returns an independent copy, unsynced state included, in which no process is running.
// File contents are shared until written.
func (m *Machine) Clone() *Machine {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.clone()
}

func (m *Machine) clone() *Machine {
	c := &Machine{
		config: m.config, nodes: make([]*node, len(m.nodes)), pending: slices.Clone(m.pending), lastSeq: m.lastSeq,
		maxBytes: m.maxBytes, maxInodes: m.maxInodes, boots: m.boots, started: m.started,
		wall: m.wall, uptime: m.uptime, ticked: m.ticked,
	}
	for i, n := range m.nodes {
		if n != nil {
			c.nodes[i] = n.clone()
		}
	}
	c.tick()
	return c
}

// SetLimits bounds the bytes in files and the number of inodes, beyond which calls fail with
// ENOSPC. Zero lifts a limit.
func (m *Machine) SetLimits(bytes, inodes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.maxBytes, m.maxInodes = bytes, inodes
}

// Usage returns what counts against the limits.
func (m *Machine) Usage() (bytes, inodes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.usage()
}

func (m *Machine) usage() (bytes, inodes int64) {
	for _, n := range m.nodes {
		if n != nil && (n.links > 0 || n.opens > 0) {
			bytes, inodes = bytes+m.footprint(n), inodes+1
		}
	}
	return bytes, inodes
}

// footprint returns the bytes that a file or directory takes.
func (m *Machine) footprint(n *node) int64 {
	switch size := int64(len(n.data)); {
	case !m.config.Blocks:
		return size
	case n.isDir:
		return blockSize
	default:
		return (size + blockSize - 1) / blockSize * blockSize
	}
}

// room returns how many more bytes can be taken.
func (m *Machine) room() int64 {
	if m.maxBytes == 0 {
		return math.MaxInt32
	}
	used, _ := m.usage()
	free := max(m.maxBytes-used, 0)
	if m.config.Blocks {
		return free / blockSize * blockSize
	}
	return free
}

// tick never goes back, so that a machine can be carried into a synctest bubble, whose time starts in 2000.
func (m *Machine) tick() {
	now := time.Now().Round(0)
	m.pass(max(now.Sub(m.ticked), 0))
	m.ticked = now
}

func (m *Machine) pass(d time.Duration) { m.wall, m.uptime = m.wall.Add(d), m.uptime+d }

// Advance moves both clocks forward, as a suspend does.
func (m *Machine) Advance(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pass(d)
}

// SetWall sets the wall clock alone.
func (m *Machine) SetWall(t time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tick()
	m.wall = t
}

// Now reads the wall clock.
func (m *Machine) Now() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tick()
	return m.wall
}

// Boottime reads the time since boot.
func (m *Machine) Boottime() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tick()
	return m.uptime
}

func (m *Machine) bootID() string {
	r := rand.NewPCG(m.config.Seed, ^m.boots)
	hex := fmt.Sprintf("%016x%016x", r.Uint64(), r.Uint64())
	return hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:]
}
