package engine

import (
	"context"
	"io"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
)

// Stage is the first half of a put whose caller keeps the file under ext/ for a while. The file is not
// yet durable. The caller has entered.
func (e *Engine) Stage(ctx context.Context, job NewJob, payload io.Reader) (*store.Staged, error) {
	op, err := e.stage(ctx, job, payload)
	if err != nil {
		return nil, err
	}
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
	t := ticket.Transition{
		Operation: ticket.Enqueue, To: file.Name, Envelope: o.Header.EnvelopeDigest, PayloadLength: o.Header.PayloadLength,
	}
	return Result{Job: e.Catalog.EntryOf(file.Name), Err: e.Store.Apply(ctx, file.Path, t)}
}
