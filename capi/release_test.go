package main

import (
	"testing"

	"github.com/steadq-go/steadq/testkit/releases"
)

// They are compiled with that release's header, as a program that was built then would have been.
func TestProgramsOfTheFirstReleaseRunOnThisLibrary(t *testing.T) {
	t.Parallel()
	old := releases.Source(t, releases.First) + "/capi"
	for _, name := range []string{"original", "worker", "threads", "unknown"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			// One check sets the field after that release's last, and expects no library to know it.
			run(t, dir, "sed", "-i", `/"upgrade"/d`, old+"/testdata/"+name+".c")
			run(t, dir, "cc", "-pthread", "-I"+old, old+"/testdata/"+name+".c", "-o", "program", "-L"+built, "-lsteadq")
			run(t, dir, "./program")
		})
	}
}
