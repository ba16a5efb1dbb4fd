package coord

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"
	"unicode/utf8"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/format"
)

const (
	maxName = 255
	// maxKeyTTL is how long the original keeps a receipt, which is the evidence of an ack.
	maxKeyTTL = 7 * 24 * time.Hour
	// maxLimit keeps a claim cheap, since it looks at every holder.
	maxLimit = 1000

	keyField    = "steadq.key"
	uniqueField = "steadq.unique"
	ttlField    = "steadq.key_ttl"
	groupField  = "steadq.group"
	afterField  = "steadq.after"
	limitKey    = "steadq.limit_key"
	limitField  = "steadq.limit"
)

// Ties is what binds a job to others. It is stored in the job's metadata, so every record can be
// rebuilt from the job files.
type Ties struct {
	Key      string
	Unique   bool // the key is the payload's digest
	KeyTTL   time.Duration
	Group    string
	After    string
	LimitKey string
	Limit    int
}

func (t Ties) keyed() bool { return t.Key != "" || t.Unique }

// NeedsIntent reports whether putting the job also writes a record.
func (t Ties) NeedsIntent() bool { return t.keyed() || t.Group != "" || t.After != "" }

// Validate checks the limits.
func (t Ties) Validate() error {
	switch longest := max(len(t.Key), len(t.Group), len(t.After), len(t.LimitKey)); {
	case longest > maxName:
		return errs.New(errs.ErrInvalid, "a key or group name may have %d bytes, not %d; use a digest of it", maxName, longest)
	case t.Key != "" && t.Unique:
		return errs.New(errs.ErrInvalid, "a unique job has its payload as its key, so it cannot have another; give one of them")
	case t.KeyTTL > maxKeyTTL:
		return errs.New(errs.ErrInvalid, "a key may outlive its ack by 7 days, not %v", t.KeyTTL)
	case t.KeyTTL != 0 && !t.keyed():
		return errs.New(errs.ErrInvalid, "a key's time to live needs a key")
	case t.Limit != 0 && t.LimitKey == "":
		return errs.New(errs.ErrInvalid, "a concurrency limit needs a limit key")
	case t.LimitKey != "" && (t.Limit < 1 || t.Limit > maxLimit):
		return errs.New(errs.ErrInvalid, "a concurrency limit is from 1 to %d, not %d", maxLimit, t.Limit)
	}
	return nil
}

// AddTo writes the ties into metadata.
func (t Ties) AddTo(metadata format.Metadata) {
	for field, text := range map[string]string{keyField: t.Key, groupField: t.Group, afterField: t.After, limitKey: t.LimitKey} {
		if !utf8.ValidString(text) {
			metadata[field] = format.Bytes([]byte(text))
		} else if text != "" {
			metadata[field] = format.Text(text)
		}
	}
	if t.Unique {
		metadata[uniqueField] = format.Bool(true)
	}
	if t.keyed() {
		metadata[ttlField] = format.Int(int64(t.KeyTTL))
	}
	if t.LimitKey != "" {
		metadata[limitField] = format.Int(int64(t.Limit))
	}
}

// TiesOf reads them back.
func TiesOf(metadata format.Metadata) Ties {
	if len(metadata) == 0 {
		return Ties{}
	}
	text := func(field string) string {
		if raw, ok := metadata[field].Bytes(); ok {
			return string(raw)
		}
		text, _ := metadata[field].Text()
		return text
	}
	t := Ties{Key: text(keyField), Group: text(groupField), After: text(afterField), LimitKey: text(limitKey)}
	t.Unique, _ = metadata[uniqueField].Bool()
	ttl, _ := metadata[ttlField].Int()
	t.KeyTTL = time.Duration(ttl)
	if limit, _ := metadata[limitField].Int(); t.LimitKey != "" {
		t.Limit = int(max(limit, 1))
	}
	return t
}

// hash stands for a user's text in a path. Its first letter says what kind of text.
type hash string

const (
	keyKind    = "k"
	uniqueKind = "u"
	groupKind  = "g"
	limitKind  = "l"
	hashBytes  = 16
)

func hashOf(kind, text string) hash {
	sum := sha256.Sum256([]byte("SteadQ-1-" + kind + "\x00" + text))
	return hash(kind + hex.EncodeToString(sum[:hashBytes]))
}

func parseHash(name string) (hash, bool) {
	raw, err := hex.DecodeString(name[min(len(name), 1):])
	return hash(name), err == nil && len(raw) == hashBytes
}

func (h hash) kind() string { return string(h[:1]) }

func (h hash) number() uint64 {
	raw, _ := hex.DecodeString(string(h[1:]))
	return binary.BigEndian.Uint64(raw)
}

func (h hash) parkTime() uint64 { return catalog.ParkTime(h.number()) }

// key returns "" for a job that has none.
func (t Ties) key(payload format.Digest) hash {
	switch {
	case t.Unique:
		return hashOf(uniqueKind, string(payload[:]))
	case t.Key != "":
		return hashOf(keyKind, t.Key)
	}
	return ""
}

// condition returns what a parked job with these ties waits for, or "" if it is neither of them.
func (t Ties) condition(notBefore uint64) hash {
	for _, h := range []hash{hashOf(groupKind, t.After), hashOf(limitKind, t.LimitKey)} {
		if h.parkTime() == notBefore {
			return h
		}
	}
	return ""
}

// WaitsForGroup tells the two kinds of parked job apart.
func (t Ties) WaitsForGroup(notBefore uint64) bool {
	return t.After != "" && hashOf(groupKind, t.After).parkTime() == notBefore
}
