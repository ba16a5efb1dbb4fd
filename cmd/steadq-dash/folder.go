package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/queuedirs"
)

const rescanInterval = 2 * time.Second

// A queueSet is the queues that the command's arguments stand for. It only grows, so a queue keeps its
// number, and a page that was opened earlier still acts on the queue that it shows.
type queueSet struct {
	paths []string
	lone  bool // the one argument is a queue, and no folder

	mu     sync.Mutex
	queues []*watchedQueue
}

// open fails if a queue cannot be opened, since at the start that is likely a wrong argument.
func (s *queueSet) open(ctx context.Context, paths []string) error {
	s.paths, s.lone = paths, len(paths) == 1 && queuedirs.IsQueue(paths[0])
	for _, dir := range queuedirs.Expand(paths) {
		if _, err := s.add(ctx, dir).current(); err != nil {
			return err
		}
	}
	return nil
}

func (s *queueSet) add(ctx context.Context, dir string) *watchedQueue {
	w := watch(ctx, &handle{dir: dir})
	go w.keepSampling(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues = append(s.queues, w)
	return w
}

func (s *queueSet) all() []*watchedQueue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.queues)
}

// rescan adds the queues that have appeared in the folders. One that cannot be opened says why on its page.
func (s *queueSet) rescan(ctx context.Context) {
	known := map[string]bool{}
	for _, w := range s.all() {
		known[w.dir] = true
	}
	for _, dir := range queuedirs.Expand(s.paths) {
		if !known[dir] && queuedirs.IsQueue(dir) {
			s.add(ctx, dir)
		}
	}
}

func (s *queueSet) keepScanning(ctx context.Context) {
	for {
		select {
		case <-time.After(rescanInterval):
			s.rescan(ctx)
		case <-ctx.Done():
			return
		}
	}
}

func (s *queueSet) close() {
	for _, w := range s.all() {
		w.close()
	}
}
