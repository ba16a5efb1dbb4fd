// Package manual turns a description of the commands into help text, a man page, a Markdown
// reference and shell completions.
package manual

import "strings"

// A Command describes a command, a group of subcommands, or (with no Name) the whole program.
type Command struct {
	Name     string    `json:"name"` // with its parent's, as in "admin dead-list"
	Args     string    `json:"args"`
	Synopsis string    `json:"synopsis"`
	Section  string    `json:"section,omitempty"`
	Summary  string    `json:"summary"`
	Help     string    `json:"help,omitempty"`
	Examples string    `json:"examples,omitempty"`
	Flags    []Flag    `json:"flags,omitempty"`
	Commands []Command `json:"commands,omitempty"`
}

// A Flag describes a flag. Every command accepts the program's own flags too, except --version.
type Flag struct {
	Name    string   `json:"name"`
	Short   string   `json:"short,omitempty"`
	Value   string   `json:"value,omitempty"` // what its value is called; "" if it takes none
	Usage   string   `json:"usage"`
	Default string   `json:"default,omitempty"`
	Choices []string `json:"choices,omitempty"`
}

// word returns the last word of the name.
func (c Command) word() string { return c.Name[strings.LastIndexByte(c.Name, ' ')+1:] }

// spelling returns the flag as it is typed, such as "-0, --null" or "--delay DURATION".
func (f Flag) spelling() string {
	text := strings.TrimSpace("--" + f.Name + " " + f.Value)
	if f.Short != "" {
		return "-" + f.Short + ", " + text
	}
	return text
}

func (f Flag) meaning() string {
	if f.Default == "" {
		return f.Usage
	}
	return f.Usage + " (default " + f.Default + ")"
}

// all returns c and every command below it, parents first.
func (c Command) all() []Command {
	list := []Command{c}
	for _, sub := range c.Commands {
		list = append(list, sub.all()...)
	}
	return list
}

// A block is a paragraph of a command's help.
type block struct {
	text     string
	verbatim bool // it was indented, and is shown as it is
}

func (c Command) blocks() []block {
	var blocks []block
	open := false
	for line := range strings.SplitSeq(c.Help, "\n") {
		text, verbatim := strings.CutPrefix(line, "  ")
		switch {
		case line == "":
		case open && blocks[len(blocks)-1].verbatim == verbatim:
			blocks[len(blocks)-1].text += "\n" + text
		default:
			blocks = append(blocks, block{text, verbatim})
		}
		open = line != ""
	}
	return blocks
}
