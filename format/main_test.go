package format

import (
	"cmp"
	"flag"
	"os"
	"testing"
)

// TestMain seeds the properties. Set RAPID_SEED=0 for a new seed in each run.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
	m.Run()
}
