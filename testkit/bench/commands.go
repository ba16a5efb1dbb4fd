package main

import (
	"bytes"
	"crypto/sha256"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// timed runs a command, and returns the seconds that it took and its resource use.
func timed(stdin io.Reader, command ...string) (float64, *os.ProcessState) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = stdin, os.Stderr
	return seconds(func() { check(cmd.Run()) }), cmd.ProcessState
}

func seconds(do func()) float64 {
	begun := time.Now()
	do()
	return time.Since(begun).Seconds()
}

func emptyQueue() string { return backlog(0, nil) }

func cpuMillis(command ...string) float64 {
	runs := scaled(200)
	var total time.Duration
	for range runs {
		_, state := timed(nil, command...)
		total += state.UserTime() + state.SystemTime()
	}
	return total.Seconds() * 1000 / float64(runs)
}

func commandRows() []row {
	steadq := beside("steadq")
	perSecond := func(jobs int, stdin string, command ...string) float64 {
		took, _ := timed(strings.NewReader(stdin), command...)
		return float64(jobs) / took
	}
	return []row{{"work -- true, concurrency 4", "jobs/s", func() []contender {
		jobs := scaled(2000)
		return []contender{
			{"ours", func() float64 {
				return perSecond(jobs, "", steadq, "work", backlog(jobs, nil),
					"--concurrency", "4", "--quiet", "--max-jobs", strconv.Itoa(jobs), "--", "true")
			}},
			{"xargs", func() float64 { return perSecond(jobs, strings.Repeat("x\n", jobs), "xargs", "-P4", "-n1", "true") }},
		}
	}, []target{{against: "xargs", min: 0.85}}}, {"put --lines, 100,000", "jobs/s", func() []contender {
		jobs := scaled(100_000)
		return []contender{
			{"ours", func() float64 {
				return perSecond(jobs, strings.Repeat(textPayload+"\n", jobs), steadq, "put", emptyQueue(), "--lines")
			}},
			{"library", func() float64 {
				q := newQueue()
				defer q.Close()
				return float64(jobs) / seconds(func() { fill(q, jobs, nil) })
			}},
		}
	}, []target{{against: "library", min: 0.8}}}, {"one put process", "ms of CPU", func() []contender {
		dir, bare := emptyQueue(), scratch()
		run("mkdir", bare+"/tmp", bare+"/ready")
		return []contender{
			{"ours", func() float64 { return cpuMillis(steadq, "put", dir, "--data", textPayload) }},
			{"empty", func() float64 { return cpuMillis(beside("empty")) }},
			{"bare calls", func() float64 { return cpuMillis(beside("bareput"), bare) }},
			{"--version", func() float64 { return cpuMillis(steadq, "--version") }},
		}
	}, []target{{against: "empty", max: 2}, {against: "bare calls"}}}, largePayloadRow("put"), largePayloadRow("claim")}
}

// largePayloadRow times one pass. An ack makes the same pass as a claim.
func largePayloadRow(pass string) row {
	return row{"1 GiB " + pass, "s", func() []contender {
		data := bytes.Repeat([]byte{1}, scaled(1<<30))
		hashing := func() float64 { return seconds(func() { sha256.Sum256(data) }) }
		writing := func() float64 {
			file := must(os.Create(scratch() + "/file"))
			defer os.Remove(file.Name())
			defer file.Close()
			return seconds(func() {
				must(file.Write(data))
				check(file.Sync())
			})
		}
		return []contender{{"ours", func() float64 {
			q := newQueue()
			defer os.RemoveAll(q.Dir())
			defer q.Close()
			took := seconds(func() { must(q.Enqueue(ctx, data, nil)) })
			if pass == "claim" {
				took = seconds(func() { must(q.TryLease(ctx, 0)) })
			}
			return took
		}}, {"slower of hash and write", func() float64 { return max(hashing(), writing()) }}}
	}, []target{{against: "slower of hash and write", max: 1.2}}}
}
