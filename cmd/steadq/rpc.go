package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/cmd/internal/duration"
	"github.com/steadq-go/steadq/cmd/steadq/internal/jsonrpc"
	"github.com/steadq-go/steadq/cmd/steadq/internal/pid1"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "rpc",
		args:    "QUEUE",
		section: sectionLease,
		summary: "Serve JSON-RPC 2.0 on stdin and stdout",
		help: `Each message is one line. Calls run side by side and share their barriers, and
each is answered when it ends. The Python and Node clients run this command, and
spec/rpc.md describes it for other languages. The methods are:

  put, put_many                    the members of a line of put --jsonl
  lease, renew                     take a job, and keep it
  ack, retry, bury, release        settle it
  wait, result, inspect, stats     look
  resolve                          settle the doubt of an unknown outcome
  hello, shutdown                  begin and end

At the end of stdin it answers the calls that are open and exits. SIGTERM,
SIGINT and a closed stdout end the calls that are waiting as well.`,
		examples: `echo '{"jsonrpc":"2.0","id":1,"method":"put","params":{"payload":"hi"}}' | steadq rpc jobs
# A queue on another machine
ssh worker-host steadq rpc /srv/jobs`,
		setup: func(*pflag.FlagSet) action { return runRPC },
	})
}

// rpcVersion goes up only for a change that would break a client.
const rpcVersion = 1

// rpcGrace keeps a put whose key is in the hands of a suspended process from holding up the end.
const rpcGrace = 30 * time.Second

// An rpcSession is the methods of rpc, for one queue.
type rpcSession struct {
	c        *call
	q        *core.Queue
	jobs     jsonlParser
	unitOnce sync.Once // for the warning about --not-before
	stop     context.CancelFunc
	puts     context.Context // ends rpcGrace after the session is stopped
}

func (s *rpcSession) methods() map[string]jsonrpc.Method {
	return map[string]jsonrpc.Method{
		"hello":    working(s.hello),
		"shutdown": working(s.shutdown),
		"put":      {Begin: s.put},
		"put_many": {Begin: s.putMany},
		"lease":    waiting(s.lease),
		"renew":    working(s.renew),
		"ack":      {Begin: s.ack},
		"retry":    working(s.retry),
		"bury":     working(s.bury),
		"release":  working(s.release),
		"wait":     waiting(s.wait),
		"result":   waiting(s.result),
		"inspect":  working(s.inspect),
		"stats":    working(s.stats),
		"resolve":  working(s.resolve),
	}
}

func runRPC(c *call, args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	pid1.TakeOver()
	context.AfterFunc(ctx, stop) // a second signal kills
	puts, endPuts := context.WithCancel(context.Background())
	defer endPuts()
	context.AfterFunc(ctx, func() { time.AfterFunc(rpcGrace, endPuts) })
	s := &rpcSession{c: c, stop: stop, puts: puts, jobs: jsonlParser{base: newJobFlags(), line: newJobFlags()}}
	server := jsonrpc.Server{Methods: s.methods(), Describe: describeRPCError, Unanswered: s.unanswered}
	out := surviveClosedPipe(os.Stdout)
	var err error
	if s.q, err = c.open(args[0]); err != nil {
		server.Refuse(out, err)
		return err
	}
	go func() {
		awaitHangUp(syscall.Stdout) // or a lease that waits would take a job for nobody
		stop()
	}()
	if err := server.Serve(ctx, os.Stdin, out); !isClosedPipe(err) {
		return err
	}
	return nil
}

// awaitHangUp returns when nobody can read fd any more, which for a file is never.
func awaitHangUp(fd int) {
	for {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, -1); n > 0 {
			return
		}
	}
}

// An rpcHandler is a method that has nothing to do in the order of the requests.
type rpcHandler[P any] func(ctx context.Context, params P) (any, error)

func (h rpcHandler[P]) begin(text json.RawMessage) (jsonrpc.Finish, error) {
	var params P
	err := jsonrpc.DecodeParams(text, &params)
	return func(ctx context.Context) (any, error) { return h(ctx, params) }, err
}

