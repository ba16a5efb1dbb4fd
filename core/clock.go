package core

import (
	"context"
	"time"

	"github.com/steadq-go/steadq/core/internal/admin"
)

// ClockReset says what [Queue.ResetClock] did.
type ClockReset struct {
	Ahead       time.Duration // how far the queue's time was ahead of the machine's; 0 if it was not
	Rescheduled int           // delayed jobs
}

// ResetClock sets the queue's time back to the machine's, after the machine's has jumped ahead and been
// corrected. Delays that were counted from the wrong time are counted again from when they were asked
// for. After a failure or a crash, repeat it.
func (q *Queue) ResetClock(ctx context.Context) (ClockReset, error) {
	return call(q, func() (reset ClockReset, err error) {
		reset.Ahead, reset.Rescheduled, err = admin.ResetClock(ctx, q.engine)
		return reset, err
	})
}
