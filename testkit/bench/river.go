package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

type riverJob struct{ Payload string }

func (riverJob) Kind() string { return "job" }

// riverRate has the callers only insert, since River has no call that claims a job. Its client claims and
// completes in batches of its own, even where the jobs are inserted singly. The time runs until all are completed.
func riverRate(callers, size int) float64 {
	db := openSQLite("")
	defer db.Close()
	driver := riversqlite.New(db)
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))

	var unworked sync.WaitGroup
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[riverJob]) error {
		unworked.Done()
		return nil
	}))
	// The cooldown limits throughput, and is 100 ms by default. A much shorter one spends commits on tiny batches.
	const cooldown = 10 * time.Millisecond
	client := must(river.NewClient(driver, &river.Config{
		FetchCooldown:     cooldown,
		FetchPollInterval: cooldown,
		PollOnly:          true, // on SQLite, notifications are rows that are polled for too
		Logger:            slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
		Queues:            map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
		Workers:           workers,
	}))
	check(client.Start(ctx))

	job := riverJob{textPayload}
	batch := slices.Repeat([]river.InsertManyParams{{Args: job}}, size)
	var inserted atomic.Int64
	took := seconds(func() {
		rate(callers, *sample, func() func() int {
			return func() int {
				unworked.Add(size)
				must(client.InsertManyFast(ctx, batch))
				inserted.Add(int64(size))
				return size
			}
		})
		unworked.Wait()
		check(client.Stop(ctx)) // which commits the last completions
	})
	var completed int64
	check(db.QueryRow(`select count(*) from river_job where state = 'completed'`).Scan(&completed))
	if completed != inserted.Load() {
		panic(fmt.Sprintf("River completed %d jobs of %d", completed, inserted.Load()))
	}
	return float64(completed) / took
}
