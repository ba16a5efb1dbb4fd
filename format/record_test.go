package format

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// recode decodes b as the given kind and encodes the result.
func recode(kind Kind, b []byte) ([]byte, error) {
	switch kind {
	case KindQueue:
		q, err := DecodeQueue(b)
		if err != nil {
			return nil, err
		}
		return must(q.Encode()), nil
	case KindReceipt:
		r, err := DecodeReceipt(b)
		return r.Encode(), err
	case KindWatermark:
		w, err := DecodeWatermark(b)
		return w.Encode(), err
	}
	h, _, err := DecodeEnvelope(b)
	if err != nil {
		return nil, err
	}
	extension := b[HeaderSize:][:h.ExtensionLength]
	header := h.Seal(extension)
	return append(header[:], extension...), nil
}

// redigest makes an edited record's digest right again, to reach the checks behind it.
func redigest(kind Kind, b []byte) []byte {
	if kind == KindJob {
		digest := sumEnvelope(b, b[HeaderSize:])
		copy(b[envelopeDigestAt:], digest[:])
	} else {
		digest := sum(kinds[kind].domain, b[:len(b)-32])
		copy(b[len(b)-32:], digest[:])
	}
	return b
}

// checkError requires err to be of the one given class (or nil), and to mention text.
func checkError(t *testing.T, err, class error, text string) {
	t.Helper()
	for _, c := range []error{nil, ErrCorrupt, ErrUnsupported, ErrInvalid} {
		if errors.Is(err, c) != errors.Is(class, c) {
			t.Fatalf("got error %v, want %v (%s)", err, class, text)
		}
	}
	if err != nil && !strings.Contains(err.Error(), text) {
		t.Fatalf("error %q does not mention %q", err, text)
	}
}

func TestAnyDamageIsCorrupt(t *testing.T) {
	for kind, good := range loadVectors(t).records() {
		for bit := range 8 * len(good) {
			b := slices.Clone(good)
			b[bit/8] ^= 1 << (bit % 8)
			_, err := recode(kind, b)
			checkError(t, err, ErrCorrupt, kinds[kind].name)
		}
		for size := range good {
			_, err := recode(kind, good[:size:size])
			checkError(t, err, ErrCorrupt, "bytes")
		}
		if kind != KindJob {
			_, err := recode(kind, append(good, 0))
			checkError(t, err, ErrCorrupt, "size")
		}
	}
}

func TestFaultsBehindARightDigest(t *testing.T) {
	v := loadVectors(t)
	for _, c := range []struct {
		kind  Kind
		at    int
		put   string
		class error
		text  string
	}{
		{KindQueue, 0, "SDQJOB1", ErrCorrupt, "magic"},
		{KindQueue, 9, "\x02", ErrUnsupported, "version is 2.1"},
		{KindQueue, 11, "\x02", ErrUnsupported, "version is 1.2"},
		{KindQueue, 11, "\x00", ErrUnsupported, "version is 1.0"},
		{KindQueue, 43, "\x01", ErrCorrupt, "shard count"},
		{KindQueue, 80, "\x02", ErrUnsupported, "algorithm 2"},
		{KindQueue, 81, "\x80", ErrUnsupported, "128 tag bits"},
		{KindQueue, 95, "\x01", ErrUnsupported, "0x1 (required)"},
		{KindQueue, 103, "\x01", ErrUnsupported, "0x1 (optional)"},
		{KindJob, 0, "SDQRCPT", ErrCorrupt, "magic"},
		{KindJob, 9, "\x00", ErrUnsupported, "version is 0.1"},
		{KindJob, 11, "\x02", ErrUnsupported, "version is 1.2"},
		{KindJob, 11, "\x00", nil, ""},
		{KindJob, 16, "\x00\x00\x00\xff\xff\xff\xff\xff", nil, ""},
		{KindJob, 16, "\x00\x00\x01\x00\x00\x00\x00\x00", ErrCorrupt, "payload length"},
		{KindJob, 28, "\x02", ErrUnsupported, "algorithm is 2"},
		{KindJob, 51, "\x00", ErrCorrupt, "maximum attempts"},
		{KindJob, 51, "\x01", nil, ""},
		{KindJob, HeaderSize, "\xf6", ErrCorrupt, "job extension"},
		{KindReceipt, 11, "\x00", ErrUnsupported, "version is 1.0"},
		{KindWatermark, 9, "\x02", ErrUnsupported, "version is 2.1"},
	} {
		b := v.records()[c.kind]
		copy(b[c.at:], c.put)
		_, err := recode(c.kind, redigest(c.kind, b))
		checkError(t, err, c.class, c.text)
		if c.kind == KindJob && c.class != nil && c.at < HeaderSize {
			_, err := DecodeHeader(b)
			checkError(t, err, ErrCorrupt, c.text)
		}
	}
}

// Every byte is either a field or checked, or else a record would have two encodings.
func TestNoByteIsIgnored(t *testing.T) {
	for kind, good := range loadVectors(t).records() {
		for at := range good {
			b := slices.Clone(good)
			b[at] ^= 0x40
			if again, err := recode(kind, redigest(kind, b)); err == nil && !bytes.Equal(again, b) {
				t.Errorf("%s: byte %d is ignored", kinds[kind].name, at)
			}
		}
	}
}

