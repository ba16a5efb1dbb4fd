package main

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core"
)

const (
	maxCauseBytes = 300
	maxCauses     = 10_000 // that are told apart
	shownCauses   = 8
)

// A cause is what some dead jobs have in common.
type cause struct {
	Pattern string
	Jobs    int64
}

type causes struct {
	Top    []cause // the commonest first
	Others int64   // jobs
	effort
}

// numbers finds a word with a digit in it, and any label that makes it a kind of error, not an instance.
var numbers = regexp.MustCompile(`(?i)(\b(?:status|code|signal|errno|error|http)\W{1,2}\d{1,3}\b)|\b[\w-]*\d[\w-]*`)

// causeOf returns a job's last error without what differs from job to job: its payload, and numbers.
func causeOf(job found) string {
	const minPayload = 3 // a shorter one would be found by chance
	text := job.lastError()
	if payload := strings.TrimSpace(string(job.Preview)); len(payload) >= minPayload {
		text = replaceWord(text, payload, "…")
	}
	text = numbers.ReplaceAllStringFunc(text[:min(len(text), maxCauseBytes)], func(word string) string {
		return cmp.Or(numbers.FindStringSubmatch(word)[1], "…")
	})
	return strings.ToValidUTF8(text, "")
}

// replaceWord replaces the last place where word is not a part of a longer one.
func replaceWord(text, word, with string) string {
	i := strings.LastIndex(text, word)
	isLetter := func(i int) bool { return i >= 0 && i < len(text) && 'a' <= text[i]|0x20 && text[i]|0x20 <= 'z' }
	if i < 0 || isLetter(i-1) || isLetter(i+len(word)) {
		return text
	}
	return text[:i] + with + text[i+len(word):]
}

func readCauses(ctx context.Context, q *core.Queue, _ whole) (c causes, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	jobs := map[string]int64{}
	for job, failure := range readJobs(ctx, q, core.Dead, false) {
		if failure != nil {
			err = c.ended(failure)
			break
		}
		c.Examined++
		if pattern := causeOf(job); jobs[pattern] > 0 || len(jobs) < maxCauses {
			jobs[pattern]++
		}
	}
	patterns := slices.SortedFunc(maps.Keys(jobs), func(a, b string) int {
		return cmp.Or(cmp.Compare(jobs[b], jobs[a]), cmp.Compare(a, b))
	})
	c.Others = c.Examined
	for _, pattern := range patterns[:min(len(patterns), shownCauses)] {
		c.Top = append(c.Top, cause{pattern, jobs[pattern]})
		c.Others -= jobs[pattern]
	}
	return c, err
}
