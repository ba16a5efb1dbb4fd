package placeholder

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for _, c := range []struct{ command, item, want string }{
		{"gzip -k", "a b", "gzip|-k|a b"},
		{"mv {} {//}/old-{/.}.bak", "d.x/a.tar.gz", "mv|d.x/a.tar.gz|d.x/old-a.tar.bak"},
		{"echo {.} {/}", "d.x/a", "echo|d.x/a|a"},
		{"echo {}{}", "{/}", "echo|{/}{/}"},
		{"awk {print}", "$(x)", "awk|{print}|$(x)"},
		{"echo {/} {//}", "a\nb/c\nd/e", "echo|e|a\nb/c\nd"},
	} {
		if got := strings.Join(Expand(strings.Fields(c.command), c.item), "|"); got != c.want {
			t.Errorf("%s with %q gives %q, want %q", c.command, c.item, got, c.want)
		}
	}
}

// pathShapes returns every text of up to so many characters of those that matter in a path.
func pathShapes(length int) []string {
	shapes := []string{""}
	for i := 0; len(shapes[i]) < length; i++ {
		shapes = append(shapes, shapes[i]+"a", shapes[i]+".", shapes[i]+"/")
	}
	return shapes[1:]
}

func TestAgreesWithGNUParallel(t *testing.T) {
	version, err := exec.Command("parallel", "--version").Output()
	if err != nil || !strings.HasPrefix(string(version), "GNU parallel") {
		t.Skip("GNU parallel is not installed")
	}
	items := append(pathShapes(5),
		"my photos/día 1.tar.gz", "it's \"x\".$y", "-n.x", "{}/{.}.{/}", "a\\b.c", " a. ", "\xff.\xfe")
	for _, word := range append(slices.Clone(placeholders), "<{/.}|{//}>") {
		// -X repeats the word for each item, which spares a process for each.
		parallel := exec.Command("parallel", "--will-cite", "-j1", "-0", "-X", "-q", "printf", `%s\n`, "="+word)
		parallel.Env = append(parallel.Environ(), "HOME="+t.TempDir(), "PARALLEL=", "PARALLEL_SHELL=/bin/sh")
		parallel.Stdin = strings.NewReader(strings.Join(items, "\x00"))
		output, err := parallel.Output()
		if err != nil {
			t.Fatal(err)
		}
		want := strings.Split(strings.TrimSuffix(string(output), "\n"), "\n")
		if len(want) != len(items) {
			t.Fatalf("%s: parallel printed %d lines for %d items", word, len(want), len(items))
		}
		for i, item := range items {
			if got := Expand([]string{"=" + word}, item)[0]; got != want[i] {
				t.Errorf("%s of %q is %q, and in parallel %q", word, item, got, want[i])
			}
		}
	}
}
