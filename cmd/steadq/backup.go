package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "backup",
		args:    "QUEUE FILE",
		section: sectionOperate,
		summary: "Write a queue to a tar archive while it is in use",
		help: `The archive has the queue as it was at one moment, with its leased jobs ready.
Producers and workers go on meanwhile. FILE is replaced only once the archive is
whole and on disk; "-" is stdout. Use 'steadq restore' to get the queue back.`,
		examples: `steadq backup jobs jobs.tar
steadq backup jobs - | gzip > jobs.tar.gz`,
		setup: func(*pflag.FlagSet) action { return runBackup },
	})
}

type backupSummary struct {
	Jobs     int64 `json:"jobs"`
	Receipts int64 `json:"receipts"`
	Bytes    int64 `json:"bytes"`
}

func runBackup(c *call, args []string) error {
	toStdout := args[1] == stdinName
	if toStdout && c.json {
		return usageErrorf("the archive and --json cannot both go to stdout; name a file")
	} else if toStdout && c.stdout.isTerminal() {
		return usageErrorf("an archive is not for a terminal; name a file, or redirect stdout")
	}
	progress := newProgressLine(c)
	var report core.BackupReport
	write := func(ctx context.Context, to io.Writer) (err error) {
		options := &core.BackupOptions{System: openOptions.System, Progress: showBackup(progress)}
		report, err = core.Backup(ctx, args[0], to, options)
		return err
	}
	var err error
	if toStdout { // not through c.stdout, for which a reader that has gone is no failure
		err = write(context.Background(), surviveClosedPipe(c.stdout.file))
	} else {
		err = backUpToFile(args[1], write)
	}
	progress.clear()
	if errors.Is(err, context.Canceled) {
		return invalidf("interrupted, so %s has not been written", args[1])
	} else if err != nil {
		return err
	}
	return printBackupSummary(c, report)
}

func backUpToFile(name string, write func(context.Context, io.Writer) error) error {
	if target, err := filepath.EvalSymlinks(name); err == nil && !strings.HasPrefix(name, "/dev/") {
		name = target // or the last backup would be overwritten in place
	}
	ctx, stop := untilInterrupted()
	defer stop()
	r, w := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(ctx, w)
		written <- err
		w.CloseWithError(err)
	}()
	err := replaceFile(name, r, durable)
	select {
	case cause := <-written:
		if cause != nil {
			return cause // the file is not at fault
		}
	default:
		stop()
		r.Close()
		<-written
	}
	return err
}

// untilInterrupted lets a command clear up after the first signal. A second one kills it.
func untilInterrupted() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func showBackup(progress *progressLine) func(core.BackupReport) {
	return func(r core.BackupReport) {
		progress.update(func() string {
			jobs, receipts := display.Plural(int(r.Jobs), "job"), display.Plural(int(r.Receipts), "receipt")
			return fmt.Sprintf("%s, %s, %d MiB", jobs, receipts, r.Bytes>>20)
		})
	}
}

func printBackupSummary(c *call, r core.BackupReport) error {
	return c.report(backupSummary(r), "jobs: %d receipts: %d bytes: %d", r.Jobs, r.Receipts, r.Bytes)
}
