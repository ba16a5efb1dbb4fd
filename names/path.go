package names

import (
	"encoding/hex"
	"strings"
)

// A Path locates a file from the queue's root. Dir is empty for a file in the root itself.
type Path struct{ Dir, File string }

// String joins the two parts with a slash.
func (p Path) String() string {
	if p.Dir == "" {
		return p.File
	}
	return p.Dir + "/" + p.File
}

// SplitPath splits a relative path at its last slash. It neither cleans nor checks it:
// pass a path from outside to [Layout.Parse] before using it.
func SplitPath(path string) Path {
	slash := strings.LastIndexByte(path, '/')
	return Path{Dir: path[:max(slash, 0)], File: path[slash+1:]}
}

// A Shard is one of the directories over which a state's jobs are spread.
type Shard uint16

// String returns the directory's name: 4 hex digits.
func (s Shard) String() string { return string(appendHex(make([]byte, 0, 4), uint64(s), 2)) }

// ParseShard reads a shard directory's name.
func ParseShard(name string) (Shard, bool) {
	n, ok := parseNumber(name, 2)
	return Shard(n), ok
}

// A Bucket is a span of time, counted in widths from the start of its clock.
type Bucket uint64

// String returns the directory's name: 16 hex digits.
func (b Bucket) String() string { return string(appendHex(make([]byte, 0, 16), uint64(b), 8)) }

// ParseBucket reads a bucket directory's name.
func ParseBucket(name string) (Bucket, bool) {
	n, ok := parseNumber(name, 8)
	return Bucket(n), ok
}

func parseNumber(name string, size int) (uint64, bool) {
	s := scanner{rest: name}
	if n := s.number("", size); s.done("") {
		return n, true
	}
	return 0, false
}

// TempDir returns the directory in which this boot stages new jobs for a shard.
func TempDir(boot BootID, shard Shard) string {
	dir := boot.appendDashed(append(make([]byte, 0, maxDir), "tmp/"...))
	return string(appendHex(append(dir, '/'), uint64(shard), 2))
}

// TempFile returns the name of a file staged at the given CLOCK_BOOTTIME nanosecond.
func TempFile(boottime uint64, random [16]byte) string {
	file := append(appendHex(make([]byte, 0, maxFile), boottime, 8), '.')
	return string(append(hex.AppendEncode(file, random[:]), ".tmp"...))
}

// ParseTempFile is the inverse of [TempFile].
func ParseTempFile(file string) (boottime uint64, random [16]byte, ok bool) {
	s := scanner{rest: file}
	boottime = s.number("", 8)
	s.bytes(".", random[:])
	if !s.done(".tmp") {
		return 0, [16]byte{}, false
	}
	return boottime, random, true
}

// QuarantinePath returns where a file is set aside.
func QuarantinePath(id QuarantineID, reason QuarantineReason) Path {
	file := hex.AppendEncode(append(make([]byte, 0, maxFile), 'q'), id[:])
	file = appendHex(append(file, ".x"...), uint64(reason), 2)
	return Path{Dir: Quarantine.Dir(), File: string(append(file, ".raw"...))}
}

// ParseQuarantineFile reads the File of a [QuarantinePath].
func ParseQuarantineFile(file string) (QuarantineID, QuarantineReason, bool) {
	var id QuarantineID
	s := scanner{rest: file}
	s.bytes("q", id[:])
	reason := QuarantineReason(s.number(".x", 2))
	if !s.done(".raw") {
		return QuarantineID{}, 0, false
	}
	return id, reason, true
}
