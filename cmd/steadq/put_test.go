package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
)

func queueForPut(t testing.TB) *core.Queue {
	t.Helper()
	q, err := core.Init(filepath.Join(t.TempDir(), "q"), &core.InitOptions{AllowUnsupportedFS: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { q.Close() })
	return q
}

func TestAThousandPutProcessesAllSucceed(t *testing.T) {
	const atOnce = 50
	each := 20
	if testing.Short() {
		each = 2
	}
	q := queueForPut(t)
	printed := make([]string, atOnce*each)
	var producers sync.WaitGroup
	for producer := range atOnce {
		producers.Go(func() {
			for n := producer; n < len(printed); n += atOnce {
				printed[n] = mustRun(t, 0, "steadq", "put", q.Dir(), "--data", strconv.Itoa(n))
			}
		})
	}
	producers.Wait()

	for n, output := range printed {
		first, _, _ := strings.Cut(strings.TrimPrefix(output, "job_id: "), "\n")
		id, err := core.ParseJobID(first)
		if err != nil {
			t.Fatal(err)
		}
		payload, err := q.OpenPayload(t.Context(), id)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(payload); err != nil || string(got) != strconv.Itoa(n) {
			t.Errorf("job %s holds %q, %v; want %d", id, got, err, n)
		}
		payload.Close()
	}
	if counts, err := q.Counts(t.Context()); err != nil || counts[core.Ready].Jobs != int64(len(printed)) {
		t.Errorf("got %v, %v; want %d ready", counts, err, len(printed))
	}
}

// BenchmarkPutLines reports the rate of put --lines as a share of the library's batches.
func BenchmarkPutLines(b *testing.B) {
	const jobs = 8 * putBatchJobs
	line := fmt.Sprintf("%064d", 0)
	input := filepath.Join(b.TempDir(), "lines")
	if err := os.WriteFile(input, []byte(strings.Repeat(line+"\n", jobs)), 0o600); err != nil {
		b.Fatal(err)
	}
	var library, command time.Duration
	for b.Loop() {
		batch, dir := queueForPut(b).Batch(), queueForPut(b).Dir()
		start := time.Now()
		for range jobs {
			_, err := batch.Enqueue(context.Background(), []byte(line), nil)
			if err == nil && batch.Len() == putBatchJobs {
				_, err = batch.Commit()
			}
			if err != nil {
				b.Fatal(err)
			}
		}
		middle := time.Now()
		mustRun(b, 0, "steadq", "put", dir, "--lines", input)
		library, command = library+middle.Sub(start), command+time.Since(middle)
	}
	b.ReportMetric(library.Seconds()/command.Seconds(), "x-library")
}
