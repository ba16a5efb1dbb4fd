package main

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/cmd/steadq/internal/manual"
)

var writeReference = flag.Bool("write-reference", false, "rewrite the generated part of docs/cli.md")

const (
	referencePage   = "../../docs/cli.md"
	referenceMarker = "<!-- The rest of this page is written by `make docs-cli` from the table in cmd/steadq. -->\n"
)

func TestReferenceHasEveryCommandAndFlag(t *testing.T) {
	generated := manual.Markdown(describe(nil))
	for _, cmd := range commands {
		_, part, found := strings.Cut(generated, "\n### "+cmd.name+"\n")
		if !found {
			t.Errorf("no heading for %s", cmd.name)
		}
		part, _, _ = strings.Cut(part, "\n### ")
		for _, f := range describe(cmd).Flags {
			if !strings.Contains(part, "--"+f.Name) {
				t.Errorf("%s: --%s is missing", cmd.name, f.Name)
			}
		}
	}

	page, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	byHand, _, found := strings.Cut(string(page), referenceMarker)
	if !found {
		t.Fatalf("%s has lost the line %q", referencePage, referenceMarker)
	}
	if *writeReference {
		if err := os.WriteFile(referencePage, []byte(byHand+referenceMarker+"\n"+generated), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestEveryCommandIsRegisteredOnceAndExplained(t *testing.T) {
	for _, cmd := range commands {
		if findCommand(cmd.name) != cmd {
			t.Errorf("%s is registered twice", cmd.name)
		}
		if parent := cmd.parent(); parent != "" && findCommand(parent) == nil {
			t.Errorf("%s has no parent command", cmd.name)
		}
		if cmd.summary == "" || cmd.setup != nil && !strings.Contains(cmd.examples, "steadq ") {
			t.Errorf("%s needs a summary and an example", cmd.name)
		}
	}
}
