package names

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
)

// The errors of [Layout.Parse].
var (
	// ErrSyntax means that the file does not have a job's name at all.
	ErrSyntax = errors.New("not a job's file name")
	// ErrTag means that it has, but with the wrong tag, shard, bucket or directory,
	// or an attempt above its maximum.
	ErrTag = errors.New("job's file name does not match its tag or its place in this queue")
)

// A Layout holds the settings that decide a queue's paths. Its methods divide by the shard
// count and the widths, so none may be zero; those of a decoded FORMAT record never are.
type Layout struct {
	Queue  QueueID
	Shards uint32
	// The widths of the three kinds of bucket, in ns.
	LeaseWidth, DelayedWidth, TerminalWidth uint64
}

// Shard returns the shard that holds a job in every state.
func (l Layout) Shard(id JobID) Shard {
	input := append(make([]byte, 0, sha256.BlockSize), "SteadQ-1-shard\x00"...)
	sum := sha256.Sum256(append(append(input, l.Queue[:]...), id[:]...))
	return Shard(binary.BigEndian.Uint32(sum[:]) % l.Shards)
}

// DelayedBucket returns the bucket for a job due at notBefore, in Unix ns. It rounds up, so
// every job in bucket b is due by b × DelayedWidth.
func (l Layout) DelayedBucket(notBefore uint64) Bucket {
	if notBefore == 0 {
		return 0
	}
	return Bucket((notBefore-1)/l.DelayedWidth + 1)
}

// TerminalBucket returns the bucket for a job that dies or is acknowledged at wall, in Unix ns.
func (l Layout) TerminalBucket(wall uint64) Bucket { return Bucket(wall / l.TerminalWidth) }

// Path returns where the named job is. It ignores the fields of other states. A name in no
// state, or in Quarantine (see [QuarantinePath]), has the zero Path.
func (l Layout) Path(n Name) Path {
	if !n.State.valid() || n.State == Quarantine {
		return Path{}
	}
	shard := l.Shard(n.ID)
	path := l.appendDir(make([]byte, 0, maxDir+maxFile), &n, shard)
	split := len(path)
	path = n.appendStem(path)
	tag := sumTag(append(l.appendContext(make([]byte, 0, maxTagInput), &n, shard), path[split:]...))
	path = append(hex.AppendEncode(append(path, ".k"...), tag[:]), n.State.suffix()...)
	both := string(path) // one allocation serves the two parts
	return Path{Dir: both[:split], File: both[split:]}
}

// Parse reads a job's path and checks that it is exactly where this queue would put it.
// It returns [ErrSyntax] or [ErrTag] if not, and does not allocate.
//
// It also accepts a lease in the older leased/<boot>/<bucket>/<shard> directory, with or
// without the boot id in its file name. Only for those does [Layout.Path] not give p back,
// so rename a file from the path at which it was found.
func (l Layout) Parse(p Path) (Name, error) {
	var f parsedFile
	if !f.parse(p.File) {
		return Name{}, ErrSyntax
	}
	// Values are read loosely from the directory here; comparing it whole below checks them.
	dir := scanner{rest: p.Dir}
	older := f.State == Leased && dir.skip("leased/")
	if older && f.bootless {
		f.Boot = dir.boot("")
	}
	if (f.State == Dead || f.State == Receipt) && dir.skip(f.State.Dir()) {
		f.Bucket = Bucket(dir.number("/", 8))
	}

	shard := l.Shard(f.ID)
	want := make([]byte, 0, maxDir)
	if older {
		want = l.appendLeaseDir(want, &f.Name, shard)
	} else {
		want = l.appendDir(want, &f.Name, shard)
	}
	if string(want) != p.Dir || f.bootless && !older || f.Attempt > f.MaxAttempts {
		return Name{}, ErrTag
	}
	if f.tag != sumTag(append(l.appendContext(make([]byte, 0, maxTagInput), &f.Name, shard), f.stem...)) {
		return Name{}, ErrTag
	}
	return f.Name, nil
}

func (l Layout) appendDir(dst []byte, n *Name, shard Shard) []byte {
	dst = append(dst, n.State.Dir()...)
	if n.State == Ready || n.State == Leased {
		return appendHex(append(dst, '/'), uint64(shard), 2)
	}
	return l.appendBucketAndShard(dst, n, shard)
}

// appendLeaseDir appends a lease's directory in the older layout, which its tag still covers.
func (l Layout) appendLeaseDir(dst []byte, n *Name, shard Shard) []byte {
	return l.appendBucketAndShard(n.Boot.appendDashed(append(dst, "leased/"...)), n, shard)
}

func (l Layout) appendBucketAndShard(dst []byte, n *Name, shard Shard) []byte {
	dst = append(dst, '/')
	switch n.State {
	case Ready:
		dst = append(dst, '-')
	case Leased:
		dst = appendHex(dst, n.BootDeadline/l.LeaseWidth, 8)
	case Delayed:
		dst = appendHex(dst, uint64(l.DelayedBucket(n.NotBefore)), 8)
	default:
		dst = appendHex(dst, uint64(n.Bucket), 8)
	}
	return appendHex(append(dst, '/'), uint64(shard), 2)
}

const (
	tagDomain   = "SteadQ-1-name\x00"
	maxTagInput = len(tagDomain) + len(QueueID{}) + maxDir + maxFile
)

// appendContext appends all that the tag covers before the stem.
func (l Layout) appendContext(dst []byte, n *Name, shard Shard) []byte {
	dst = append(append(dst, tagDomain...), l.Queue[:]...)
	if n.State == Leased {
		dst = l.appendLeaseDir(dst, n, shard)
	} else {
		dst = l.appendBucketAndShard(append(append(dst, n.State.Dir()...), "/-"...), n, shard)
	}
	return append(dst, '/')
}

func sumTag(input []byte) [tagSize]byte {
	sum := sha256.Sum256(input)
	return [tagSize]byte(sum[:])
}
