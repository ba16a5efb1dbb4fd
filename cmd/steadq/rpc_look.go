package main

import (
	"context"
	"errors"
	"fmt"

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
	states, err := s.q.Wait(ctx, id)
	if err != nil {
		return nil, notFinished(id, err)
	}
	return rpcWaited{id, finalStateName(states[0])}, nil
}

// finalStateName calls a receipt what wait does.
func finalStateName(state core.State) string {
	if state == core.Receipt {
		return "acked"
	}
	return state.String()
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
