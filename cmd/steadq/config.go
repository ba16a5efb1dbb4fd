package main

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "config",
		args:    "QUEUE [KEY] [VALUE]",
		section: sectionOperate,
		summary: "Show or change the queue's defaults and limits",
		help: `A flag on put, lease or work outranks these. The value "default" resets a key.
Sizes are in bytes, or end in K, M or G.

  max-attempts       of a job (3)
  lease              its length (30s, or 1m under work)
  delay              before a new job is ready (0s)
  backoff            before the first retry under work, then doubling (1s)
  backoff-max        the longest such wait (5m)
  max-payload        the largest payload (1 TiB)
  receipt-retention  how long an ack is remembered (7d)
  max-receipts       how many are remembered (100000)
  max-receipt-bytes  how much room they may take, with results and logs (1G)
  max-result         the largest result (64M)
  max-log            how much of an attempt's log is kept (1M)
  max-jobs           a put exits 4 while so many are unfinished (0: no cap)
  rate               claims in any window, as in 100/1m (0: no limit)
  barriers           "full" runs even the fsyncs that are redundant here (auto)`,
		examples: "steadq config jobs\nsteadq config jobs max-attempts 10\nsteadq config jobs max-payload 16M",
		setup:    func(*pflag.FlagSet) action { return runConfig },
	})
}

// setting is one field of a core.Config. Setting it to "" resets it.
type setting struct {
	key string
	get func() string
	set func(text string) error
}

var errNotPositive = errors.New(`want a whole number above 0, or "default"`)

func numberSetting[T uint32 | int64](key string, field *T, limit int64) setting {
	return setting{key, func() string { return strconv.FormatInt(int64(*field), 10) }, func(text string) error {
		if *field = 0; text == "" {
			return nil
		}
		digits := strings.TrimRight(strings.ToUpper(text), "KMG")
		shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[strings.ToUpper(text)[len(digits):]]
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || !known || n < 1 || n > limit>>shift {
			return errNotPositive
		}
		*field = T(n << shift)
		return nil
	}}
}

// zeroResets is for a setting whose default is shown as 0.
func zeroResets(s setting) setting {
	return setting{s.key, s.get, func(text string) error {
		if text == "0" {
			text = ""
		}
		return s.set(text)
	}}
}

const refuseZero time.Duration = math.MinInt64

// timeSetting stores zero for a duration of 0, since in a Config 0 is the default.
func timeSetting(key string, field *time.Duration, zero time.Duration) setting {
	return setting{key, func() string { return exactDuration(max(*field, 0)) }, func(text string) (err error) {
		if *field = 0; text == "" {
			return nil
		}
		if *field, err = parseDuration(text); err != nil || *field != 0 {
			return err
		} else if zero == refuseZero {
			return errors.New(`want a duration above 0, or "default"`)
		}
		*field = zero
		return nil
	}}
}

func barriersSetting(full *bool) setting {
	words := map[bool]string{false: "auto", true: "full"}
	return setting{"barriers", func() string { return words[*full] }, func(text string) error {
		*full = text == words[true]
		if text != "" && text != words[*full] {
			return errors.New(`want "auto" or "full"`)
		}
		return nil
	}}
}

func exactDuration(d time.Duration) string {
	if short, _ := parseDuration(display.Duration(d)); short == d {
		return display.Duration(d)
	}
	return d.String()
}

func settingsOf(c *core.Config) []setting {
	return []setting{
		numberSetting("max-attempts", &c.MaxAttempts, math.MaxUint32),
		timeSetting("lease", &c.Lease, refuseZero),
		timeSetting("delay", &c.Delay, 0),
		timeSetting("backoff", &c.Backoff.Base, -1),
		timeSetting("backoff-max", &c.Backoff.Max, time.Millisecond),
		numberSetting("max-payload", &c.MaxPayload, math.MaxInt64),
		timeSetting("receipt-retention", &c.ReceiptRetention, time.Minute),
		numberSetting("max-receipts", &c.MaxReceipts, math.MaxInt64),
		numberSetting("max-receipt-bytes", &c.MaxReceiptBytes, math.MaxInt64),
		numberSetting("max-result", &c.MaxResult, math.MaxInt64),
		numberSetting("max-log", &c.MaxLog, math.MaxInt64),
		zeroResets(numberSetting("max-jobs", &c.MaxJobs, math.MaxInt64)),
		zeroResets(rateSetting("rate", &c.Rate)),
		barriersSetting(&c.FullBarriers),
	}
}

func runConfig(c *call, args []string) error {
	var config core.Config
	shown := settingsOf(&config)
	q, err := c.open(args[0])
	if err == nil && len(args) > 1 {
		i := slices.IndexFunc(shown, func(s setting) bool { return s.key == strings.ReplaceAll(args[1], "_", "-") })
		if i < 0 {
			return invalidf("there is no setting %q; `steadq config %s` lists them", args[1], args[0])
		}
		shown = shown[i : i+1]
		if len(args) > 2 {
			release := minRelease(q)
			err = changeSetting(q, i, args[2])
			remarkOnRelease(c, q, release)
			c.committed = err == nil
		}
	}
	if err == nil {
		config, err = q.Config()
	}
	if err != nil {
		return err
	}
	values, lines := map[string]string{}, []string{}
	for _, s := range shown {
		if values[s.key] = s.get(); len(args) == 2 {
			lines = append(lines, s.get())
		} else {
			lines = append(lines, s.key+": "+s.get())
		}
	}
	return c.result(values, "%s", strings.Join(lines, "\n"))
}

func changeSetting(q *core.Queue, index int, text string) error {
	trial := settingsOf(&core.Config{})[index]
	if text == "default" {
		text = ""
	} else if err := trial.set(cmp.Or(text, "?")); err != nil {
		return invalidf("%q is no value for %s: %v", text, trial.key, err)
	}
	return q.Configure(context.Background(), func(c *core.Config) { _ = settingsOf(c)[index].set(text) })
}

func minRelease(q *core.Queue) int {
	release, _ := q.MinRelease() // whatever the command goes on to do reports a failure
	return release
}

// remarkOnRelease says so if a command has just shut out a release that could open the queue before.
func remarkOnRelease(c *call, q *core.Queue, before int) {
	if now, err := q.MinRelease(); err == nil && now > before {
		c.remarkf("steadq %s: %s now needs release %d or later; an earlier one exits 64", c.command.name, q.Dir(), now)
	}
}
