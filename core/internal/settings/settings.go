// Package settings keeps what a queue remembers besides FORMAT: its defaults, its limits, and whether
// it is paused or draining. Every put and claim looks at them, at the price of one stat.
package settings

import (
	"cmp"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// What applies where neither the caller nor the queue has a value.
const (
	DefaultMaxAttempts = 3
	DefaultLease       = 30 * time.Second
	DefaultBackoff     = time.Second
	DefaultBackoffMax  = 5 * time.Minute
)

// The bounds of a lease.
const (
	MinLease = time.Second
	MaxLease = 7 * 24 * time.Hour
)

// Settings is the record. A zero field means the default.
type Settings struct {
	AllowUnsupportedFS bool `json:"allow_unsupported_fs,omitzero"`
	Volatile           bool `json:"volatile,omitzero"`

	// Coordinated is set once there may be an intent, a rule's record or a parked job.
	Coordinated bool `json:"coordinated,omitzero"`

	PausedUntil uint64 `json:"paused_until_ns,omitzero"` // against the machine's clock
	Draining    bool   `json:"draining,omitzero"`

	// Front has the paths of the ready jobs that go before all others, in order, with spaces between. It is
	// here because every claim looks here anyway. A path that is gone means nothing.
	Front string `json:"front,omitzero"`

	MaxAttempts      uint32        `json:"max_attempts,omitzero"`
	Lease            time.Duration `json:"lease_ns,omitzero"`
	Delay            time.Duration `json:"delay_ns,omitzero"`
	Backoff          time.Duration `json:"backoff_ns,omitzero"` // negative: retry at once
	BackoffMax       time.Duration `json:"backoff_max_ns,omitzero"`
	MaxPayload       int64         `json:"max_payload,omitzero"`
	ReceiptRetention time.Duration `json:"receipt_retention_ns,omitzero"`
	MaxReceipts      int64         `json:"max_receipts,omitzero"`
	MaxReceiptBytes  int64         `json:"max_receipt_bytes,omitzero"`
	MaxJobs          int64         `json:"max_jobs,omitzero"` // only with Guarded

	Rate Rate `json:"rate,omitzero"`

	// Guarded is set for good by the first use of a feature whose promise release 1 would break. The
	// record then has version 2, which that release refuses.
	Guarded bool `json:"guarded,omitzero"`
}

// Rate is so many claims in any window of time.
type Rate struct {
	Count int           `json:"count"`
	Per   time.Duration `json:"per_ns"`
}

// Paused reports whether claims are stopped at this time.
func (s Settings) Paused(now time.Time) bool { return wall.Nanos(now) < s.PausedUntil }

// FrontJobs returns the paths in Front.
func (s Settings) FrontJobs() (paths []names.Path) {
	for text := range strings.FieldsSeq(s.Front) {
		path := names.SplitPath(text)
		name, isJob := names.ParseFile(path.File)
		_, inShard := names.ParseShard(strings.TrimPrefix(path.Dir, "ready/"))
		if isJob && inShard && name.State == names.Ready {
			paths = append(paths, path)
		}
	}
	return paths
}

// LeaseDuration returns how long a lease lasts for a caller that has asked for so long, or for 0.
func (s Settings) LeaseDuration(asked time.Duration) (time.Duration, error) {
	duration := cmp.Or(asked, s.Lease, DefaultLease)
	if duration < MinLease || duration > MaxLease {
		return 0, errs.New(errs.ErrInvalid, "a lease lasts from 1 s to 7 days, not %v", duration)
	}
	return duration, nil
}

// Backoff is the first wait before a retry, and the longest.
type Backoff struct{ Base, Max time.Duration }

// BackoffFor completes what a caller has asked for.
func (s Settings) BackoffFor(asked Backoff) Backoff {
	base := cmp.Or(asked.Base, s.Backoff, DefaultBackoff)
	return Backoff{base, cmp.Or(asked.Max, s.BackoffMax, max(base, DefaultBackoffMax))}
}

// PayloadLimit returns the lower of the queue's own limit and that of its format.
func (s Settings) PayloadLimit(layout format.Queue) uint64 {
	return min(layout.MaxPayload, cmp.Or(uint64(s.MaxPayload), layout.MaxPayload))
}
