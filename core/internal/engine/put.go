package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/intent"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/format"
)

// NewJob describes a job that is to be put. A zero field means the queue's default.
type NewJob struct {
	Extension   format.Extension // with the options of rules in its metadata, and no NotBefore
	Priority    int16
	MaxAttempts uint32
	Delay       time.Duration // a negative one means none
	At          time.Time
	Block       bool // wait for room under the cap

	alone bool // see store.Draft
}

// Put adds one job.
func (e *Engine) Put(ctx context.Context, job NewJob, payload io.Reader) Result {
	if err := e.Enter(); err != nil {
		return Result{Err: err}
	}
	defer e.Leave()
	job.alone = true
	op, err := e.stage(ctx, job, payload, lookAgain)
	if err != nil {
		return Result{Err: err}
	}
	e.commit(op)
	return op.Result
}

// PutStaged is Put for a job file that the caller has written, having entered.
func (e *Engine) PutStaged(ctx context.Context, staged *store.Staged) Result {
	op := &operation{ctx: ctx, staged: staged}
	e.commit(op)
	return op.Result
}

// stage writes a job's file in tmp/, where no consumer looks.
func (e *Engine) stage(ctx context.Context, job NewJob, payload io.Reader, l look) (*operation, error) {
	var staged *store.Staged
	draft, err := e.draft(ctx, job, l)
	if err == nil {
		staged, err = e.Store.Stage(ctx, draft, e.CallbackReader(payload))
	}
	if err != nil {
		e.relieveAfter(err)
		return nil, err
	}
	return &operation{ctx: ctx, staged: staged, block: job.Block}, nil
}

// draft completes a job from the settings and the clock, unless the queue takes none now.
func (e *Engine) draft(ctx context.Context, job NewJob, l look) (store.Draft, error) {
	if err := wall.CheckStorable(job.At); err != nil {
		return store.Draft{}, err
	}
	current, err := e.admitPut(l)
	if err == nil && l == lookAgain {
		err = reserve.Fill(e.Disk, e.Format.Shards)
	}
	floor, known := e.knownFloor(l)
	if err == nil && !known {
		floor, err = e.Wall.Floor(ctx)
	}
	if err != nil {
		return store.Draft{}, err
	}
	extension := job.Extension
	if !job.At.IsZero() {
		extension.NotBefore = wall.Nanos(job.At)
		if floor > wall.Nanos(e.Sys.Now()) {
			extension.Metadata = With(extension.Metadata, AbsoluteKey, format.Bool(true))
		}
	} else if delay := cmp.Or(job.Delay, current.Delay); delay > 0 {
		extension.NotBefore = wall.Add(floor, delay)
	}
	extension.NotBefore = catalog.DueTime(extension.NotBefore)
	draft := store.Draft{
		Extension:   extension,
		Absolute:    !job.At.IsZero(),
		Priority:    job.Priority,
		MaxAttempts: cmp.Or(job.MaxAttempts, current.MaxAttempts, settings.DefaultMaxAttempts),
		Floor:       floor,
		MaxPayload:  current.PayloadLimit(e.Format),
		Alone:       job.alone,
	}
	if len(extension.Metadata) == 0 {
		return draft, nil
	}
	prepared := new(draft)
	err = e.Rules.Prepare(ctx, prepared, current)
	return *prepared, err
}

// admitPut returns the settings, or why no job may be added now.
func (e *Engine) admitPut(l look) (settings.Settings, error) {
	current, err := e.settings(l)
	if err != nil {
		return current, err
	}
	if current.Draining {
		return current, errs.Undrain.Errorf(errs.ErrDraining, "%s is draining and takes no new jobs", e.Root)
	}
	return current, e.Disk.Healthy()
}

// relieveAfter keeps a disk that is full of receipts from refusing puts for ever.
func (e *Engine) relieveAfter(failure error) {
	if errors.Is(failure, errs.ErrNoSpace) {
		e.room.Relieve()
	}
}

