package run

import (
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
)

// Splitter is [records.Lines] or [records.NulTerminated].
type Splitter func(io.Reader) iter.Seq2[records.Record, error]

// queueEntries are the names that a queue has in its directory, which may hold other things too.
var queueEntries = []string{
	"FORMAT", "control", "tmp", "ready", "leased", "delayed", "receipts", "dead", "quarantine", "ext",
}

// HoldsNothingElse reports whether a queue has its directory to itself.
func HoldsNothingElse(queue string) bool {
	entries, err := os.ReadDir(queue)
	foreign := func(entry os.DirEntry) bool { return !slices.Contains(queueEntries, entry.Name()) }
	return err == nil && !slices.ContainsFunc(entries, foreign)
}

// Unhurried waits a moment before it reports the end of an input that stops in the middle of an item. Ctrl-C ends
// the program that writes the items too, and the run has to hear of it before it takes half a name for a whole one.
func Unhurried(input io.Reader) io.Reader {
	midItem := false
	return readerFunc(func(p []byte) (int, error) {
		n, err := input.Read(p)
		if n > 0 {
			midItem = p[n-1] != '\n' && p[n-1] != 0
		}
		if err != nil && midItem {
			time.Sleep(100 * time.Millisecond)
		}
		return n, err
	})
}

// Items yields the items of an input. It passes over the names of the queue's own files, which "find ." would
// otherwise hand to the command, and calls skipped for the first of those.
func Items(input io.Reader, split Splitter, queue string, skipped func()) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		cwd, _ := os.Getwd() // without one, only paths that are written alike match
		root, told := absolute(cwd, queue)+"/", false
		for record, err := range split(input) {
			if err != nil {
				yield(nil, fmt.Errorf("line %d: %w", record.Number, err))
				return
			}
			path, inside := strings.CutPrefix(absolute(cwd, string(record.Data)), root)
			entry, _, _ := strings.Cut(path, "/")
			if inside && slices.Contains(queueEntries, entry) {
				if !told {
					skipped()
				}
				told = true
			} else if !yield(record.Data, nil) {
				return
			}
		}
	}
}

func absolute(cwd, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(cwd, path)
}

// Batches reads items in a goroutine, and sends them on as they arrive: one by one from a slow source, and in
// batches from a fast one. The goroutine ends with the input, or else with the program.
func Batches(items iter.Seq2[[]byte, error]) <-chan Batch {
	const batchBytes = 1 << 20
	batches := make(chan Batch)
	go func() {
		defer close(batches)
		var failure error
		good := func(yield func([]byte) bool) {
			for item, err := range items {
				failure = err
				if err != nil || !yield(item) {
					return
				}
			}
		}
		for texts := range records.ReadAhead(good, func(text []byte) int { return len(text) }, BatchItems, batchBytes) {
			batches <- Batch{Items: texts}
		}
		batches <- Batch{Err: failure}
	}()
	return batches
}
