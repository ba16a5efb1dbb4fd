package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

const maxHandleMiB = 1

func handleFileFlag(flags *pflag.FlagSet) *string {
	return flags.String("handle-file", "", "the `FILE` that lease wrote, or - for stdin")
}

// attach opens a queue and returns the lease that a handle file stands for.
func (c *call) attach(dir, handleFile string) (*core.Lease, error) {
	if handleFile == "" {
		return nil, usageErrorf("missing --handle-file")
	}
	q, err := c.open(dir)
	if err != nil {
		return nil, err
	}
	handle, err := readJSONFile(handleFile, maxHandleMiB)
	if err != nil {
		return nil, err
	}
	if root, elsewhere := issuedElsewhere(handle, dir); elsewhere {
		return nil, invalidf("the handle in %s was issued for the queue at %s, and %s is another queue or a copy",
			handleFile, root, dir)
	}
	lease, err := q.Attach(handle)
	if err != nil && bytes.Contains(handle, []byte("}\n{")) {
		return nil, invalidf("%s holds several handles; pass one line at a time to --handle-file -", handleFile)
	}
	if err != nil {
		return nil, fmt.Errorf("invalid handle file %s: %w", handleFile, err)
	}
	return lease, nil
}

// issuedElsewhere reports whether a handle names a directory that is not dir. One that is gone does
// not count, since the queue may have been renamed, or be mounted somewhere else in a container.
func issuedElsewhere(handle []byte, dir string) (root string, elsewhere bool) {
	var issued struct {
		Root string `json:"queue_root"`
	}
	_ = json.Unmarshal(handle, &issued) // Attach says what is wrong with it
	theirs, theirErr := os.Stat(issued.Root)
	ours, ourErr := os.Stat(dir)
	return issued.Root, theirErr == nil && ourErr == nil && !os.SameFile(theirs, ours)
}

// writeHandles writes a line for each lease.
func (c *call) writeHandles(name string, leases ...*core.Lease) error {
	var lines bytes.Buffer
	for _, lease := range leases {
		handle, err := lease.Handle()
		if err != nil {
			return err
		}
		lines.Write(append(handle, '\n'))
	}
	return c.writeOut(name, &lines)
}

// writeOut writes to the named file, or at once to stdout if the name is "-".
func (c *call) writeOut(name string, contents io.Reader) error {
	if name != stdinName {
		return replaceFile(name, contents, unsynced)
	}
	if _, err := io.Copy(c.stdout, contents); err != nil {
		return err
	}
	return c.stdout.Flush()
}

// leaseTimeFlag declares --duration-seconds. The function gives its value, or 0 for the default.
func leaseTimeFlag(flags *pflag.FlagSet) func() (time.Duration, error) {
	n := flags.Uint64("duration-seconds", 0,
		"the lease lasts `N` seconds, up to 7 days (default 30, or the queue's setting)")
	return func() (time.Duration, error) {
		if *n == 0 && flags.Changed("duration-seconds") {
			return 0, invalidf("a lease lasts from 1 s to 7 days, not 0s")
		}
		return seconds(*n), nil
	}
}
