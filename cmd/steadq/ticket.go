package main

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

// ticketOutFlag declares --ticket-out, which handOverTickets reads.
func ticketOutFlag(flags *pflag.FlagSet) {
	flags.String("ticket-out", "", "if the outcome is unknown, write the ticket to `FILE` and not to stderr")
}

// handOverTickets gives the user the ticket of each unknown outcome in err, one to a line.
func (c *call) handOverTickets(err error) {
	var tickets bytes.Buffer
	for _, unknown := range unknownOutcomes(err) {
		c.remarkf("job_id: %s\npath: %s", unknown.Ticket.JobID(), unknown.Path)
		if err := json.NewEncoder(&tickets).Encode(unknown.Ticket); err != nil {
			c.warn(err)
		}
	}
	if tickets.Len() == 0 {
		return
	}
	if out := c.flags.Lookup("ticket-out"); out != nil && out.Changed {
		name := out.Value.String()
		err := replaceFile(name, bytes.NewReader(tickets.Bytes()), durable)
		if err == nil {
			c.remarkf("To find out what happened: steadq resolve QUEUE --stabilize --result-file %s", name)
			return
		}
		c.warn(err)
	}
	c.remarkf("%sTo find out what happened, save the JSON above and run: "+
		"steadq resolve QUEUE --stabilize --result-file FILE", &tickets)
}

func unknownOutcomes(err error) []*core.UnknownOutcomeError {
	for ; err != nil; err = errors.Unwrap(err) {
		switch err := err.(type) { //nolint:errorlint // errors.As would stop at the first
		case *core.UnknownOutcomeError:
			return []*core.UnknownOutcomeError{err}
		case interface{ Unwrap() []error }:
			var all []*core.UnknownOutcomeError
			for _, inner := range err.Unwrap() {
				all = append(all, unknownOutcomes(inner)...)
			}
			return all
		}
	}
	return nil
}
