package core_test

import (
	"go/build"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// layers are those of docs/architecture.md, lowest first. A package imports only from rows before its own.
var layers = [][]string{
	{"errs", "gate", "roundrobin", "health"},
	{"executor", "ticket", "timetable"},
	{"records", "wall", "catalog"},
	{"counters", "settings", "reserve"},
	{"store"},
	{"queuedir"},
	{"history", "order", "backlog", "resolve", "doctor"},
	{"recovery"},
	{"rule", "registry", "attachments"},
	{"rules/*", "intent", "receipts"},
	{"engine", "rules"},
	{"admin", "query", "schedule"},
	{"worker", "fsck", "backup", "simtest"},
}

// unknownTo has what a package must not know of, though it lies below.
var unknownTo = map[string][]string{
	"engine": {"rules/*"},
	"worker": {"executor", "records", "queuedir", "rule", "rules/*", "intent"},
}

func layerName(dir string) string {
	if strings.HasPrefix(dir, "rules/") {
		return "rules/*"
	}
	return dir
}

func TestImportsFollowTheLayers(t *testing.T) {
	const core = "github.com/steadq-go/steadq/core"
	height := func(name string) int {
		return slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, name) })
	}
	err := filepath.WalkDir("internal", func(path string, entry fs.DirEntry, err error) error {
		dir, below := strings.CutPrefix(path, "internal/")
		if err != nil || !below || !entry.IsDir() || strings.Contains(dir, "testdata") || dir == "example" {
			return err
		}
		name := layerName(dir)
		if height(name) < 0 {
			t.Errorf("%s is in no layer", dir)
		}
		pkg, err := build.ImportDir(path, 0)
		for _, imported := range pkg.Imports {
			other, internal := strings.CutPrefix(imported, core+"/internal/")
			other = layerName(other)
			if imported == core || internal && (height(other) >= height(name) || slices.Contains(unknownTo[name], other)) {
				t.Errorf("%s imports %s", dir, imported)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
