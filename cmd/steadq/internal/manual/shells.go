package manual

import (
	"fmt"
	"slices"
	"strings"
)

// All three scripts first find the command, by joining the words that are not flags for as long
// as they name one, and then offer its subcommands, its flags, a flag's values, or paths.

// Bash returns the completion script for bash.
func Bash(program Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, `# bash completion for steadq
_steadq() {
	local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]} cmd= word flags= words=
	COMPREPLY=()
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -- ]] && return
		case "$cmd $word" in %s) cmd="$cmd $word" ;; esac
	done
	if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
	case $cmd in
`, strings.Join(commandKeys(program), "|"))
	for _, c := range program.all() {
		var flags []string
		for _, f := range acceptedFlags(program, c) {
			flags = append(flags, "--"+f.Name)
		}
		fmt.Fprintf(&b, "\t%s)\n\t\tflags=%s words=%s\n", quote(c.key()), quote(strings.Join(flags, " ")),
			quote(strings.Join(wordsOf(offered(program, c)), " ")))
		for _, f := range c.Flags {
			if f.Value != "" && !f.takesPath() {
				fmt.Fprintf(&b, "\t\t[[ $prev == --%s ]] && words=%s\n", f.Name, quote(strings.Join(f.Choices, " ")+" "))
			}
		}
		b.WriteString("\t\t;;\n")
	}
	b.WriteString(`	esac
	[[ $cur == -* ]] && words=$flags
	if [[ $words ]]; then
		compopt +o default 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
	fi
}
complete -o default -F _steadq steadq
`)
	return b.String()
}

// Zsh returns the completion script for zsh. It can be sourced, or saved as _steadq in $fpath.
func Zsh(program Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, `#compdef steadq
_steadq() {
	local cmd= word
	for word in "${(@)words[2,CURRENT-1]}"; do
		case "$cmd $word" in %s) cmd="$cmd $word" ;; esac
	done
	case $cmd in
`, strings.Join(commandKeys(program), "|"))
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	for _, c := range program.all() {
		fmt.Fprintf(&b, "\t%s)\n", quote(c.key()))
		rest := "*:file:_files"
		if subs := offered(program, c); len(subs) > 0 {
			b.WriteString("\t\tlocal -a subcommands=(\n")
			for _, sub := range subs {
				fmt.Fprintf(&b, "\t\t\t%s\n", quote(sub.word()+":"+sub.Summary))
			}
			b.WriteString("\t\t)\n")
			rest = "*:command:{_describe command subcommands}"
		}
		b.WriteString("\t\t_arguments -S")
		for _, f := range acceptedFlags(program, c) {
			spec := "*--" + f.Name + "[" + escape(f.Usage) + "]"
			if f.Value != "" {
				spec = "*--" + f.Name + "=[" + escape(f.Usage) + "]:" + escape(f.Value) + ":" + zshValues(f)
			}
			fmt.Fprintf(&b, " \\\n\t\t\t%s", quote(spec))
		}
		fmt.Fprintf(&b, " \\\n\t\t\t%s\n\t\t;;\n", quote(rest))
	}
	b.WriteString("\tesac\n}\nif [[ $funcstack[1] == _steadq ]]; then _steadq \"$@\"; else compdef _steadq steadq; fi\n")
	return b.String()
}

func zshValues(f Flag) string {
	switch {
	case f.takesPath():
		return "_files"
	case len(f.Choices) > 0:
		return "(" + strings.Join(f.Choices, " ") + ")"
	}
	return " "
}

// Fish returns the completion script for fish.
func Fish(program Command) string {
	quote := func(text string) string { return "'" + strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(text) + "'" }
	var b strings.Builder
	fmt.Fprintf(&b, `# fish completion for steadq
function __steadq_is
	set -l cmd ''
	for word in (commandline -opc)[2..-1]
		contains -- "$cmd $word" %s; and set cmd "$cmd $word"
	end
	test "$cmd" = "$argv[1]"
end
`, strings.Join(commandKeys(program), " "))
	for _, c := range program.all() {
		complete := fmt.Sprintf(`complete -c steadq -n "__steadq_is %s"`, quote(c.key()))
		for _, sub := range offered(program, c) {
			fmt.Fprintf(&b, "%s -f -a %s -d %s\n", complete, sub.word(), quote(sub.Summary))
		}
		for _, f := range acceptedFlags(program, c) {
			value := ""
			if f.takesPath() {
				value = " -r"
			} else if f.Value != "" {
				value = " -x -a " + quote(strings.Join(f.Choices, " "))
			}
			fmt.Fprintf(&b, "%s -l %s%s -d %s\n", complete, f.Name, value, quote(f.Usage))
		}
	}
	return b.String()
}

// key is what the scripts build up for a command: each of its words with a space in front.
func (c Command) key() string { return strings.TrimRight(" "+c.Name, " ") }

func commandKeys(program Command) []string {
	var keys []string
	for _, c := range program.all()[1:] {
		keys = append(keys, quote(c.key()))
	}
	return keys
}

// offered returns the commands whose names may follow c.
func offered(program, c Command) []Command {
	if c.Name == "help" {
		return program.Commands
	}
	return c.Commands
}

func wordsOf(commands []Command) []string {
	var words []string
	for _, c := range commands {
		words = append(words, c.word())
	}
	return words
}

func acceptedFlags(program, c Command) []Flag {
	if c.Name == "" {
		return c.Flags
	}
	return slices.DeleteFunc(slices.Concat(c.Flags, program.Flags), func(f Flag) bool { return f.Name == "version" })
}

func (f Flag) takesPath() bool {
	return slices.Contains([]string{"FILE", "DIR", "QUEUE", "PATH"}, f.Value)
}

// quote makes text one word of bash or zsh.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
