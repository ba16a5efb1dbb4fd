package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/steadq-go/steadq/core"
)

func runRows() []row {
	return []row{
		{"run -- true, -j 4", "jobs/s", runContenders("true"),
			[]target{{against: "parallel --joblog", min: 2.5}, {against: "xargs", min: 0.6}}},
		{"run -- echo, -j 4", "jobs/s", runContenders("echo"),
			[]target{{against: "parallel --joblog"}, {against: "xargs"}}},
		{"run, peak memory for a million items", "MiB", runMemory, []target{{max: 100}}},
		{"put to answer", "ms", answerContenders, []target{{against: "put, claim and ack", max: 2}}},
	}
}

func numberedLines(count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, "photos/%07d.png\n", i)
	}
	return lines.String()
}

// runContenders times whole commands, so ours pays for making its queue and putting the jobs.
func runContenders(program string) func() []contender {
	return func() []contender {
		jobs := scaled(2000)
		items := numberedLines(jobs)
		rate := func(command ...string) float64 {
			took, _ := timed(strings.NewReader(items), append(command, program)...)
			return float64(jobs) / took
		}
		contenders := []contender{
			{"ours", func() float64 { return rate(beside("steadq"), "run", scratch(), "-j", "4", "--quiet", "--") }},
			{"xargs", func() float64 { return rate("xargs", "-P4", "-n1") }},
		}
		if _, err := exec.LookPath("parallel"); err != nil {
			return contenders
		}
		return append(contenders, contender{"parallel --joblog", func() float64 {
			return rate("parallel", "--will-cite", "-j4", "--joblog", scratch()+"/log")
		}})
	}
}

// runMemory gives a run a million items, of which its journal has all but the last 20,000 as done. Those fill the
// window of queued jobs while the table of items is at its largest; running the others would only take long.
func runMemory() []contender {
	total := scaled(1_000_000)
	items := numberedLines(total)
	return []contender{{"ours", func() float64 {
		dir := scratch()
		command := []string{beside("steadq"), "run", dir, "--quiet", "--", "true"}
		run(beside("steadq"), "init", dir, "--volatile", "--shards", "8")
		run(command...)
		markDone(dir, items, total-total/50)
		// A child's peak counts that of the process which started it, so that is a small one.
		file := scratch() + "/peak"
		timed(strings.NewReader(items), append([]string{"time", "-f", "%M", "-o", file}, command...)...)
		return must(strconv.ParseFloat(strings.TrimSpace(string(must(os.ReadFile(file)))), 64)) / 1024
	}}}
}

// markDone writes a journal, as in spec/run.md, in which the first items of an input are done.
func markDone(dir, items string, count int) {
	var journal []byte
	for _, text := range strings.Fields(items)[:count] {
		item := sha256.Sum256(append(make([]byte, 8), text...))
		for _, event := range []byte("bqD") {
			record := slices.Concat([]byte{1, event}, item[:12], item[16:], make([]byte, 6))
			journal = binary.BigEndian.AppendUint32(append(journal, record...), crc32.ChecksumIEEE(record))
		}
	}
	check(os.WriteFile(dir+"/ext/run/journal", journal, 0o600))
}

// medianMillis times many calls of do.
func medianMillis(do func()) float64 {
	times := make([]float64, scaled(300))
	for i := range times {
		times[i] = 1000 * seconds(do)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func answerContenders() []contender {
	return []contender{{"ours", putToAnswer}, {"put, claim and ack", func() float64 {
		q := newQueue()
		defer q.Close()
		return medianMillis(func() {
			must(q.Enqueue(ctx, []byte(textPayload), nil))
			check(must(q.TryLease(ctx, 0)).Ack())
		})
	}}}
}

// putToAnswer gives the worker a handle of its own, so that it shares nothing with the producer but the disk.
func putToAnswer() float64 {
	q := newQueue()
	defer q.Close()
	workers := must(core.Open(q.Dir(), nil))
	defer workers.Close()
	working, stop := context.WithCancel(ctx)
	ended := make(chan error)
	go func() {
		ended <- workers.Work(working, func(_ context.Context, task *core.Task) error {
			_, err := io.Copy(task.ResultWriter(), task.Payload())
			return err
		}, nil)
	}()
	took := medianMillis(func() {
		id := must(q.Enqueue(ctx, []byte(textPayload), &core.JobOptions{Result: true}))
		result := must(q.WaitResult(ctx, id))
		must(io.Copy(io.Discard, result))
		check(result.Close())
	})
	stop()
	check(<-ended)
	return took
}
