package format

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func drawExtension(t *rapid.T) Extension {
	raw := rapid.SliceOfN(rapid.Byte(), 0, 300)
	value := rapid.OneOf(rapid.Map(rapid.Bool(), Bool), rapid.Map(rapid.Int64(), Int), rapid.Map(rapid.Uint64(), Uint),
		rapid.Map(rapid.StringN(0, -1, 300), Text), rapid.Map(raw, Bytes))
	e := Extension{
		NotBefore:    rapid.Uint64().Draw(t, "not before"),
		ContentType:  rapid.StringMatching(`[ -~]{1,255}`).Draw(t, "content type"),
		ProducerID:   strings.ReplaceAll(rapid.StringN(0, -1, 255).Draw(t, "producer"), "\x00", ""),
		TraceContext: append([]byte(nil), raw.Draw(t, "trace")...),
	}
	if m := rapid.MapOfN(rapid.StringMatching(`[a-z0-9][a-z0-9._-]{0,63}`), value, 0, 30).Draw(t, "metadata"); len(m) > 0 {
		e.Metadata = m
	}
	return e
}

func TestExtensionRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := drawExtension(t)
		if got, err := DecodeExtension(must(e.Encode())); !reflect.DeepEqual(got, e) || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

// Each of these has the content type "x", which is 026178, and nothing else of substance.
var zeroFields = []string{"a1026178", "a20100026178", "a20261780460", "a20261780540", "a4010002617804600540"}

func TestZeroFields(t *testing.T) {
	for _, text := range zeroFields {
		got, err := DecodeExtension(must(hex.DecodeString(text)))
		if !reflect.DeepEqual(got, Extension{ContentType: "x"}) || err != nil {
			t.Errorf("%s reads as %+v, %v", text, got, err)
		}
	}
	empty := Extension{ContentType: "x", Metadata: Metadata{}, TraceContext: []byte{}}
	if got := hex.EncodeToString(must(empty.Encode())); got != zeroFields[0] {
		t.Errorf("empty fields are written as %s", got)
	}
}

const withKeyA = "a202617803a16161" // a metadata value follows

var refused = map[string]string{
	"nothing":                 "",
	"null":                    "f6",
	"array":                   "816178",
	"no content type":         "a0",
	"empty content type":      "a10260",
	"content type as bytes":   "a1024178",
	"content type with tab":   "a1026109",
	"cut off":                 "a10261",
	"trailing byte":           "a102617800",
	"unknown key":             "a20261780600",
	"key zero":                "a20000026178",
	"key as text":             "a161326178",
	"repeated key":            "a2026178026178",
	"keys out of order":       "a20261780101",
	"long key":                "a118026178",
	"long map length":         "b801026178",
	"long text length":        "a102780178",
	"long integer":            "a2011817026178",
	"indefinite map":          "bf026178ff",
	"indefinite text":         "a1027f6178ff",
	"huge map":                "bbffffffffffffffff",
	"self-described":          "d9d9f7a1026178",
	"negative not-before":     "a20120026178",
	"null not-before":         "a201f6026178",
	"bignum not-before":       "a201c24101026178",
	"null producer":           "a202617804f6",
	"NUL in producer":         "a2026178046100",
	"trace as text":           "a2026178056178",
	"trace as array":          "a2026178058101",
	"empty metadata":          "a202617803a0",
	"null metadata":           "a202617803f6",
	"metadata key as integer": "a202617803a101f5",
	"metadata key as bytes":   "a202617803a14161f5",
	"upper-case metadata key": "a202617803a16141f5",
	"repeated metadata key":   "a202617803a26161f56161f5",
	"longer key first":        "a202617803a2626161f56162f5",
	"null value":              withKeyA + "f6",
	"undefined value":         withKeyA + "f7",
	"simple value":            withKeyA + "f0",
	"float value":             withKeyA + "f93c00",
	"array value":             withKeyA + "80",
	"map value":               withKeyA + "a0",
	"time value":              withKeyA + "c100",
	"tagged value":            withKeyA + "d86400",
	"bignum value":            withKeyA + "c24101",
	"value below int64":       withKeyA + "3b8000000000000000",
	"value not UTF-8":         withKeyA + "61ff",
	"deep nesting":            withKeyA + strings.Repeat("81", 1000) + "00",
}

func TestRefusedExtensions(t *testing.T) {
	for name, text := range refused {
		t.Run(name, func(t *testing.T) {
			_, err := DecodeExtension(must(hex.DecodeString(text)))
			checkError(t, err, ErrCorrupt, "job extension")
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%v passes for an I/O error", err)
			}
		})
	}
}

