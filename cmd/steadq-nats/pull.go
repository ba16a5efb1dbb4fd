package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/core"
)

const (
	// The jobs are looked at soon after anything has happened, and then less and less often.
	firstPause, longestPause = time.Millisecond, 100 * time.Millisecond
	// trust is for how long the stream is taken to be the one that was last seen.
	trust = time.Second
	// endTries bounds the tries to end a message on a server that answers all else. If it comes again, its key
	// finds the job.
	endTries = 3
	// maxLookups bounds the messages that are read back from the stream at once, payloads and all.
	maxLookups = 16
)

// A puller feeds a queue. One loop does it all, so if the disk hangs or fails the messages are not kept alive,
// and other machines get them.
type puller struct {
	consumer consumer
	intake   intake

	link       *link
	held       holdings
	request    *request  // the latest, if any
	verified   time.Time // zero after a failure
	reconnects uint64    // as of then
	keptAlive  time.Time
	blind      notice
}

func (*puller) help() string {
	return `Feed a queue from a durable consumer of STREAM.

It holds only a few jobs more than the queue's live workers can run, and none
while there is no worker. A message is kept alive until its job is acked, so
other machines get the jobs of one that is lost. A message that comes here again
makes no second job. A job that dies or is removed ends its message, and a dead
one stays here to be seen.`
}

func (p *puller) declare(flags *pflag.FlagSet) {
	p.consumer.declare(flags)
	p.intake.declare(flags)
}

func (p *puller) check(stream string) error {
	if err := p.intake.check(); err != nil {
		return err
	}
	return p.consumer.check(stream)
}

func (p *puller) run(ctx context.Context, q *core.Queue, l *link) error {
	folder, err := os.Stat(q.Dir())
	if err != nil {
		return err
	}
	p.link = l
	p.held = holdings{q: q, folder: folder, consumer: &p.consumer, messages: map[delivery]*holding{}}
	p.intake.held = &p.held
	if err := l.await(ctx, func(ctx context.Context) error { return p.consumer.open(ctx, l.js) }); err != nil {
		return err
	}
	l.warnOfOldCluster(p.consumer.source.CachedInfo().Config)
	if err := p.held.adopt(ctx); err != nil {
		return fmt.Errorf("find the jobs of an earlier pull: %w", err)
	}
	p.held.forgetBefore(p.consumer.streamCreated)

	for pause := firstPause; ctx.Err() == nil; {
		begun := time.Now()
		if err := p.held.look(ctx); err != nil {
			p.held.obscure()
			if errors.Is(p.held.checkQueue(), errQueueGone) {
				return errQueueGone
			} else if sleep(ctx, retryPause) == nil {
				p.blind.say("cannot see the jobs, and leaves them to other machines: %s", advice.Message(err))
			}
			continue
		}
		looking := time.Since(begun)
		p.blind.over("the jobs can be seen again")
		p.keepAlive()
		p.ask(ctx) // first, so that the answer is on its way during the acks
		if p.end(ctx) {
			pause = firstPause
		}
		if p.receive(ctx, max(pause, looking)) {
			pause = firstPause
		} else {
			pause = min(2*pause, longestPause)
		}
	}
	p.leave(context.WithoutCancel(ctx))
	return nil
}

// verify reports whether acks may be sent. An ack names only a sequence, so in a stream that has been made anew
// it would end some other job's message.
func (p *puller) verify(ctx context.Context) bool {
	reconnects := p.link.conn.Stats().Reconnects
	if !p.link.conn.IsConnected() {
		return false
	} else if time.Since(p.verified) < trust && reconnects == p.reconnects {
		return true
	}
	created := p.consumer.streamCreated
	if err := p.link.ask(ctx, func(ctx context.Context) error { return p.consumer.find(ctx, p.link.js) }); err != nil {
		p.fail(ctx, err)
		return false
	}
	if !p.consumer.streamCreated.Equal(created) {
		p.held.forgetBefore(p.consumer.streamCreated)
	}
	if reconnects != p.reconnects {
		for _, h := range p.held.messages {
			h.inherited = true
		}
	}
	if p.verified.IsZero() || reconnects != p.reconnects {
		p.keptAlive = time.Time{} // the last ones may not have arrived
	}
	p.verified, p.reconnects = time.Now(), reconnects
	p.link.trouble.over("pulling again")
	return true
}

