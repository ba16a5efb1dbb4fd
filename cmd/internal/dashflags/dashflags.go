// Package dashflags declares the flags that steadq passes on to steadq-dash.
package dashflags

import "github.com/spf13/pflag"

// Values is filled in by parsing.
type Values struct {
	Listen   string
	ReadOnly bool
}

// Declare adds the flags to a set.
func Declare(flags *pflag.FlagSet) *Values {
	var v Values
	flags.StringVar(&v.Listen, "listen", "127.0.0.1:9577", "serve on this `HOST:PORT`; port 0 picks a free one")
	flags.BoolVar(&v.ReadOnly, "read-only", false, "refuse every action")
	return &v
}
