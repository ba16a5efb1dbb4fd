package main

import (
	"time"
	_ "time/tzdata" // a container often has no zones of its own

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "schedule preview",
		args:    "EXPRESSION",
		summary: "Print the next times of a cron expression",
		help: `EXPRESSION is a crontab's minute, hour, day of the month, month and day of the
week, in quotes, or one of @hourly, @daily, @weekly, @monthly and @yearly. If
neither day field begins with *, a day that matches either one fires.

A fixed time that a change of the clocks skips fires as the gap ends, and one
that a change repeats fires the first time only. An expression whose minute or
hour begins with * fires whenever the clocks show a match.`,
		examples: `steadq schedule preview '0 9 * * mon-fri' --tz Europe/Berlin
# The clocks skip 02:30 on the 14th
steadq schedule preview '30 2 * * *' --tz America/New_York --from 2027-03-13T12:00:00Z --count 2`,
		setup: setupSchedulePreview,
	})
}

func zoneFlag(flags *pflag.FlagSet, target *string) {
	flags.StringVar(target, "tz", "UTC", "read the expression on the clocks of `ZONE`, such as Europe/Berlin")
}

type previewJSON struct {
	Time time.Time `json:"time"`
}

func setupSchedulePreview(flags *pflag.FlagSet) action {
	var zone string
	zoneFlag(flags, &zone)
	from := time.Now()
	flags.Func("from", "print the times after `TIME` (default now)", func(text string) (err error) {
		from, err = parseTime(text)
		return err
	})
	count := flags.Uint32("count", 5, "print `N` times")
	return func(c *call, args []string) error {
		switch {
		case *count == 0:
			return invalidf("--count must be at least 1")
		case zone == "":
			return invalidf("tz cannot be empty")
		}
		times, err := core.CronTimes(args[0], zone, from)
		if err != nil {
			return err
		}
		left := *count
		for at := range times {
			const lastYear = 9999 // of RFC 3339
			if left == 0 || at.Year() > lastYear {
				break
			}
			if err := c.result(previewJSON{at}, "%s", at.Format(time.RFC3339)); err != nil {
				return err
			}
			left--
		}
		return nil
	}
}
