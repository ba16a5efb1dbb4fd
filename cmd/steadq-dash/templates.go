package main

import (
	"embed"
	"fmt"
	"html/template"
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

//go:embed templates
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"count":     count,
	"total":     func(n uint64) string { return count(int64(n)) },
	"plural":    display.Plural,
	"duration":  display.Duration,
	"bytes":     display.Bytes,
	"perSecond": perSecond,
	"shortID":   shortID,
	"state":     stateLabel,
	"pick":      pickOf,
	"lower":     strings.ToLower,
	"explain":   explain,
	"add":       func(a, b int) int { return a + b },
	"rate":      rate,
	"named":     named,
	"failure":   failureSummary,
	"text":      display.Escape,
	"line":      func(data []byte) string { return display.Escape(strings.TrimRight(string(data), "\r\n")) },
	"lines":     escapeLines,
	"size":      func(n int64) string { return display.Bytes(uint64(n)) },
	"percent":   func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) },
	"since":     func(t time.Time) string { return wholeSeconds(time.Since(t)) },
	"until":     func(t time.Time) string { return wholeSeconds(time.Until(t)) },
	"future":    func(t time.Time) bool { return time.Until(t) > 0 },
	"date":      func(t time.Time) string { return t.Local().Format("2006-01-02 15:04:05 MST") },
}).ParseFS(templateFiles, "templates/*.html"))

// count gives 1,234,567.
func count(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func rate(r core.Rate) string { return count(int64(r.Count)) + " in " + display.Duration(r.Per) }

// shortID is the random end of an id, which the commands accept in its place.
func shortID(id core.JobID) string { return id.String()[24:] }

// named is false for an absent id, such as that of a file whose header is destroyed.
func named(id core.JobID) bool { return id != core.JobID{} }

func wholeSeconds(d time.Duration) string { return display.Duration(max(d, 0).Truncate(time.Second)) }

// escapeLines is display.Escape for text that keeps its lines and tabs.
func escapeLines(data []byte) string {
	lines := strings.Split(string(data), "\n")
	for i, line := range lines {
		fields := strings.Split(line, "\t")
		for j, field := range fields {
			fields[j] = display.Escape(field)
		}
		lines[i] = strings.Join(fields, "\t")
	}
	return strings.Join(lines, "\n")
}
