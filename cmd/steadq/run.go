package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/cmd/steadq/internal/placeholder"
	"github.com/steadq-go/steadq/cmd/steadq/internal/proc"
	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
	"github.com/steadq-go/steadq/cmd/steadq/internal/run"
	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "run",
		args:    "QUEUE [--] COMMAND [ARG...]",
		section: sectionStart,
		summary: "Run a command for each line, and carry on after a crash",
		help: `It makes the queue if need be, starts on the items as they arrive, and exits when
all are done. After any interruption the same line carries on: an item that is
done is never run again, and a new one is. Each job's output is printed whole,
once the job is over. No shell sees an item, and the command's stdin is empty.

  {}    the item          photos/cat.png
  {.}   no extension      photos/cat
  {/}   no directory      cat.png
  {//}  the directory     photos
  {/.}  neither           cat

With none of these, the item is the last argument.

It exits 1 if an item has failed, in this run or an earlier one, or is not done;
and 128 + N after signal N, which costs no job an attempt.`,
		examples: `find . -name '*.png' | steadq run .thumbs -j 8 -- convert {} -resize 200 {.}.jpg
# Output in the order of the input, each line after its item
steadq run .pings --from hosts.txt -k --tag --timeout 5s -- ping -c 1
# Try the failed items again
steadq run .pings --from hosts.txt --retry-failed -- ping -c 1`,
		setup:         setupRun,
		startsProgram: func([]string) bool { return true },
	})
}

type runFlags struct {
	work                                 workFlags
	options                              run.Options
	from                                 string
	nul, retryFailed, newCommand, dryRun bool
}

func setupRun(flags *pflag.FlagSet) action {
	f := &runFlags{}
	w := &f.work
	flags.IntVarP(&w.options.Concurrency, "concurrency", "j", 0, "run `N` jobs at once (default: one for each core)")
	flags.IntVar(&w.options.Concurrency, "jobs", 0, "GNU parallel's name for --concurrency")
	flags.StringVar(&f.from, "from", stdinName, "read the items from `FILE`")
	flags.BoolVarP(&f.nul, "null", "0", false, "items end in NUL, as from find -print0")
	flags.BoolVarP(&f.options.KeepOrder, "keep-order", "k", false, "print the output in the order of the input")
	flags.BoolVar(&w.tag, "tag", false, "put the item and a tab before each line")
	durationVar(flags, &w.options.Timeout, "timeout", 0, "stop and fail an attempt after this long")
	durationVar(flags, &w.grace, "grace", 5*time.Second, "time between SIGTERM and SIGKILL")
	flags.Uint32Var(&f.options.MaxAttempts, "max-attempts", 1, "an item has failed after `N` attempts")
	flags.IntVar(&w.halt, "halt", 0, "start no more items once `N` have failed")
	flags.BoolVar(&f.retryFailed, "retry-failed", false, "run the items that failed before, too")
	flags.BoolVar(&f.newCommand, "new-command", false, "carry on with a different command; what is done stays done")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the commands that would run, and change nothing")
	flags.BoolVarP(&w.quiet, "quiet", "q", false, "print nothing but failures and the jobs' own output")
	return f.run
}

func (f *runFlags) check(c *call, args []string) error {
	o, given := &f.work.options, c.flags.Changed
	if !given("concurrency") && !given("jobs") {
		o.Concurrency = runtime.GOMAXPROCS(0) // unlike NumCPU, it heeds a container's limit
	}
	f.options.Slots = o.Concurrency
	switch {
	case len(args) == 0:
		return usageErrorf("missing QUEUE, the folder that remembers what is done")
	case len(c.program) == 0:
		return usageErrorf("missing COMMAND")
	case o.Concurrency < 1 || o.Concurrency > core.MaxConcurrency:
		return invalidf("-j is from 1 to %d", core.MaxConcurrency)
	case f.options.MaxAttempts == 0:
		return invalidf("--max-attempts must be at least 1")
	case given("halt") && f.work.halt < 1:
		return invalidf("--halt must be at least 1")
	case f.dryRun || placeholder.In(c.program[0]):
		return nil
	}
	_, err := proc.Find(c.program[0]) // before the folder is tied to a mistyped command
	return withWorkCode(err)
}

func (f *runFlags) run(c *call, args []string) error {
	if err := f.check(c, args); err != nil {
		return err
	}
	dir := args[0]
	input, err := openInput(f.from)
	if err != nil {
		return err
	}
	defer input.Close()
	if f.from == stdinName && isTerminal(os.Stdin) {
		c.remarkf("steadq run: reading items from the terminal; end with Ctrl-D, or give --from FILE")
	}
	if f.dryRun {
		return f.rehearse(c, dir, input)
	}
	q, err := openOrInit(c, dir)
	if err != nil {
		return err
	}
	if err := f.tieCommand(c, q); err != nil {
		return err
	}
	return newRunSession(c, f, q).run(input)
}

