package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

const (
	// pushLease is long, since one that runs out costs an attempt. The jobs of a push that dies are taken back at once.
	pushLease = 10 * time.Minute
	// maxPatience is how many timeouts a publish may come to wait, for a large message on a slow line.
	maxPatience = 8
	// storeOverhead is at least what a stream counts for a message beyond its subject, headers and payload.
	storeOverhead = 64

	// The client has no name for this code of the server's.
	headersTooLarge jetstream.ErrorCode = 10097
)

// A pusher is a worker whose handler publishes the job.
type pusher struct {
	subject     string
	concurrency int
	untilEmpty  bool

	link     *link
	maxBytes atomic.Int64 // that the stream holds, if positive
	looking  sync.Mutex   // guards the next two
	looked   time.Time
	verdict  error
}

func (*pusher) help() string {
	return `Send a queue's jobs to the stream that takes SUBJECT.

A job is acked only once the stream has it. Its metadata, priority and content
type travel as headers, and its id is the message's, so that the stream drops a
repeat. An outage costs no attempt. A job that the server can never take is
buried, and "steadq inspect" shows why.`
}

func (p *pusher) declare(flags *pflag.FlagSet) {
	flags.IntVar(&p.concurrency, "concurrency", 32, "send `N` jobs at once; 1 keeps the queue's order")
	flags.BoolVar(&p.untilEmpty, "until-empty", false, "exit once no job is ready or being sent")
}

func (p *pusher) check(subject string) error {
	p.subject = subject
	if p.concurrency < 1 || p.concurrency > core.MaxConcurrency {
		return fmt.Errorf("--concurrency must be from 1 to %d", core.MaxConcurrency)
	}
	if tokens := strings.Split(subject, "."); slices.Contains(tokens, "*") || slices.Contains(tokens, ">") {
		return fmt.Errorf("a job cannot be sent to %q, which has a wildcard", subject)
	}
	return checkSubject(subject)
}

func checkSubject(subject string) error {
	if len(subject) > maxName || slices.Contains(strings.Split(subject, "."), "") ||
		strings.ContainsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		return fmt.Errorf("the subject %.80q must be words joined by dots, with no space, up to %d bytes", subject, maxName)
	}
	return nil
}

func (p *pusher) run(ctx context.Context, q *core.Queue, l *link) error {
	p.link = l
	err := l.await(ctx, func(ctx context.Context) error {
		stream, err := p.findStream(ctx)
		if err != nil {
			return err
		}
		l.warnOfOldCluster(stream)
		if dropsOldMessages(stream) {
			l.warning.say("stream %s drops old messages at its limits, even those that have not run", stream.Name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return q.Work(ctx, func(attempt context.Context, task *core.Task) error { return p.send(ctx, attempt, task) },
		&core.WorkOptions{
			Concurrency: p.concurrency, UntilEmpty: p.untilEmpty, Lease: pushLease, ForgiveCrashes: true,
			Logger: slog.New(workLog{}),
		})
}

func dropsOldMessages(c jetstream.StreamConfig) bool {
	return c.MaxAge > 0 || c.Discard == jetstream.DiscardOld && (c.MaxMsgs > 0 || c.MaxBytes > 0) ||
		c.MaxMsgsPerSubject > 0 && !c.DiscardNewPerSubject
}

// findStream checks that some stream will keep what is sent to the subject, and say so.
func (p *pusher) findStream(ctx context.Context) (config jetstream.StreamConfig, err error) {
	name, err := p.link.js.StreamNameBySubject(ctx, p.subject)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return config, setupErrorf("no stream takes the subject %s; create one with `nats stream add`", p.subject)
	} else if err != nil {
		return config, err
	}
	stream, err := p.link.js.Stream(ctx, name)
	if err != nil {
		return config, err
	}
	info := stream.CachedInfo()
	p.maxBytes.Store(info.Config.MaxBytes)
	switch {
	case info.Config.NoAck:
		err = setupErrorf("stream %s does not confirm what it stores; turn its acks on", name)
	case info.Config.Sealed:
		err = setupErrorf("stream %s is sealed; use another", name)
	case info.Config.Retention == jetstream.InterestPolicy: // a consumer that is here now may go, or want other subjects
		err = setupErrorf("stream %s has interest retention, so it confirms and drops a job that no consumer wants; "+
			"use one with work or limits retention", name)
	}
	return info.Config, err
}

// diagnose asks the server about the stream, at most once a second for all the jobs that are failing.
func (p *pusher) diagnose(ctx context.Context) error {
	p.looking.Lock()
	defer p.looking.Unlock()
	if time.Since(p.looked) > time.Second {
		p.verdict = p.link.ask(ctx, func(ctx context.Context) error {
			_, err := p.findStream(ctx)
			return err
		})
		p.looked = time.Now()
	}
	return p.verdict
}

// send tries until the stream has the job, or never can. The job keeps its lease meanwhile, and so its place.
// A publish follows ctx alone, because the job's timeout, which ends attempt, is meant for the machine that runs it.
func (p *pusher) send(ctx, attempt context.Context, task *core.Task) error {
	header, err := headersOf(task.Job)
	if err != nil {
		return core.Permanent(err)
	}
	msg := &nats.Msg{Subject: p.subject, Header: header}
	for patience := p.link.timeout; ; {
		err := p.publish(ctx, msg, task, patience)
		if err == nil {
			p.link.trouble.over("sending again")
			return nil
		} else if errors.As(err, new(tooLarge)) {
			return core.Permanent(err)
		} else if errors.As(err, new(unreadable)) {
			return err
		} else if errors.Is(err, context.DeadlineExceeded) {
			patience = min(2*patience, maxPatience*p.link.timeout)
		}
		if wrong := p.diagnose(ctx); isSetup(wrong) {
			err = wrong
		}
		p.link.report(err)
		if sleep(ctx, retryPause) != nil || attempt.Err() != nil {
			return core.Snooze(0, err)
		}
	}
}

type (
	// tooLarge is a job that the server can never take.
	tooLarge struct{ error }
	// unreadable is a failure of the local disk, and the only kind that costs an attempt.
	unreadable struct{ error }
)

func (p *pusher) publish(ctx context.Context, msg *nats.Msg, task *core.Task, patience time.Duration) error {
	size, limit := task.Job.Size, p.link.conn.MaxPayload()
	const overServer = "its %d bytes, with its headers, are over the server's max_payload of %d"
	if !p.link.conn.IsConnected() {
		return nats.ErrReconnectBufExceeded // and the limit may be out of date
	} else if size > limit {
		return tooLarge{fmt.Errorf(overServer, size, limit)} // before it is read into memory
	}
	if msg.Data == nil {
		data := make([]byte, size)
		if _, err := io.ReadFull(task.Payload(), data); err != nil {
			return unreadable{err}
		}
		msg.Data = data
	}
	if err := p.checkFits(ctx, msg); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	ack, err := p.link.js.PublishMsg(ctx, msg)
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return tooLarge{fmt.Errorf(overServer, size, p.link.conn.MaxPayload())}
	case refused && (refusal.ErrorCode == jetstream.JSErrCodeStreamMessageExceedsMaximum ||
		refusal.ErrorCode == headersTooLarge):
		return tooLarge{fmt.Errorf("the stream refuses its %d bytes and its headers: %s", size, refusal.Description)}
	case refused:
		return fmt.Errorf("the stream takes no message for now: %s", refusal.Description)
	case err == nil && ack.Sequence == 0:
		return errors.New("the stream has seen a job, but not yet stored it") // a repeat that overtook the first
	}
	return err
}

// checkFits finds a message that is larger than the whole stream. The server would answer as if the stream were
// merely full, or else confirm the message and drop it.
func (p *pusher) checkFits(ctx context.Context, msg *nats.Msg) error {
	over := func() bool {
		limit := p.maxBytes.Load()
		return limit > 0 && int64(msg.Size())+storeOverhead > limit
	}
	if !over() {
		return nil
	} else if err := p.diagnose(ctx); err != nil || !over() { // the limit may have been raised
		return err
	}
	const overStream = "its %d bytes, with its headers, are over the stream's max_bytes of %d"
	return tooLarge{fmt.Errorf(overStream, len(msg.Data), p.maxBytes.Load())}
}

// workLog prints what the worker has to say, such as a burial, in the form of this command's other lines.
type workLog struct{}

func (workLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelInfo }
func (w workLog) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w workLog) WithGroup(string) slog.Handler                  { return w }

func (workLog) Handle(_ context.Context, record slog.Record) error {
	parts := []string{record.Message}
	for attr := range record.Attrs {
		if attr.Key != "queue" {
			parts = append(parts, attr.Value.String())
		}
	}
	log.Print(display.Escape(strings.Join(parts, ": ")))
	return nil
}
