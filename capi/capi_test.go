package main

import (
	"debug/elf"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
)

// built holds the library and the command, made once for all tests.
var built, source string

func TestMain(m *testing.M) {
	source, built = must(os.Getwd()), must(os.MkdirTemp("", "capi"))
	defer os.RemoveAll(built)
	build := exec.Command("make", "-j2", "-C", "..", "lib", built+"/steadq", "BIN="+built)
	if out, err := build.CombinedOutput(); err != nil {
		log.Panicf("%v\n%s", err, out)
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "LD_LIBRARY_PATH="+built)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
	return string(out)
}

var strict = []string{"-Wall", "-Wextra", "-Werror", "-pedantic"}

// compile returns a new directory with the program in it, as ./program.
func compile(t *testing.T, file, library string) string {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, append([]string{"cc", "-std=c99", "-pthread", "-I" + source, filepath.Join(source, file),
		"-o", "program", "-L" + built, "-l" + library}, strict...)...)
	return dir
}

func TestProgramForTheOriginal(t *testing.T) {
	t.Parallel()
	run(t, compile(t, "testdata/original.c", "steadq_capi"), "./program")
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"worker", "misuse", "threads", "unknown", "results", "flow"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := compile(t, "testdata/"+name+".c", "steadq")
			run(t, dir, "./program")
			run(t, dir, built+"/steadq", "fsck", "--deep", "q")
		})
	}
}

func TestManyCyclesLeakNothing(t *testing.T) {
	t.Parallel()
	cycles := "100000"
	if testing.Short() {
		cycles = "5000"
	}
	t.Log(run(t, compile(t, "testdata/cycles.c", "steadq"), "./program", cycles))
}

func TestJobPassesBetweenCAndTheCommandAndGo(t *testing.T) {
	t.Parallel()
	dir, steadq := compile(t, "testdata/relay.c", "steadq"), built+"/steadq"
	q := must(core.Init(dir+"/q", &core.InitOptions{AllowUnsupportedFS: true}))
	defer q.Close()
	must(q.Enqueue(t.Context(), []byte("Go"), nil))
	run(t, dir, "./program")
	run(t, dir, steadq, "work", "q", "--once", "--", "sh", "-c", `"$0" put q --data "$(cat) shell"`, steadq)
	run(t, dir, "./program")
	if got := string(must(io.ReadAll(must(q.TryLease(t.Context(), 0)).Payload()))); got != "Go C shell C" {
		t.Errorf("got %q", got)
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	dir := compile(t, "examples/hello.c", "steadq")
	run(t, dir, built+"/steadq", "init", "q", "--allow-unsupported-fs")
	if got := run(t, dir, "./program", "q"); got != "hello from C\n" {
		t.Errorf("got %q", got)
	}
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not on PATH")
	}
	if got := run(t, dir, "python3", source+"/examples/hello.py", "q"); got != "hello from Python\n" {
		t.Errorf("got %q", got)
	}
}

func TestHeaderIsValidCPlusPlus(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("c++"); err != nil {
		t.Skip("c++ is not on PATH")
	}
	run(t, source, append([]string{"c++", "-std=c++11", "-fsyntax-only", "-xc++", "steadq.h"}, strict...)...)
}

// The signatures cannot drift, because entry.c defines the functions with the header included.
func TestLibraryExportsWhatTheHeaderDeclares(t *testing.T) {
	t.Parallel()
	var declared, exported []string
	declaration := regexp.MustCompile(`(?m)^\w[\w ]* \*?(steadq_\w+)\(`)
	for _, match := range declaration.FindAllStringSubmatch(string(must(os.ReadFile("steadq.h"))), -1) {
		declared = append(declared, match[1])
	}
	library := must(elf.Open(built + "/libsteadq.so"))
	defer library.Close()
	for _, symbol := range must(library.DynamicSymbols()) {
		if symbol.Section != elf.SHN_UNDEF && elf.ST_BIND(symbol.Info) != elf.STB_LOCAL {
			exported = append(exported, symbol.Name)
		}
	}
	slices.Sort(declared)
	if slices.Sort(exported); !slices.Equal(declared, exported) {
		t.Errorf("declared:\n%s\nexported:\n%s", strings.Join(declared, " "), strings.Join(exported, " "))
	}
	if soname := must(library.DynString(elf.DT_SONAME)); !slices.Equal(soname, []string{"libsteadq.so.1"}) {
		t.Errorf("SONAME %v", soname)
	}
}
