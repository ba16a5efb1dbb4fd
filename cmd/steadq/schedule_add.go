package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "schedule add",
		args:    "QUEUE NAME [FILE]",
		summary: "Add a schedule, or change the one with that name",
		help: `Give --cron or --every. The payload of each job is --data, or what FILE holds
now, or empty; it may have up to 1 MiB. The flags from --priority down are those
of put. Adding the same schedule again changes nothing.

A time is missed if it is a minute old, or the next has come, before anybody has
fired it. --missed says what happens then:

  once  one job, for the latest time (the default)
  skip  no job until the next time
  all   a job for each time, but for no more than the latest 1,000`,
		examples: `steadq schedule add jobs nightly --cron '30 2 * * *' --tz Europe/Berlin --data report
steadq schedule add jobs poll --every 10m --overlap skip --data poll`,
		setup: setupScheduleAdd,
	})
}

type scheduleFlags struct {
	schedule core.Schedule
	data     string
	job      *jobFlags
}

func setupScheduleAdd(flags *pflag.FlagSet) action {
	f := &scheduleFlags{job: newJobFlags()}
	s := &f.schedule
	flags.StringVar(&s.Cron, "cron", "", "fire at the times of this `EXPRESSION`; see schedule preview")
	zoneFlag(flags, &s.TZ)
	durationVar(flags, &s.Every, "every", 0, "fire at this interval, counted from now")
	flags.Func("missed", "the `POLICY` after downtime: once, skip or all (default once)", func(text string) error {
		s.Missed = core.MissedPolicy(text)
		if s.Missed != core.MissedOnce && s.Missed != core.MissedSkip && s.Missed != core.MissedAll {
			return errors.New("want once, skip or all")
		}
		return nil
	})
	completeWith(flags, "missed", "once", "skip", "all")
	flags.Func("overlap", "the `POLICY` while the last job is unfinished: allow or skip (default allow)", f.setOverlap)
	completeWith(flags, "overlap", "allow", "skip")
	flags.StringVar(&f.data, "data", "", "the payload is `TEXT` itself, with no newline added")
	flags.AddFlagSet(f.job.flags)
	flags.Lookup("at").Hidden, flags.Lookup("not-before").Hidden = true, true // core refuses them, and says why
	return f.run
}

func (f *scheduleFlags) setOverlap(text string) error {
	if text != "allow" && text != "skip" {
		return errors.New("want allow or skip")
	}
	f.schedule.SkipOverlap = text == "skip"
	return nil
}

func (f *scheduleFlags) check(c *call, files []string) error {
	given := c.flags.Changed
	switch {
	case !given("cron") && !given("every"):
		return usageErrorf("give --cron or --every")
	case given("data") && len(files) > 0:
		return usageErrorf("give --data or FILE, not both; quote text that has spaces")
	case f.schedule.TZ == "":
		return invalidf("tz cannot be empty")
	}
	return cmp.Or(c.atMostOne("cron", "every"), c.atMostOne("tz", "every"), f.job.check(c))
}

type scheduleAdded struct {
	Changed bool `json:"changed"`
	scheduleJSON
}

func (f *scheduleFlags) run(c *call, args []string) error {
	files := args[2:]
	if err := f.check(c, files); err != nil {
		return err
	}
	s := f.schedule
	s.Name, s.Job, s.Payload = args[1], f.job.options, []byte(f.data)
	if !c.flags.Changed("cron") {
		s.TZ = ""
	}
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	defer remarkOnRelease(c, q, minRelease(q))
	if len(files) > 0 {
		if s.Payload, err = readSchedulePayload(files[0]); err != nil {
			return err
		}
	}
	status, changed, err := q.AddSchedule(context.Background(), s)
	if err != nil {
		return err
	}
	c.committed = true
	outcome, next := "unchanged", "it is paused"
	if changed {
		outcome = "saved"
	}
	if !status.Paused {
		next = "its next time is " + status.Next.Format(time.RFC3339)
	}
	return c.report(scheduleAdded{changed, describeSchedule(status)}, "%s; %s", outcome, next)
}

// readSchedulePayload reads enough for core to refuse a payload that is too large.
func readSchedulePayload(name string) ([]byte, error) {
	input, err := openInput(name)
	if errors.Is(err, os.ErrNotExist) {
		return nil, invalidf("%w; to use this text itself, give --data", err)
	} else if err != nil {
		return nil, err
	}
	defer input.Close()
	return io.ReadAll(io.LimitReader(input, core.MaxSchedulePayload+1))
}
