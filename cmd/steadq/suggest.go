package main

import (
	"fmt"
	"strings"
)

// suggestCommand returns "; did you mean ...?" for a word that is no command under parent, or "".
func suggestCommand(parent, word string) string {
	var words []string
	for _, cmd := range children(parent) {
		words = append(words, cmd.word())
	}
	name := closest(word, words)
	if name != "" && parent != "" {
		name = parent + " " + name
	}
	for _, cmd := range commands {
		if cmd.word() == word { // the right word at the wrong level
			name = cmd.name
		}
	}
	if word == "version" && parent == "" {
		name = "--version"
	}
	if name == "" {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", name)
}

// closest returns the known word that typed is most likely a slip for, or "" if none is near.
func closest(typed string, known []string) string {
	typed = strings.ToLower(typed)
	best, bestDistance := "", len(typed)/3+1
	for _, word := range known {
		distance := editDistance(typed, word)
		if len(typed) >= 3 && strings.Contains(word, typed) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = word, distance
		}
	}
	return best
}

// editDistance counts the insertions, deletions, changes and swaps of neighbours between a and b.
func editDistance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, previous, row = previous, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := previous[j-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[j] = min(change, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
