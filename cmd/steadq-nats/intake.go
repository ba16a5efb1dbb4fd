package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/internal/duration"
	"github.com/steadq-go/steadq/core"
)

const (
	// maxFetch bounds one request for messages, and so the payloads that are in memory.
	maxFetch = 256
	// survey is how often the workers and the queue's limits are read.
	survey = 250 * time.Millisecond
	// refusalPause is the time for which no message is taken after the queue has refused one.
	refusalPause = time.Second
	// oversizeDelay is how long a message that is too large for this queue waits before its next delivery.
	oversizeDelay = time.Minute
	// leastPutTime is what a slow disk is given for a batch, however short the ack wait.
	leastPutTime = 5 * time.Second
	maxKeyTTL    = 7 * 24 * time.Hour
)

// An intake decides how many messages the queue should take, and makes jobs of them.
type intake struct {
	ahead, slots, maxDelayed int
	keyTTL                   time.Duration

	held     *holdings
	surveyed time.Time
	capacity int // how many jobs to hold, not counting delayed ones
	config   core.Config
	refused  time.Time // zero once a put has succeeded
	refusal  error

	idle, clogged, refusing, remarks notice
}

func (in *intake) declare(flags *pflag.FlagSet) {
	flags.IntVar(&in.ahead, "ahead", 4, "hold `N` jobs more than the workers can run")
	flags.IntVar(&in.slots, "slots", 0, "assume that `N` jobs can run at once, for consumers other than workers")
	flags.IntVar(&in.maxDelayed, "max-delayed", 16, "also hold up to `N` jobs that wait for a retry")
	duration.Var(flags, &in.keyTTL, "key-ttl", time.Hour, "remember a message for this `DURATION` after its job's ack")
}

func (in *intake) check() error {
	if min(in.ahead, in.slots, in.maxDelayed) < 0 || max(in.ahead, in.slots, in.maxDelayed) > core.MaxConcurrency {
		return fmt.Errorf("--ahead, --slots and --max-delayed must be from 0 to %d", core.MaxConcurrency)
	} else if in.keyTTL < time.Second || in.keyTTL > maxKeyTTL {
		return errors.New("--key-ttl must be from 1s to 7d")
	}
	return nil
}

// room returns how many messages to ask for. Delayed jobs leave their places to others, but only so many of them,
// or a machine on which everything fails would take the whole stream.
func (in *intake) room() int {
	if time.Since(in.surveyed) > survey {
		in.surveyed = time.Now()
		if err := in.survey(); err != nil {
			in.capacity = 0
			in.idle.say("cannot count the workers: %s", advice.Message(err))
		}
	}
	active, delayed := in.held.count()
	room := min(in.capacity-active-max(delayed-in.maxDelayed, 0), maxFetch)
	if delayed >= in.maxDelayed+in.capacity && in.capacity > 0 {
		in.clogged.say("every place is taken by a job that waits for a retry; see --max-delayed")
	}
	if in.config.MaxJobs > 0 {
		room = int(min(int64(room), in.config.MaxJobs-int64(active+delayed)))
	}
	if time.Since(in.refused) < refusalPause {
		return 0
	} else if !in.refused.IsZero() {
		return min(room, 1) // to try the queue with
	}
	return room
}

func (in *intake) survey() (err error) {
	if in.config, err = in.held.q.Config(); err != nil {
		return err
	}
	if in.slots > 0 {
		in.capacity = in.slots + in.ahead
		return nil
	}
	workers, err := in.held.q.Workers()
	if err != nil {
		return err
	}
	slots, live := 0, false
	for _, w := range workers {
		if w.StopAt.IsZero() || time.Now().Before(w.StopAt) {
			slots, live = slots+max(w.Concurrency-w.JobsElsewhere, 0), true
		}
	}
	if !live {
		in.capacity = 0
		in.idle.say("%s has no worker, so it takes no more jobs; start `steadq work`, or give --slots", in.held.q.Dir())
		return nil
	}
	in.capacity = max(slots+in.ahead, 1)
	in.idle.over("a worker has started")
	return nil
}

// put makes a job of each message that has none, and hands back those that the queue refuses.
func (in *intake) put(ctx context.Context, messages []*nats.Msg) {
	// A put waits for its key, which a suspended process may have locked, and nothing is kept alive meanwhile.
	ctx, cancel := context.WithTimeout(ctx, max(in.held.consumer.ackWait/2, leastPutTime))
	defer cancel()
	type pending struct {
		delivery
		*nats.Msg
	}
	var puts []pending
	batch := in.held.q.Batch()
	for _, msg := range messages {
		meta, err := msg.Metadata()
		if err != nil {
			in.remarks.say("a message on %s is not from the stream: %v", msg.Subject, err)
			continue
		}
		d := delivery{meta.Sequence.Stream, meta.Timestamp.UnixNano()}
		if h := in.held.messages[d]; h != nil && h.verdict != handedBack {
			h.ackSubject, h.inherited = msg.Reply, false
		} else if size := int64(len(msg.Data)); size > in.config.MaxPayload {
			const tooLarge = "message %d has %d bytes, over the queue's max-payload of %d, and is left in the stream"
			in.remarks.say(tooLarge+"; see `steadq config`", d.sequence, size, in.config.MaxPayload)
			_ = msg.NakWithDelay(oversizeDelay) // a NAK that is lost only leaves it to the ack wait
		} else if _, err := batch.Enqueue(ctx, msg.Data, in.optionsFor(d, msg)); err != nil {
			in.refuse(msg, err)
		} else {
			puts = append(puts, pending{d, msg})
		}
	}
	results, err := batch.Commit()
	for i, put := range puts {
		if i < len(results) {
			err = results[i].Err
		}
		if err != nil {
			in.refuse(put.Msg, err)
			continue
		}
		// For a duplicate these are of the job that has the key, which may be finished already.
		in.held.messages[put.delivery] = &holding{job: results[i].ID, ackSubject: put.Reply}
		in.held.messages[put.delivery].observe(results[i].State)
		if !results[i].Duplicate && time.Since(in.refused) > refusalPause {
			in.refused = time.Time{}
			in.refusing.over("the queue takes jobs again")
		}
	}
}

func (in *intake) optionsFor(d delivery, msg *nats.Msg) *core.JobOptions {
	options, dropped := optionsOf(msg.Header)
	if len(dropped) > 0 {
		in.remarks.say("left out of a job, which cannot hold %s: %.200s",
			display.Plural(len(dropped), "header"), strings.Join(dropped, ", "))
	}
	options.Key, options.KeyTTL = in.held.consumer.keyOf(d), in.keyTTL
	options.Metadata[ackKey] = core.Text(msg.Reply)
	options.Metadata[subjectKey] = textOrBytes(msg.Subject[:min(len(msg.Subject), maxValue)])
	return &options
}

// refuse hands a message back, for a machine that has room. If the job exists after all, it may run twice.
func (in *intake) refuse(msg *nats.Msg, err error) {
	_ = msg.Nak()
	if core.Code(err) == core.CodeUnknownOutcome || errors.Is(err, core.ErrPoisoned) {
		err = errors.Join(err, in.held.q.Reopen())
	}
	if in.refused.IsZero() || core.Code(err) != core.Code(in.refusal) { // its text may differ for each job
		in.refusal = err
	}
	in.refusing.say("the queue takes no jobs for now: %s", advice.Message(in.refusal))
	in.refused = time.Now()
}
