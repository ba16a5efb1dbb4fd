package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/steadq-go/steadq/cmd/steadq/internal/jsonrpc"
	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/names"
)

// A session keeps no leases. Each call brings the handle, which so outlives the process.

// maxRPCBody is the largest payload or result that an answer carries.
const maxRPCBody = 64 << 20

var errTooLargeForRPC = fmt.Errorf("larger than the %d MiB that an answer can carry", maxRPCBody>>20)

// readBody returns a payload or result as text if JSON can hold it well, and otherwise as binary.
func readBody(body io.Reader, size int64) (text *string, binary []byte, err error) {
	if size > maxRPCBody {
		return nil, nil, errTooLargeForRPC
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(body, data); err != nil {
		return nil, nil, err
	}
	growsSixfold := func(r rune) bool { return r < ' ' && r != '\t' && r != '\n' && r != '\r' }
	if !utf8.Valid(data) || bytes.ContainsFunc(data, growsSixfold) {
		return nil, data, nil
	}
	return new(string(data)), nil, nil
}

type rpcLeaseParams struct {
	Duration rpcDuration `json:"duration"`
	Wait     rpcDuration `json:"wait"`
}

type rpcLease struct {
	jobJSON
	Handle        string  `json:"handle"` // JSON as text, like a ticket
	Payload       *string `json:"payload,omitzero"`
	PayloadBase64 []byte  `json:"payload_base64,omitzero"`
}

func (d rpcDuration) checkAsLease() error {
	if d.given && d.Duration == 0 {
		return invalidParamsf("a lease lasts from 1 s to 7 days, not 0s")
	}
	return nil
}

func (s *rpcSession) lease(ctx context.Context, p rpcLeaseParams) (any, error) {
	if err := p.Duration.checkAsLease(); err != nil {
		return nil, err
	}
	lease, err := waitFor(ctx, p.Wait.Duration,
		func(ctx context.Context) (*core.Lease, error) { return s.q.TryLease(ctx, p.Duration.Duration) },
		func(ctx context.Context) (*core.Lease, error) { return s.q.Lease(ctx, p.Duration.Duration) })
	s.afterChange(err)
	switch {
	case errors.Is(err, core.ErrEmpty):
		return json.RawMessage("null"), nil
	case err != nil:
		return nil, err
	}
	return jsonrpc.Deferred(func() (any, error) { return s.deliver(lease) }), nil
}

// deliver leaves out a payload that is too large, since handing its job back would block the queue.
func (s *rpcSession) deliver(lease *core.Lease) (any, error) {
	defer lease.Close()
	answer, err := describeLease(lease)
	if err == nil {
		answer.Payload, answer.PayloadBase64, err = readBody(lease.Payload(), lease.Job().Size)
	}
	if err != nil && !errors.Is(err, errTooLargeForRPC) {
		return nil, handBack(err, s.q, []*core.Lease{lease})
	}
	return answer, nil
}

func describeLease(lease *core.Lease) (rpcLease, error) {
	handle, err := lease.Handle()
	return rpcLease{jobJSON: describeJob(lease.Job()), Handle: string(handle)}, err
}

type rpcHandle struct {
	Handle string `json:"handle"`
}

func (s *rpcSession) attach(h rpcHandle) (*core.Lease, error) {
	if h.Handle == "" {
		return nil, invalidParamsf(`"handle" is missing; it is in the answer to lease`)
	}
	if root, elsewhere := issuedElsewhere([]byte(h.Handle), s.q.Dir()); elsewhere {
		return nil, invalidParamsf("the handle was issued for the queue at %s", root)
	}
	return s.q.Attach([]byte(h.Handle))
}

type rpcSettled struct {
	JobID core.JobID `json:"job_id"`
}

func (s *rpcSession) settle(h rpcHandle, settle func(*core.Lease) error) (any, error) {
	lease, err := s.attach(h)
	if err != nil {
		return nil, err
	}
	return s.settleAttached(lease, settle)
}

func (s *rpcSession) settleAttached(lease *core.Lease, settle func(*core.Lease) error) (any, error) {
	defer lease.Close()
	err := settle(lease)
	s.afterChange(err)
	return rpcSettled{lease.Job().ID}, err
}

type rpcRenewParams struct {
	rpcHandle
	Duration rpcDuration `json:"duration"`
}

type rpcRenewed struct {
	JobID        core.JobID `json:"job_id"`
	Handle       string     `json:"handle"`
	LeaseExpires time.Time  `json:"lease_expires"`
}

func (s *rpcSession) renew(_ context.Context, p rpcRenewParams) (any, error) {
	if err := p.Duration.checkAsLease(); err != nil {
		return nil, err
	}
	var answer rpcRenewed
	_, err := s.settle(p.rpcHandle, func(lease *core.Lease) error {
		if err := lease.Renew(p.Duration.Duration); err != nil {
			return err
		}
		answer = rpcRenewed{lease.Job().ID, p.Handle, lease.Job().LeaseExpires.UTC()}
		if handle, err := lease.Handle(); err == nil { // or else the old one still works
			answer.Handle = string(handle)
		}
		return nil
	})
	return answer, err
}

type rpcAckParams struct {
	rpcHandle
	Result       *json.RawMessage `json:"result"`
	ResultBase64 *json.RawMessage `json:"result_base64"`
}

// result returns the text of a string, and any other value as it was written.
func (p rpcAckParams) result() (result []byte, given bool, err error) {
	switch {
	case p.Result != nil && p.ResultBase64 != nil:
		return nil, false, errors.New(`is given twice, as "result" and "result_base64"`)
	case p.ResultBase64 != nil:
		result, err = decodeBase64(*p.ResultBase64)
		return result, true, err
	case p.Result == nil:
		return nil, false, nil
	case (*p.Result)[0] == '"':
		text, err := decodeString(*p.Result)
		return []byte(text), true, err
	}
	return *p.Result, true, nil
}

// ack writes the result in the first half of the call, as put does a payload, to keep it out of memory.
func (s *rpcSession) ack(text json.RawMessage) (jsonrpc.Finish, error) {
	var p rpcAckParams
	if err := jsonrpc.DecodeParams(text, &p); err != nil {
		return nil, err
	}
	result, given, err := p.result()
	if err != nil {
		return nil, invalidParamsf("the result: %v", err)
	}
	lease, err := s.attach(p.rpcHandle)
	if err != nil {
		return nil, err
	}
	if given {
		_ = lease.SetResult(result) // then Ack fails too, unless it is a repeat
	}
	return func(context.Context) (any, error) { return s.settleAttached(lease, (*core.Lease).Ack) }, nil
}

func (s *rpcSession) release(_ context.Context, h rpcHandle) (any, error) {
	return s.settle(h, (*core.Lease).Release)
}

type rpcRetryParams struct {
	rpcHandle
	Delay rpcDuration `json:"delay"`
	Error string      `json:"error"`
}

func (s *rpcSession) retry(_ context.Context, p rpcRetryParams) (any, error) {
	return s.settle(p.rpcHandle, func(lease *core.Lease) error {
		s.c.recordFailure(lease, p.Error)
		return lease.RetryAfter(p.Delay.Duration)
	})
}

type rpcBuryParams struct {
	rpcHandle
	Reason json.RawMessage `json:"reason"` // a name or a number
	Error  string          `json:"error"`
}

func (s *rpcSession) bury(_ context.Context, p rpcBuryParams) (any, error) {
	reason := core.Unspecified
	if text := strings.Trim(string(p.Reason), `"`); p.Reason != nil && text != "null" {
		var err error
		if reason, err = names.ParseDeadReason(text); err != nil {
			return nil, invalidParamsf("%v", err)
		}
	}
	return s.settle(p.rpcHandle, func(lease *core.Lease) error {
		s.c.recordFailure(lease, p.Error)
		return lease.Bury(reason)
	})
}
