package main

import (
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "init",
		args:    "QUEUE",
		section: sectionStart,
		summary: "Create a queue in a directory",
		help: `The directory is made if need be, and anything else in it is left alone. It
exits 1 if there is a queue already.

A queue keeps its promises on ext4, XFS, btrfs, f2fs and ZFS. Any other
filesystem, such as a container's overlayfs, exits 64 unless you allow it.`,
		examples: `steadq init jobs
# In a container, to try it out
steadq init jobs --allow-unsupported-fs
# Fast, for work that need not outlive a reboot
steadq init /dev/shm/jobs --volatile`,
		setup: setupInit,
	})
}

func setupInit(flags *pflag.FlagSet) action {
	options := core.InitOptions{System: openOptions.System}
	flags.BoolVar(&options.AllowUnsupportedFS, "allow-unsupported-fs", false,
		"accept any filesystem, though jobs may then not survive a crash; the queue remembers this")
	flags.BoolVar(&options.Volatile, "volatile", false,
		"never fsync: jobs survive the death of a process but not of the machine; any local filesystem will do")
	flags.BoolVar(&options.Shared, "shared", false, "let the directory's Unix group use the queue, under any umask")
	flags.Uint32Var(&options.Shards, "shards", 64, "spread jobs over `N` directories: a power of two up to 4096")
	width := flags.Uint64("terminal-bucket-width-ns", uint64(time.Hour),
		"one directory of receipts or dead jobs covers `NS`: a multiple of 10 s, from 1 minute to 24 hours")
	return func(c *call, args []string) error {
		if options.Shards == 0 || *width == 0 {
			return invalidf("--shards and --terminal-bucket-width-ns cannot be 0")
		}
		options.TerminalBucketWidth = time.Duration(min(*width, math.MaxInt64))
		q, err := core.Init(args[0], &options)
		if err != nil {
			return err
		}
		c.committed = true
		err = c.report(map[string]core.QueueID{"queue_id": q.ID()}, "queue_id: %s", q.ID())
		if !options.Volatile {
			remarkOnWeakFilesystem(c, q)
		}
		return err
	}
}

// remarkOnWeakFilesystem warns of a mount on which a power cut can lose a committed job.
func remarkOnWeakFilesystem(c *call, q *core.Queue) {
	diagnoses, _ := core.Doctor(q.Dir(), &core.DoctorOptions{System: openOptions.System}) // the queue is made either way
	for _, d := range diagnoses {
		if !d.OK && (d.Name == "journal" || d.Name == "barriers") {
			c.remarkf("warning: %s: %s; %s", d.Name, d.Value, d.Advice)
		}
	}
}
