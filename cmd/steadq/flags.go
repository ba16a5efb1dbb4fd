package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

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
