// Package placeholder puts an item into a command line, as GNU parallel does. No shell is involved: each
// word of the command stays one argument, whatever the item holds.
package placeholder

import (
	"slices"
	"strings"
)

var placeholders = []string{"{}", "{.}", "{/}", "{//}", "{/.}"}

// In reports whether word has a placeholder.
func In(word string) bool {
	return slices.ContainsFunc(placeholders, func(p string) bool { return strings.Contains(word, p) })
}

// Expand returns the command for one item. If it has no placeholder, the item is its last argument.
func Expand(command []string, item string) []string {
	if !slices.ContainsFunc(command, In) {
		return append(slices.Clip(command), item)
	}
	base := item[strings.LastIndexByte(item, '/')+1:]
	replacer := strings.NewReplacer(
		"{}", item,
		"{.}", withoutExtension(item),
		"{/}", base,
		"{//}", directory(item),
		"{/.}", withoutExtension(base),
	)
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = replacer.Replace(word)
	}
	return words
}

func withoutExtension(path string) string {
	if last := strings.LastIndexAny(path, "./"); last >= 0 && path[last] == '.' {
		return path[:last]
	}
	return path
}

// directory is dirname(1). Unlike path.Dir, it leaves "." and ".." where they are.
func directory(path string) string {
	trimmed := strings.TrimRight(path, "/")
	parent := strings.TrimRight(trimmed[:strings.LastIndexByte(trimmed, '/')+1], "/")
	switch {
	case parent != "":
		return parent
	case strings.HasPrefix(path, "/"):
		return "/"
	}
	return "."
}
