package names

import (
	"flag"
	"testing"
)

// TestMain seeds the properties. Pass -rapid.seed=0 for a new seed in each run.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
