// Package gate has the waits that may span a system call. Unlike a mutex, they end with a context
// and are visible to testing/synctest, on which the interleaving search depends.
package gate

import (
	"context"
	"fmt"
	"time"
)

// Gate admits one goroutine at a time.
type Gate chan struct{}

// New returns an open gate.
func New() Gate { return make(Gate, 1) }

// Enter waits for the gate. It fails only when ctx ends.
func (g Gate) Enter(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TryEnter reports whether the gate was open.
func (g Gate) TryEnter() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

// Hold waits for the gate for as long as it takes.
func (g Gate) Hold() { g <- struct{}{} }

// Leave opens the gate again.
func (g Gate) Leave() { <-g }

// Sleep waits for d. It fails only when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Tick is how often an idle worker looks for what no event tells it of. That spares it more inotify instances.
const Tick = 200 * time.Millisecond

// UntilTick returns the wait for the next tick. Waking costs more than looking, so all who look share one beat.
func UntilTick() time.Duration {
	now := time.Now()
	return now.Truncate(Tick).Add(Tick).Sub(now)
}

// Await is Poll for a wait on another process. When ctx ends, the error says what it was waiting for.
func Await(ctx context.Context, what string, try func() (done bool, err error)) error {
	var failure error
	err := Poll(ctx, func() (done bool, _ error) {
		done, failure = try()
		return done, failure
	})
	if err != nil && failure == nil {
		return fmt.Errorf("%w while waiting for %s", err, what)
	}
	return err
}

// Poll calls try, at growing intervals, until it is done or fails.
func Poll(ctx context.Context, try func() (done bool, err error)) error {
	for pause := 200 * time.Microsecond; ; pause = min(2*pause, 20*time.Millisecond) {
		if done, err := try(); done || err != nil {
			return err
		}
		if err := Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
