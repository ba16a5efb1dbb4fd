package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/steadq/internal/attempt"
	"github.com/steadq-go/steadq/cmd/steadq/internal/relay"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "work",
		args:    "QUEUE... [--] COMMAND [ARG...]",
		section: sectionStart,
		summary: "Run a command for each job",
		help: `The command gets the payload on stdin, and STEADQ_JOB_ID, STEADQ_ATTEMPT,
STEADQ_MAX_ATTEMPTS, STEADQ_QUEUE, STEADQ_CONTENT_TYPE and STEADQ_META_<KEY> in
its environment. Exit 0 acks the job. Anything else retries it after a backoff,
until its attempts are used up; "steadq inspect" then shows why it died. Nothing
that the command starts outlives the attempt, unless it calls setsid.

With --persistent the command is started once for each slot. It reads a line of
JSON for each job, with job_id, attempt, max_attempts, meta, and one of payload,
payload_base64 and payload_file. It answers with a line on stdout: {"ok":true},
with an optional result, or {"ok":false,"error":"why"}, with an optional
permanent (true), retry_after or snooze (seconds).

SIGTERM or SIGINT gives the running jobs --finish to end, then stops them, hands
them back at no cost in attempts and exits 0. A second signal kills them and
exits 128 + N. A command that is missing exits 127, and one that cannot be run
126.`,
		examples: `steadq work jobs --concurrency 4 -- ./handle.sh
# A crash-safe xargs -P
find . -name '*.log' | steadq put jobs - --lines
steadq work jobs --arg --until-empty --fail-on-dead --concurrency 8 -- gzip -kf --
# Three urgent jobs for each bulk one
steadq work urgent bulk --weights 3,1 --timeout 5m -- ./handle.sh`,
		setup:         setupWork,
		startsProgram: startsHandler,
	})
}

// startsHandler tells the command from one more queue, since "--" is optional.
func startsHandler(rest []string) bool {
	_, notQueue := os.Stat(filepath.Join(rest[0], "FORMAT"))
	if notQueue == nil {
		return false
	} else if !slices.Contains(rest, "--") {
		return true
	}
	// What comes before a "--" and is no program is most likely a mistyped queue.
	if info, err := os.Stat(rest[0]); err == nil {
		return !info.IsDir()
	}
	_, err := exec.LookPath(rest[0])
	return err == nil
}

type workFlags struct {
	options                      core.WorkOptions
	leaseSeconds                 uint64
	grace, finish, snooze        time.Duration
	halt, recycle                int
	buryOn, snoozeOn             []int
	logDir, deadLetter           string
	unit                         relay.Unit
	once, arg, quiet, failOnDead bool
	noStdin, tag, persistent     bool
	keep                         attempt.Keep
}

func setupWork(flags *pflag.FlagSet) action {
	f := &workFlags{}
	o := &f.options
	flags.IntVarP(&o.Concurrency, "concurrency", "j", 1, "run `N` jobs at once")
	flags.BoolVar(&f.arg, "arg", false, "pass the payload as the last argument too")
	flags.BoolVar(&f.noStdin, "no-stdin", false, "give the command an empty stdin")
	flags.BoolVar(&f.persistent, "persistent", false, "keep a process for each slot, and give it jobs as lines of JSON")
	flags.IntVar(&f.recycle, "recycle", 0, "with --persistent, replace a process after `N` jobs")
	flags.BoolVar(&o.UntilEmpty, "until-empty", false, "exit once no job is ready, leased or waiting for a retry")
	flags.BoolVar(&f.failOnDead, "fail-on-dead", false, "exit 1 if a job died, or a dead one holds others back")
	flags.IntVar(&f.halt, "halt", 0, "once `N` jobs have died, take no more, let the running ones finish, and exit 1")
	flags.BoolVar(&f.once, "once", false, "run one job if one is ready, and exit with its code")
	flags.IntVar(&o.MaxJobs, "max-jobs", 0, "exit after `N` attempts")
	durationVar(flags, &o.Timeout, "timeout", 0, "stop and fail an attempt after this long, unless its job has a timeout")
	durationVar(flags, &f.finish, "finish", 0, "on SIGTERM, let running jobs go on for this long before stopping them")
	durationVar(flags, &f.grace, "grace", 30*time.Second, "time between SIGTERM and SIGKILL")
	durationVar(flags, &o.Backoff.Base, "backoff", 0,
		"first wait before a retry, which then doubles; 0 for none (default: the queue's, or 1s)")
	durationVar(flags, &o.Backoff.Max, "backoff-max", 0, "longest wait before a retry (default: the queue's, or 5m)")
	flags.IntSliceVar(&f.buryOn, "bury-on", nil, "exit `CODES` that mean \"do not retry\", such as 65,78")
	flags.IntSliceVar(&f.snoozeOn, "snooze-on", nil, "exit `CODES` that mean \"not now\", at no cost in attempts")
	durationVar(flags, &f.snooze, "snooze", time.Minute, "how long a snoozed job waits")
	flags.StringVar(&f.deadLetter, "dead-letter", "", "move a job that fails its last attempt to this `QUEUE`")
	flags.Uint64Var(&f.leaseSeconds, "lease-seconds", 0,
		"a suspended worker's jobs return after `N` seconds (default: the queue's, or 60)")
	flags.IntSliceVar(&o.Weights, "weights", nil, "the queues' `SHARES` of the jobs, such as 3,1")
	flags.StringVar(&o.Contains, "filter", "", "take only jobs with `TEXT` in the payload's first 4 KiB")
	metaVar(flags, &o.Metadata, "take only jobs with this `KEY=VALUE`; may be repeated")
	flags.BoolVar(&o.Reverse, "reverse", false, "take the newest jobs first, within each priority")
	durationVar(flags, &o.DelayStart, "delay-start", 0, "wait before the first job")
	durationVar(flags, &o.DelayBetween, "delay-between", 0, "wait after each job, before its slot takes another")
	flags.StringVar((*string)(&f.unit), "output", "",
		"keep jobs' output apart by writing each `UNIT` whole: lines, or job (default: as it comes)")
	completeWith(flags, "output", string(relay.Lines), string(relay.Job))
	flags.BoolVar(&f.tag, "tag", false, "put the job's id, or with --arg its argument, and a tab before each line")
	flags.BoolVar(&f.keep.Results, "results", false, "keep every job's stdout, for \"steadq result\"")
	flags.BoolVar(&f.keep.Logs, "logs", false, "keep each attempt's output with its job, for \"steadq log\"")
	flags.StringVar(&f.logDir, "log-dir", "", "write each attempt's output to `DIR`/ID.ATTEMPT.log")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print nothing but trouble and the jobs' own output")
	ticketOutFlag(flags)
	return f.run
}

