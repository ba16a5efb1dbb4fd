package faults

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "also run the planted faults that are slow")

// patch is a fault that is compiled into core through an overlay, which leaves the source untouched.
type patch struct {
	name, file, old, new string
	// tests is what should catch it, with a failure that says want.
	tests, want string
}

var patches = []patch{
	{"a skipped token check", "core/lease.go", "entry.Name.Token == held.Token && ", "",
		"TestCrashes/ack-stale", "a call returned <nil>, not lease lost"},
	{"a skipped digest in a claim", "core/claim.go", "o.Verify(ctx)", "ctx.Err()",
		"TestCrashes/claim-past-corrupt", "was delivered but never put"},
	{"a skipped digest in an ack", "core/lease.go", "s.OpenVerified(context.Background(), held.Entry)", "s.Open(held.Entry)",
		"TestAckVerifiesAgain", "a call returned <nil>"},
	{"a waiter that joins a running fsync", "core/internal/executor/barrier.go", "return d.barrier.started + 1", "return d.barrier.succeeded + 1",
		"TestALateChangeGetsItsOwnBarrier", "had reached generation 2"},
	{"a replacing rename", "core/internal/executor/move.go", "x.Sys.Rename(", "x.Sys.Replace(",
		"TestATransitionNeverOverwrites", "has been destroyed"},
	{"the source synced before the destination", "core/internal/executor/commit.go", "held[s.from.dir] = true", "held[s.to.dir] = true",
		"TestCrashes/^ack$", "is lost"},
	{"a failed rename taken at its word", "core/internal/executor/move.go", "return s.probe(m, err)", "return false, err",
		"TestFaults/^put$", "was reported as not put"},
	{"no poison", "core/internal/executor/executor.go", "x.poison.CompareAndSwap(nil, &cause)", "",
		"TestFaults/^put$", "is not poisoned"},
	{"poison from a full disk", "core/internal/executor/executor.go", "!errors.Is(cause, errs.ErrNoSpace)", "!errors.Is(cause, nil)",
		"TestFaults/^put$", "a full disk poisoned"},
	{"trust in a repeated fsync", "core/internal/store/stabilize.go", "steps, err := s.rewrite(entry)", "steps, err := []*executor.Step{}, s.Disk.SyncDir(entry.Path.Dir)",
		"TestCrashes/resolve-put", "is lost|was made stable"},
	{"an I/O error taken for corruption", "core/internal/store/object.go", "// the checks that follow find the file short\n\t}\n\treturn err", "\n\t}\n\treturn nil",
		"TestFaults/^claim$", "a call returned|was quarantined"},
	{"a leaked descriptor", "core/internal/store/object.go", "err != nil {\n\t\tfile.Close()", "err != nil {",
		"TestFaults/^claim$", "was left open"},
	{"trust in a repeated fsync of a removal", "core/internal/store/stabilize.go", "s.Disk.Efface(path)", "s.SyncIfPresent(path.Dir)",
		"TestFaults/^remove$", "was made stable|the removal was committed"},
	{"a key that outlives its time", "core/internal/coord/keys.go", ">= wall.Add(acked, r.TTL)", "> wall.Add(acked, r.TTL)",
		"TestCoreFollowsTheRoster", "the model allows only"},
	{"no merge after a boot", "core/internal/store/merge.go", "s.Merge(ctx); err", "ctx.Err(); err",
		"TestCrashes/merge", "second name|delivered again|went back"},
}

// TestPatchedFaults runs this package's tests, or the oracle's, on a core with one fault in it, once for each.
func TestPatchedFaults(t *testing.T) {
	if !*planted {
		t.Skip("each fault needs a build of its own; run `make planted`")
	}
	for _, p := range patches {
		t.Run(p.name, func(t *testing.T) {
			test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-overlay", p.overlay(t), "-run", p.tests, ".", "../internal/oracle")
			test.Env = append(os.Environ(), "STEADQ_SOAK=1s", "RAPID_SHRINKTIME=0s")
			output, err := test.CombinedOutput()
			if err == nil || !regexp.MustCompile(p.want).Match(output) {
				t.Errorf("want a failure that says %q, got:\n%s", p.want, output)
			}
		})
	}
}

func (p patch) overlay(t *testing.T) string {
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	if err := caught(func() {
		file := value(filepath.Abs("../../" + p.file))
		source := string(value(os.ReadFile(file)))
		if strings.Count(source, p.old) != 1 {
			failf("%s does not have %q exactly once; bring the patch up to date", p.file, p.old)
		}
		must(os.WriteFile(patched, []byte(strings.Replace(source, p.old, p.new, 1)), 0o600))
		must(os.WriteFile(overlay, value(json.Marshal(map[string]map[string]string{"Replace": {file: patched}})), 0o600))
	}); err != nil {
		t.Fatal(err)
	}
	return overlay
}
