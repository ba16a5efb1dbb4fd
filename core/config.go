package core

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/backlog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/receipts"
	"github.com/steadq-go/steadq/core/internal/rules/rates"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
)

// Config holds a queue's defaults and limits, for all of its users. Zero means the default.
type Config struct {
	MaxAttempts uint32        // of a job that sets none. Default 3
	Lease       time.Duration // for a caller that asks for none. Default 30 s, or 1 min under Work
	Delay       time.Duration // of a job that sets none
	Backoff     Backoff
	MaxPayload  int64 // bytes. Default 2^40 - 1

	// A receipt goes when it is older than ReceiptRetention or, oldest first, over either cap. None goes
	// in its first minute unless the disk is full.
	ReceiptRetention time.Duration // Default 7 days
	MaxReceipts      int64         // Default 100,000
	MaxReceiptBytes  int64         // Default 1 GiB, with their results and logs

	MaxResult int64 // bytes. Default 64 MiB
	MaxLog    int64 // bytes that are kept of each attempt, up to 1 TiB. Default 1 MiB

	// MaxJobs makes a put fail with [ErrFull] while so many jobs are waiting or leased. Default: no cap.
	// Setting it raises [Queue.MinRelease] to 2.
	MaxJobs int64
	// Rate bounds the claims of all consumers together. Default: no bound. Setting it does so too.
	Rate Rate

	// FullBarriers runs every fsync, even those that the filesystem is known to make redundant.
	FullBarriers bool
}

func configOf(s settings.Settings, output attachments.Limits, full bool) Config {
	return Config{
		s.MaxAttempts, s.Lease, s.Delay, Backoff{s.Backoff, s.BackoffMax}, s.MaxPayload,
		s.ReceiptRetention, s.MaxReceipts, s.MaxReceiptBytes, output.MaxResult, output.MaxLog, s.MaxJobs, Rate(s.Rate),
		full,
	}
}

// Config returns the values in force, with the defaults filled in.
func (q *Queue) Config() (Config, error) {
	return call(q, func() (Config, error) {
		s, err := q.dir.Settings.Get()
		output, unread := attachments.ReadLimits(q.dir)
		full, unseen := q.dir.Disk.FullForced()
		return Config{
			MaxAttempts:      cmp.Or(s.MaxAttempts, settings.DefaultMaxAttempts),
			Lease:            cmp.Or(s.Lease, settings.DefaultLease),
			Delay:            s.Delay,
			Backoff:          Backoff(s.BackoffFor(settings.Backoff{})),
			MaxPayload:       int64(s.PayloadLimit(q.dir.Format)),
			ReceiptRetention: cmp.Or(s.ReceiptRetention, receipts.DefaultRetention),
			MaxReceipts:      cmp.Or(s.MaxReceipts, receipts.DefaultMaxCount),
			MaxReceiptBytes:  cmp.Or(s.MaxReceiptBytes, receipts.DefaultMaxBytes),
			MaxResult:        output.OrDefaults().MaxResult,
			MaxLog:           output.OrDefaults().MaxLog,
			MaxJobs:          s.MaxJobs,
			Rate:             Rate(s.Rate),
			FullBarriers:     full,
		}, cmp.Or(err, unread, unseen)
	})
}

// MinRelease returns the oldest release that can open the queue. It is 1 until a feature is used whose
// promise release 1 would break, and 2 for good from then on.
func (q *Queue) MinRelease() (int, error) {
	return call(q, func() (int, error) {
		s, err := q.dir.Settings.Get()
		if s.Guarded {
			return 2, err
		}
		return 1, err
	})
}

// Configure lets change edit the stored values. Like Pause, Resume, Drain and Undrain it reaches every
// process at once and survives a restart. After an error the old values or the new are in force, so
// it can simply be repeated. change is called again if another process writes meanwhile.
func (q *Queue) Configure(ctx context.Context, change func(*Config)) error {
	return q.updateSettings(ctx, func(s *settings.Settings) error {
		output, err := attachments.ReadLimits(q.dir)
		full, unseen := q.dir.Disk.FullForced()
		if err := cmp.Or(err, unseen); err != nil {
			return err
		}
		c := configOf(*s, output, full)
		if err := q.engine.Callback(func() { change(&c) }); err != nil {
			return err
		}
		leastLimit := min(c.MaxPayload, c.MaxReceipts, c.MaxReceiptBytes, c.MaxJobs)
		if min(c.Delay, c.Backoff.Max, c.ReceiptRetention) < 0 || leastLimit < 0 {
			return errs.New(ErrInvalid, "a delay, a retention or a limit cannot be negative")
		} else if uint64(c.MaxPayload) > q.dir.Format.MaxPayload {
			return errs.New(ErrInvalid, "this queue's format allows payloads of at most %d bytes", q.dir.Format.MaxPayload)
		}
		s.MaxAttempts, s.Lease, s.Delay, s.MaxPayload = c.MaxAttempts, c.Lease, c.Delay, c.MaxPayload
		s.Backoff, s.BackoffMax = c.Backoff.Base, c.Backoff.Max
		s.ReceiptRetention, s.MaxReceipts, s.MaxReceiptBytes = c.ReceiptRetention, c.MaxReceipts, c.MaxReceiptBytes
		if s.MaxJobs == 0 && c.MaxJobs != 0 {
			backlog.Reset(q.dir) // any tally is from an earlier cap
			s.Guarded = true
		}
		s.MaxJobs, s.Rate = c.MaxJobs, settings.Rate(c.Rate)
		if c.Rate != (Rate{}) {
			s.Guarded = true
			if err := rates.Check(s.Rate); err != nil {
				return err
			}
		}
		if _, err := s.LeaseDuration(0); err != nil {
			return err
		}
		err = attachments.ChangeLimits(q.dir, output, attachments.Limits{MaxResult: c.MaxResult, MaxLog: c.MaxLog})
		if err != nil {
			return err
		}
		return q.dir.Disk.ForceFull(c.FullBarriers)
	})
}

func (q *Queue) updateSettings(ctx context.Context, change func(*settings.Settings) error) error {
	return publicError(q.engine.Configure(ctx, change))
}

// Pause stops all claims for a time, or with 0 until [Queue.Resume]. Running jobs go on, and so do puts.
func (q *Queue) Pause(ctx context.Context, duration time.Duration) error {
	return q.updateSettings(ctx, func(s *settings.Settings) error {
		s.PausedUntil = math.MaxUint64
		if duration < 0 {
			return errs.New(ErrInvalid, "a pause cannot be negative")
		} else if duration > 0 {
			s.PausedUntil = wall.Add(wall.Nanos(q.dir.Sys.Now()), duration)
		}
		return nil
	})
}

// Resume ends a pause.
func (q *Queue) Resume(ctx context.Context) error {
	return q.updateSettings(ctx, func(s *settings.Settings) error { s.PausedUntil = 0; return nil })
}

// Drain makes every put fail with [ErrDraining] until [Queue.Undrain]. Claims go on.
func (q *Queue) Drain(ctx context.Context) error {
	return q.updateSettings(ctx, func(s *settings.Settings) error { s.Draining = true; return nil })
}

// Undrain lets puts in again.
func (q *Queue) Undrain(ctx context.Context) error {
	return q.updateSettings(ctx, func(s *settings.Settings) error { s.Draining = false; return nil })
}
