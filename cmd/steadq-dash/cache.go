package main

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// A reading is reused for at least minFresh, and for restFactor times what it took, so that viewers
	// never keep the disk busy for more than a quarter of the time.
	minFresh   = time.Second
	restFactor = 3
	// maxCached is how many keys one cache holds.
	maxCached = 32
)

// A reading is the result of one load. Its zero value means that the first is still under way.
type reading[V any] struct {
	Value V
	Err   error
	At    time.Time
	// Interim marks what the first load has found so far.
	Interim bool
	cost    time.Duration
}

func (r reading[V]) Pending() bool { return r.At.IsZero() }

// A cache runs one load at a time for each key, however many viewers ask.
type cache[K comparable, V any] struct {
	ctx  context.Context // of the loads, which outlive the requests that start them
	load func(context.Context, K) (V, error)

	mu      sync.Mutex
	entries []*entry[K, V] // the latest to be asked for is last
	epoch   int            // how often everything has been expired
}

type entry[K comparable, V any] struct {
	key     K
	last    reading[V]
	epoch   int           // in which the load of last began
	loading chan struct{} // closed when the load under way ends; nil if there is none
	cancel  context.CancelFunc
}

func newCache[K comparable, V any](ctx context.Context, load func(context.Context, K) (V, error)) *cache[K, V] {
	return &cache[K, V]{ctx: ctx, load: load}
}

// get waits for a fresh reading. If ctx ends first, it returns the last one.
func (c *cache[K, V]) get(ctx context.Context, key K) reading[V] {
	for {
		last, loading := c.refresh(key)
		if loading == nil || ctx.Err() != nil {
			return last
		}
		select {
		case <-loading:
		case <-ctx.Done():
		}
	}
}

// interim lets a long first load show what it has so far.
func (c *cache[K, V]) interim(key K, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if e.key == key && (e.last.Pending() || e.last.Interim) {
			e.last = reading[V]{Value: value, At: time.Now(), Interim: true}
		}
	}
}

// expire makes every reading stale, those under way included.
func (c *cache[K, V]) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.epoch++
}

func (c *cache[K, V]) refresh(key K) (last reading[V], loading <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.touch(key)
	fresh := e.epoch == c.epoch && time.Since(e.last.At) < max(minFresh, restFactor*e.last.cost)
	if !fresh && e.loading == nil {
		var ctx context.Context
		ctx, e.cancel = context.WithCancel(c.ctx)
		e.loading = make(chan struct{})
		go c.fill(ctx, e, c.epoch)
	}
	return e.last, e.loading
}

func (c *cache[K, V]) touch(key K) *entry[K, V] {
	e := &entry[K, V]{key: key}
	if i := slices.IndexFunc(c.entries, func(e *entry[K, V]) bool { return e.key == key }); i >= 0 {
		e = c.entries[i]
		c.entries = slices.Delete(c.entries, i, i+1)
	} else if len(c.entries) == maxCached {
		c.entries[0].cancel()
		c.entries = slices.Delete(c.entries, 0, 1)
	}
	c.entries = append(c.entries, e)
	return e
}

func (c *cache[K, V]) fill(ctx context.Context, e *entry[K, V], epoch int) {
	start := time.Now()
	value, err := c.load(ctx, e.key)
	c.mu.Lock()
	defer c.mu.Unlock()
	e.cancel()
	close(e.loading)
	e.last, e.epoch, e.loading = reading[V]{value, err, time.Now(), false, time.Since(start)}, epoch, nil
}