func (p *puller) fail(ctx context.Context, err error) {
	p.verified = time.Time{}
	p.link.report(err)
	_ = sleep(ctx, retryPause)
}

// keepAlive puts off the redelivery of every message that is held. It can miss two turns.
func (p *puller) keepAlive() {
	if time.Since(p.keptAlive) < p.consumer.ackWait/4 {
		return
	}
	for _, h := range p.held.messages {
		if p.link.conn.Publish(h.ackSubject, []byte(inProgress)) != nil {
			return
		}
	}
	p.keptAlive = time.Now()
}

// end tells the server of the jobs that are finished, and reports whether it has heard of any.
func (p *puller) end(ctx context.Context) (ended bool) {
	if len(p.held.finished()) == 0 || !p.verify(ctx) {
		return false
	}
	var finished []delivery
	lookups := 0
	for _, d := range p.held.finished() { // verify may have let some go
		inherited := p.held.messages[d].inherited
		if inherited {
			lookups++
		}
		if !inherited || lookups <= maxLookups {
			finished = append(finished, d)
		}
	}
	answers := make([]error, len(finished))
	var requests sync.WaitGroup
	for i, d := range finished {
		h := p.held.messages[d]
		requests.Go(func() {
			answers[i] = p.link.ask(ctx, func(ctx context.Context) error { return p.tell(ctx, d, h) })
		})
	}
	requests.Wait()
	var failure error
	for i, d := range finished {
		h := p.held.messages[d]
		if answers[i] != nil {
			failure = answers[i]
			h.unanswered++
		}
		if answers[i] == nil || h.unanswered == endTries {
			delete(p.held.messages, d)
			ended = true
		}
	}
	if failure != nil {
		p.fail(ctx, failure)
	}
	return ended
}

// tell sends a verdict. Other servers, or ones that have lost data, may have another message at the same sequence,
// so an inherited one is looked up first. If that misses it, it comes again and its key finds the job.
func (p *puller) tell(ctx context.Context, d delivery, h *holding) error {
	if h.inherited {
		if same, err := p.consumer.has(ctx, d); !same {
			return err
		}
	}
	_, err := p.link.conn.RequestWithContext(ctx, h.ackSubject, []byte(h.verdict))
	return err
}

// ask requests as many messages as there is room for, unless it is still waiting for some.
func (p *puller) ask(ctx context.Context) {
	room := p.intake.room()
	if p.request.isOpen() || room <= 0 || !p.verify(ctx) {
		return
	}
	var err error
	if p.request, err = newRequest(p.link, &p.consumer, room); err != nil {
		p.fail(ctx, err)
	}
}

// receive waits for messages for a time, makes jobs of those that have come, and reports whether any had.
func (p *puller) receive(ctx context.Context, wait time.Duration) bool {
	if !p.request.isOpen() {
		_ = sleep(ctx, wait)
		return false
	}
	messages, err := p.request.collect(ctx, wait)
	if len(messages) > 0 {
		p.intake.put(context.WithoutCancel(ctx), messages)
	}
	if err != nil {
		p.fail(ctx, err)
	}
	return len(messages) > 0
}

// leave ends what it can, and gives the next pull a whole ack wait to take up the rest.
func (p *puller) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, p.link.timeout)
	defer cancel()
	if p.held.look(ctx) != nil {
		return
	}
	p.end(ctx)
	unwanted, _ := p.request.collect(ctx, 0)
	for _, msg := range unwanted {
		_ = msg.Nak() // or else it waits for its time to run out
	}
	p.keptAlive = time.Time{}
	p.keepAlive()
	if p.link.conn.IsConnected() {
		_ = p.link.conn.FlushWithContext(ctx)
	}
}
