package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// killedOnce makes each worker of a script be killed after $KILL_AFTER seconds and started again, as a
// user would after a crash.
const killedOnce = `
steadq() {
	case $1 in
	init) command steadq "$@" --allow-unsupported-fs --shards 4 ;;
	work) timeout --foreground -s KILL "$KILL_AFTER" steadq "$@" || command steadq "$@" ;;
	run)  cat >.items; timeout --foreground -s KILL "$KILL_AFTER" steadq "$@" <.items || command steadq "$@" <.items ;;
	*)    command steadq "$@" ;;
	esac
}
`

// sweepKills runs a script in a fresh folder for each of several moments, spread over the time that it
// takes undisturbed. Wherever a kill lands, check must pass.
func sweepKills(t *testing.T, script string, prepare func(dir string), check func(dir, stdout string)) {
	run := func(after time.Duration) time.Duration {
		dir := t.TempDir()
		prepare(dir)
		begun := time.Now()
		setup := fmt.Sprintf(`cd "$0"; HOME=$0; KILL_AFTER=%f`, after.Seconds())
		stdout := mustRun(t, 0, "sh", "-ec", setup+killedOnce+script, dir)
		took := time.Since(begun)
		check(dir, stdout)
		return took
	}
	moments := 12
	if testing.Short() {
		moments = 2
	}
	whole := run(time.Hour)
	for i := 1; i <= moments && !t.Failed(); i++ {
		run(whole * time.Duration(i) / time.Duration(moments+2))
	}
}

func readPage(t *testing.T, name string) string {
	page, err := os.ReadFile("../../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestEveryGzipExampleSurvivesAKill(t *testing.T) {
	example := regexp.MustCompile(`(?m)^(find .*\n)?.*steadq (work|run) .*gzip .*$`)
	scripts := map[string]bool{}
	for _, page := range []string{"README.md", "docs/work.md", "docs/cli.md"} {
		for _, script := range example.FindAllString(readPage(t, page), -1) {
			scripts[script] = true
		}
	}
	for _, script := range example.FindAllString(program.examples, -1) {
		scripts[script] = true
	}
	if len(scripts) == 0 {
		t.Fatal("found no example")
	}
	log := make([]byte, 256<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(log)
	names := []string{"a.log", "b c.log", "-d.log", "e.log", "f.log"}
	for script := range scripts {
		sweepKills(t, "steadq init jobs\n"+script, func(dir string) {
			for _, name := range append(names, "a.log.gz") { // as an earlier kill could have left it
				if err := os.WriteFile(filepath.Join(dir, name), log, 0o644); err != nil {
					t.Fatal(err)
				}
			}
		}, func(dir, _ string) {
			for _, name := range names {
				if got, err := gunzip(filepath.Join(dir, name+".gz")); err != nil || !bytes.Equal(got, log) {
					t.Errorf("%s\n%s has %d bytes of %d: %v", script, name, len(got), len(log), err)
				}
			}
		})
	}
}

func gunzip(path string) ([]byte, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}

func TestEveryRecipeSurvivesAKill(t *testing.T) {
	for _, recipe := range strings.Split(readPage(t, "docs/recipes.md"), "\n## ")[1:] {
		script, _ := fencedBlock(recipe, "sh")
		want, _ := fencedBlock(recipe, "text")
		if !strings.Contains(script, "steadq work") {
			continue
		}
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			sweepKills(t, "steadq init jobs >/dev/null\n"+script, func(string) {}, func(_, got string) {
				// A job that is run again prints again.
				if withoutRepeats(got) != withoutRepeats(want) {
					t.Errorf("got:\n%s\nwant:\n%s", got, want)
				}
			})
		})
	}
}

func withoutRepeats(text string) string {
	var kept strings.Builder
	seen := map[string]bool{}
	for line := range strings.Lines(text) {
		if !seen[line] {
			kept.WriteString(line)
		}
		seen[line] = true
	}
	return kept.String()
}

func workSection(t *testing.T, title, language string) string {
	_, section, _ := strings.Cut(readPage(t, "docs/work.md"), "\n## "+title+"\n")
	block, found := fencedBlock(section, language)
	if !found {
		t.Fatalf("found no %s under %q", language, title)
	}
	return block
}

func TestTheDeployExampleInterruptsNoJob(t *testing.T) {
	t.Parallel()
	got := mustRun(t, 0, "sh", "-ec", `cd "$0"
		steadq init jobs --allow-unsupported-fs --shards 4
		echo 'echo "new $(cat)"' >handle-v2.sh; chmod +x handle-v2.sh
		steadq put jobs --data first >/dev/null
		steadq work jobs -- sh -c ': >running
			until steadq workers jobs | grep -q stopping; do sleep 0.01; done
			echo "old $(cat) $STEADQ_ATTEMPT"' &
		until [ -e running ]; do sleep 0.01; done
		`+workSection(t, "Deploying", "sh")+`
		steadq put jobs --data second >/dev/null
		steadq wait jobs
		steadq stop jobs --wait`, t.TempDir())
	if got != "old first 1\nnew second\n" {
		t.Errorf("got %q", got)
	}
}

func TestThePythonExampleSurvivesAKill(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil || testing.Short() {
		t.Skip("it needs python3, and a few seconds")
	}
	handler := workSection(t, "Long-lived handlers", "python")
	sweepKills(t, `steadq init jobs
		ids=$(printf 'a\nb\nc\n' | steadq put jobs --lines --ids)
		steadq work jobs --persistent --until-empty -- python3 handler.py
		for id in $ids; do steadq result jobs $id; done`, func(dir string) {
		if err := os.WriteFile(filepath.Join(dir, "handler.py"), []byte(handler), 0o644); err != nil {
			t.Fatal(err)
		}
	}, func(_, got string) {
		if got != "ABC" {
			t.Errorf("got %q", got)
		}
	})
}