// check refuses what core would take for a default, and completes the options.
func (f *workFlags) check(c *call, dirs []string) error {
	o, given := &f.options, c.flags.Changed
	switch {
	case len(dirs) == 0:
		return usageErrorf("missing QUEUE")
	case len(c.program) == 0:
		return usageErrorf("missing COMMAND")
	case o.Concurrency < 1 || o.Concurrency > core.MaxConcurrency:
		return invalidf("--concurrency is from 1 to %d", core.MaxConcurrency)
	case given("max-jobs") && o.MaxJobs < 1:
		return invalidf("--max-jobs must be at least 1")
	case given("lease-seconds") && f.leaseSeconds == 0:
		return invalidf("--lease-seconds must be at least 1")
	case given("halt") && f.halt < 1:
		return invalidf("--halt must be at least 1")
	case slices.ContainsFunc(slices.Concat(f.buryOn, f.snoozeOn), func(code int) bool { return code < 1 || code > 255 }):
		return invalidf("--bury-on and --snooze-on take exit codes from 1 to 255")
	case slices.ContainsFunc(f.buryOn, func(code int) bool { return slices.Contains(f.snoozeOn, code) }):
		return invalidf("an exit code cannot be in both --bury-on and --snooze-on")
	case given("snooze") && len(f.snoozeOn) == 0 && !f.persistent:
		return usageErrorf("--snooze needs --snooze-on, to say which exit codes ask for it")
	case f.persistent && (f.arg || f.noStdin):
		return usageErrorf("--persistent sends each job on stdin, so it goes with neither --arg nor --no-stdin")
	case given("recycle") && !f.persistent:
		return usageErrorf("--recycle needs --persistent")
	case given("recycle") && f.recycle < 1:
		return invalidf("--recycle must be at least 1")
	case given("output") && f.unit != relay.Lines && f.unit != relay.Job:
		return invalidf("--output is lines or job, not %q", f.unit)
	case f.logDir != "" && (f.unit != "" || f.tag):
		return usageErrorf("--log-dir takes all of the output, which leaves none for --output or --tag")
	}
	if f.tag && f.unit == "" {
		f.unit = relay.Lines
	}
	o.Lease = seconds(f.leaseSeconds)
	zeroBackoff := given("backoff") && o.Backoff.Base == 0 || given("backoff-max") && o.Backoff.Max == 0
	if zeroBackoff || f.once && !given("backoff") {
		o.Backoff.Base = -1
	}
	if f.once {
		o.Concurrency, o.MaxJobs, o.NoWait = 1, 1, true
	}
	return c.atMostOne("once", "until-empty", "max-jobs")
}

func (f *workFlags) run(c *call, dirs []string) error {
	if err := f.check(c, dirs); err != nil {
		return err
	}
	w := newWorker(c, f)
	var queues []*core.Queue
	for _, dir := range dirs {
		q, err := c.open(dir)
		if err != nil {
			return err
		}
		queues = append(queues, q)
	}
	if c.flags.Changed("dead-letter") {
		var err error
		if f.options.DeadLetter, err = c.open(f.deadLetter); err != nil {
			return err
		}
	}
	return w.run(queues)
}
