package main

import (
	"math"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`résumé "a\b" 日本`:  `résumé "a\b" 日本`,
		"a\n\tb\x1b[2J":    `a\n\tb\x1b[2J`,
		"\xff\u009b\u202e": `\xff\u009b\u202e`,
	} {
		if got := escape(text); got != want {
			t.Errorf("escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func FuzzEscape(f *testing.F) {
	f.Add("a\x1b\xc2")
	f.Fuzz(func(t *testing.T, text string) {
		if got := escape(text); !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Errorf("escape(%q) = %q", text, got)
		}
	})
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0s", "250ms": "250ms", "90s": "1m30s", "1.5h": "1h30m", "7d": "7d", "1d12h5m": "1d12h",
	} {
		if d, err := parseDuration(text); err != nil || shortDuration(d) != want {
			t.Errorf("%s: got %s, %v; want %s", text, shortDuration(d), err, want)
		}
	}
	for _, text := range []string{"", "90", "-1s", "d", "-1d", "1d-1h", "1h1d", "106752d", "106751d24h"} {
		if d, err := parseDuration(text); err == nil {
			t.Errorf("%q was accepted as %v", text, d)
		}
	}
	if got := shortDuration(math.MinInt64); got != "-106751d23h" {
		t.Errorf("the least duration is shown as %s", got)
	}
	if got := seconds(math.MaxUint64); got < 290*365*24*time.Hour {
		t.Errorf("too many seconds wrapped round to %v", got)
	}
}
