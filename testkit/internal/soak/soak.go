// Package soak sizes the seeded tests: small with -short, a fixed slice by default, and for as
// long as STEADQ_SOAK says when that is set to a duration.
package soak

import (
	"iter"
	"os"
	"testing"
	"time"
)

// Duration returns how long each soaking test should run, or 0 for an ordinary run.
func Duration(t testing.TB) time.Duration {
	text := os.Getenv("STEADQ_SOAK")
	if text == "" {
		return 0
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		t.Fatalf("STEADQ_SOAK: %v; give a duration such as 10m", err)
	}
	return d
}

// Seeds counts from 0 to short or usual, and on from there while a soak lasts. It stops once t has
// failed. Call it outside any synctest bubble.
func Seeds(t testing.TB, short, usual uint64) iter.Seq[uint64] {
	if testing.Short() {
		usual = short
	}
	end := time.Now().Add(Duration(t))
	return func(yield func(uint64) bool) {
		for seed := uint64(0); (seed < usual || time.Now().Before(end)) && !t.Failed(); seed++ {
			if !yield(seed) {
				return
			}
		}
	}
}
