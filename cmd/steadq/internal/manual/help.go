package manual

import (
	"fmt"
	"strings"
)

const helpWidth = 80

// Help returns the text that --help prints.
func Help(c Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s.\n\nUsage: %s\n", c.Summary, c.Synopsis)
	if c.Name == "" { // a newcomer looks for a command first
		writeCommandList(&b, c)
	}
	if c.Help != "" {
		fmt.Fprintf(&b, "\n%s\n", c.Help)
	}
	if c.Name != "" {
		writeCommandList(&b, c)
	}
	if len(c.Flags) > 0 {
		b.WriteString("\nFlags:\n")
		width := 0
		for _, f := range c.Flags {
			width = max(width, len(f.spelling()))
		}
		for _, f := range c.Flags {
			writeRow(&b, width, f.spelling(), f.meaning())
		}
	}
	if c.Examples != "" {
		b.WriteString("\nExamples:\n")
		for line := range strings.SplitSeq(c.Examples, "\n") {
			b.WriteString(strings.TrimRight("  "+line, " ") + "\n")
		}
	}
	if len(c.Commands) > 0 {
		fmt.Fprintf(&b, "\nRun '%s COMMAND' for a command's flags and examples.\n", strings.TrimSpace("steadq help "+c.Name))
	}
	return b.String()
}

func writeCommandList(b *strings.Builder, c Command) {
	width := 0
	for _, sub := range c.Commands {
		width = max(width, len(sub.word()))
	}
	previous := ""
	for _, sub := range c.Commands {
		heading := sub.Section
		if c.Name != "" {
			heading = "Commands"
		}
		if heading != previous {
			fmt.Fprintf(b, "\n%s:\n", heading)
			previous = heading
		}
		writeRow(b, width, sub.word(), sub.Summary)
	}
}

// writeRow writes a term and, wrapped beside it, its meaning.
func writeRow(b *strings.Builder, width int, term, meaning string) {
	line := fmt.Sprintf("  %-*s ", width, term)
	margin := len(line)
	for word := range strings.FieldsSeq(meaning) {
		if len(line) > margin && len(line)+1+len(word) > helpWidth {
			b.WriteString(line + "\n")
			line = strings.Repeat(" ", margin)
		}
		line += " " + word
	}
	b.WriteString(line + "\n")
}
