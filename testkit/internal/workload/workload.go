// Package workload drives a real queue with a random mix of concurrent calls, and enters each of
// them in a ledger. To cover a new feature, add a row to steps here and a rule to package judge.
package workload

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// Config describes one process's share of the work.
type Config struct {
	Dir     string
	Ledger  *ledger.File
	System  fslinux.System
	Name    string // differs between processes that share a ledger
	Seed    uint64
	Handles int // each is shared by two goroutines
	Steps   int // for each goroutine
}

// payloadFor returns the bytes that are put as the job with this tag: from none to several blocks.
func payloadFor(tag ledger.Tag) []byte {
	source := rand.NewChaCha8(sha256.Sum256([]byte(tag)))
	random := rand.New(source)
	limits := [...]int{1, 100, 100, 100, 4000, 4000, 9000, 40000}
	payload := make([]byte, random.IntN(limits[random.IntN(len(limits))]))
	_, _ = source.Read(payload) // never fails
	return payload
}

// Dirs returns the two queues of the workload in dir. Jobs are put in the first, and some are moved
// to the other.
func Dirs(dir string) [2]string { return [2]string{dir, dir + "-other"} }

// Queues holds a handle on each of the [Dirs].
type Queues struct{ First, Other *core.Queue }

// Close closes both.
func (q Queues) Close() error { return errors.Join(q.First.Close(), q.Other.Close()) }

// Open opens the queues, and makes them first if nobody has finished doing so.
func Open(dir string, system fslinux.System) (q Queues, err error) {
	q.First, err = open(Dirs(dir)[0], system)
	if err != nil {
		return q, err
	}
	q.Other, err = open(Dirs(dir)[1], system)
	if err != nil {
		return q, errors.Join(err, q.First.Close())
	}
	return q, nil
}

func open(dir string, system fslinux.System) (*core.Queue, error) {
	// Few shards make calls meet in one directory, and narrow buckets make directories come and go.
	q, err := core.Init(dir, &core.InitOptions{Shards: 2, TerminalBucketWidth: terminalWidth, AllowUnsupportedFS: true,
		System: system})
	if errors.Is(err, core.ErrExists) {
		return core.Open(dir, &core.OpenOptions{AllowUnsupportedFS: true, System: system})
	}
	return q, err
}

// Run does the work. No fault is injected, so any error but an empty queue or a lost lease fails it.
func Run(ctx context.Context, c Config) error {
	system := Machine{System: c.System, Elapsed: c.Ledger.Elapsed}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var actors sync.WaitGroup
	var handles []Queues
	for h := range c.Handles {
		q, err := Open(c.Dir, system)
		if err != nil {
			stop(err)
			break
		}
		handles = append(handles, q)
		if err := c.Ledger.Append(ledger.Entry{Op: ledger.Init, Outcome: ledger.Committed}); err != nil {
			stop(err)
		}
		for _, n := range []int{2 * h, 2*h + 1} {
			a := &actor{
				q: q.First, other: q.Other, ledger: c.Ledger, fail: stop,
				name: fmt.Sprintf("%s.%d", c.Name, n), random: rand.New(rand.NewPCG(c.Seed, uint64(n))),
			}
			actors.Go(func() { a.run(ctx, c.Steps) })
		}
	}
	actors.Wait()
	err := context.Cause(ctx)
	for _, q := range handles {
		err = errors.Join(err, q.Close())
	}
	return err
}

// PutAlone puts c.Steps plain jobs from one goroutine. Beside other callers, their flushes would hide a put that
// lets its name reach the disk before its contents.
func PutAlone(ctx context.Context, c Config) error {
	q, err := Open(c.Dir, Machine{System: c.System, Elapsed: c.Ledger.Elapsed})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	a := &actor{q: q.First, ledger: c.Ledger, fail: stop, name: c.Name, random: rand.New(rand.NewPCG(c.Seed, 0))}
	a.check(c.Ledger.Append(ledger.Entry{Op: ledger.Init, Outcome: ledger.Committed}))
	for i := 0; i < c.Steps && ctx.Err() == nil; i++ {
		a.putUnder(ctx, ledger.Rules{})
	}
	return errors.Join(context.Cause(ctx), q.Close())
}
