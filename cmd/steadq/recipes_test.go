package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func fencedBlock(markdown, language string) (block string, found bool) {
	_, rest, found := strings.Cut(markdown, "```"+language+"\n")
	block, _, _ = strings.Cut(rest, "```")
	return block, found
}

func TestRecipes(t *testing.T) {
	page, err := os.ReadFile("../../docs/recipes.md")
	if err != nil {
		t.Fatal(err)
	}
	recipes := strings.Split(string(page), "\n## ")[1:]
	if len(recipes) == 0 {
		t.Fatal("the page has no recipes")
	}
	for _, recipe := range recipes {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			script, found := fencedBlock(recipe, "sh")
			want, _ := fencedBlock(recipe, "text")
			if !found {
				script, want = cronScript(t, recipe), "daily-report and no more\n"
			}
			dir := t.TempDir()
			mustRun(t, 0, "steadq", "init", filepath.Join(dir, "jobs"), "--allow-unsupported-fs", "--shards", "4")
			if got := mustRun(t, 0, "sh", "-ec", `cd "$0"; HOME=$0; `+script, dir); got != want || want == "" {
				t.Errorf("got:\n%s\nwant:\n%s", got, want)
			}
		})
	}
}

// cronScript runs a recipe's crontab line twice at once, takes the job, and then runs it again.
func cronScript(t *testing.T, recipe string) string {
	line, found := fencedBlock(recipe, "crontab")
	if !found || strings.Count(line, "%") != strings.Count(line, `\%`) {
		t.Fatalf("want a crontab line with every %% escaped, got %q", line)
	}
	const timeFields = 5
	command := strings.ReplaceAll(strings.SplitN(line, " ", timeFields+1)[timeFields], `\%`, "%")
	// In this zone it is about noon, so the date cannot change during the test.
	return fmt.Sprintf(`export TZ=NOON%+d
		tick() { %s}
		tick & tick; wait $!
		steadq pop jobs
		tick
		steadq pop jobs || echo ' and no more'`, time.Now().UTC().Hour()-12, command)
}
