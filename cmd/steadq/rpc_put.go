package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/steadq-go/steadq/cmd/steadq/internal/jsonrpc"
	"github.com/steadq-go/steadq/core"
)

// A put writes its file in the first half of the call, which gives jobs the order of their requests
// and keeps payloads out of memory. The barriers are in the second half, and are shared.

type rpcPutResult struct {
	JobID     core.JobID `json:"job_id"`
	Duplicate bool       `json:"duplicate"`
}

func (s *rpcSession) parseJob(text json.RawMessage) (newJob, error) {
	payload, options, err := s.jobs.parse(text)
	if err != nil {
		return newJob{}, err
	}
	if warning, mistaken := unitWarning(options.NotBefore); mistaken {
		s.unitOnce.Do(func() { s.c.remarkf("steadq rpc: %s", warning) })
	}
	return newJob{payload: payload, options: options}, nil
}

func (s *rpcSession) put(params json.RawMessage) (jsonrpc.Finish, error) {
	job, err := s.parseJob(params)
	if err != nil {
		return nil, invalidParamsf("the job: %v", err)
	}
	batch := s.q.Batch()
	if _, err := batch.Enqueue(s.puts, job.payload, job.options); err != nil {
		s.afterChange(err)
		return nil, err
	}
	return func(context.Context) (any, error) {
		results, err := batch.Commit()
		s.afterChange(err)
		return rpcPutResult{results[0].ID, results[0].Duplicate}, results[0].Err
	}, nil
}

type rpcPutManyParams struct {
	Jobs   []json.RawMessage `json:"jobs"`
	Atomic bool              `json:"atomic"`
}

type rpcPutManyResult struct {
	Jobs []any `json:"jobs"` // an rpcPutResult or an rpcPutFailure for each
}

type rpcPutFailure struct {
	Error *jsonrpc.Error `json:"error"`
}

func (s *rpcSession) putMany(text json.RawMessage) (jsonrpc.Finish, error) {
	var params rpcPutManyParams
	if err := jsonrpc.DecodeParams(text, &params); err != nil {
		return nil, err
	}
	if params.Jobs == nil || len(params.Jobs) > core.MaxBatch {
		return nil, invalidParamsf(`"jobs" must be an array of up to %d jobs`, core.MaxBatch)
	}
	jobs := make([]newJob, len(params.Jobs))
	for i, text := range params.Jobs {
		var err error
		if jobs[i], err = s.parseJob(text); err != nil {
			return nil, invalidParamsf("jobs[%d]: %v", i, err)
		}
	}
	batch := s.q.Batch()
	if params.Atomic {
		batch = s.q.Atomic()
	}
	staged, refusal := stage(s.puts, batch, jobs)
	if refusal != nil {
		s.afterChange(refusal)
		refusal = fmt.Errorf("jobs[%d]: %w", staged, refusal)
	}
	if refusal != nil && (params.Atomic || staged == 0) {
		batch.Discard()
		return nil, refusal
	}
	count := len(jobs)
	return func(context.Context) (any, error) { return s.commitMany(batch, count, refusal) }, nil
}

// commitMany answers for count jobs, of which those that are not in the batch were stopped by refusal.
func (s *rpcSession) commitMany(batch *core.Batch, count int, refusal error) (any, error) {
	results, err := batch.Commit()
	s.afterChange(err)
	if _, mixed := errors.AsType[*core.BatchError](err); err != nil && !mixed {
		return nil, err // none was committed
	}
	answer := rpcPutManyResult{make([]any, count)}
	for i := range count {
		switch {
		case i >= len(results):
			answer.Jobs[i] = rpcPutFailure{describeRPCError(refusal)}
		case results[i].Err != nil:
			answer.Jobs[i] = rpcPutFailure{describeRPCError(results[i].Err)}
		default:
			answer.Jobs[i] = rpcPutResult{results[i].ID, results[i].Duplicate}
		}
	}
	return answer, nil
}
