// Steadq-nats connects queues on several machines through NATS JetStream. Push sends a queue's jobs to a stream,
// and pull feeds a queue from one. At every moment a job is in the care of the pushing queue or of the stream, so a
// pulling machine may be lost. It is a program of its own so that steadq need not link a network client.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// A release sets these with -ldflags, as for steadq.
var version, commit string

const overview = `Connect queues on several machines through NATS JetStream.

Usage:
  steadq-nats push [flags] QUEUE URL SUBJECT   send a queue's jobs to a stream
  steadq-nats pull [flags] QUEUE URL STREAM    feed a queue from a stream

Run push where jobs are put, and pull beside "steadq work" on each machine that
is to run them. URL is nats://HOST:PORT, or several joined by commas.

"steadq-nats push --help" and "steadq-nats pull --help" list the flags.
`

// A bridge is one of the two commands.
type bridge interface {
	help() string
	declare(*pflag.FlagSet)
	// check looks at the flags and the last argument, before anything is opened.
	check(target string) error
	run(context.Context, *core.Queue, *link) error
}

// A usageError is a command line that makes no sense.
type usageError struct{ error }

func main() {
	log.SetFlags(0)
	log.SetPrefix("steadq-nats: ")
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if err := run(ctx, os.Args[1:], os.Stdout); err != nil {
		log.Print(display.Escape(advice.Message(err)))
		os.Exit(int(exitCode(err)))
	}
}

func exitCode(err error) core.ResultCode {
	if _, usage := errors.AsType[usageError](err); usage {
		return core.CodeUnsupported
	} else if isDenied(err) {
		return core.CodePermissionDenied
	} else if isSetup(err) {
		return core.CodeNotCommitted
	}
	return core.Code(err)
}

func run(ctx context.Context, args []string, stdout io.Writer) (err error) {
	if len(args) == 2 && args[0] == "help" {
		args = []string{args[1], "--help"}
	} else if len(args) == 0 {
		args = []string{""}
	}
	switch args[0] {
	case "push":
		return runBridge(ctx, &pusher{}, args, "QUEUE URL SUBJECT", stdout)
	case "pull":
		return runBridge(ctx, &puller{}, args, "QUEUE URL STREAM", stdout)
	case "help", "--help", "-h":
		_, err = io.WriteString(stdout, overview)
	case "version", "--version":
		_, err = fmt.Fprintf(stdout, "steadq-nats %s (commit %.12s, %s)\n",
			cmp.Or(version, "unknown"), cmp.Or(commit, "unknown"), runtime.Version())
	default:
		err = usageError{errors.New("the first argument must be push or pull; see `steadq-nats --help`")}
	}
	return err
}

func runBridge(ctx context.Context, b bridge, args []string, operands string, stdout io.Writer) error {
	name, server := "steadq-nats "+args[0], &link{}
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SortFlags, flags.Usage = false, func() {}
	flags.SetOutput(io.Discard)
	b.declare(flags)
	server.declare(flags)
	err := flags.Parse(args[1:])
	if errors.Is(err, pflag.ErrHelp) {
		summary, details, _ := strings.Cut(b.help(), "\n\n")
		_, err = fmt.Fprintf(stdout, "%s\n\nUsage: %s [flags] %s\n\n%s\n\nFlags:\n%s\n%s",
			summary, name, operands, details, flags.FlagUsagesWrapped(80), linkHelp)
		return err
	}
	if err == nil && flags.NArg() != 3 {
		err = fmt.Errorf("give %s", operands)
	} else if err == nil {
		err = cmp.Or(server.check(flags.Arg(1)), b.check(flags.Arg(2)))
	}
	if err != nil {
		return usageError{fmt.Errorf("%w; see `%s --help`", err, name)}
	}

	q, err := core.Open(flags.Arg(0), nil)
	if err != nil {
		return err
	}
	defer q.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if err = server.connect(ctx, fail); err == nil {
		defer server.conn.Close()
		err = b.run(ctx, q, server)
	}
	switch cause := context.Cause(ctx); {
	case isSetup(cause) && core.Code(err) != core.CodeUnknownOutcome:
		return cause
	case !errors.Is(err, context.Canceled):
		return err
	}
	if p, ok := b.(*pusher); ok && p.untilEmpty {
		return core.ErrStopped
	}
	return nil
}