func letters(n int) string { return strings.Repeat("a", n) }

func entries(n int, value Value) Metadata {
	m := Metadata{}
	for i := range n {
		m[fmt.Sprintf("%03d", i)] = value
	}
	return m
}

// ofSize returns an extension that encodes to size bytes, which must be near the limit.
func ofSize(size int) Extension {
	e := Extension{ContentType: "x", Metadata: entries(15, Text(letters(4096)))}
	e.Metadata["z"] = Text(letters(1000))
	e.Metadata["z"] = Text(letters(1000 + size - len(must(e.Encode()))))
	return e
}

func TestExtensionLimits(t *testing.T) {
	meta := func(key string, value Value) Extension {
		return Extension{ContentType: "x", Metadata: Metadata{key: value}}
	}
	for _, c := range []struct {
		e     Extension
		fault string
	}{
		{Extension{ContentType: " ~" + letters(253)}, ""},
		{Extension{}, "content type: is 0 bytes"},
		{Extension{ContentType: letters(256)}, "1 to 255"},
		{Extension{ContentType: "\x1f"}, "printable ASCII"},
		{Extension{ContentType: "\x7f"}, "printable ASCII"},
		{Extension{ContentType: "\xff"}, "printable ASCII"},
		{Extension{ContentType: "x", ProducerID: letters(255), TraceContext: make([]byte, 1024)}, ""},
		{Extension{ContentType: "x", ProducerID: letters(256)}, "at most 255"},
		{Extension{ContentType: "x", ProducerID: "a\x00"}, "without NUL"},
		{Extension{ContentType: "x", ProducerID: "\xff"}, "UTF-8"},
		{Extension{ContentType: "x", TraceContext: make([]byte, 1025)}, "at most 1024"},
		{Extension{ContentType: "x", Metadata: entries(256, Int(1))}, ""},
		{Extension{ContentType: "x", Metadata: entries(257, Int(1))}, "at most 256"},
		{Extension{ContentType: "x", Metadata: entries(200, Value{})}, `for "000"`},
		{meta("9z._-"+letters(59), Text(letters(4096))), ""},
		{meta("a", Bytes(bytes.Repeat([]byte{0xff}, 4096))), ""},
		{meta("", Int(1)), "metadata key"},
		{meta(letters(65), Int(1)), "1 to 64"},
		{meta("_a", Int(1)), "starting with"},
		{meta("aBc", Int(1)), `key "aBc"`},
		{meta("a", Text(letters(4097))), "at most 4096"},
		{meta("a", Bytes(make([]byte, 4097))), "at most 4096"},
		{meta("a", Text("\xff")), "UTF-8"},
		{ofSize(MaxExtension), ""},
		{ofSize(MaxExtension + 1), "65537 bytes"},
	} {
		b, err := c.e.Encode()
		if c.fault != "" {
			checkError(t, err, ErrInvalid, c.fault)
		} else if got, err := DecodeExtension(b); !reflect.DeepEqual(got, c.e) || err != nil {
			t.Errorf("an extension at its limit does not come back: %v", err)
		}
	}
	_, err := DecodeExtension(make([]byte, MaxExtension+1))
	checkError(t, err, ErrCorrupt, "at most 65536")
}

func FuzzExtension(f *testing.F) {
	f.Add([]byte(loadVectors(f).Jobs[1].Extension))
	for _, text := range append(zeroFields, withKeyA+"f93c00", withKeyA+"20") {
		f.Add(must(hex.DecodeString(text)))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		e, err := DecodeExtension(b)
		if err != nil {
			checkError(t, err, ErrCorrupt, "job extension")
			return
		}
		// Only zero fields may be lost. Each takes two bytes, and one from the count in the first.
		again := must(e.Encode())
		dropped := int(b[0] - again[0])
		if len(b)-len(again) != 2*dropped || dropped == 0 && !bytes.Equal(again, b) {
			t.Fatalf("%x is written back as %x", b, again)
		}
		if got := must(DecodeExtension(again)); !reflect.DeepEqual(got, e) {
			t.Fatalf("%+v comes back as %+v", e, got)
		}
	})
}

func BenchmarkEnvelope(b *testing.B) {
	job := loadVectors(b).Jobs[0]
	envelope := append(job.Header, job.Extension...)
	b.Run("Encode", func(b *testing.B) {
		for b.Loop() {
			(&Header{MaxAttempts: 1}).Seal(must(Extension{ContentType: job.ContentType}.Encode()))
		}
	})
	b.Run("Decode", func(b *testing.B) {
		for b.Loop() {
			if _, _, err := DecodeEnvelope(envelope); err != nil {
				b.Fatal(err)
			}
		}
	})
}
