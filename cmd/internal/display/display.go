// Package display writes values for people to read.
package display

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Escape makes text safe to show on one line of a terminal: control characters, direction
// overrides and bytes that are not UTF-8 are written as in a Go string.
func Escape(text string) string {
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

// Day is the longest unit.
const Day = 24 * time.Hour

// Duration gives d in its two largest units, such as 250ms, 42s, 5m3s or 2d7h.
func Duration(d time.Duration) string {
	pair := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		if d%large < small {
			return fmt.Sprintf("%d%s", d/large, largeName)
		}
		return fmt.Sprintf("%d%s%d%s", d/large, largeName, d%large/small, smallName)
	}
	switch size := d.Abs(); {
	case d < 0:
		return "-" + Duration(size)
	case size >= Day:
		return pair(Day, "d", time.Hour, "h")
	case size >= time.Hour:
		return pair(time.Hour, "h", time.Minute, "m")
	case size >= time.Minute:
		return pair(time.Minute, "m", time.Second, "s")
	case size >= time.Second:
		return d.Truncate(time.Second).String()
	case size >= time.Millisecond:
		return d.Truncate(time.Millisecond).String()
	}
	return d.Truncate(time.Microsecond).String()
}

// Plural gives "1 job" or "2 jobs".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}

// Bytes gives a size such as 512 B or 1.5 GiB.
func Bytes(n uint64) string {
	if n < 1<<10 {
		return fmt.Sprintf("%d B", n)
	}
	power := (bits.Len64(n) - 1) / 10
	return fmt.Sprintf("%.1f %ciB", float64(n)/float64(uint64(1)<<(10*power)), " KMGTPE"[power])
}
