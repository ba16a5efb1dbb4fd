package names

import (
	"errors"
	"strconv"
)

// A State is where a job is in its life. The zero value is no state.
type State uint8

// The states of a job.
const (
	Ready      State = iota + 1 // waiting for a consumer
	Leased                      // held by a consumer
	Delayed                     // waiting for its time
	Dead                        // buried, or out of attempts
	Receipt                     // acknowledged
	Quarantine                  // set aside as corrupt
)

var states = [...]struct{ name, dir string }{
	Ready:      {"ready", "ready"},
	Leased:     {"leased", "ready"},
	Delayed:    {"delayed", "delayed"},
	Dead:       {"dead", "dead"},
	Receipt:    {"receipt", "receipts"},
	Quarantine: {"quarantine", "quarantine"},
}

func (s State) valid() bool { return Ready <= s && s <= Quarantine }

// String returns ready, leased, delayed, dead, receipt or quarantine.
func (s State) String() string {
	if !s.valid() {
		return "state(" + strconv.Itoa(int(s)) + ")"
	}
	return states[s].name
}

// Dir returns the top directory that holds jobs in this state, or "" if s is no state.
// Leased jobs stay in "ready", so that a claim changes only one directory.
func (s State) Dir() string {
	if !s.valid() {
		return ""
	}
	return states[s].dir
}

// MarshalText returns the same text as String. It fails if s is no state.
func (s State) MarshalText() ([]byte, error) {
	if !s.valid() {
		return nil, errors.New(s.String() + " is not a job state")
	}
	return []byte(s.String()), nil
}

// UnmarshalText accepts what String returns, and "receipts" and "acked", in either case.
func (s *State) UnmarshalText(text []byte) error {
	word := fold(string(text))
	if word == "acked" {
		word = Receipt.String()
	}
	// Ready comes first, so it wins the directory that it shares with Leased.
	for state := Ready; state.valid(); state++ {
		if word == state.String() || word == state.Dir() {
			*s = state
			return nil
		}
	}
	return invalid("state", string(text), "ready, leased, delayed, dead, receipt or quarantine")
}