func TestHeaderLimits(t *testing.T) {
	for size, class := range map[int]error{MaxExtension: nil, MaxExtension + 1: ErrCorrupt} {
		b := (&Header{MaxAttempts: 1}).Seal(make([]byte, size))
		_, err := DecodeHeader(b[:])
		checkError(t, err, class, "extension length")
		_, err = DecodeHeader(b[:HeaderSize-1])
		checkError(t, err, ErrCorrupt, "size is 127")
	}
}

func TestQueueLimits(t *testing.T) {
	const minute, day = 60e9, 86400e9
	good := loadVectors(t).queue()
	for _, c := range []struct {
		edit  func(*Queue)
		fault string
	}{
		{func(q *Queue) { q.Shards = 1 }, ""},
		{func(q *Queue) { q.Shards = 0 }, "shard count 0"},
		{func(q *Queue) { q.Shards = 48 }, "power of two"},
		{func(q *Queue) { q.Shards = 8192 }, "to 4096"},
		{func(q *Queue) { q.LeaseWidth = 0 }, "lease bucket width"},
		{func(q *Queue) { q.DelayedWidth = 0 }, "delayed bucket width"},
		{func(q *Queue) { q.TerminalWidth = minute }, ""},
		{func(q *Queue) { q.TerminalWidth = day }, ""},
		{func(q *Queue) { q.TerminalWidth = minute - 1 }, "60 s to 24 h"},
		{func(q *Queue) { q.TerminalWidth = day + 1 }, "60 s to 24 h"},
		{func(q *Queue) { q.TerminalWidth = minute + 1 }, "multiple"},
		{func(q *Queue) { q.MaxPayload = 1 << 40 }, "at most 1099511627775"},
	} {
		q, class := good, ErrInvalid
		c.edit(&q)
		if c.fault == "" {
			class = nil
		}
		_, err := q.Encode()
		checkError(t, err, class, c.fault)
	}
}

func TestRecordsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := rapid.Make[Receipt]().Draw(t, "receipt")
		if got, err := DecodeReceipt(r.Encode()); got != r || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
		w := rapid.Make[Watermark]().Draw(t, "watermark")
		if got, err := DecodeWatermark(w.Encode()); got != w || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
		h := rapid.Make[Header]().Draw(t, "header")
		h.PayloadLength, h.MaxAttempts = h.PayloadLength&MaxPayload, max(h.MaxAttempts, 1)
		extension := must(drawExtension(t).Encode())
		b := h.Seal(extension)
		if got, _, err := DecodeEnvelope(append(b[:], extension...)); got != h || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
		q := rapid.Make[Queue]().Draw(t, "queue")
		q.Shards, q.LeaseWidth, q.MaxPayload = 1<<(q.Shards%13), max(q.LeaseWidth, 1), q.MaxPayload&MaxPayload
		q.DelayedWidth = rapid.Uint64Range(1e9, 60e9).Draw(t, "delayed width")
		q.TerminalWidth = q.DelayedWidth * rapid.Uint64Range(60, 1440).Draw(t, "ratio")
		if got, err := DecodeQueue(must(q.Encode())); got != q || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestKindOf(t *testing.T) {
	for kind, b := range loadVectors(t).records() {
		got := []Kind{KindOf(b), KindOf(b[:8]), KindOf(b[:7]), KindOf(b[1:]), KindOf(nil)}
		if want := []Kind{kind, kind, KindUnknown, KindUnknown, KindUnknown}; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", kinds[kind].name, got, want)
		}
	}
}

func TestDigestText(t *testing.T) {
	text := strings.Repeat("0f", 31) + "ab"
	var d Digest
	checkError(t, d.UnmarshalText([]byte(strings.ToUpper(text))), nil, "")
	for _, bad := range []string{"", text[2:], text + "00", text + "0", "x" + text[1:]} {
		checkError(t, d.UnmarshalText([]byte(bad)), ErrInvalid, "64 hex digits")
	}
	if d.String() != text || string(must(d.MarshalText())) != text {
		t.Errorf("got %s, want %s", d, text)
	}
}

func FuzzRecords(f *testing.F) {
	for _, b := range loadVectors(f).records() {
		f.Add(b, true)
	}
	f.Fuzz(func(t *testing.T, input []byte, rightDigest bool) {
		if h, err := DecodeHeader(input); err != nil {
			checkError(t, err, ErrCorrupt, "job header")
		} else if h.ExtensionLength > MaxExtension {
			t.Fatalf("accepted %+v", h)
		}
		for kind := KindQueue; kind <= KindWatermark; kind++ {
			b := slices.Clone(input)
			if rightDigest && len(b) >= kinds[kind].size {
				redigest(kind, b)
			}
			again, err := recode(kind, b)
			if err != nil && errors.Is(err, ErrCorrupt) == errors.Is(err, ErrUnsupported) {
				t.Fatalf("error of no class: %v", err)
			}
			// A job of version 1.0 is written back as 1.1.
			if err == nil && b[11] == minor && !bytes.HasPrefix(b, again) {
				t.Fatalf("%x is written back as %x", b, again)
			}
		}
	})
}
