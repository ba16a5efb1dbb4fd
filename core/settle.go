package core

import (
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/settings"
)

// Ack verifies the job once more and marks it done. Repeating it succeeds for as long as its receipt
// is kept, so after an unknown outcome it is safe to reopen and ack again.
func (l *Lease) Ack() error { return l.settle(engine.Settlement{Kind: engine.Ack}) }

// Retry ends this attempt and makes the job ready again, in its old place. If it has no attempt
// left, this and the other forms of retry make it dead.
func (l *Lease) Retry() error { return l.RetryAfter(0) }

// RetryAfter is Retry, but holds the job back for a time.
func (l *Lease) RetryAfter(delay time.Duration) error {
	return l.settle(engine.Settlement{Kind: engine.Retry, Delay: delay})
}

// RetryAt is Retry, but holds the job back until a time, which as in [JobOptions] is at most in 2554.
func (l *Lease) RetryAt(t time.Time) error {
	return l.settle(engine.Settlement{Kind: engine.Retry, At: t})
}

// RetryBackoff is Retry, but holds the job back for longer with each attempt.
func (l *Lease) RetryBackoff(policy Backoff) error {
	return l.settle(engine.Settlement{Kind: engine.Retry, Backoff: new(settings.Backoff(policy))})
}

// Bury makes the job dead, whatever attempts it has left.
func (l *Lease) Bury(reason DeadReason) error {
	return l.settle(engine.Settlement{Kind: engine.Bury, Reason: reason})
}

// Release hands the job back as if it had not been leased: it is ready, and the attempt does not count.
func (l *Lease) Release() error { return l.settle(engine.Settlement{Kind: engine.Release}) }

// Snooze is Release, but holds the job back for a time.
func (l *Lease) Snooze(delay time.Duration) error {
	return l.settle(engine.Settlement{Kind: engine.Release, Delay: delay})
}

// Renew makes the lease end a duration from now, with the limits and default of [Queue.Lease].
func (l *Lease) Renew(duration time.Duration) error {
	return l.settle(engine.Settlement{Kind: engine.Renew, Duration: duration})
}

func (l *Lease) settle(how engine.Settlement) error { return publicError(l.lease.Settle(how).Err) }

// Backoff makes the wait before a retry double with each attempt. Each wait is drawn from the upper
// half of its range, so that jobs which failed together do not come back together.
type Backoff struct {
	Base time.Duration // the first wait. Default: the queue's, or 1 s. A negative one means no wait
	Max  time.Duration // the longest. Default: the queue's, or 5 min
}
