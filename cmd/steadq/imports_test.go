package main

import (
	"os/exec"
	"strings"
	"testing"
)

// Scripts start the command for each job, and these libraries would slow every start.
func TestTheCommandLinksNoLibraryThatSlowsItsStart(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "steadq/core\n") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	libraries := []string{"go.opentelemetry.io/", "github.com/prometheus/", "github.com/nats-io/", "net/http", "regexp"}
	for path := range strings.FieldsSeq(string(out)) {
		for _, heavy := range libraries {
			if strings.HasPrefix(path, heavy) {
				t.Errorf("the command links %s", path)
			}
		}
	}
}
