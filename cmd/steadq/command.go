package main

import (
	"cmp"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// A command is one row of the table. Its file registers it from an init function.
type command struct {
	// name is one word, or two for a subcommand such as "admin dead-list". The first word of a
	// subcommand is registered too, with no setup.
	name string
	// args names the arguments, and so fixes how many there may be: "QUEUE ID [OUT]" takes two
	// or three, "QUEUE [FILE...]" one or more.
	args    string
	section section
	summary string // one line, capitalised, with no full stop
	help    string // paragraphs wrapped at 80 columns; indented lines are kept as they are
	// examples holds shell lines, and comments that start with "#".
	examples string
	// setup declares the flags and returns the code that reads them. It runs only for the chosen
	// command, to keep start-up cheap, and for help, so it must do nothing else. A `WORD` in
	// backquotes in a flag's text names its value; FILE, DIR and QUEUE complete as paths.
	setup func(flags *pflag.FlagSet) action
	// startsProgram is set by a command that ends in another program's command line. That starts
	// after "--", or at the first argument but one for which this reports true, given the words
	// from there on. It is left unparsed in call.program, and args is then not counted.
	startsProgram func(rest []string) bool
}

// An action runs a command. Its error is printed and decides the exit code.
type action func(c *call, args []string) error

// A section is a heading in the list of commands.
type section int

const (
	sectionStart section = iota
	sectionRun
	sectionLook
	sectionLease
	sectionOperate
	sectionAbout
)

var sectionTitles = [...]string{
	sectionStart:   "Start here",
	sectionRun:     "Schedules and results",
	sectionLook:    "Look closer",
	sectionLease:   "Take one step at a time",
	sectionOperate: "Operate and repair",
	sectionAbout:   "About steadq",
}

// leading has the commands of the first sections, in the order in which people come to need them. The others are
// in the order of their names.
var leading = []string{"run", "init", "put", "work", "list", "health", "schedule", "wait", "result", "log", "progress"}

var commands = make([]*command, 0, 64)

func register(cmd *command) { commands = append(commands, cmd) }

func findCommand(name string) *command {
	for _, cmd := range commands {
		if cmd.name == name {
			return cmd
		}
	}
	return nil
}

// children returns the subcommands of parent in the order of the help; those of "" are the
// top-level commands.
func children(parent string) []*command {
	var found []*command
	for _, cmd := range commands {
		if cmd.parent() == parent {
			found = append(found, cmd)
		}
	}
	slices.SortFunc(found, func(a, b *command) int {
		return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.name, b.name))
	})
	return found
}

func (cmd *command) rank() int { return slices.Index(leading, cmd.name) }

func (cmd *command) parent() string {
	return cmd.name[:max(0, strings.LastIndexByte(cmd.name, ' '))]
}

func (cmd *command) word() string { return cmd.name[strings.LastIndexByte(cmd.name, ' ')+1:] }

// argLimits returns the least and the most arguments that cmd takes.
func (cmd *command) argLimits() (least, most int) {
	required, _, _ := strings.Cut(cmd.args, "[")
	least, most = len(strings.Fields(required)), len(strings.Fields(cmd.args))
	if strings.Contains(cmd.args, "...") {
		most = math.MaxInt
	}
	return least, most
}

func newFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("steadq", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	return flags
}
