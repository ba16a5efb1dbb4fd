package main

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "restore",
		args:    "FILE DIR",
		section: sectionOperate,
		summary: "Make a queue from an archive that backup wrote",
		help: `DIR must be new or empty, or it exits 1. FILE may be "-" for stdin. An archive
that is cut short or altered exits 3. DIR becomes a queue only once all of the
archive has been checked and is on disk.`,
		examples: `steadq restore jobs.tar jobs
gunzip < jobs.tar.gz | steadq restore - jobs`,
		setup: setupRestore,
	})
}

func setupRestore(flags *pflag.FlagSet) action {
	options := core.RestoreOptions{System: openOptions.System}
	flags.BoolVar(&options.AllowUnsupportedFS, "allow-unsupported-fs", false,
		"accept any filesystem, though jobs may then not survive a crash; the queue remembers this")
	flags.BoolVar(&options.Shared, "shared", false, "let the directory's Unix group use the queue, under any umask")
	return func(c *call, args []string) error {
		if args[0] == stdinName && isTerminal(os.Stdin) {
			return usageErrorf("an archive cannot be typed; name a file, or redirect stdin")
		}
		archive, err := openInput(args[0])
		if err != nil {
			return err
		}
		defer archive.Close()
		ctx, stop := untilInterrupted()
		defer stop()
		progress := newProgressLine(c)
		options.Progress = showBackup(progress)
		report, err := core.Restore(ctx, archive, args[1], &options)
		progress.clear()
		switch {
		case errors.Is(err, context.Canceled):
			return invalidf("interrupted, so %s is not a queue", args[1])
		case errors.Is(err, core.ErrUnsupported): // the usual advice names init, which has the same flag
			message := strings.Replace(advice.Message(err), "`steadq init", "`steadq restore", 1)
			return withExitCode(exitUsage, errors.New(message))
		case err != nil:
			return err
		}
		c.committed = true
		return printBackupSummary(c, report)
	}
}
