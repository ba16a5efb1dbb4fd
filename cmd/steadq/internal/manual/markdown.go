package manual

import (
	"fmt"
	"strings"
)

// Markdown returns the reference for every command, with headings of the second and third level.
func Markdown(program Command) string {
	var b strings.Builder
	b.WriteString("## Commands\n\n| Command | What it does |\n| --- | --- |\n")
	for _, c := range program.Commands {
		fmt.Fprintf(&b, "| [`%s`](#%[1]s) | %s |\n", c.Name, cell(c.Summary))
	}
	section := ""
	for _, top := range program.Commands {
		if top.Section != section {
			section = top.Section
			fmt.Fprintf(&b, "\n## %s\n", section)
		}
		for _, c := range top.all() {
			writeMarkdownCommand(&b, c)
		}
	}
	return b.String()
}

func writeMarkdownCommand(b *strings.Builder, c Command) {
	fmt.Fprintf(b, "\n### %s\n\n`%s`\n\n%s.\n", c.Name, c.Synopsis, prose(c.Summary))
	for _, block := range c.blocks() {
		if block.verbatim {
			fmt.Fprintf(b, "\n```text\n%s\n```\n", block.text)
		} else {
			fmt.Fprintf(b, "\n%s\n", prose(block.text))
		}
	}
	if len(c.Flags) > 0 {
		b.WriteString("\n| Flag | Meaning |\n| --- | --- |\n")
	}
	for _, f := range c.Flags {
		fmt.Fprintf(b, "| `%s` | %s |\n", strings.ReplaceAll(f.spelling(), "|", `\|`), cell(f.meaning()))
	}
	if c.Examples != "" {
		fmt.Fprintf(b, "\n```sh\n%s\n```\n", c.Examples)
	}
}

func prose(text string) string { return strings.NewReplacer("<", `\<`, "*", `\*`).Replace(text) }

func cell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }
