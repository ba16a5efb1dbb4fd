package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/cmd/steadq/internal/jsonrpc"
	"github.com/steadq-go/steadq/core"
)

type rpcJobID struct {
	JobID string `json:"job_id"`
}

func (s *rpcSession) findID(ctx context.Context, p rpcJobID) (core.JobID, error) {
	if p.JobID == "" {
		return core.JobID{}, invalidParamsf(`"job_id" is missing`)
	}
	return s.q.FindID(ctx, p.JobID)
}

type rpcWaitParams struct {
	rpcJobID
	Timeout rpcDuration `json:"timeout"`
}

type rpcWaited struct {
	JobID core.JobID `json:"job_id"`
	State string     `json:"state"`
}

func (s *rpcSession) wait(ctx context.Context, p rpcWaitParams) (any, error) {
	id, err := s.findID(ctx, p.rpcJobID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := p.Timeout.limit(ctx)
	defer cancel()
	state, err := s.finalState(ctx, id)
	if err != nil {
		return nil, notFinished(id, err)
	}
	return rpcWaited{id, finalStateName(state)}, nil
}

// finalState waits by WaitResult, whose callers share one watch. Thousands of calls of Wait would each poll.
func (s *rpcSession) finalState(ctx context.Context, id core.JobID) (core.State, error) {
	result, err := s.q.WaitResult(ctx, id)
	none, finished := errors.AsType[*core.NoResultError](err)
	switch {
	case err == nil:
		return core.Receipt, result.Close()
	case finished:
		return none.State, nil
	case !errors.Is(err, core.ErrCorrupt):
		return 0, err
	}
	states, err := s.q.Wait(ctx, id) // a damaged result does not undo an ack
	if err != nil {
		return 0, err
	}
	return states[0], nil
}

// finalStateName calls a receipt what wait does.
func finalStateName(state core.State) string {
	if state == core.Receipt {
		return "acked"
	}
	return state.String()
}

type rpcResult struct {
	JobID        core.JobID `json:"job_id"`
	Result       *string    `json:"result,omitzero"`
	ResultBase64 []byte     `json:"result_base64,omitzero"`
}

func (s *rpcSession) result(ctx context.Context, p rpcWaitParams) (any, error) {
	id, err := s.findID(ctx, p.rpcJobID)
	if err != nil {
		return nil, err
	}
	ctx, cancel := p.Timeout.limit(ctx)
	defer cancel()
	result, err := s.q.WaitResult(ctx, id)
	if none, ok := errors.AsType[*core.NoResultError](err); ok && none.State == core.Dead {
		// A caller who waits for an answer wants to know why there is none.
		if failures, _ := s.q.Failures(id); len(failures) > 0 {
			last := failures[len(failures)-1]
			err = fmt.Errorf("%w: %s", err, cmp.Or(last.Error, string(last.Kind)))
		}
	}
	if err != nil {
		return nil, notFinished(id, err)
	}
	return jsonrpc.Deferred(func() (any, error) {
		defer result.Close()
		text, binary, err := readBody(result, result.Size())
		return rpcResult{id, text, binary}, err
	}), nil
}

func notFinished(id core.JobID, err error) error {
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("job %s is not finished: %w", id, err)
	}
	return err
}

func (s *rpcSession) inspect(ctx context.Context, p rpcJobID) (any, error) {
	id, err := s.findID(ctx, p)
	if err != nil {
		return nil, err
	}
	job, err := s.q.Inspect(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.c.inspection(s.q, job), nil
}

func (s *rpcSession) stats(ctx context.Context, _ struct{}) (any, error) {
	stats, err := s.q.Stats(ctx, nil)
	return statsReport{Stats: stats}.asJSON(), err
}

type rpcResolveParams struct {
	Ticket string `json:"ticket"`
}

// resolve always stabilizes, since a client asks in order to act on the answer.
func (s *rpcSession) resolve(ctx context.Context, p rpcResolveParams) (any, error) {
	ticket, err := core.ParseTicket([]byte(p.Ticket))
	if err != nil {
		return nil, invalidParamsf(`"ticket": %v`, err)
	}
	found, err := s.q.Resolve(ctx, ticket, &core.ResolveOptions{Stabilize: true})
	return resolution{ticket.JobID(), ticket.Operation(), found.Observed, found.Path}, err
}
