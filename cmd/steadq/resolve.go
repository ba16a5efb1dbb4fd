package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "resolve",
		args:    "QUEUE",
		section: sectionOperate,
		summary: "Find out what became of a change whose outcome was unknown",
		help: `It reads the tickets of a command that exited 2, and reports on each:

  destination   exit 0   the change happened
  source        exit 0   it did not, and the job is where it was
  neither       exit 1   a put did not happen; any other job has since moved on
  undetermined  exit 2   the job is absent, but may have come and gone
  both          exit 3   the job has two names; run fsck
  conflict      exit 3   a file there is not the job; run fsck

Several tickets exit 3 if any does, and otherwise 2 if their codes differ.`,
		examples: "steadq resolve jobs --result-file ticket.json --stabilize",
		setup:    setupResolve,
	})
}

const maxTicketsMiB = 128 // enough for the largest atomic put

func setupResolve(flags *pflag.FlagSet) action {
	var options core.ResolveOptions
	file := flags.String("result-file", "", "read the tickets from `FILE`, or from stdin for -")
	flags.BoolVar(&options.Stabilize, "stabilize", false,
		"also make what is found durable, so that a power cut cannot change the answer")
	return func(c *call, args []string) error {
		if *file == "" {
			return usageErrorf("missing --result-file")
		}
		q, err := c.open(args[0])
		if err != nil {
			return err
		}
		tickets, err := readTickets(*file)
		if err != nil {
			return err
		}
		overall := exitOK
		for i, ticket := range tickets {
			found, err := q.Resolve(context.Background(), ticket, &options)
			if err != nil {
				return err
			}
			switch code := reportResolution(c, ticket, found); {
			case i == 0 || code == exitCorrupt:
				overall = code
			case code != overall && overall != exitCorrupt:
				overall = exitUnknown
			}
		}
		if overall == exitOK {
			return nil
		}
		return withExitCode(overall, nil)
	}
}

func readTickets(name string) ([]core.Ticket, error) {
	data, err := readJSONFile(name, maxTicketsMiB)
	if err != nil {
		return nil, err
	}
	var tickets []core.Ticket
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var ticket core.Ticket
		switch err := decoder.Decode(&ticket); {
		case err == nil:
			tickets = append(tickets, ticket)
		case !errors.Is(err, io.EOF):
			return nil, invalidf("%s: cannot read ticket %d: %w", name, len(tickets)+1, err)
		case len(tickets) == 0:
			return nil, invalidf("%s is empty; a ticket is written only when an outcome is unknown", name)
		default:
			return tickets, nil
		}
	}
}

type resolution struct {
	JobID     core.JobID       `json:"job_id"`
	Operation string           `json:"operation"`
	Observed  core.Observation `json:"observed"`
	Path      string           `json:"path,omitempty"`
}

// reportResolution prints the answer for one ticket, and returns its exit code.
func reportResolution(c *call, ticket core.Ticket, found core.Resolution) int {
	verb := " observed"
	code := exitCorrupt
	switch found.Observed {
	case core.ObservedSource, core.ObservedDestination:
		code = exitOK
	case core.ObservedNeither:
		code = exitNotCommitted
	case core.Undetermined:
		code, verb = exitUnknown, ""
	}
	_ = c.report(resolution{ticket.JobID(), ticket.Operation(), found.Observed, found.Path},
		"%s%s: %s", found.Observed, verb, cmp.Or(found.Path, "job "+ticket.JobID().String()))
	return code
}
