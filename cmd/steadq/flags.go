package main

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// durationVar declares a flag that takes a duration such as 90s, 1h30m or 7d, never negative.
func durationVar(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	flags.Var((*durationValue)(target), name, usage)
}

type durationValue time.Duration

func (d *durationValue) Type() string   { return "DURATION" }
func (d *durationValue) String() string { return display.Duration(time.Duration(*d)) }

func (d *durationValue) Set(text string) error {
	parsed, err := parseDuration(text)
	*d = durationValue(parsed)
	return err
}

var errDuration = errors.New("want a duration with a unit, such as 500ms, 90s, 1h30m or 7d, from 0 to 290 years")

// parseDuration is time.ParseDuration with whole days in front, and nothing negative.
func parseDuration(text string) (time.Duration, error) {
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		n, err := strconv.ParseUint(count, 10, 64)
		if err != nil || n > uint64(math.MaxInt64/display.Day) {
			return 0, errDuration
		}
		if days, text = time.Duration(n)*display.Day, rest; rest == "" {
			return days, nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64-days {
		return 0, errDuration
	}
	return days + d, nil
}

// useDecimals makes every integer flag read 010 as ten, not as octal, and name its range in an error.
func useDecimals(flags *pflag.FlagSet) {
	flags.VisitAll(func(f *pflag.Flag) {
		if want, isInteger := integerKinds[f.Value.Type()]; isInteger {
			f.Value = decimalValue{f.Value, want}
		}
	})
}

var integerKinds = map[string]string{
	"int":    "a whole number",
	"int16":  "a whole number from -32768 to 32767",
	"uint32": "a whole number from 0 to 4294967295",
	"uint64": "a whole number that is not negative",
}

type decimalValue struct {
	pflag.Value
	want string
}

func (d decimalValue) Set(text string) error {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		text = strconv.FormatInt(n, 10)
	}
	if d.Value.Set(text) != nil {
		return errors.New("want " + d.want)
	}
	return nil
}

// seconds converts the value of a flag such as --lease-seconds. One too large for a Duration
// saturates, so that a range check refuses it.
func seconds(n uint64) time.Duration {
	return time.Duration(min(n, uint64(math.MaxInt64/time.Second))) * time.Second
}

// metaVar declares --meta, which adds one KEY=VALUE each time that it is given.
func metaVar(flags *pflag.FlagSet, target *core.Metadata, usage string) {
	flags.Func("meta", usage, func(text string) error {
		key, value, found := strings.Cut(text, "=")
		if !found {
			return errors.New("want KEY=VALUE")
		}
		if _, repeated := (*target)[key]; repeated {
			return errors.New("that key already has a value")
		}
		if *target == nil {
			*target = core.Metadata{}
		}
		(*target)[key] = core.Text(value)
		return nil
	})
}

const choicesAnnotation = "choices"

// completeWith tells the shells which words to offer as the value of a flag.
func completeWith(flags *pflag.FlagSet, name string, choices ...string) {
	flags.Lookup(name).Annotations = map[string][]string{choicesAnnotation: choices}
}
