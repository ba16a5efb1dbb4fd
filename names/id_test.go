package names

import (
	"bytes"
	"cmp"
	"encoding"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	plainID  = "00112233445566778899aabbccddeeff"
	dashedID = "00112233-4455-6677-8899-aabbccddeeff"
)

var rawID = [16]byte{0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0x99, 0xaa, 0xbb, 0xcc, 0xdd, 0xee, 0xff}

type textual interface {
	fmt.Stringer
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func TestIDText(t *testing.T) {
	for _, c := range []struct {
		what, text string
		id         textual
	}{
		{"job id", plainID, new(JobID)},
		{"queue id", plainID, new(QueueID)},
		{"lease token", plainID, new(Token)},
		{"quarantine id", plainID, new(QuarantineID)},
		{"boot id", dashedID, new(BootID)},
	} {
		for _, good := range []string{strings.ToUpper(c.text), c.text, " " + c.text + "\r\n"} {
			if err := c.id.UnmarshalText([]byte(good)); err != nil {
				t.Errorf("%s %q: %v", c.what, good, err)
			}
		}
		for _, bad := range []string{"", c.text[1:], c.text + "0", "g" + c.text[1:], c.text[:8] + "_" + c.text[9:]} {
			err := c.id.UnmarshalText([]byte(bad))
			if err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%s %q", c.what, bad)) {
				t.Errorf("%s %q: %v", c.what, bad, err)
			}
		}
		// The failures above must have left the value alone.
		if text, err := c.id.MarshalText(); string(text) != c.text || c.id.String() != c.text || err != nil {
			t.Errorf("%s = %s and %s, %v", c.what, text, c.id, err)
		}
	}
}

func TestParseIDs(t *testing.T) {
	if id, err := ParseJobID(plainID); id != rawID || err != nil {
		t.Errorf("ParseJobID = %s, %v", id, err)
	}
	if id, err := ParseBootID(dashedID + "\n"); id != rawID || err != nil {
		t.Errorf("ParseBootID = %s, %v", id, err)
	}
}

func TestJobIDsSortByPriorityThenTime(t *testing.T) {
	type parts struct {
		Priority int16
		Micro    uint64
		Random   [5]byte
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.Make[parts]().Draw(t, "a"), rapid.Make[parts]().Draw(t, "b")
		if rapid.Bool().Draw(t, "same priority") {
			b.Priority = a.Priority
		}
		x, y := NewJobID(a.Priority, a.Micro, a.Random), NewJobID(b.Priority, b.Micro, b.Random)
		want := cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(min(a.Micro, maxMicro), min(b.Micro, maxMicro)),
			bytes.Compare(a.Random[:], b.Random[:]))
		if got := strings.Compare(x.String(), y.String()); got != want {
			t.Fatalf("%s against %s = %d, want %d", x, y, got, want)
		}
	})
}

func TestJobIDTimeSaturates(t *testing.T) {
	for _, late := range []uint64{1 << 56, math.MaxUint64} {
		if priority, micro, ok := NewJobID(-2, late, [5]byte{}).Order(); priority != -2 || micro != 1<<56-1 || !ok {
			t.Errorf("Order for time %d = %d, %d, %v", late, priority, micro, ok)
		}
	}
}

func TestOrderNeedsTheWholeMarker(t *testing.T) {
	for _, at := range []int{9, 10} {
		id := NewJobID(7, 7, [5]byte{})
		id[at]++
		if priority, micro, ok := id.Order(); priority != 0 || micro != 0 || ok {
			t.Errorf("%s.Order() = %d, %d, %v", id, priority, micro, ok)
		}
	}
}

func FuzzText(f *testing.F) {
	for _, seed := range []string{plainID, strings.ToUpper(dashedID), "Receipts", "leased\n", "4", "unspecified"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		word := fold(text)
		for _, v := range []textual{new(JobID), new(QueueID), new(Token), new(QuarantineID), new(BootID), new(State)} {
			if v.UnmarshalText([]byte(text)) == nil && v.String() != word && word != "receipts" && word != "acked" {
				t.Fatalf("read as the %T %s", v, v)
			}
		}
		if r, err := ParseDeadReason(text); err == nil && r.String() != word && fmt.Sprint(uint16(r)) != word {
			t.Fatalf("read as the reason %s", r)
		}
	})
}
