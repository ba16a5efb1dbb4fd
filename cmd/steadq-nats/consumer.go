package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/duration"
)

// maxNames bounds the names of a stream and a consumer together, which must fit in a job's key.
const maxNames = 200

// A consumer is the durable consumer that all the pulling machines share.
type consumer struct {
	stream, name, subject string
	ackWait               time.Duration // from the flag at first, and then from the server
	flags                 *pflag.FlagSet

	// These are set by find.
	source        jetstream.Stream
	config        jetstream.ConsumerConfig
	streamCreated time.Time
	ackFloor      uint64 // every message up to this sequence has been ended
	withholding   notice
}

func (c *consumer) declare(flags *pflag.FlagSet) {
	c.flags = flags
	flags.StringVar(&c.name, "consumer", "steadq", "`NAME` of the durable consumer, which is created if need be")
	flags.StringVar(&c.subject, "subject", "", "a new consumer takes only this `SUBJECT`")
	duration.Var(flags, &c.ackWait, "ack-wait", 30*time.Second,
		"a new consumer gives a silent machine's jobs to others after this `DURATION`")
}

func (c *consumer) check(stream string) error {
	c.stream = stream
	for _, name := range []string{c.stream, c.name} {
		if name == "" || strings.ContainsAny(name, `.*>/\ `) || strings.ContainsFunc(name, isControl) {
			return fmt.Errorf("%.80q is no name for a stream or a consumer, which has none of . * > / \\ and no space", name)
		}
	}
	switch {
	case len(c.stream)+len(c.name) > maxNames:
		return fmt.Errorf("the names of the stream and the consumer may have %d bytes together", maxNames)
	case c.ackWait < time.Second:
		return errors.New("--ack-wait must be at least 1s")
	case c.subject != "":
		return checkSubject(c.subject)
	}
	return nil
}

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// open finds the consumer or creates it. It changes none that exists, since other machines rely on it.
func (c *consumer) open(ctx context.Context, js jetstream.JetStream) error {
	wanted := c.ackWait
	err := c.find(ctx, js)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		if err = c.create(ctx, js); err == nil {
			err = c.find(ctx, js)
		}
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return errors.New("the new consumer is not there yet")
		}
	}
	const differs = "consumer %s has %s %q; leave that flag out, or name another with --consumer"
	switch {
	case err != nil:
		return err
	case c.flags.Changed("ack-wait") && c.ackWait != wanted:
		return setupErrorf(differs, c.name, "--ack-wait", c.ackWait)
	case c.flags.Changed("subject") && c.config.FilterSubject != c.subject:
		return setupErrorf(differs, c.name, "--subject", c.config.FilterSubject)
	}
	return nil
}

func (c *consumer) create(ctx context.Context, js jetstream.JetStream) error {
	_, err := js.CreateConsumer(ctx, c.stream, jetstream.ConsumerConfig{
		Durable: c.name, FilterSubject: c.subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: c.ackWait,
		MaxDeliver: -1, MaxAckPending: -1, // attempts and room are counted on each machine
	})
	const unavailable = 503
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		log.Printf("created consumer %s of stream %s", c.name, c.stream)
	case !refused || refusal.Code == unavailable:
	case errors.Is(err, jetstream.ErrConsumerExists), refusal.ErrorCode == jetstream.JSErrCodeConsumerNameExists:
		return nil // another machine was first
	default:
		return setupErrorf("cannot create consumer %s of stream %s: %s; see --consumer and --subject",
			c.name, c.stream, refusal.Description)
	}
	return err
}

