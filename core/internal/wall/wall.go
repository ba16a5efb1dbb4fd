// Package wall keeps the wall floor: a clock that never falls below a bucket that the queue has
// already seen, whatever is done to the machine's clock.
package wall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// MarkPath is the watermark.
var MarkPath = names.Path{Dir: "control", File: "wall-watermark"}

// Lock keeps out the programs that rely on it alone to write the watermark. Those who use
// [executor.Executor.Swap] share it, so none of them waits for another.
var Lock = executor.Lock{
	Path: names.Path{Dir: "control", File: "wall-watermark.lock"}, Mode: fslinux.Shared,
	Holder: "an older program that is advancing the watermark",
}

// Clock reads and advances one queue's watermark.
type Clock struct {
	disk  *executor.Executor
	width uint64
	mark  *executor.Followed[format.Watermark]
	// durable is a bucket that this handle knows the watermark on disk to have reached.
	durable   atomic.Uint64
	recording gate.Gate
}

// New takes the queue's delayed bucket width.
func New(disk *executor.Executor, width uint64) *Clock {
	c := &Clock{disk: disk, width: width, recording: gate.New()}
	c.mark = executor.Follow(disk, MarkPath, c.decode)
	return c
}

func (c *Clock) decode(data []byte) (format.Watermark, error) {
	mark, err := format.DecodeWatermark(data)
	if err != nil {
		err = errs.Repair.Errorf(errs.ErrCorrupt, "%s is damaged (%v)", c.disk.Abs(MarkPath.String()), err)
	}
	return mark, err
}

// Nanos returns t in Unix nanoseconds, saturating at both ends.
func Nanos(t time.Time) uint64 {
	switch {
	case t.Unix() < 0:
		return 0
	case t.After(Time(math.MaxUint64)):
		return math.MaxUint64
	}
	return uint64(t.Unix())*uint64(time.Second) + uint64(t.Nanosecond())
}

// CheckStorable refuses a due time that [Nanos] would bring forward. Any time in the past means now.
func CheckStorable(due time.Time) error {
	if last := Time(math.MaxUint64).UTC(); due.After(last) {
		return errs.New(errs.ErrInvalid, "the time %s cannot be stored: the latest is %s",
			due.Format(time.RFC3339), last.Format(time.RFC3339))
	}
	return nil
}

// Time is the inverse of Nanos.
func Time(nanos uint64) time.Time {
	return time.Unix(int64(nanos/uint64(time.Second)), int64(nanos%uint64(time.Second)))
}

// Add returns nanos + d for a d that is not negative, saturating.
func Add(nanos uint64, d time.Duration) uint64 {
	return nanos + min(uint64(d), math.MaxUint64-nanos)
}

// Mark returns the watermark as it is now.
func (c *Clock) Mark() (format.Watermark, error) {
	mark, err := c.mark.Get()
	if errs.Absent(err) {
		err = errs.Repair.Errorf(errs.ErrCorrupt, "%s is missing", c.disk.Abs(MarkPath.String()))
	}
	return mark, err
}

// Peek returns the floor without recording it: enough to look and to set a timer, not to act.
func (c *Clock) Peek() (uint64, error) {
	floor, _, err := c.read()
	return floor, err
}

func (c *Clock) read() (floor uint64, mark format.Watermark, err error) {
	mark, err = c.Mark()
	return c.floorOver(mark), mark, err
}

func (c *Clock) floorOver(mark format.Watermark) uint64 {
	return max(Nanos(c.disk.Sys.Now()), uint64(mark.Bucket)*c.width)
}

// LastFloor is Floor by the watermark as it was last read. It makes no system call, and so cannot record a new bucket.
func (c *Clock) LastFloor() (floor uint64, recorded bool) {
	mark := c.mark.Last()
	floor = c.floorOver(mark)
	return floor, c.recorded(floor, mark)
}

// Floor returns the floor, having first made its bucket durable if it is a new one.
func (c *Clock) Floor(ctx context.Context) (uint64, error) {
	floor, mark, err := c.read()
	if err != nil || c.recorded(floor, mark) {
		return floor, err
	}
	// One goroutine records the bucket for all. Otherwise each would write a draft, and sync.
	if !c.recording.TryEnter() {
		if err := c.recording.Enter(ctx); err != nil {
			return floor, fmt.Errorf("%w while waiting for the watermark to be advanced", err)
		}
		floor, mark, err = c.read()
	}
	defer c.recording.Leave()
	bucket := floor / c.width
	switch {
	case err != nil || c.recorded(floor, mark):
		return floor, err
	case names.Bucket(bucket) > mark.Bucket:
		err = c.advance(ctx, names.Bucket(bucket))
	default: // whoever wrote it may not have reached its barrier
		err = c.disk.SyncDir(MarkPath.Dir)
	}
	if err == nil {
		c.durable.Store(bucket)
	}
	return floor, err
}

// recorded looks at the watermark too, because an operator may have reset it.
func (c *Clock) recorded(floor uint64, mark format.Watermark) bool {
	bucket := floor / c.width
	return bucket == c.durable.Load() && names.Bucket(bucket) <= mark.Bucket
}

func (c *Clock) advance(ctx context.Context, bucket names.Bucket) error {
	return c.swap(ctx, func() ([]byte, error) {
		mark, err := c.Mark()
		if err == nil && mark.Bucket >= bucket {
			err = executor.ErrKeep
		}
		return format.Watermark{Bucket: bucket, Sequence: mark.Sequence + 1}.Encode(), err
	})
}

func (c *Clock) swap(ctx context.Context, next func() ([]byte, error)) error {
	lock, err := c.disk.Lock(ctx, Lock)
	if err != nil {
		return err
	}
	defer lock.Close()
	return c.disk.Swap(ctx, MarkPath, next)
}

// fromClock returns a watermark for the machine's clock.
func (c *Clock) fromClock(sequence uint64) []byte {
	return format.Watermark{Bucket: names.Bucket(Nanos(c.disk.Sys.Now()) / c.width), Sequence: sequence}.Encode()
}

// Create writes the first watermark of a queue that nobody uses yet.
func (c *Clock) Create() error { return c.disk.WriteFile(MarkPath, c.fromClock(0), 0) }

// Reset sets the watermark to the machine's clock, even if that is earlier.
func (c *Clock) Reset(ctx context.Context) error {
	return c.swap(ctx, func() ([]byte, error) {
		mark, err := c.Mark()
		return c.fromClock(mark.Sequence + 1), err
	})
}

// Rebuild is Reset for a watermark that is missing or damaged. It leaves a sound one alone.
func (c *Clock) Rebuild(ctx context.Context) error {
	return c.swap(ctx, func() ([]byte, error) {
		_, err := c.Mark()
		if errors.Is(err, errs.ErrCorrupt) {
			return c.fromClock(0), nil
		}
		return nil, cmp.Or(err, executor.ErrKeep)
	})
}
