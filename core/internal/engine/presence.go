package engine

import (
	"context"

	"github.com/steadq-go/steadq/core/internal/history"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Presence is a worker's entry in the queue's registry.
type Presence struct {
	e      *Engine
	member *registry.Member
}

// Join lists a worker until Leave, or its death.
func (e *Engine) Join(record registry.Record) (*Presence, error) {
	member, err := Call(e, func() (*registry.Member, error) { return registry.Join(e.Disk, record) })
	if err != nil {
		return nil, err
	}
	return &Presence{e, member}, nil
}

// Publish replaces the worker's description.
func (p *Presence) Publish(record registry.Record) error {
	return p.e.Run(func() error { return p.member.Publish(record) })
}

// Show says what a slot is doing.
func (p *Presence) Show(slot int, job registry.Running) error {
	return p.e.Run(func() error { return p.member.Show(slot, job) })
}

// ShowElsewhere says how many jobs the worker holds in its other queues.
func (p *Presence) ShowElsewhere(jobs int) error {
	return p.e.Run(func() error { return p.member.ShowElsewhere(jobs) })
}

// ShowSession says which session has the processes of a slot's job.
func (p *Presence) ShowSession(slot, id int) error {
	return p.e.Run(func() error { return p.member.ShowSession(slot, id) })
}

// Obey calls do with each waiting order, oldest first.
func (p *Presence) Obey(do func(registry.Order)) error {
	return p.e.Run(func() error { return p.member.Obey(do) })
}

// Leave removes the entry. A closed queue has dropped its lock, which is as good.
func (p *Presence) Leave() {
	if p.e.Enter() == nil {
		defer p.e.Leave()
		p.e.Counters.Flush() // the handle may now stay open and unused
		p.member.Leave()
	}
}

// Rescue takes back the jobs of dead workers.
func (e *Engine) Rescue(ctx context.Context) (rescued registry.Rescued, err error) {
	if err := e.Enter(); err != nil {
		return rescued, err
	}
	defer e.Leave()
	err = e.WithRoom(func() (err error) {
		rescued, err = registry.Rescue(ctx, e.Dir)
		e.tellRulesOf(ctx, rescued.Held)
		return err
	})
	return rescued, err
}

// LogDeaths is [store.Store.LogDeaths].
func (e *Engine) LogDeaths() *store.DeathLog { return e.Store.LogDeaths() }

// PruneDeadLetters forgets the jobs that have since left their dead-letter queue.
func (e *Engine) PruneDeadLetters(ctx context.Context) error {
	return e.Run(func() error { return history.PruneDeadLetters(ctx, e.Dir) })
}

// RecordFailures adds to a job's history.
func (e *Engine) RecordFailures(id names.JobID, failures ...history.Entry) error {
	return e.Run(func() error { return history.Append(e.Dir, id, failures...) })
}

// Deleted reports whether the queue is known to have been deleted under this handle.
func (e *Engine) Deleted() bool {
	present, err := Call(e, func() (bool, error) { return e.Disk.Exists(store.FormatPath) })
	return !present && err == nil
}

// StatRoot describes the queue's directory.
func (e *Engine) StatRoot() (fslinux.Info, error) {
	return Call(e, func() (fslinux.Info, error) { return e.Disk.Stat(names.Path{}) })
}
