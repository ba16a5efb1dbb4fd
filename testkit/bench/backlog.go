package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// unsynced builds backlogs quickly. What is measured on them runs with every barrier.
type unsynced struct{ fslinux.System }

func (unsynced) Sync(fslinux.FD) error           { return nil }
func (unsynced) StartWriteback(fslinux.FD) error { return nil }
func (unsynced) AwaitWriteback(fslinux.FD) error { return nil }

func fill(q *core.Queue, jobs int, options *core.JobOptions) {
	for b := q.Batch(); jobs > 0; {
		must(b.Enqueue(ctx, payload, options))
		if jobs--; jobs%256 == 0 {
			must(b.Commit())
		}
	}
}

func prepared(prepare func(*core.Queue)) string {
	q := must(core.Init(scratch(), &core.InitOptions{AllowUnsupportedFS: true, System: unsynced{fslinux.Kernel()}}))
	prepare(q)
	check(q.Close())
	dir := must(os.Open(q.Dir()))
	defer dir.Close()
	check(unix.Syncfs(int(dir.Fd())))
	return q.Dir()
}

func backlog(jobs int, options *core.JobOptions) string {
	return prepared(func(q *core.Queue) { fill(q, jobs, options) })
}

var million = sync.OnceValue(func() string { return backlog(scaled(1_000_000), nil) })

// steadyCost leaves out the first scan, which the row for the first job has.
func steadyCost(dir string) float64 {
	jobs := scaled(9000)
	q := must(core.Open(dir, nil))
	defer q.Close()
	check(must(q.Lease(ctx, 0)).Ack())
	return seconds(func() { byHand(q, 64, jobs) }) * 1e6 / float64(jobs)
}

// uncached drops the jobs from the page cache, as a reboot or a long wait does.
func uncached(dir string) string {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "ready", "*", "*"))) {
		job := must(os.Open(path))
		check(unix.Fadvise(int(job.Fd()), 0, 0, unix.FADV_DONTNEED))
		check(job.Close())
	}
	return dir
}

// cached reads the jobs that are next, which a machine short of memory may have dropped.
func cached(dir string) string {
	q := must(core.Open(dir, nil))
	defer q.Close()
	left := scaled(10_000)
	for _, err := range q.Jobs(ctx, &core.Filter{States: []core.State{core.Ready}}) {
		check(err)
		if left--; left == 0 {
			break
		}
	}
	return dir
}

// procField reads a number about a running process. Its rusage would include this one's memory.
func procField(pid int, file, pattern string) float64 {
	text := must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file)))
	return must(strconv.ParseFloat(string(regexp.MustCompile(pattern).FindSubmatch(text)[1]), 64))
}

// watchWorker lets a worker settle, and then gives measure its pid.
func watchWorker(dir string, measure func(pid int) float64) float64 {
	cmd := exec.Command(beside("steadq"), "work", dir, "--concurrency", "4", "--quiet", "--", "true")
	check(cmd.Start())
	defer func() { _, _ = cmd.Process.Signal(syscall.SIGTERM), cmd.Wait() }()
	time.Sleep(3 * *sample)
	return measure(cmd.Process.Pid)
}

// idleShare returns the percentage of a core that a worker with nothing to do takes.
func idleShare(dir string) float64 { return idleShareOver(dir, 5**sample) }

func idleShareOver(dir string, window time.Duration) float64 {
	return watchWorker(dir, func(pid int) float64 {
		before := cpuSeconds(pid)
		return 100 / seconds(func() { time.Sleep(window) }) * (cpuSeconds(pid) - before)
	})
}

func cpuSeconds(pid int) (total float64) {
	for _, task := range must(os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))) {
		total += procField(pid, "task/"+task.Name()+"/schedstat", `^(\d+)`) / 1e9
	}
	return total
}

func oneShotLease(dir string) float64 {
	runs := scaled(100)
	return seconds(func() {
		for range runs {
			run(beside("steadq"), "lease", dir, "--duration-seconds", "3600")
		}
	}) * 1000 / float64(runs)
}

func atCap() float64 {
	dir := prepared(func(q *core.Queue) {
		check(q.Configure(ctx, func(c *core.Config) { c.MaxReceipts = int64(scaled(100_000)) }))
		for range scaled(100_000)/256 + 1 {
			batchCycle(q, q.Batch(), 256, plain)
		}
	})
	// No receipt goes in its first minute, so this handle's clock is a little ahead.
	q := must(core.Open(dir, &core.OpenOptions{System: ahead{fslinux.Kernel()}}))
	defer q.Close()
	return rate(8, 10**sample, func() func() int { return cycleOf(q, 256, plain) })
}

type ahead struct{ fslinux.System }

func (a ahead) Now() time.Time { return a.System.Now().Add(2 * time.Minute) }

func alone(measure func() float64) func() []contender {
	return func() []contender { return []contender{{"ours", measure}} }
}

func millionRow(what string, prepare func(dir string) string) row {
	return row{"million, cost per " + what, "µs", func() []contender {
		return []contender{
			{"1,000,000 ready", func() float64 { return steadyCost(prepare(million())) }},
			{"10,000 ready", func() float64 { return steadyCost(prepare(backlog(scaled(10_000), nil))) }},
		}
	}, []target{{against: "10,000 ready", max: 1.5}}}
}

func backlogRows() []row {
	elapsed := func(command ...string) float64 {
		took, _ := timed(nil, command...)
		return took
	}
	return []row{
		{"8 worker processes", "lost races per job", alone(lostRaces), []target{{max: 0.5}}},
		{"one lease process", "ms", func() []contender {
			large := backlog(scaled(100_000), nil)
			return []contender{
				{"100,000 ready", func() float64 { return oneShotLease(large) }},
				{"1,000 ready", func() float64 { return oneShotLease(backlog(1000, nil)) }},
			}
		}, []target{{against: "1,000 ready", max: 3}}},
		{"idle worker, 100,000 delayed", "% of a core", func() []contender {
			dir := backlog(scaled(100_000), &core.JobOptions{Delay: time.Hour})
			return alone(func() float64 { return idleShare(dir) })()
		}, []target{{max: 0.5}}},
		millionRow("job", func(dir string) string { return dir }),
		millionRow("cached job", cached),
		millionRow("uncached job", uncached),
		{"million, first job", "s", alone(func() float64 {
			return elapsed(beside("steadq"), "work", million(), "--quiet", "--max-jobs", "1", "--", "true")
		}), []target{{max: 2}}},
		{"million, worker's peak memory", "MiB", alone(func() float64 {
			return watchWorker(million(), func(pid int) float64 { return procField(pid, "status", `VmHWM:\s*(\d+)`) / 1024 })
		}), []target{{max: 60}}},
		{"million, stats", "s", func() []contender {
			return []contender{
				{"ours", func() float64 { return elapsed(beside("steadq"), "stats", million()) }},
				{"find", func() float64 { return elapsed("find", million(), "-type", "f") }},
			}
		}, []target{{against: "find", max: 2}}},
	}
}

// capRow comes last, because on ext4 without a journal files are slow to create after many were deleted.
func capRow() row {
	return row{"receipts at their cap, 8 × 256", "jobs/s", func() []contender {
		return []contender{{"at the cap", atCap}, {"short run", func() float64 { return ours(8, 256, *sample, plain) }}}
	}, []target{{against: "short run", min: 0.7}}}
}
