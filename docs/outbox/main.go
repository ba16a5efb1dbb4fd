// Command outbox forwards the jobs of a queue to a NATS JetStream subject:
//
//	outbox QUEUE NATS-URL SUBJECT
//
// Programs put messages into the queue whether or not the server is up. A job is acked only once the
// stream has it, and its id is the message id, so the stream drops a job that is sent twice.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/steadq-go/steadq/core"
)

const (
	// lease is how soon another forwarder takes over the job of one that died.
	lease          = 2 * time.Second
	publishTimeout = 2 * time.Second
	retryPause     = 200 * time.Millisecond
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: outbox QUEUE NATS-URL SUBJECT")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := forward(ctx, os.Args[1], os.Args[2], os.Args[3]); err != nil && ctx.Err() == nil {
		log.Fatal(err)
	}
}

func forward(ctx context.Context, dir, url, subject string) error {
	q, err := core.Open(dir, nil)
	if err != nil {
		return err
	}
	defer q.Close()
	conn, err := nats.Connect(url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(retryPause))
	if err != nil {
		return err
	}
	defer conn.Close()
	stream, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	return q.Work(ctx, func(ctx context.Context, task *core.Task) error {
		payload, err := io.ReadAll(task.Payload())
		if err != nil {
			return err
		}
		return publish(ctx, stream, subject, task.Job.ID, payload)
	}, &core.WorkOptions{Concurrency: 4, Lease: lease})
}

// publish waits an outage out, since that is no fault of the job's and must not use up its attempts.
func publish(ctx context.Context, stream jetstream.JetStream, subject string, id core.JobID, payload []byte) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, publishTimeout)
		_, err := stream.Publish(attempt, subject, payload, jetstream.WithMsgID(id.String()))
		cancel()
		if errors.Is(err, nats.ErrMaxPayload) {
			return core.Permanent(fmt.Errorf("the server takes no message of %d bytes: %w", len(payload), err))
		} else if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause):
		}
	}
}