// find looks the consumer up, and checks that it cannot lose a job.
func (c *consumer) find(ctx context.Context, js jetstream.JetStream) error {
	stream, err := js.Stream(ctx, c.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return setupErrorf("there is no stream %s; create it with `nats stream add`", c.stream)
	} else if err != nil {
		return err
	}
	if c.subject != "" && !mayHold(stream.CachedInfo().Config, c.subject) { // the server would deliver nothing, for ever
		return setupErrorf("stream %s has no subject that matches %s; check --subject", c.stream, c.subject)
	}
	handle, err := stream.Consumer(ctx, c.name)
	if isAny(err, jetstream.ErrConsumerNotFound, jetstream.ErrNotPullConsumer) {
		return setupErrorf("consumer %s of stream %s: %w; start again to create it, or name another with --consumer",
			c.name, c.stream, err)
	} else if err != nil {
		return err
	}
	info := handle.CachedInfo()
	if flaw := flawOf(info.Config); flaw != "" {
		return setupErrorf("consumer %s %s; change it, or name another with --consumer", c.name, flaw)
	}
	// So the client reads a message from the leader. A direct answer would be mistaken for a status, as in [request].
	stream.CachedInfo().Config.AllowDirect = false
	c.source, c.config, c.ackFloor = stream, info.Config, info.AckFloor.Stream
	c.ackWait = slices.Min(append([]time.Duration{info.Config.AckWait}, info.Config.BackOff...))
	c.streamCreated = stream.CachedInfo().Created
	switch limit := info.Config.MaxAckPending; {
	case info.Paused:
		c.withholding.say("consumer %s is paused; waiting", c.name)
	case limit > 0 && info.NumAckPending >= limit && info.NumPending > 0:
		c.withholding.say("consumer %s is at its max_ack_pending of %d, and delivers no more until a job ends; raise that",
			c.name, limit)
	}
	return nil
}

// has reports whether the stream has this very message, and not some other with its sequence.
func (c *consumer) has(ctx context.Context, d delivery) (bool, error) {
	msg, err := c.source.GetMsg(ctx, d.sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return err == nil && msg.Time.UnixNano() == d.stored, err
}

// mayHold reports whether a stream can have a message that matches a pattern.
func mayHold(c jetstream.StreamConfig, pattern string) bool {
	return c.Mirror != nil || len(c.Sources) > 0 || c.SubjectTransform != nil ||
		slices.ContainsFunc(c.Subjects, func(subject string) bool { return overlap(subject, pattern) })
}

// overlap reports whether some subject matches both patterns.
func overlap(a, b string) bool {
	x, y := strings.Split(a, "."), strings.Split(b, ".")
	for i := range min(len(x), len(y)) {
		if x[i] == ">" || y[i] == ">" {
			return true
		} else if x[i] != y[i] && x[i] != "*" && y[i] != "*" {
			return false
		}
	}
	return len(x) == len(y)
}

func flawOf(c jetstream.ConsumerConfig) string {
	switch {
	case c.Durable == "":
		return "is not durable"
	case c.AckPolicy != jetstream.AckExplicitPolicy:
		return "does not wait for an ack of each message"
	case c.MaxDeliver > 0:
		return "limits deliveries, so a lost machine could lose a job"
	case c.HeadersOnly:
		return "delivers no payloads"
	case len(c.PriorityGroups) > 0:
		return "has priority groups"
	}
	return ""
}

// A delivery is what makes a message the same one when it comes again. The time tells it from the message that
// has the same sequence in a stream that was deleted and made anew.
type delivery struct {
	sequence uint64
	stored   int64 // by the server's clock, in nanoseconds
}

// keyOf returns the key of the job for a message.
func (c *consumer) keyOf(d delivery) string {
	return fmt.Sprintf("nats %s %s %d %d", c.stream, c.name, d.sequence, d.stored)
}

// deliveryOf reports whether a job's key is one of this consumer's.
func (c *consumer) deliveryOf(key string) (d delivery, ours bool) {
	numbers, _ := strings.CutPrefix(key, "nats "+c.stream+" "+c.name+" ")
	_, err := fmt.Sscan(numbers, &d.sequence, &d.stored)
	return d, err == nil && c.keyOf(d) == key
}
