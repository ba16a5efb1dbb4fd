package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/steadq/internal/manual"
)

func init() {
	register(&command{
		name:     "help",
		args:     "[COMMAND...]",
		section:  sectionAbout,
		summary:  "Show the commands, or one command's flags and examples",
		help:     `With --json it prints the same as data, for programs that wrap steadq.`,
		examples: "steadq help put",
		setup:    func(*pflag.FlagSet) action { return runHelp },
	})
}

func runHelp(c *call, args []string) error {
	var cmd *command
	for _, word := range args {
		var err error
		if cmd, err = subcommand(cmd, word); err != nil {
			return err
		}
	}
	if c.json {
		return c.printJSON(describe(cmd))
	}
	return writeHelp(c.stdout, cmd)
}

// program describes steadq itself, as the parent of the top-level commands.
var program = command{
	summary: "A crash-safe job queue in a directory, with no daemon",
	help: `A queue is a directory on a local filesystem. Any number of processes put jobs
into it and take them out. A job whose id was printed survives a crash or a
power cut, and is delivered at least once.

Results go to stdout and remarks to stderr. Exit codes:

  0   success: the change is committed
  1   not committed; also an empty queue, a lost lease, a bad id or value
  2   the outcome is unknown, or only some of the jobs were committed
  3   corruption, or a directory that is not a queue
  4   out of space or another resource
  5   permission denied
  6   an I/O failure, or a path that does not exist
  64  a usage error, or an unsupported filesystem or format`,
	examples: `# Compress every log, four at a time, and carry on after a crash
find . -name '*.log' | steadq run .packed -j 4 -- gzip -kf --
# A queue that lasts, a worker, and a job whose answer is printed
steadq init jobs
steadq work jobs -- tr a-z A-Z >/dev/null &
echo hello | steadq put jobs --wait`,
}

func writeHelp(w io.Writer, cmd *command) error {
	_, err := io.WriteString(w, manual.Help(describe(cmd)))
	return err
}

// synopsis returns the usage line of cmd, or of the program if cmd is nil.
func synopsis(cmd *command) string {
	switch {
	case cmd == nil || cmd.name == "":
		return "steadq COMMAND [ARGUMENT...] [flags]"
	case cmd.setup == nil:
		return "steadq " + cmd.name + " COMMAND [ARGUMENT...] [flags]"
	case cmd.startsProgram != nil:
		return "steadq " + cmd.name + " [flags] " + cmd.args
	}
	return strings.TrimSpace("steadq "+cmd.name+" "+cmd.args) + " [flags]"
}

// describe returns all that the manual says of cmd, or of the program if cmd is nil.
func describe(cmd *command) manual.Command {
	page, flags := manual.Command{}, newFlagSet()
	if cmd == nil {
		cmd = &program
		new(call).addCommonFlags(flags)
		flags.BoolP("version", "V", false, "show the version")
	} else {
		page.Section = sectionTitles[cmd.section]
	}
	page.Name, page.Args, page.Synopsis, page.Summary = cmd.name, cmd.args, synopsis(cmd), cmd.summary
	page.Help, page.Examples = strings.Trim(cmd.help, "\n"), strings.Trim(cmd.examples, "\n")
	if cmd.setup != nil {
		cmd.setup(flags)
	}
	flags.VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			page.Flags = append(page.Flags, describeFlag(f))
		}
	})
	for _, child := range children(cmd.name) {
		page.Commands = append(page.Commands, describe(child))
	}
	return page
}

func describeFlag(f *pflag.Flag) manual.Flag {
	value, usage := pflag.UnquoteUsage(f)
	if value == "int" || value == "uint" || value == f.Value.Type() && strings.Contains(value, "int") {
		value = "N"
	}
	flag := manual.Flag{
		Name: f.Name, Short: f.Shorthand, Value: strings.ToUpper(value), Usage: usage,
		Choices: f.Annotations[choicesAnnotation],
	}
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
		flag.Default = f.DefValue
	}
	return flag
}
