package duration

import (
	"math"
	"testing"

	"github.com/steadq-go/steadq/cmd/internal/display"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0s", "350us": "350µs", "250ms": "250ms", "90s": "1m30s", "1.5h": "1h30m", "7d": "7d", "1d12h5m": "1d12h",
		"1.5d": "1d12h", ".25d": "6h", "0.5d1h": "13h",
	} {
		if d, err := Parse(text); err != nil || display.Duration(d) != want {
			t.Errorf("%s: got %s, %v; want %s", text, display.Duration(d), err, want)
		}
	}
	for _, text := range []string{
		"", "90", "-1s", "d", "-1d", "1d-1h", "1h1d", "106752d", "106751d24h",
		"1.2.3d", "1e3d", "+1d",
	} {
		if d, err := Parse(text); err == nil {
			t.Errorf("%q was accepted as %v", text, d)
		}
	}
	if got := display.Duration(math.MinInt64); got != "-106751d23h" {
		t.Errorf("the least duration is shown as %s", got)
	}
}
