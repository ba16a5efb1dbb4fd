package main

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

const shards = 64

// bare makes the system calls that the contract needs and no others. Each caller knows its own jobs,
// so nothing is listed, ordered or raced for.
type bare struct {
	tmp             *bareDir
	ready, receipts [shards]*bareDir
	issued          atomic.Uint64
	// What the filesystem allows a queue, it allows the floor.
	skipsSource, syncsLate bool
}

// sequenceIn returns the name of the sequence that a queue in dir would use.
func sequenceIn(dir string) string {
	diagnoses, _ := core.Doctor(dir, nil) // it also answers for a filesystem that it objects to
	i := slices.IndexFunc(diagnoses, func(d core.Diagnosis) bool { return d.Name == "sequence" })
	return strings.Fields(diagnoses[i].Value)[0]
}

// fsync is the queue's own, or the Go scheduler would hold the baselines back.
func fsync(fd int) error { return fslinux.Kernel().Sync(fslinux.FD(fd)) }

type bareDir struct {
	fd               int
	mu               sync.Mutex
	turn             *sync.Cond
	started, covered uint64
}

func newBareDir(path string) *bareDir {
	check(unix.Mkdir(path, 0o700))
	d := &bareDir{fd: must(unix.Open(path, unix.O_DIRECTORY|unix.O_CLOEXEC, 0))}
	d.turn = sync.NewCond(&d.mu)
	check(fsync(d.fd))
	return d
}

// share waits for an fsync that starts after the call.
func (d *bareDir) share() { d.await(d.next()) }

// next returns the number of the next fsync to start.
func (d *bareDir) next() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.started + 1
}

func (d *bareDir) await(needed uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.covered < needed {
		if d.started > d.covered {
			d.turn.Wait()
			continue
		}
		d.started++
		d.mu.Unlock()
		err := fsync(d.fd)
		d.mu.Lock()
		d.covered = d.started
		d.turn.Broadcast()
		check(err)
	}
}

func bareRate(callers, size int, cycle func(b *bare, size int)) float64 {
	dir := scratch()
	sequence := sequenceIn(dir)
	b := &bare{tmp: newBareDir(dir + "/tmp"), skipsSource: sequence != "full", syncsLate: sequence == "one-commit"}
	defer unix.Close(b.tmp.fd)
	for i := range shards {
		b.ready[i], b.receipts[i] = newBareDir(fmt.Sprint(dir, "/ready", i)), newBareDir(fmt.Sprint(dir, "/receipts", i))
		defer unix.Close(b.ready[i].fd)
		defer unix.Close(b.receipts[i].fd)
	}
	return rate(callers, *sample, func() func() int { return func() int { cycle(b, size); return size } })
}

var jobFile = make([]byte, 156+len(payload))

// Names are as long as real ones, since that decides how many fit in a directory's block.
func readyName(n uint64) string   { return fmt.Sprintf("%092x", n) }
func leasedName(n uint64) string  { return fmt.Sprintf("%0196x", n) }
func receiptName(n uint64) string { return fmt.Sprintf("%0126x", n) }

func write(fd int) {
	sha256.Sum256(jobFile)
	must(unix.Write(fd, jobFile))
}

func verifyAndRename(from *bareDir, old string, to *bareDir, name string) {
	var data [512]byte
	fd := must(unix.Openat(from.fd, old, unix.O_CLOEXEC|unix.O_NOATIME, 0))
	sha256.Sum256(data[:must(unix.Read(fd, data[:]))])
	check(unix.Close(fd))
	check(unix.Renameat2(from.fd, old, to.fd, name, unix.RENAME_NOREPLACE))
}

// serial is the original's sequence: random shards, and one fsync after another. A batch syncs each
// directory that it touched once.
func (b *bare) serial(size int) {
	last, shardOf, touched := b.issued.Add(uint64(size)), make([]int, size), map[int]bool{}
	each := func(dirs *[shards]*bareDir) {
		for shard := range touched {
			check(fsync(dirs[shard].fd))
		}
	}
	for i := range shardOf {
		shardOf[i] = rand.IntN(shards)
		touched[shardOf[i]] = true
		fd := must(unix.Openat(b.ready[shardOf[i]].fd, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600))
		write(fd)
		check(fsync(fd))
		check(unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(fd),
			b.ready[shardOf[i]].fd, readyName(last-uint64(i)), unix.AT_SYMLINK_FOLLOW))
		check(unix.Close(fd))
	}
	each(&b.ready)
	for i, shard := range shardOf {
		verifyAndRename(b.ready[shard], readyName(last-uint64(i)), b.ready[shard], leasedName(last-uint64(i)))
	}
	each(&b.ready)
	for i, shard := range shardOf {
		verifyAndRename(b.ready[shard], leasedName(last-uint64(i)), b.receipts[shard], receiptName(last-uint64(i)))
	}
	each(&b.receipts)
	each(&b.ready)
}

// floor is the best safe strategy that we know: neighbours in one shard, write-back started early,
// files synced side by side, and directory barriers shared among callers, in the sequence that suits the filesystem.
func (b *bare) floor(size int) {
	last, parallel := b.issued.Add(uint64(size)), fslinux.Kernel().Parallel
	ready, receipts := b.ready[last/256%shards], b.receipts[last/256%shards]
	fds := make([]int, size)
	for i := range fds {
		fds[i] = must(unix.Openat(b.tmp.fd, readyName(last-uint64(i)),
			unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600))
		if write(fds[i]); size > 1 {
			check(unix.SyncFileRange(fds[i], 0, 0, unix.SYNC_FILE_RANGE_WRITE))
		}
	}
	syncFile := func(i int) {
		check(fsync(fds[i]))
		check(unix.Close(fds[i]))
	}
	late := b.syncsLate && size == 1
	if late {
		check(fslinux.Kernel().AwaitWriteback(fslinux.FD(fds[0])))
	} else {
		parallel(size, syncFile)
	}
	for i := range uint64(size) {
		check(unix.Renameat2(b.tmp.fd, readyName(last-i), ready.fd, readyName(last-i), unix.RENAME_NOREPLACE))
	}
	switch {
	case late:
		covering := ready.next()
		syncFile(0)
		ready.await(covering)
	case b.skipsSource:
		ready.share()
	default:
		parallel(2, func(i int) { [...]*bareDir{ready, b.tmp}[i].share() })
	}
	for i := range uint64(size) {
		verifyAndRename(ready, readyName(last-i), ready, leasedName(last-i))
	}
	ready.share()
	for i := range uint64(size) {
		verifyAndRename(ready, leasedName(last-i), receipts, receiptName(last-i))
	}
	receipts.share()
	if !b.skipsSource {
		ready.share()
	}
}
