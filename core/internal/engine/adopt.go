package engine

import (
	"context"
	"io"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// Adopted jobs are those of schedules. Each has ScheduleKey in its metadata, and waits in StagedDir under
// a name that ends in its id.
const (
	ScheduleKey = ReservedPrefix + "schedule"
	StagedDir   = records.Dir + "/schedules/staged"
)

// Stage is the first half of a put whose caller keeps the file under ext/ for a while. The file is not
// yet durable. The caller has entered.
func (e *Engine) Stage(ctx context.Context, job NewJob, payload io.Reader) (*store.Staged, error) {
	op, err := e.stage(ctx, job, payload, lookAgain)
	if err != nil {
		return nil, err
	}
	admitted, err := e.admitOne(ctx, op.staged.To.ID) // so that a full queue refuses it before anything is promised
	if err != nil {
		op.fail(err)
		return nil, err
	}
	admitted.Close()
	return op.staged, nil
}

// Adopt is the second half. The file leaves its place if and only if the job enters the queue, so that
// however often this is tried, the job does so once. The caller has entered.
func (e *Engine) Adopt(ctx context.Context, file catalog.Entry) Result {
	o, err := e.Store.OpenVerified(ctx, file)
	if err != nil {
		return Result{Err: err}
	}
	defer o.Close()
	if len(e.Rules.Subjects(o)) > 0 {
		return e.adoptCopy(ctx, o)
	}
	admitted, err := e.admitOne(ctx, file.Name.ID)
	if err != nil {
		return Result{Err: err}
	}
	defer admitted.Close()
	t := ticket.Transition{
		Operation: ticket.Enqueue, To: file.Name, Envelope: o.Header.EnvelopeDigest, PayloadLength: o.Header.PayloadLength,
	}
	return Result{Job: e.Catalog.EntryOf(file.Name), Err: e.Store.Apply(ctx, file.Path, t)}
}

// adoptCopy is for a job in which a rule has a say. An intent may drop its job files before its commit,
// so it is given a copy, and unlinks the original after its commit. A duplicate leaves the original.
func (e *Engine) adoptCopy(ctx context.Context, o *store.Object) Result {
	staged, err := e.Store.Stage(ctx, store.Draft{
		ID: o.Header.ID, Extension: o.Extension, MaxAttempts: o.Header.MaxAttempts,
		Floor: o.Header.Created, MaxPayload: o.Header.PayloadLength,
	}, o.Payload())
	if err != nil {
		return Result{Err: err}
	}
	op := &operation{ctx: ctx, staged: staged, source: o.Path}
	e.commit(op)
	return op.Result
}

func (e *Engine) admitOne(ctx context.Context, id names.JobID) (admission, error) {
	if !e.capped() {
		return admission{}, nil
	}
	return e.admitJobs(ctx, []names.JobID{id}, true)
}

// dropStagedName makes the end of an adopted job's old name durable before the job first runs. Without a
// journal a power cut can keep that name, or bring it back, and once the job had gone it would be adopted again.
func (e *Engine) dropStagedName(o *store.Object) error {
	if _, adopted := o.Extension.Metadata[ScheduleKey]; !adopted || o.Name.Attempt > 0 {
		return nil
	}
	if err := e.Disk.SyncDir(o.Path.Dir); err != nil {
		return err
	}
	if o.Extension.NotBefore > 0 && o.Name.Generation > 0 { // whoever promoted it may have died before its barriers
		delayed := names.Name{State: names.Delayed, ID: o.Name.ID, NotBefore: o.Extension.NotBefore}
		if err := errs.IgnoreAbsent(e.Disk.SyncDirAhead(e.Format.Path(delayed).Dir)); err != nil {
			return err
		}
	}
	files, err := e.Records.Names(StagedDir, 0)
	for _, file := range files {
		if err == nil && strings.HasSuffix(file, o.Name.ID.String()) {
			err = errs.IgnoreAbsent(e.Disk.Unlink(names.Path{Dir: StagedDir, File: file}))
		}
	}
	if err != nil {
		return err
	}
	return e.Disk.SyncIfPresent(StagedDir)
}