// publish makes the staged jobs among ops appear. A plain one is renamed, and its barriers are left to
// the caller. Those in which a rule has a say, and those of an atomic batch, have their result at once.
func (e *Engine) publish(ops []*operation, atomic bool) {
	if e.capped() {
		e.syncStaged(ops)
		e.publishWithinCap(ops, atomic)
		return
	}
	if !atomic {
		e.syncStaged(e.withoutRuled(ops)) // an intent syncs its jobs together with its records
	}
	e.publishNow(ops, atomic)
}

func (e *Engine) withoutRuled(ops []*operation) []*operation {
	ruled := func(op *operation) bool { return op.staged != nil && e.ruled(op.staged) }
	if !slices.ContainsFunc(ops, ruled) {
		return ops
	}
	return slices.DeleteFunc(slices.Clone(ops), ruled)
}

func (e *Engine) publishNow(ops []*operation, atomic bool) {
	var ruled []*operation
	for _, op := range ops {
		if op.staged == nil {
			continue
		}
		err := cmp.Or(op.Err, op.ctx.Err())
		switch {
		case err != nil && atomic:
			failStaged(ops, err)
			return
		case err != nil:
			op.fail(err)
		case atomic || e.ruled(op.staged):
			ruled = append(ruled, op)
		default:
			op.change, err = e.Store.Begin(op.ctx, op.staged.File.Path, op.staged.Transition)
			if err != nil {
				op.fail(err)
				continue
			}
			op.change.Cover(op.staged.File)
			op.staged = nil
		}
	}
	if len(ruled) > 0 {
		e.publishUnderRules(ruled, atomic)
	}
}

// syncStaged makes the contents of staged jobs durable, side by side, and closes them. A plain job that is
// alone may only have to be written back, and is then synced with its name.
func (e *Engine) syncStaged(ops []*operation) {
	unsynced := make([]*operation, 0, 1)
	for _, op := range ops {
		if op.staged != nil && !op.synced {
			unsynced = append(unsynced, op)
		}
	}
	switch {
	case len(unsynced) == 1 && unsynced[0].staged.File.Late() && !e.ruled(unsynced[0].staged):
		unsynced[0].Err, unsynced[0].synced = unsynced[0].staged.File.WriteBack(), true
	case len(unsynced) == 1:
		unsynced[0].syncFile()
	case len(unsynced) > 1:
		all := append([]*operation(nil), unsynced...) // a copy, so that only a batch needs the heap
		e.Sys.Parallel(len(all), func(i int) { all[i].syncFile() })
	}
}

func (op *operation) syncFile() {
	op.Err, op.synced = op.staged.File.Sync(), true
	op.staged.File.Close()
}

func (e *Engine) ruled(job *store.Staged) bool {
	return len(job.Extension.Metadata) > 0 && len(e.Rules.Subjects(job.Object())) > 0
}

func (e *Engine) publishUnderRules(ops []*operation, atomic bool) {
	puts := make([]*intent.Put, len(ops))
	for i, op := range ops {
		puts[i] = &intent.Put{Ctx: op.ctx, Staged: op.staged, Synced: op.synced, Source: op.source}
	}
	e.Intents.Publish(puts, atomic)
	for i, op := range ops {
		put := puts[i]
		op.staged, op.Err = nil, put.Err
		if put.Err != nil && !store.IsUnknown(put.Err) {
			e.relieveAfter(put.Err)
			continue
		}
		op.Job, op.Duplicate = put.Job, put.Duplicate
		if put.Duplicate {
			e.Counters.Count(counters.Duplicates)
		}
	}
}

// fail ends a put whose job has not appeared.
func (op *operation) fail(err error) {
	op.staged.File.Discard()
	op.staged, op.Err = nil, err
}

func failStaged(ops []*operation, err error) {
	for _, op := range ops {
		if op.staged != nil {
			op.fail(err)
		}
	}
}
