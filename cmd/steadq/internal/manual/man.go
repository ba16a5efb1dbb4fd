package manual

import (
	"fmt"
	"strings"
)

// Man returns the man page of the whole program, in roff.
func Man(program Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, ".TH STEADQ 1 \"\" SteadQ \"User Commands\"\n.nh\n.ad l\n.SH NAME\nsteadq \\- %s\n",
		roff(program.Summary))
	fmt.Fprintf(&b, ".SH SYNOPSIS\n%s\n.SH DESCRIPTION\n", roff(program.Synopsis))
	writeManBody(&b, program)
	section := ""
	for _, top := range program.Commands {
		if top.Section != section {
			section = top.Section
			fmt.Fprintf(&b, ".SH \"%s\"\n", strings.ToUpper(section))
		}
		for _, c := range top.all() {
			fmt.Fprintf(&b, ".SS \"%s\"\n%s.\n", roff(c.Synopsis), roff(c.Summary))
			writeManBody(&b, c)
		}
	}
	return b.String()
}

func writeManBody(b *strings.Builder, c Command) {
	verbatim := func(text string) { fmt.Fprintf(b, ".PP\n.RS 2\n.EX\n%s\n.EE\n.RE\n", roff(text)) }
	for _, block := range c.blocks() {
		if block.verbatim {
			verbatim(block.text)
		} else {
			fmt.Fprintf(b, ".PP\n%s\n", roff(block.text))
		}
	}
	for _, f := range c.Flags {
		fmt.Fprintf(b, ".TP\n\\fB%s\\fR\n%s\n", roff(f.spelling()), roff(f.meaning()))
	}
	if c.Examples != "" {
		verbatim(c.Examples)
	}
}

// roff quotes text so that no line is a request, and so that examples can be pasted into a shell.
func roff(text string) string {
	return `\&` + strings.NewReplacer(
		`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "`", `\(ga`, "~", `\(ti`, "^", `\(ha`, "\n", "\n\\&",
	).Replace(text)
}
