package relay

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConsoleKeepsLinesApart(t *testing.T) {
	var terminal bytes.Buffer
	screen := NewConsole(&terminal)
	screen.SetBar("1/2")
	fmt.Fprint(screen, "no newline")
	screen.SetBar("2/2")
	screen.Println("acked \x1b[2J")
	screen.SetBar("")
	const want = eraseLine + "1/2" + eraseLine + "no newline\n" + `acked \x1b[2J` + "\n2/2" + eraseLine
	if got := terminal.String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// interleave writes the texts through a holder each, in random turns and pieces.
func interleave(t *testing.T, unit Unit, labels, texts []string) string {
	var out bytes.Buffer
	console, random := NewConsole(&out), rand.New(rand.NewPCG(1, 2))
	holders := make([]*Holder, len(texts))
	for i := range holders {
		holders[i] = NewHolder(console, unit, labels[i])
	}
	for left := append([]string(nil), texts...); strings.Join(left, "") != ""; {
		i := random.IntN(len(left))
		n := min(len(left[i]), random.IntN(20_000))
		if _, err := io.WriteString(holders[i], left[i][:n]); err != nil || len(holders[i].held) > memoryLimit {
			t.Fatalf("%d bytes in memory, error %v", len(holders[i].held), err)
		}
		left[i] = left[i][n:]
	}
	for _, h := range holders {
		if err := h.Close(); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func TestLinesOfAnyLengthStayWhole(t *testing.T) {
	text := func(letter string) string {
		return strings.Repeat(letter+letter+"\n", 9000) + "\n" + strings.Repeat(letter, 3*memoryLimit) + "\n" + letter
	}
	got := map[string]string{}
	for line := range strings.Lines(interleave(t, Lines, []string{"a", "b\n"}, []string{text("a"), text("b")})) {
		tag, rest, _ := strings.Cut(line, "\t")
		got[tag] += rest
	}
	if len(got) != 2 || got["a"] != text("a")+"\n" || got[`b\n`] != text("b")+"\n" {
		t.Errorf("got %d tags, with %d and %d bytes", len(got), len(got["a"]), len(got[`b\n`]))
	}
}

func TestAJobsOutputStaysWholeAndUnaltered(t *testing.T) {
	texts := []string{strings.Repeat("a\x00\r\n\xff", memoryLimit), "", "short", strings.Repeat("b", 2*memoryLimit)}
	if got := interleave(t, Job, make([]string, len(texts)), texts); got != strings.Join(texts, "") {
		t.Errorf("got %d bytes", len(got))
	}
}

func TestNothingIsLostWithoutATemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	text := strings.Repeat("line\n", memoryLimit)
	if got := interleave(t, Job, []string{""}, []string{text}); got != text {
		t.Errorf("got %d bytes of %d", len(got), len(text))
	}
}

func TestAStalledStreamIsGivenUpOnlyInAHurry(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer writer.Close()
	hurry, done := make(chan struct{}), make(chan error)
	go func() {
		_, err := NewStream(writer, hurry).Write(make([]byte, 4<<20))
		done <- err
	}()
	if _, err := io.CopyN(io.Discard, reader, 1<<20); err != nil {
		t.Fatal(err)
	}
	close(hurry)
	if err := <-done; !errors.Is(err, errStalled) {
		t.Errorf("got %v", err)
	}
}
