package main

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

// A call is one run of the program.
type call struct {
	stdout, stderr *output

	command *command       // nil until one is chosen
	flags   *pflag.FlagSet // the command's flags, for Changed
	program []string       // see command.startsProgram
	json    bool           // --json
	help    bool           // --help
	queues  []*core.Queue  // those that open returned

	// committed is set by a command once it has changed the queue, so that a failure to print
	// the result is not reported as a failure to make the change.
	committed bool
}

func (c *call) addCommonFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&c.json, "json", c.json, "print the result as JSON")
	flags.BoolVarP(&c.help, "help", "h", c.help, "show help and examples")
}

// dispatch finds the command that args name and runs it.
func (c *call) dispatch(args []string) error {
	for c.command == nil || c.command.setup == nil {
		// Parsing is skipped in the usual case, where the command comes first.
		if len(args) > 0 && strings.HasPrefix(args[0], "-") {
			flags := newFlagSet()
			flags.SetInterspersed(false)
			c.addCommonFlags(flags)
			wantVersion := flags.BoolP("version", "V", false, "")
			if err := flags.Parse(args); err != nil {
				return flagError(flags, err)
			}
			if *wantVersion {
				return printVersion(c)
			}
			args = flags.Args()
		}
		if len(args) == 0 {
			if c.help {
				return writeHelp(c.stdout, c.command)
			}
			_ = writeHelp(c.stderr, c.command) // there is nowhere else to report it
			_ = c.stderr.Flush()
			return withExitCode(exitUsage, nil)
		}
		next, err := subcommand(c.command, args[0])
		if err != nil {
			return err
		}
		c.command, args = next, args[1:]
	}
	return c.run(args)
}

// subcommand returns the command called word under parent, which is nil for the top level.
func subcommand(parent *command, word string) (*command, error) {
	parentName := ""
	if parent != nil {
		parentName = parent.name
	}
	name := strings.TrimPrefix(parentName+" "+word, " ")
	if cmd := findCommand(name); cmd != nil {
		return cmd, nil
	}
	return nil, usageErrorf("unknown command %q%s", name, suggestCommand(parentName, word))
}

func (c *call) run(args []string) error {
	c.flags = newFlagSet()
	act := c.command.setup(c.flags)
	useDecimals(c.flags)
	c.addCommonFlags(c.flags)
	args, err := c.parse(args)
	if err != nil {
		return flagError(c.flags, err)
	}
	if c.help {
		return writeHelp(c.stdout, c.command)
	}
	if c.command.startsProgram == nil {
		least, most := c.command.argLimits()
		if len(args) < least {
			return usageErrorf("missing %s", strings.TrimSuffix(strings.Fields(c.command.args)[len(args)], "..."))
		}
		if len(args) > most {
			return usageErrorf("unexpected argument %q", args[most])
		}
	}
	return act(c, args)
}

// parse sets the flags and returns the arguments between them.
func (c *call) parse(words []string) ([]string, error) {
	if c.command.startsProgram == nil {
		err := c.flags.Parse(words)
		return c.flags.Args(), err
	}
	c.flags.SetInterspersed(false)
	var args []string
	for {
		if err := c.flags.Parse(words); err != nil {
			return nil, err
		}
		words = c.flags.Args()
		if len(words) == 0 || c.flags.ArgsLenAtDash() >= 0 || len(args) > 0 && c.command.startsProgram(words) {
			c.program = words
			return args, nil
		}
		args, words = append(args, words[0]), words[1:]
	}
}

func flagError(flags *pflag.FlagSet, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) {
		return usageErrorf("%w", err)
	}
	typed := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed = letters // as in -lines
	}
	var known []string
	flags.VisitAll(func(f *pflag.Flag) { known = append(known, f.Name) })
	if name := closest(typed, known); name != "" {
		return usageErrorf("%w; did you mean --%s?", err, name)
	}
	return usageErrorf("%w", err)
}

// atMostOne refuses a command line that has two of the named flags.
func (c *call) atMostOne(names ...string) error {
	first := ""
	for _, name := range names {
		if !c.flags.Changed(name) {
			continue
		}
		if first != "" {
			return usageErrorf("--%s and --%s cannot be used together", first, name)
		}
		first = name
	}
	return nil
}
