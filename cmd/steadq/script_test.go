package main

import (
	"errors"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// testPrograms are the programs that scripts find on their PATH. A test file may add to them from
// an init function.
var testPrograms = map[string]func(){"steadq": main}

// scriptCommands are the commands that scripts have besides testscript's own. A test file may add
// to them from an init function.
var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"exits":   scriptExits,
	"capture": scriptCapture,
	"mkqueue": scriptMkqueue,
}

func TestMain(m *testing.M) { testscript.Main(m, testPrograms) }

// TestScripts runs testdata/*.txtar. To run one: go test -run TestScripts/NAME.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		Condition: func(name string) (bool, error) {
			switch name {
			case "root":
				return os.Geteuid() == 0, nil
			case "interop":
				return os.Getenv("STEADQ_INTEROP_DIR") != "", nil
			}
			return false, errors.New("unknown condition " + name)
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("STEADQ_INTEROP_DIR", os.Getenv("STEADQ_INTEROP_DIR"))
			// Without this, a program built with -race sleeps for a second as it exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// scriptExits is "exits CODE PROGRAM [ARG...]": like exec, but it demands that exit code.
func scriptExits(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM [ARG...]")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	var exit *exec.ExitError
	if err := ts.Exec(args[1], args[2:]...); errors.As(err, &exit) {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

// scriptMkqueue is "mkqueue DIR [FLAG...]": it makes a small queue on whatever filesystem holds
// the temporary folder.
func scriptMkqueue(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 1 {
		ts.Fatalf("usage: mkqueue DIR [FLAG...]")
	}
	ts.Check(ts.Exec("steadq", append([]string{"init", "--allow-unsupported-fs", "--shards", "4"}, args...)...))
}

// scriptCapture is "capture VAR FILE REGEXP": it sets $VAR to the first group of the first match
// in FILE, which may be stdout or stderr.
func scriptCapture(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) != 3 {
		ts.Fatalf("usage: capture VAR FILE REGEXP")
	}
	pattern, err := regexp.Compile("(?m)" + args[2])
	ts.Check(err)
	match := pattern.FindStringSubmatch(ts.ReadFile(args[1]))
	if len(match) < 2 {
		ts.Fatalf("no match with a group for %#q in %s", args[2], args[1])
	}
	ts.Setenv(args[0], match[1])
}
