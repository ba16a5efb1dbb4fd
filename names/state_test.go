package names

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestStates(t *testing.T) {
	for i, want := range []struct{ name, dir string }{
		{"ready", "ready"}, {"leased", "ready"}, {"delayed", "delayed"},
		{"dead", "dead"}, {"receipt", "receipts"}, {"quarantine", "quarantine"},
	} {
		state := State(i + 1)
		if text, err := state.MarshalText(); string(text) != want.name || state.Dir() != want.dir || err != nil {
			t.Errorf("state %d = %s in %s, %v", state, text, state.Dir(), err)
		}
		var got State
		if err := got.UnmarshalText([]byte(want.name)); got != state || err != nil {
			t.Errorf("%s reads as %s, %v", want.name, got, err)
		}
	}
	var got State
	if err := got.UnmarshalText([]byte("Receipts")); got != Receipt || err != nil {
		t.Errorf("Receipts reads as %s, %v", got, err)
	}
}

func TestNoState(t *testing.T) {
	for state, want := range map[State]string{0: "state(0)", 7: "state(7)"} {
		if _, err := state.MarshalText(); err == nil || state.String() != want || state.Dir() != "" {
			t.Errorf("%s = %s in %q, %v", want, state, state.Dir(), err)
		}
	}
	for _, bad := range []string{"", "done", "state(0)"} {
		if got := Dead; got.UnmarshalText([]byte(bad)) == nil || got != Dead {
			t.Errorf("%q reads as %s", bad, got)
		}
	}
}

func TestReasonsMatchTheSpec(t *testing.T) {
	spec, err := os.ReadFile("../spec/reasons.md")
	if err != nil {
		t.Fatal(err)
	}
	listed := func(code uint16, name fmt.Stringer) {
		if row := fmt.Sprintf("| %d | `%s` |", code, name); !strings.Contains(string(spec), row) {
			t.Errorf("spec/reasons.md has no row %s", row)
		}
	}
	for r := Unspecified; r <= AttemptsExhausted; r++ {
		listed(uint16(r), r)
	}
	for r := EnvelopeCorrupt; r <= ImpossibleStateTransition; r++ {
		listed(uint16(r), r)
	}
}

func TestReasonsWithoutAName(t *testing.T) {
	got := fmt.Sprint(DeadReason(5), FirstApplicationReason, QuarantineReason(0), QuarantineReason(12))
	if want := "0x0005 0x0100 0x0000 0x000c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestParseDeadReason(t *testing.T) {
	for text, want := range map[string]DeadReason{
		"0": Unspecified, "4": AttemptsExhausted,
		"consumer_rejected": ConsumerRejected, "Administrative_Bury": AdministrativeBury,
	} {
		if got, err := ParseDeadReason(text); got != want || err != nil {
			t.Errorf("ParseDeadReason(%q) = %s, %v", text, got, err)
		}
	}
	for _, bad := range []string{"", "5", "-1", "256", "rejected"} {
		if got, err := ParseDeadReason(bad); err == nil {
			t.Errorf("ParseDeadReason(%q) = %s", bad, got)
		}
	}
}
