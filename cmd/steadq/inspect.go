package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "inspect",
		args:    "QUEUE ID",
		section: sectionLook,
		summary: "Show all that is known of one job",
		help: `The first line is "STATE gen=N attempt=A/M PATH", and a line for each field
follows. An unknown id exits 1. A job whose header is damaged shows what its
name says, and exits 3.`,
		examples: "# The last few digits of the id are enough\nsteadq inspect jobs 3fa9c2",
		setup:    func(*pflag.FlagSet) action { return runInspect },
	})
}

type inspection struct {
	jobJSON
	workJSON
}

func (c *call) inspection(q *core.Queue, job core.Job) inspection {
	found := inspection{jobJSON: describeJob(job), workJSON: c.describeWork(q, job)}
	found.WaitingFor = waitingFor(q, job)
	return found
}

func runInspect(c *call, args []string) error {
	q, id, err := c.openJob(args[0], args[1])
	if err != nil {
		return err
	}
	job, err := q.Inspect(context.Background(), id)
	if job.State == 0 || err != nil && !errors.Is(err, core.ErrCorrupt) {
		return err
	}
	found := c.inspection(q, job)
	if c.json {
		return errors.Join(err, c.printJSON(found))
	}
	_ = c.printf("%s gen=%d attempt=%d/%d %s", job.State, job.Generation, job.Attempt, job.MaxAttempts, job.Path)
	return errors.Join(err, printFields(c, found))
}

// printFields prints the JSON form of value as "name: value" lines, so that the two cannot differ.
func printFields(c *call, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return printField(c, decoder, "")
}

// printField prints the decoder's next value. Members get dotted names, and elements a line each.
func printField(c *call, decoder *json.Decoder, name string) error {
	token, err := decoder.Token()
	if err != nil {
		return err
	}
	if _, nested := token.(json.Delim); !nested {
		// Further lines are indented, so that they cannot pass for fields.
		lines := strings.Split(strings.TrimSuffix(fmt.Sprint(token), "\n"), "\n")
		for i, line := range lines {
			lines[i] = display.Escape(line)
		}
		return c.printf("%s: %s", name, strings.Join(lines, "\n    "))
	}
	for decoder.More() {
		inner := name
		if token == json.Delim('{') {
			member, err := decoder.Token()
			if err != nil {
				return err
			}
			inner = strings.TrimPrefix(fmt.Sprint(name, ".", member), ".")
		}
		if err := printField(c, decoder, inner); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
