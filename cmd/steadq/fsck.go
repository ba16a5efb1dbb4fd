package main

import (
	"context"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "fsck",
		args:    "QUEUE",
		section: sectionOperate,
		summary: "Check a queue for damage, and repair it",
		help: `Each finding is a line "ERROR PATH: KIND (DETAIL)", or WARN for one that does no
harm, such as a stray file. A summary follows on stderr. Under --json each
finding is a line, and the summary is the last. It exits 3 if there was any
error, repaired or not. The queue may be in use meanwhile.`,
		examples: `steadq fsck jobs --deep
# After a restore that dropped empty directories
steadq fsck jobs --repair`,
		setup: setupFsck,
	})
}

type findingJSON struct {
	Severity string `json:"severity"`
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Detail   string `json:"detail"`
	Repaired bool   `json:"repaired"`
}

type fsckSummary struct {
	Files       int64 `json:"files"`
	Bytes       int64 `json:"bytes_hashed"`
	Quarantined int64 `json:"quarantined"`
	Errors      int64 `json:"errors"`
	Warnings    int64 `json:"warnings"`
	Repaired    int64 `json:"repaired"`

	Verified         int64 `json:"verified"`
	PayloadsVerified int64 `json:"payloads_verified"`
	SetAside         int64 `json:"set_aside"`
}

func setupFsck(flags *pflag.FlagSet) action {
	options := core.FsckOptions{System: openOptions.System}
	flags.BoolVar(&options.Deep, "deep", false, "hash every payload too")
	flags.BoolVar(&options.Repair, "repair", false,
		"quarantine corrupt files, merge a job's two names, and rebuild lost directories and control files")
	return func(c *call, args []string) error {
		progress := newProgressLine(c)
		options.Progress = func(r core.FsckReport) {
			progress.update(func() string {
				return fmt.Sprintf("%s, %d MiB hashed", display.Plural(int(r.Files), "file"), r.Bytes>>20)
			})
		}
		mendable := false
		options.Found = func(f core.Finding) {
			mendable = mendable || !f.Warning && f.Kind != "unreadable"
			progress.clear()
			printFinding(c, f)
		}
		r, err := core.Fsck(context.Background(), args[0], &options)
		if progress.clear(); err != nil {
			return err
		}
		printFsckSummary(c, r)
		if r.Errors == 0 {
			return nil
		} else if mendable && !options.Repair {
			return withExitCode(exitCorrupt, fmt.Errorf("%s has errors; run this again with --repair", args[0]))
		}
		return withExitCode(exitCorrupt, nil)
	}
}

// printFsckSummary adds, in its second line, the words that scripts for the Rust SteadQ look for.
func printFsckSummary(c *call, r core.FsckReport) {
	moved := ""
	if r.SetAside > 0 {
		moved = fmt.Sprintf(", quarantined: %d", r.SetAside)
	}
	_ = c.report(fsckSummary(r), "files: %d errors: %d warnings: %d repaired: %d\n"+
		"objects: %[1]d, structurally verified: %[5]d, payload verified: %d%s",
		r.Files, r.Errors, r.Warnings, r.Repaired, r.Verified, r.PayloadsVerified, moved)
}

// printFinding ignores a reader that has gone: the exit code still has to be right, and a repair whole.
func printFinding(c *call, f core.Finding) {
	severity, label := "error", "ERROR"
	if f.Warning {
		severity, label = "warning", "WARN"
	}
	_ = c.result(findingJSON{severity, f.Path, f.Kind, f.Detail, f.Repaired},
		"%s %s: %s (%s)", label, display.Escape(f.Path), f.Kind, display.Escape(f.Detail))
}
