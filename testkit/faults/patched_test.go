package faults

import (
	"cmp"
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
	// tests is what should catch it, in this package or the one in dir, with a failure that says want.
	dir, tests, want string
}

var patches = []patch{
	{
		name: "a skipped token check", file: "core/internal/engine/lease.go",
		old:   "name.Token == held.Token && ",
		new:   "",
		tests: "TestCrashes/ack-stale", want: "a call returned <nil>, not lease lost",
	},
	{
		name: "a skipped digest in a claim", file: "core/internal/engine/claim.go",
		old:   "o.Verify(ctx)",
		new:   "ctx.Err()",
		tests: "TestCrashes/claim-past-corrupt", want: "was delivered but never put",
	},
	{
		name: "a skipped digest in an ack", file: "core/internal/engine/lease.go",
		old:   "e.Store.OpenVerified(context.Background(), held.Entry)",
		new:   "e.Store.Open(held.Entry)",
		tests: "TestAckVerifiesAgain", want: "a call returned <nil>",
	},
	{
		name: "a waiter that joins a running fsync", file: "core/internal/executor/barrier.go",
		old:   "return d.barrier.started + 1",
		new:   "return d.barrier.succeeded + 1",
		tests: "TestALateChangeGetsItsOwnBarrier", want: "had reached generation 2",
	},
	{
		name: "a replacing rename", file: "core/internal/executor/move.go",
		old:   "x.Sys.Rename(",
		new:   "x.Sys.Replace(",
		tests: "TestATransitionNeverOverwrites", want: "has been destroyed",
	},
	{
		name: "the source synced before the destination", file: "core/internal/executor/commit.go",
		old:   "held[s.from.dir] = true",
		new:   "held[s.to.dir] = true",
		tests: "TestCrashes/^ack$", want: "is lost",
	},
	{
		name: "a failed rename taken at its word", file: "core/internal/executor/move.go",
		old:   "return s.probe(m, err)",
		new:   "return false, err",
		tests: "TestFaults/^put$", want: "was reported as not put",
	},
	{
		name: "no poison", file: "core/internal/executor/executor.go",
		old:   "x.poison.CompareAndSwap(nil, &cause)",
		new:   "",
		tests: "TestFaults/^put$", want: "is not poisoned",
	},
	{
		name: "poison from a full disk", file: "core/internal/executor/executor.go",
		old:   "!errors.Is(cause, errs.ErrNoSpace)",
		new:   "!errors.Is(cause, nil)",
		tests: "TestFaults/^put$", want: "a full disk poisoned",
	},
	{
		name: "trust in a repeated fsync", file: "core/internal/store/stabilize.go",
		old:   "steps, err := s.rewrite(entry)",
		new:   "steps, err := []*executor.Step{}, s.disk.SyncDir(entry.Path.Dir)",
		tests: "TestCrashes/resolve-put", want: "is lost|was made stable",
	},
	{
		name: "an I/O error taken for corruption", file: "core/internal/store/object.go",
		old:   "// the checks that follow find the file short\n\t}\n\treturn err",
		new:   "\n\t}\n\treturn nil",
		tests: "TestFaults/^claim$", want: "a call returned|was quarantined",
	},
	{
		name: "a leaked descriptor", file: "core/internal/store/object.go",
		old:   "err != nil {\n\t\tfile.Close()",
		new:   "err != nil {",
		tests: "TestFaults/^claim$", want: "was left open",
	},
	{
		name: "trust in a repeated fsync of a removal", file: "core/internal/resolve/resolve.go",
		old:   "q.Disk.StabilizeAbsence(q.Format.Path(t.From))",
		new:   "q.Disk.SyncIfPresent(left)",
		tests: "TestCrashes/^resolve-remove$", want: "was made stable|the removal was committed|all was committed",
	},
	{
		name: "a key that outlives its time", file: "core/internal/rules/keys/keys.go",
		old:   ">= wall.Add(acked, ttl)",
		new:   "> wall.Add(acked, ttl)",
		dir:   "../internal/oracle",
		tests: "TestCoreFollowsTheRoster", want: "the model allows only",
	},
	{
		name: "no merge after a boot", file: "core/internal/store/merge.go",
		old:   "err = s.dropTwins(ctx, twins)",
		new:   "_ = twins",
		tests: "TestCrashes/merge", want: "second name|delivered again|went back",
	},
}

// TestPatchedFaults runs this package's tests, or the oracle's, on a core with one fault in it, once for each.
func TestPatchedFaults(t *testing.T) {
	if !*planted {
		t.Skip("each fault needs a build of its own; run `make planted`")
	}
	for _, p := range patches {
		t.Run(p.name, func(t *testing.T) {
			test := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-failfast",
				"-overlay", p.overlay(t), "-run", p.tests, cmp.Or(p.dir, "."))
			test.Env = append(os.Environ(), "STEADQ_SOAK=1s", "RAPID_SHRINKTIME=0s")
			output, err := test.CombinedOutput()
			if err == nil || !regexp.MustCompile(p.want).Match(output) {
				t.Errorf("want a failure that says %q, got:\n%s", p.want, output)
			}
		})
	}
}

func TestEveryPatchApplies(t *testing.T) {
	for _, p := range patches {
		if err := caught(func() { p.apply() }); err != nil {
			t.Errorf("%s: %v", p.name, err)
		}
	}
}

// apply returns the path of the patch's file, and its contents with the fault.
func (p patch) apply() (file, source string) {
	file = value(filepath.Abs("../../" + p.file))
	source = string(value(os.ReadFile(file)))
	if strings.Count(source, p.old) != 1 {
		failf("%s does not have %q exactly once; bring the patch in patched_test.go up to date", p.file, p.old)
	}
	return file, strings.Replace(source, p.old, p.new, 1)
}

func (p patch) overlay(t *testing.T) string {
	dir := t.TempDir()
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	if err := caught(func() {
		file, source := p.apply()
		must(os.WriteFile(patched, []byte(source), 0o600))
		must(os.WriteFile(overlay, value(json.Marshal(map[string]map[string]string{"Replace": {file: patched}})), 0o600))
	}); err != nil {
		t.Fatal(err)
	}
	return overlay
}
