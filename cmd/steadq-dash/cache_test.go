package main

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

const loadTime = 2 * time.Second

// slowCache returns a cache whose values count its loads. It needs the clock of synctest.
func slowCache(t *testing.T) (*cache[int, int64], *atomic.Int64) {
	var loads atomic.Int64
	return newCache(t.Context(), func(ctx context.Context, _ int) (int64, error) {
		n := loads.Add(1)
		select {
		case <-time.After(loadTime):
		case <-ctx.Done():
		}
		return n, ctx.Err()
	}), &loads
}

func TestTenViewersCostNoMoreScansThanOne(t *testing.T) {
	scans := map[int]int64{}
	for _, viewers := range []int{1, 10} {
		synctest.Test(t, func(t *testing.T) {
			c, loads := slowCache(t)
			var all sync.WaitGroup
			for range viewers {
				all.Go(func() {
					for end := time.Now().Add(time.Minute); time.Now().Before(end); <-time.After(time.Second) {
						c.get(t.Context(), 0)
					}
				})
			}
			all.Wait()
			scans[viewers] = loads.Load()
		})
	}
	if scans[1] != 8 || scans[10] != 8 {
		t.Errorf("scans by number of viewers: %v, want 8 each", scans)
	}
}

func TestAViewerWhoCannotWaitGetsTheLastReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := slowCache(t)
		impatient := func() reading[int64] {
			ctx, cancel := context.WithTimeout(t.Context(), pageWait)
			defer cancel()
			return c.get(ctx, 0)
		}
		if first := impatient(); !first.Pending() {
			t.Errorf("got %+v before any load had ended", first)
		}
		c.expire() // the load under way began before this change
		if got := c.get(t.Context(), 0).Value; got != 2 {
			t.Errorf("got load %d, want 2", got)
		}
		c.expire()
		if got := impatient().Value; got != 2 {
			t.Errorf("got load %d, want the last one, 2", got)
		}
	})
}

func TestTheLeastWantedKeyIsDroppedAndItsLoadStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := slowCache(t)
		_, first := c.refresh(0)
		for key := range maxCached {
			c.refresh(key + 1)
		}
		start := time.Now()
		if <-first; time.Since(start) > 0 || len(c.entries) != maxCached {
			t.Errorf("the load went on for %v, and %d keys are kept", time.Since(start), len(c.entries))
		}
	})
}
