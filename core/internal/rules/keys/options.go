package keys

import (
	"cmp"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/format"
)

const (
	// DefaultTTL is how long a key outlives its ack, unless the job says otherwise.
	DefaultTTL = 5 * time.Minute
	// maxTTL is how long the original keeps a receipt, which may be the only evidence of an ack.
	maxTTL = 7 * 24 * time.Hour

	keyField    = "steadq.key"
	uniqueField = "steadq.unique"
	untilField  = "steadq.key_until"
	ttlField    = "steadq.key_ttl"

	keyKind    rule.Kind = 'k'
	uniqueKind rule.Kind = 'u'
)

// UntilLeased is the one value of Options.Until, which is otherwise empty.
const UntilLeased = "leased"

// Options are those of core.JobOptions, which documents them.
type Options struct {
	Key    string
	Unique bool
	TTL    time.Duration // 0 for the default, and negative for none
	Until  string
}

func (o Options) keyed() bool { return o.Key != "" || o.Unique }

// AddTo checks the options, and writes them into a job's metadata.
func (o Options) AddTo(metadata format.Metadata) error {
	switch {
	case o.Key != "" && o.Unique:
		const both = "a unique job has its payload as its key, so it cannot have another; give one of them"
		return errs.New(errs.ErrInvalid, both)
	case o.TTL > maxTTL:
		return errs.New(errs.ErrInvalid, "a key may outlive its ack by 7 days, not %v", o.TTL)
	case o.TTL != 0 && !o.keyed():
		return errs.New(errs.ErrInvalid, "a key's time to live needs a key")
	case o.Until != "" && o.Until != UntilLeased:
		return errs.New(errs.ErrInvalid, "a key can be held until %q, not until %q", UntilLeased, o.Until)
	case o.Until != "" && (!o.keyed() || o.TTL > 0):
		return errs.New(errs.ErrInvalid, "to hold a key until the job is leased, give a key and no time to live")
	case !o.keyed():
		return nil
	case o.Unique:
		metadata[uniqueField] = format.Bool(true)
	}
	rule.SetName(metadata, keyField, o.Key)
	if o.Until != "" {
		metadata[untilField], o.TTL = format.Text(o.Until), -1
	}
	metadata[ttlField] = format.Int(int64(max(cmp.Or(o.TTL, DefaultTTL), 0)))
	return rule.CheckName(o.Key)
}

// Of reads them back.
func Of(metadata format.Metadata) Options {
	o := Options{Key: rule.Name(metadata, keyField)}
	o.Until, _ = metadata[untilField].Text()
	o.Unique, _ = metadata[uniqueField].Bool()
	if ttl, _ := metadata[ttlField].Int(); o.keyed() {
		o.TTL = cmp.Or(time.Duration(ttl), -1)
	}
	return o
}

func keyOf(job rule.Job) (key rule.Subject, keyed bool) {
	switch o := Of(job.Extension.Metadata); {
	case o.Unique:
		return uniqueKind.Of(string(job.Header.PayloadDigest[:])), true
	case o.Key != "":
		return keyKind.Of(o.Key), true
	}
	return "", false
}
