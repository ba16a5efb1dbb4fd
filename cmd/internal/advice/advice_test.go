package advice

import (
	"fmt"
	"os"
	"regexp"
	"testing"
)

type needs string

func (n needs) Error() string  { return "it is wrong" }
func (n needs) Remedy() string { return string(n) }

func TestEachOfTheLibrarysRemediesHasItsAdvice(t *testing.T) {
	source, err := os.ReadFile("../../../core/internal/errs/remedy.go") // Go does not let it be imported from here
	if err != nil {
		t.Fatal(err)
	}
	remedies := regexp.MustCompile(`Remedy = "(.*)"`).FindAllSubmatch(source, -1)
	if len(remedies) != len(next) {
		t.Errorf("%d remedies, and advice for %d", len(remedies), len(next))
	}
	for _, remedy := range remedies {
		if next[string(remedy[1])] == "" {
			t.Errorf("no advice for %s", remedy[1])
		}
	}
}

func TestAdviceFollowsThePartThatCallsForIt(t *testing.T) {
	got := Message(fmt.Errorf("put: %w (nothing was changed)", needs("repair")))
	if want := "put: it is wrong; run `steadq fsck --repair` (nothing was changed)"; got != want {
		t.Errorf("got %q", got)
	}
}
