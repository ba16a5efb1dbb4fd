package run

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
)

func TestLookaheadGivesTheWholeInput(t *testing.T) {
	good := strings.Repeat("item\r\n\n", 50_000)
	for name, c := range map[string]struct {
		input string
		mode  int
		total int
	}{
		"counted":             {good + "last", os.O_RDWR, 50_001},
		"malformed part-way":  {good + "a\x00b\n" + good, os.O_RDWR, -1},
		"file takes no write": {good, os.O_RDONLY, -1},
	} {
		file, err := os.OpenFile(filepath.Join(t.TempDir(), "ahead"), os.O_CREATE|c.mode, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		ahead := NewLookahead(strings.NewReader(c.input), records.Lines, file)
		got, err := io.ReadAll(ahead)
		if err != nil || string(got) != c.input || ahead.Total() != c.total {
			t.Errorf("%s: read %d of %d bytes (%v), and counted %d", name, len(got), len(c.input), err, ahead.Total())
		}
		file.Close()
	}
}
