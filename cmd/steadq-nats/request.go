package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

// A request asks a consumer for some messages. It stands in for the client's Fetch, which takes any message with no
// body and a Status header for the server's own, and so would drop it and all behind it at every delivery.
type request struct {
	conn       *nats.Conn
	reconnects uint64 // as of the request, which a server that restarts has forgotten
	inbox      *nats.Subscription
	answers    chan *nats.Msg
	left       int
	deadline   time.Time // for a server that never says that the request has expired
}

// newRequest asks for up to count messages, within what the consumer allows of one request.
func newRequest(l *link, c *consumer, count int) (*request, error) {
	wait := l.timeout
	if c.config.MaxRequestBatch > 0 {
		count = min(count, c.config.MaxRequestBatch)
	}
	if c.config.MaxRequestExpires > 0 {
		wait = min(wait, c.config.MaxRequestExpires)
	}
	body, err := json.Marshal(map[string]int64{"batch": int64(count), "expires": wait.Nanoseconds()})
	if err != nil {
		return nil, err
	}
	// The client drops what a channel has no room for, so this holds every message and a status.
	answers := make(chan *nats.Msg, count+1)
	r := &request{
		conn: l.conn, reconnects: l.conn.Stats().Reconnects,
		answers: answers, left: count, deadline: time.Now().Add(wait + time.Second),
	}
	if r.inbox, err = l.conn.ChanSubscribe(l.conn.NewInbox(), r.answers); err != nil {
		return nil, err
	}
	if err := l.conn.PublishRequest(nextSubject(l, c), r.inbox.Subject, body); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func nextSubject(l *link, c *consumer) string {
	api := "$JS.API"
	if l.domain != "" {
		api = "$JS." + l.domain + ".API"
	}
	return strings.Join([]string{api, "CONSUMER.MSG.NEXT", c.stream, c.name}, ".")
}

// collect waits for a time for the first answer, and then takes those that need no wait.
func (r *request) collect(ctx context.Context, wait time.Duration) (messages []*nats.Msg, err error) {
	timeout := time.After(wait)
	for r.isOpen() && (len(messages) == 0 || len(r.answers) > 0) {
		answer := r.next(ctx, timeout)
		if answer == nil {
			if time.Now().After(r.deadline) || r.conn.Stats().Reconnects != r.reconnects {
				r.close()
			}
			break
		} else if answer.Reply == "" { // only a stream's message has a subject for its ack
			r.close()
			return messages, errorOf(answer)
		}
		messages = append(messages, answer)
		r.left--
		if r.left == 0 {
			r.close()
		}
	}
	return messages, nil
}

// next prefers an answer that has come to a timeout, and returns nil if there is none.
func (r *request) next(ctx context.Context, timeout <-chan time.Time) *nats.Msg {
	if len(r.answers) > 0 {
		return <-r.answers
	}
	select {
	case answer := <-r.answers:
		return answer
	case <-ctx.Done():
	case <-timeout:
	}
	return nil
}

func errorOf(status *nats.Msg) error {
	switch code := status.Header.Get("Status"); code {
	case "404", "408": // no more messages came in time
		return nil
	case "503":
		return nats.ErrNoResponders
	default:
		return fmt.Errorf("the server ends a request for messages: %s %s", code, status.Header.Get("Description"))
	}
}

func (r *request) isOpen() bool { return r != nil && r.left > 0 }

func (r *request) close() {
	r.left = 0
	_ = r.inbox.Unsubscribe() // it fails only if the connection has been closed
}
