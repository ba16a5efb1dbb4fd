package main

import (
	"cmp"
	"iter"
	"slices"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
	"github.com/steadq-go/steadq/cmd/steadq/internal/tracecontext"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "put",
		args:    "QUEUE [FILE...]",
		section: sectionStart,
		summary: "Add jobs",
		help: `Each FILE becomes one job, and so does stdin if there is no FILE or it is "-".
A job's id and path are printed, in the order of the input, once it is
committed. The first failure stops the put. If some jobs were committed by then,
it says which and exits 2.

--lines drops each line's LF or CRLF, and a byte order mark at the start of a
file. Spaces are kept, even on a line with nothing else. Lines are committed in
batches as they arrive, so a slow pipe never waits.

With --jsonl each line is an object with "payload" or "payload_base64". A string
payload is stored as its text, and any other value as the JSON that was written,
with the content type application/json. The other members are the flags from
--priority down, with _ for -, and override them for that line; "meta" is an
object of strings, integers and booleans.

  {"payload": "hello", "priority": -5, "delay": "90s"}
  {"payload": {"to": "ann"}, "meta": {"customer": "acme"}, "max_attempts": 10}

A put whose --key is taken succeeds and adds nothing. It prints the job that has
the key, with its state and "duplicate: true", and its --group and other options
have no effect. Keys and group names are any text of up to 255 bytes. Put a
group's members before, or together with, the job that waits for them, since an
empty group is complete. Each job is held to its own --limit, so give all jobs
of one --limit-key the same.`,
		examples: `steadq put jobs --data hello
steadq put jobs *.pdf --priority -10 --meta customer=acme
steadq put jobs --data reminder --delay 2h
# A job for each file name
find . -name '*.log' -print0 | steadq put jobs -0
# Safe to repeat, even after a crash
steadq put jobs order.json --key order-1042
steadq put jobs --lines urls.txt --unique --key-ttl 1d
# Ask a worker, and print its answer
steadq put jobs --data hello --wait=30s
# All or nothing
steadq put jobs --jsonl pipeline.jsonl --atomic`,
		setup: setupPut,
	})
}

// A batch is closed at either of these, which bounds both memory and the wait for the first id.
const (
	putBatchJobs  = 1024
	putBatchBytes = 4 << 20
)

type putFlags struct {
	data              string
	lines, nul, jsonl bool
	atomic, ids       bool
	wait              *waitFlag
	job               *jobFlags
}

func setupPut(flags *pflag.FlagSet) action {
	p := &putFlags{job: newJobFlags()}
	flags.StringVar(&p.data, "data", "", "put `TEXT` itself, with no newline added")
	flags.BoolVar(&p.lines, "lines", false, "put a job for each non-empty line")
	flags.BoolVarP(&p.nul, "null", "0", false, "put a job for each record that ends in NUL, as from find -print0")
	flags.BoolVar(&p.jsonl, "jsonl", false, "put a job for each line of JSON, with its own options")
	flags.BoolVar(&p.atomic, "atomic", false, "commit all the jobs or none, even in a crash; up to 100,000")
	flags.BoolVar(&p.ids, "ids", false, "print only the ids")
	p.wait = waitVar(flags, "print only the jobs' results, in order, and exit as wait does")
	flags.BoolVar(&p.job.options.Block, "block", false, "wait for room in a queue that has reached its max-jobs")
	ticketOutFlag(flags)
	flags.AddFlagSet(p.job.flags)
	return p.run
}

func (p *putFlags) run(c *call, args []string) error {
	files := args[1:]
	hasData := c.flags.Changed("data")
	if hasData && len(files) > 0 {
		return usageErrorf("give --data or FILE, not both; quote text that has spaces")
	}
	if c.flags.Changed("key") && (len(files) > 1 || p.lines || p.nul || p.jsonl) {
		return usageErrorf(`--key would drop every job but the first; use --unique, or a "key" on each line of --jsonl`)
	}
	err := cmp.Or(c.atMostOne("data", "lines", "jsonl"), c.atMostOne("data", "null", "jsonl"),
		c.atMostOne("ids", "wait"), p.job.check(c))
	if err != nil {
		return err
	}
	p.job.options.Result = p.job.options.Result || p.wait.given
	if !c.flags.Changed("trace-context") {
		p.job.options.TraceContext = tracecontext.FromEnvironment()
	}
	q, err := c.open(args[0])
	if err != nil {
		return err
	}
	defer remarkOnRelease(c, q, minRelease(q))
	batches := slices.Values([][]newJob{{{payload: []byte(p.data), options: &p.job.options}}})
	if !hasData {
		if len(files) == 0 {
			files = []string{stdinName}
		}
		if err := checkInputs(c, files); err != nil {
			return err
		}
		batches = p.batches(files)
	}
	put, report := putEach, &putReport{c: c, q: q}
	if p.atomic {
		put = putAtomically
	}
	if p.ids {
		report.committed = func(id core.JobID) { _ = printID(c, id) } // as in commit
	} else if p.wait.given {
		return putAndWait(report, p.wait, func() error { return put(report, batches) })
	}
	return put(report, batches)
}

func (p *putFlags) batches(files []string) iter.Seq[[]newJob] {
	format := recordFormat{
		split: records.Lines,
		parse: func(record []byte) ([]byte, *core.JobOptions, error) { return record, &p.job.options, nil },
	}
	switch {
	case p.nul:
		format.split = records.NulTerminated
	case p.jsonl:
		format.parse, format.skipBlank = jsonlParser{base: p.job, line: newJobFlags()}.parse, true
	case !p.lines:
		return slices.Chunk(wholeFiles(files, &p.job.options), putBatchJobs)
	}
	return records.ReadAhead(format.jobs(files), func(job newJob) int { return len(job.payload) },
		putBatchJobs, putBatchBytes)
}
