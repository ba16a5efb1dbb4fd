package main

import (
	"cmp"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

// jobFlags are the options of one job. They are set from the command line and, under the same
// names and rules, from the members of a --jsonl line.
type jobFlags struct {
	options core.JobOptions
	flags   *pflag.FlagSet
}

// startFlags each say when a job becomes ready, so only one may be given.
var startFlags = []string{"delay", "at", "not-before"}

func newJobFlags() *jobFlags {
	j := &jobFlags{flags: newFlagSet()}
	flags, o := j.flags, &j.options
	flags.Int16Var(&o.Priority, "priority", 0, "lower `N` runs first, from -32768 to 32767")
	durationVar(flags, &o.Delay, "delay", 0, "hold the job back for this long")
	flags.Func("at", "hold the job back until `TIME`: 03:00, 2030-01-31 or RFC 3339", func(text string) (err error) {
		o.NotBefore, err = parseTime(text)
		return err
	})
	flags.Func("not-before", "hold the job back until this Unix time in `NS`", func(text string) error {
		ns, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return errors.New("want a whole number of nanoseconds since 1970")
		}
		o.NotBefore = time.Unix(int64(ns/1e9), int64(ns%1e9))
		return nil
	})
	flags.Uint32Var(&o.MaxAttempts, "max-attempts", 0,
		"the job is dead after `N` failures (default 3, or the queue's setting)")
	durationVar(flags, &o.Timeout, "timeout", 0, "a worker stops an attempt at this job after this long")
	flags.BoolVar(&o.Result, "result", false, "keep the stdout of the attempt that succeeds, for \"steadq result\"")
	flags.StringVar(&o.ContentType, "content-type", "", "the payload's media `TYPE` (default application/octet-stream)")
	metaVar(flags, &o.Metadata, "label the job with `KEY=VALUE`; may be repeated")
	flags.StringVar(&o.ProducerID, "producer-id", "", "`TEXT` that says who put the job")
	flags.Func("trace-context", "tracing data to carry with the job, in `HEX`", func(text string) (err error) {
		o.TraceContext, err = hex.DecodeString(text)
		return err
	})
	flags.StringVar(&o.Key, "key", "", "add nothing while a job with this `KEY` is waiting, leased, dead or lately acked")
	flags.BoolVar(&o.Unique, "unique", false, "like --key, with the payload as the key")
	durationVar(flags, &o.KeyTTL, "key-ttl", 0, "the key outlives the ack by this long, up to 7 days (default 5m)")
	flags.StringVar((*string)(&o.KeyUntil), "key-until", "",
		"if `WHEN` is leased, free the key at the claim, so that a put during the run is kept")
	flags.StringVar(&o.LimitKey, "limit-key", "", "at most --limit jobs with this `KEY` are leased at once")
	flags.IntVar(&o.Limit, "limit", 0, "`N` for --limit-key, up to 1000 (default 1)")
	flags.StringVar(&o.Group, "group", "", "make the job a member of `GROUP`")
	flags.StringVar(&o.After, "after", "", "hold the job back until every member of `GROUP` is acked or removed")
	flags.StringVar(&o.OrderKey, "order-key", "", "jobs with this `KEY` run one at a time, in the order of their puts")
	flags.StringVar(&o.RateKey, "rate-key", "", "jobs with this `KEY` are claimed no faster than --rate")
	flags.Func("rate", "`N/DURATION` for --rate-key, as in 10/1s", func(text string) (err error) {
		o.Rate, err = parseRate(text)
		return err
	})
	durationVar(flags, &o.Expire, "expire", 0, "the job is dead if it has not started this long after the put")
	useDecimals(flags)
	return j
}

// check is for a command that added j.flags to its own to call once they are parsed. After it,
// j.options is ready for core.
func (j *jobFlags) check(c *call) error {
	return cmp.Or(c.atMostOne(startFlags...), j.settle(c.flags.Changed))
}

// settle deals with zeros that were given on purpose, which core would take for "use the default".
func (j *jobFlags) settle(given func(name string) bool) error {
	if given("delay") && j.options.Delay == 0 {
		j.options.Delay = -1
	}
	if given("max-attempts") && j.options.MaxAttempts == 0 {
		return invalidf("max-attempts must be from 1 to %d", uint32(math.MaxUint32))
	}
	if given("key-ttl") && j.options.KeyTTL == 0 {
		j.options.KeyTTL = -1
	}
	if given("limit") && j.options.Limit == 0 {
		return invalidf("limit must be at least 1")
	}
	if given("expire") && j.options.Expire == 0 {
		return invalidf("expire must be above 0")
	}
	// An unset shell variable must not quietly switch a guarantee off.
	for _, name := range []string{
		"content-type", "key", "key-until", "limit-key", "group", "after", "order-key", "rate-key",
	} {
		if given(name) && j.flags.Lookup(name).Value.String() == "" {
			return invalidf("%s cannot be empty", name)
		}
	}
	return nil
}

// reset makes j a copy of base that can be changed without changing base.
func (j *jobFlags) reset(base *jobFlags) {
	j.options = base.options
	j.options.Metadata = maps.Clone(base.options.Metadata)
}
