package main

import (
	"testing"

	"github.com/steadq-go/steadq/testkit/releases"
)

// They are compiled with that release's header, as a program that was built then would have been.
func TestProgramsOfTheFirstReleaseRunOnThisLibrary(t *testing.T) {
	old := releases.Source(t, releases.First) + "/capi"
	for _, name := range []string{"original", "worker", "threads", "unknown"} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			run(t, dir, "cc", "-pthread", "-I"+old, old+"/testdata/"+name+".c", "-o", "program", "-L"+built, "-lsteadq")
			run(t, dir, "./program")
		})
	}
}
