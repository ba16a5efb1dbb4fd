// Package tracecontext moves a W3C trace context between a job and the variables TRACEPARENT and TRACESTATE,
// where OpenTelemetry's libraries look for one. A job holds it as text: the traceparent, and then a line feed
// and the tracestate if there is one. The command only passes it on, so it links none of those libraries.
package tracecontext

import (
	"os"
	"strings"
)

const (
	parentVariable, stateVariable = "TRACEPARENT", "TRACESTATE"
	maxStored                     = 1024 // as core.JobOptions says
	// Each x is a hex digit: a version, the trace's id, the parent's id and flags.
	parentShape = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx"
)

// FromEnvironment returns what a job stores to join this process's trace, or nil if there is none.
func FromEnvironment() []byte {
	parent, state := strings.TrimSpace(os.Getenv(parentVariable)), os.Getenv(stateVariable)
	if !isParent(parent) {
		return nil
	}
	if stored := parent + "\n" + state; isState(state) && len(stored) <= maxStored {
		return []byte(stored)
	}
	return []byte(parent)
}

// Parse returns the parts of a job's trace context. Both are empty if it has another format.
func Parse(stored []byte) (parent, state string) {
	parent, state, _ = strings.Cut(string(stored), "\n")
	switch {
	case !isParent(parent):
		return "", ""
	case !isState(state):
		return parent, ""
	}
	return parent, state
}

// Variables returns a job's trace context as entries of an environment, or nil if it has none.
func Variables(stored []byte) []string {
	parent, state := Parse(stored)
	switch {
	case parent == "":
		return nil
	case state == "":
		return []string{parentVariable + "=" + parent}
	}
	return []string{parentVariable + "=" + parent, stateVariable + "=" + state}
}

// IsVariable reports whether an entry of an environment is one of the two.
func IsVariable(entry string) bool {
	return strings.HasPrefix(entry, parentVariable+"=") || strings.HasPrefix(entry, stateVariable+"=")
}

func isParent(text string) bool {
	shape := strings.Map(func(r rune) rune {
		switch {
		case '0' <= r && r <= '9', 'a' <= r && r <= 'f':
			return 'x'
		case r == '-':
			return r
		}
		return '?'
	}, text)
	return shape == parentShape
}

func isState(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
