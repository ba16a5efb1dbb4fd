package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "cat",
		args:    "QUEUE [ID]",
		section: sectionLook,
		summary: "Print a job's payload",
		help: `Name the job by its id, in any state, or by the handle of its lease. The payload
is checked against its digest before any of it is printed. With --json it is the
member "payload_base64".`,
		examples: "steadq cat jobs 3fa9c2\nsteadq cat jobs --handle-file job.json | gzip -d",
		setup:    setupCat,
	})
}

func setupCat(flags *pflag.FlagSet) action {
	handleFile := handleFileFlag(flags)
	return func(c *call, args []string) error {
		if (len(args) == 2) == (*handleFile != "") {
			return usageErrorf("give either ID or --handle-file")
		}
		if *handleFile == "" {
			return catByID(c, args[0], args[1])
		}
		lease, err := c.attach(args[0], *handleFile)
		if err != nil {
			return err
		}
		payload := lease.Payload()
		// A read checks the lease and the job, but an empty payload is never read.
		if payload.Size() == 0 {
			err = lease.Verify()
		} else {
			_, err = payload.ReadAt(make([]byte, 1), 0)
		}
		if err != nil {
			return err
		}
		return printPayload(c, lease.Job().ID, payload)
	}
}

func catByID(c *call, dir, text string) error {
	q, id, err := c.openJob(dir, text)
	if err != nil {
		return err
	}
	payload, err := q.OpenPayload(context.Background(), id)
	if err != nil {
		return err
	}
	defer payload.Close()
	return printPayload(c, id, payload)
}

func printPayload(c *call, id core.JobID, payload io.Reader) error {
	return printEncoded(c, id, "payload_base64", payload)
}

// printEncoded streams bytes as they are, or under --json as a member. A failed write is seen by the next one.
func printEncoded(c *call, id core.JobID, member string, payload io.Reader) error {
	if !c.json {
		return c.writeOut(stdinName, payload)
	}
	fmt.Fprintf(c.stdout, `{"job_id":"%s","%s":"`, id, member)
	encoder := base64.NewEncoder(base64.StdEncoding, c.stdout)
	if _, err := io.Copy(encoder, payload); err != nil {
		return err
	}
	encoder.Close()
	_ = c.printf(`"}`)
	return c.stdout.Flush()
}
