// Package duration reads durations in the same way for every command.
package duration

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
)

// Var declares a flag that takes a duration such as 90s, 1h30m or 7d, never negative.
func Var(flags *pflag.FlagSet, target *time.Duration, name string, value time.Duration, usage string) {
	*target = value
	flags.Var((*flagValue)(target), name, usage)
}

type flagValue time.Duration

func (d *flagValue) Type() string   { return "DURATION" }
func (d *flagValue) String() string { return display.Duration(time.Duration(*d)) }

func (d *flagValue) Set(text string) error {
	parsed, err := Parse(text)
	*d = flagValue(parsed)
	return err
}

// ErrSyntax says what a duration looks like.
var ErrSyntax = errors.New("want a duration with a unit, such as 500ms, 90s, 1h30m or 1.5d, from 0 to 290 years")

// Parse is time.ParseDuration with days in front, and nothing negative.
func Parse(text string) (time.Duration, error) {
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		// Read as hours, a fraction stays exact, which it would not in a float.
		hours, err := time.ParseDuration(count + "h")
		if err != nil || strings.Trim(count, "0123456789.") != "" || hours > math.MaxInt64/24 {
			return 0, ErrSyntax
		}
		days, text = 24*hours, rest
		if rest == "" {
			return days, nil
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64-days {
		return 0, ErrSyntax
	}
	return days + d, nil
}