func working[P any](h rpcHandler[P]) jsonrpc.Method { return jsonrpc.Method{Begin: h.begin} }

func waiting[P any](h rpcHandler[P]) jsonrpc.Method {
	return jsonrpc.Method{Begin: h.begin, Waits: true}
}

func invalidParamsf(format string, args ...any) error {
	return jsonrpc.Errorf(jsonrpc.CodeInvalidParams, "invalid params: "+format, args...)
}

// An rpcDuration is written as on the command line.
type rpcDuration struct {
	time.Duration
	given bool
}

func (d *rpcDuration) UnmarshalJSON(value []byte) (err error) {
	var text *string
	if json.Unmarshal(value, &text) != nil {
		return duration.ErrSyntax
	}
	if text != nil {
		d.given = true
		d.Duration, err = parseDuration(*text)
	}
	return err
}

// limit ends ctx after d, if d was given.
func (d rpcDuration) limit(ctx context.Context) (context.Context, context.CancelFunc) {
	if !d.given {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, d.Duration)
}

type rpcHello struct {
	Protocol     int          `json:"protocol"`
	QueueID      core.QueueID `json:"queue_id"`
	MaxLineBytes int          `json:"max_line_bytes"`
}

func (s *rpcSession) hello(context.Context, struct{}) (any, error) {
	return rpcHello{rpcVersion, s.q.ID(), jsonrpc.MaxLine}, nil
}

func (s *rpcSession) shutdown(context.Context, struct{}) (any, error) {
	s.stop()
	return struct{}{}, nil
}

type rpcErrorData struct {
	Outcome string     `json:"outcome"` // "not_committed" or "unknown"
	Kind    string     `json:"kind"`
	JobID   core.JobID `json:"job_id,omitzero"`
	Ticket  string     `json:"ticket,omitzero"` // JSON as text, so that no client rounds its numbers
}

// rpcErrorKinds gives the causes that a client may want to tell apart, beyond the code.
var rpcErrorKinds = []struct {
	cause error
	kind  string
}{
	{core.ErrLeaseLost, "lease_lost"},
	{core.ErrNotFound, "not_found"},
	{core.ErrInvalid, "invalid"},
	{core.ErrDraining, "draining"},
	{core.ErrFull, "full"},
	{core.ErrNoSpace, "no_space"},
	{core.ErrPoisoned, "busy"},
	{errTooLargeForRPC, "too_large"},
	{context.DeadlineExceeded, "timeout"},
	{context.Canceled, "closed"},
}

func describeRPCError(err error) *jsonrpc.Error {
	data := &rpcErrorData{Outcome: "not_committed", Kind: "other"}
	described := &jsonrpc.Error{Code: exitCode(err), Message: advice.Message(err), Data: data}
	if refusal, ok := errors.AsType[*jsonrpc.Error](err); ok {
		described.Code, data.Kind = refusal.Code, "invalid"
		if refusal.Code == jsonrpc.CodeBusy {
			data.Kind = "busy"
		}
	}
	for _, known := range rpcErrorKinds {
		if errors.Is(err, known.cause) {
			data.Kind = known.kind
			break
		}
	}
	if _, none := errors.AsType[*core.NoResultError](err); none {
		data.Kind = "no_result"
	}
	if described.Code == exitUnknown {
		data.Outcome, data.Kind = "unknown", "unknown_outcome"
	}
	if unknown, ok := errors.AsType[*core.UnknownOutcomeError](err); ok {
		ticket, _ := json.Marshal(unknown.Ticket) // it is plain data
		data.JobID, data.Ticket = unknown.Ticket.JobID(), string(ticket)
	}
	return described
}

// afterChange lets the session go on after an unknown outcome, which is now the client's to resolve.
func (s *rpcSession) afterChange(err error) {
	if core.Code(err) == core.CodeUnknownOutcome || errors.Is(err, core.ErrPoisoned) {
		_ = s.q.Reopen() // it fails only once the queue is closed
	}
}

func (s *rpcSession) unanswered(failure *jsonrpc.Error) {
	text, _ := json.Marshal(failure) // it is plain data
	s.c.remarkf("steadq rpc: a call with no id failed: %s", text)
}
