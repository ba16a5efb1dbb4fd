package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/dashflags"
)

func init() {
	register(&command{
		name:    "dash",
		args:    "QUEUE...",
		section: sectionLook,
		summary: "Serve a dashboard and Prometheus metrics",
		help: `It runs steadq-dash, which is installed beside steadq, and prints the dashboard's
address. That holds a random token, and whoever has it can steer the queues.
Only /metrics needs none. A folder stands for the queues in it.`,
		examples: "steadq dash jobs\nsteadq dash /var/lib/queues --read-only --listen 127.0.0.1:8000",
		setup: func(flags *pflag.FlagSet) action {
			dashflags.Declare(flags)
			return runDash
		},
	})
}

func runDash(c *call, queues []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	line := []string{filepath.Join(filepath.Dir(self), "steadq-dash")}
	c.flags.Visit(func(f *pflag.Flag) { line = append(line, "--"+f.Name+"="+f.Value.String()) })
	line = append(append(line, fmt.Sprint("--json=", c.json), "--"), queues...)
	err = syscall.Exec(line[0], line, os.Environ())
	return invalidf("cannot run %s: %v; `make install` or `go install ./cmd/...` puts it beside steadq", line[0], err)
}