func (f *runFlags) split() run.Splitter {
	if f.nul {
		return records.NulTerminated
	}
	return records.Lines
}

func (f *runFlags) items(input io.Reader, dir string, remark func(string)) iter.Seq2[[]byte, error] {
	return run.Items(input, f.split(), dir, func() {
		remark("steadq run: passing over the queue's own files in " + shellWord(dir))
	})
}

func isNoQueue(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, core.ErrNotQueue)
}

// openOrInit accepts any filesystem for a new queue, and says so if it is not one that keeps the promises.
func openOrInit(c *call, dir string) (*core.Queue, error) {
	q, err := c.open(dir)
	if !isNoQueue(err) {
		return q, err
	}
	// A run has few jobs waiting at a time, and each shard costs a new queue a barrier.
	options := &core.InitOptions{Shards: 8, System: openOptions.System}
	q, err = core.Init(dir, options)
	if errors.Is(err, core.ErrUnsupported) {
		c.remarkf("steadq run: warning: on the filesystem of %s, what is done may be forgotten if the machine goes down", dir)
		options.AllowUnsupportedFS = true
		q, err = core.Init(dir, options)
	}
	if errors.Is(err, core.ErrExists) {
		return c.open(dir) // another run was quicker
	} else if err == nil {
		c.queues = append(c.queues, q)
	}
	return q, err
}

// tieCommand makes sure that what the folder counts as done was done by this command.
func (f *runFlags) tieCommand(c *call, q *core.Queue) error {
	before, err := run.Command(q.Dir())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = f.takeOver(c, q)
	case err == nil && f.newCommand && !slices.Equal(before, c.program):
		err = run.SetCommand(q.Dir(), c.program, true)
	}
	if err != nil {
		return err
	}
	return checkCommand(c, q.Dir())
}

// takeOver makes a queue a run's, unless it holds the jobs of some other program.
func (f *runFlags) takeOver(c *call, q *core.Queue) error {
	ctx := context.Background()
	notDone := &core.Filter{States: []core.State{core.Leased, core.Ready, core.Delayed, core.Dead}}
	for job, err := range q.Jobs(ctx, notDone) {
		if _, noRun := run.Command(q.Dir()); err != nil || noRun == nil { // another run has just begun
			return err
		}
		return invalidf("%s has jobs that no run put, such as %s; name another folder, or use steadq work", q.Dir(), job.ID)
	}
	// Output that a pipe would take must not fail an item.
	const unlimited = 1 << 40
	err := q.Configure(ctx, func(config *core.Config) { config.MaxResult = cmp.Or(config.MaxResult, unlimited) })
	if err != nil {
		return err
	}
	return run.SetCommand(q.Dir(), c.program, false)
}

func checkCommand(c *call, dir string) error {
	recorded, err := run.Command(dir)
	if err != nil || slices.Equal(recorded, c.program) {
		return err
	}
	afresh := "name another folder."
	if run.HoldsNothingElse(dir) {
		afresh = "name another folder, or remove this one:  rm -r " + shellWord(dir)
	}
	return invalidf(`%s is the record of a different command.
To carry on with that one:  steadq run %[1]s -- %s
To carry on with this one, and keep what is done, add --new-command.
To start afresh, %s`, shellWord(dir), shellLine(recorded), afresh)
}

type rehearsedItem struct {
	Item    string   `json:"item"`
	Command []string `json:"command"`
}

// rehearse is --dry-run.
func (f *runFlags) rehearse(c *call, dir string, input io.Reader) error {
	q, err := c.open(dir)
	if err == nil && !f.newCommand {
		err = checkCommand(c, dir)
	}
	if err != nil && !isNoQueue(err) {
		return err
	}
	pending, err := run.ReadPending(context.Background(), dir, q, f.retryFailed)
	if err != nil {
		return err
	}
	for item, err := range f.items(input, dir, func(line string) { c.remarkf("%s", line) }) {
		if err == nil && pending.WouldRun(item) {
			command := placeholder.Expand(c.program, string(item))
			err = c.result(rehearsedItem{string(item), command}, "%s", shellLine(command))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = shellWord(word)
	}
	return strings.Join(quoted, " ")
}

// shellWord writes a word as it would be typed to bash, and so that it is harmless on a terminal.
func shellWord(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=.,:/@%", r)
	}
	switch {
	case word != "" && !strings.ContainsFunc(word, special):
		return word
	case display.Escape(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return "$'" + display.Escape(strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(word)) + "'"
}
