package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// escape makes text safe to show on one line of a terminal: control characters, direction
// overrides and bytes that are not UTF-8 are written as in a Go string.
func escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && (r != utf8.RuneError || size > 1) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.Quote(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

const day = 24 * time.Hour

// shortDuration gives d in its two largest units, such as 250ms, 42s, 5m3s or 2d7h.
func shortDuration(d time.Duration) string {
	pair := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		if d%large < small {
			return fmt.Sprintf("%d%s", d/large, largeName)
		}
		return fmt.Sprintf("%d%s%d%s", d/large, largeName, d%large/small, smallName)
	}
	switch size := d.Abs(); {
	case d < 0:
		return "-" + shortDuration(size)
	case size >= day:
		return pair(day, "d", time.Hour, "h")
	case size >= time.Hour:
		return pair(time.Hour, "h", time.Minute, "m")
	case size >= time.Minute:
		return pair(time.Minute, "m", time.Second, "s")
	case size >= time.Second:
		return d.Truncate(time.Second).String()
	}
	return d.Truncate(time.Millisecond).String()
}

// plural gives "1 job" or "2 jobs".
func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
