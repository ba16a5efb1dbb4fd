package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core"
)

// A handle follows a path. An open queue follows its directory, so after a restore or a new init it
// would show and steer a queue that has gone.
type handle struct {
	dir string

	mu     sync.Mutex
	queue  *core.Queue // nil until it has been opened
	opened identity
}

// An identity tells a queue from the next one at its path, even if that is made in the same directory.
type identity struct {
	root fs.FileInfo
	made time.Time
}

func identify(dir string) (identity, error) {
	root, err := os.Stat(dir)
	if err != nil {
		return identity{}, err
	}
	format, err := os.Stat(dir + "/FORMAT")
	if err != nil {
		return identity{}, err
	}
	return identity{root, format.ModTime()}, nil
}

// current returns the queue that is at the path now.
func (h *handle) current() (*core.Queue, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now, err := identify(h.dir)
	switch {
	case h.queue == nil: // Open says best what is wrong with a path that never was a queue
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("there is no longer a queue at %s", h.dir)
	case err != nil:
		return nil, err
	case os.SameFile(now.root, h.opened.root) && now.made.Equal(h.opened.made):
		return h.queue, nil
	}
	q, err := core.Open(h.dir, nil)
	if err != nil {
		return nil, err
	}
	if h.queue != nil {
		go h.queue.Close() // it waits for the calls under way
	}
	h.queue, h.opened = q, now
	return q, nil
}

func (h *handle) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.queue != nil {
		h.queue.Close()
	}
}

// cacheOf returns a cache whose every load reads the current queue.
func cacheOf[K comparable, V any](
	ctx context.Context, h *handle, load func(context.Context, *core.Queue, K) (V, error),
) *cache[K, V] {
	return newCache(ctx, func(ctx context.Context, key K) (none V, _ error) {
		q, err := h.current()
		if err != nil {
			return none, err
		}
		return load(ctx, q, key)
	})
}
