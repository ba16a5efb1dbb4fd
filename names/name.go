package names

import "encoding/hex"

// A Name is everything that a job's path says about it. Fields of other states are zero.
type Name struct {
	State       State
	ID          JobID
	Generation  uint64 // transitions so far
	Attempt     uint32 // claims so far
	MaxAttempts uint32

	Boot         BootID // leased: the boot in which it was claimed
	BootDeadline uint64 // leased: when it expires, in CLOCK_BOOTTIME ns
	WallDeadline uint64 // leased: the same in Unix ns, for people to read
	Token        Token  // leased and receipt

	NotBefore uint64     // delayed: Unix ns
	Reason    DeadReason // dead
	Bucket    Bucket     // dead and receipt: the terminal bucket
}

// Room for the longest directory and file name, both a lease's, so that they are built on the stack.
const (
	maxDir  = 80
	maxFile = 208
)

// tagSize is in bytes; the name has twice as many digits.
const tagSize = 8

// ParseFile reads a job's file name by its grammar alone, without hashing or allocating.
// Bucket stays 0, and so does Boot for a lease of the older layout that does not name its boot.
// Only [Layout.Parse] shows that the name belongs to a queue.
func ParseFile(file string) (Name, bool) {
	var f parsedFile
	if !f.parse(file) {
		return Name{}, false
	}
	return f.Name, true
}

type parsedFile struct {
	Name
	stem     string
	tag      [tagSize]byte
	bootless bool // a lease without the .o field
}

func (f *parsedFile) parse(file string) bool {
	s := scanner{rest: file}
	s.bytes("", f.ID[:])
	f.Generation = s.number(".g", 8)
	f.Attempt = uint32(s.number(".a", 4))
	f.MaxAttempts = uint32(s.number(".m", 4))
	switch {
	case s.skip(".o"):
		s.bytes("", f.Boot[:])
		f.parseLease(&s, ".b")
	case s.skip(".b"):
		f.bootless = true
		f.parseLease(&s, "")
	case s.skip(".d"):
		f.State, f.NotBefore = Delayed, s.number("", 8)
	case s.skip(".x"):
		f.State, f.Reason = Dead, DeadReason(s.number("", 2))
	case s.skip(".t"):
		f.State = Receipt
		s.bytes("", f.Token[:])
	default:
		f.State = Ready
	}
	f.stem = file[:len(file)-len(s.rest)]
	s.bytes(".k", f.tag[:])
	return s.done(f.State.suffix())
}

func (f *parsedFile) parseLease(s *scanner, prefix string) {
	f.State = Leased
	f.BootDeadline = s.number(prefix, 8)
	f.WallDeadline = s.number(".w", 8)
	s.bytes(".t", f.Token[:])
}

func (s State) suffix() string {
	if s == Receipt {
		return ".rct"
	}
	return ".sqj"
}

// appendStem appends the file name up to its tag.
func (n *Name) appendStem(dst []byte) []byte {
	dst = hex.AppendEncode(dst, n.ID[:])
	dst = appendHex(append(dst, ".g"...), n.Generation, 8)
	dst = appendHex(append(dst, ".a"...), uint64(n.Attempt), 4)
	dst = appendHex(append(dst, ".m"...), uint64(n.MaxAttempts), 4)
	switch n.State {
	case Leased:
		dst = hex.AppendEncode(append(dst, ".o"...), n.Boot[:])
		dst = appendHex(append(dst, ".b"...), n.BootDeadline, 8)
		dst = appendHex(append(dst, ".w"...), n.WallDeadline, 8)
		fallthrough
	case Receipt:
		dst = hex.AppendEncode(append(dst, ".t"...), n.Token[:])
	case Delayed:
		dst = appendHex(append(dst, ".d"...), n.NotBefore, 8)
	case Dead:
		dst = appendHex(append(dst, ".x"...), uint64(n.Reason), 2)
	}
	return dst
}
