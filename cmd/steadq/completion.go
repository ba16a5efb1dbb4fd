package main

import (
	"io"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/cmd/steadq/internal/manual"
)

func init() {
	register(&command{
		name:    "completion",
		section: sectionAbout,
		summary: "Print the completion script for bash, zsh or fish",
	})
	registerGenerator("completion bash", "Print the completion script for bash", manual.Bash,
		"# In ~/.bashrc\nsource <(steadq completion bash)")
	registerGenerator("completion zsh", "Print the completion script for zsh", manual.Zsh,
		"# In ~/.zshrc, after compinit\nsource <(steadq completion zsh)")
	registerGenerator("completion fish", "Print the completion script for fish", manual.Fish,
		"steadq completion fish > ~/.config/fish/completions/steadq.fish")
	registerGenerator("man", "Print the man page", manual.Man, "steadq man | man -l -")
}

// registerGenerator adds a command that prints a text made from the table of commands.
func registerGenerator(name, summary string, generate func(manual.Command) string, examples string) {
	run := func(c *call, _ []string) error {
		text := generate(describe(nil))
		if c.json {
			return c.printJSON(map[string]string{"text": text})
		}
		_, err := io.WriteString(c.stdout, text)
		return err
	}
	register(&command{
		name: name, section: sectionAbout, summary: summary, examples: examples,
		setup: func(*pflag.FlagSet) action { return run },
	})
}
