package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	// With no viewer the charts still get samples, at a cost of at most 2% of a core.
	minSampleInterval = 5 * time.Second
	sampleRestFactor  = 50
	scrapeTimeout     = 8 * time.Second // under Prometheus's default of 10 s
)

// whole is the key of a cache that has one entry.
type whole struct{}

// A watchedQueue has a cache in front of everything that pages read from a queue.
type watchedQueue struct {
	*handle
	history  history
	searches chan struct{} // holds one value for each search under way

	stats     *cache[whole, core.Stats]
	config    *cache[whole, core.Config]
	workers   *cache[whole, []core.Worker]
	groups    *cache[whole, []core.GroupStatus]
	schedules *cache[whole, []core.ScheduleStatus]
	listings  *cache[query, listing]
	jobs      *cache[core.JobID, jobDetail]
	causes    *cache[whole, causes]
	logs      *cache[core.JobID, []byte]
	contents  *cache[part, content]
}

type jobDetail struct {
	core.Job
	Failures        []core.Failure // latest first
	Damage          error          // why only its name could be read
	Successor       core.JobID     // of a job that is gone because it was requeued
	DeadLetterQueue string         // of one that is gone because it failed
}

func watch(ctx context.Context, h *handle) *watchedQueue {
	w := &watchedQueue{handle: h, searches: make(chan struct{}, maxSearches)}
	w.stats = cacheOf(ctx, w.handle, func(ctx context.Context, q *core.Queue, _ whole) (core.Stats, error) {
		stats, err := q.Stats(ctx, nil)
		if err == nil {
			w.history.add(sampleOf(stats, time.Now()))
		}
		return stats, err
	})
	w.workers = cacheOf(ctx, w.handle, func(_ context.Context, q *core.Queue, _ whole) ([]core.Worker, error) {
		return q.Workers()
	})
	w.groups = cacheOf(ctx, w.handle, func(ctx context.Context, q *core.Queue, _ whole) ([]core.GroupStatus, error) {
		return q.Groups(ctx)
	})
	w.schedules = cacheOf(ctx, w.handle, func(ctx context.Context, q *core.Queue, _ whole) ([]core.ScheduleStatus, error) {
		return q.Schedules(ctx)
	})
	w.config = cacheOf(ctx, w.handle, func(_ context.Context, q *core.Queue, _ whole) (core.Config, error) {
		return q.Config()
	})
	w.listings = cacheOf(ctx, w.handle, w.list)
	w.causes = cacheOf(ctx, w.handle, readCauses)
	w.logs = cacheOf(ctx, w.handle, readLog)
	w.contents = cacheOf(ctx, w.handle, readContent)
	w.jobs = cacheOf(ctx, w.handle, readJob)
	return w
}

func readJob(ctx context.Context, q *core.Queue, id core.JobID) (detail jobDetail, err error) {
	detail.Job, err = q.Inspect(ctx, id)
	switch {
	case errors.Is(err, core.ErrCorrupt):
		detail.Damage = err
	case errors.Is(err, core.ErrNotFound):
		detail.Successor = successor(ctx, q, id)
		if letters, _ := q.DeadLetters(ctx, id); len(letters) > 0 { // or else it is just gone
			detail.DeadLetterQueue = letters[0].Queue
		}
		return detail, err
	case err != nil:
		return detail, err
	}
	detail.Failures, err = q.Failures(id)
	slices.Reverse(detail.Failures)
	return detail, err
}

// lineage is the end of an id, which a job keeps however often it is requeued.
func lineage(id core.JobID) string { return id.String()[22:] }

// successor returns the id under which a job was requeued, or the zero id.
func successor(ctx context.Context, q *core.Queue, old core.JobID) core.JobID {
	id, err := q.FindID(ctx, lineage(old))
	if err != nil {
		return core.JobID{}
	}
	if job, _ := q.Inspect(ctx, id); id == old || lineage(job.RequeuedFrom) != lineage(old) {
		return core.JobID{}
	}
	return id
}

func (w *watchedQueue) expire() {
	w.stats.expire()
	w.config.expire()
	w.workers.expire()
	w.groups.expire()
	w.schedules.expire()
	w.listings.expire()
	w.jobs.expire()
	w.causes.expire()
	w.contents.expire()
	w.logs.expire()
}

func (w *watchedQueue) keepSampling(ctx context.Context) {
	for ctx.Err() == nil {
		cost := w.stats.get(ctx, whole{}).cost
		select {
		case <-time.After(max(minSampleInterval, sampleRestFactor*cost)):
		case <-ctx.Done():
		}
	}
}

// scrapedQueue lets Prometheus share the scans of the viewers.
type scrapedQueue struct{ *watchedQueue }

func (s scrapedQueue) Dir() string { return s.dir }

func (s scrapedQueue) Stats(ctx context.Context, _ *core.StatsOptions) (core.Stats, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	last := s.stats.get(ctx, whole{})
	if last.Pending() {
		return core.Stats{}, errors.New("its jobs are still being counted")
	}
	return last.Value, last.Err
}
