package names

import (
	"testing"

	"pgregory.net/rapid"
)

const (
	tempFile       = "0000000000000abc." + plainID + ".tmp"
	quarantineFile = "q" + plainID + ".x000b.raw"
)

func TestSplitPath(t *testing.T) {
	for text, want := range map[string]Path{
		"": {}, "FORMAT": {"", "FORMAT"}, "a/b": {"a", "b"}, "a/b/c": {"a/b", "c"}, "a/": {"a", ""},
	} {
		if got := SplitPath(text); got != want || got.String() != text {
			t.Errorf("SplitPath(%q) = %#v, which joins as %q", text, got, got)
		}
	}
}

func TestOtherNames(t *testing.T) {
	for _, c := range [][2]string{
		{Shard(0xfe).String(), "00fe"},
		{Bucket(0xabc).String(), "0000000000000abc"},
		{TempDir(rawID, 0x123), "tmp/" + dashedID + "/0123"},
		{TempFile(0xabc, rawID), tempFile},
		{QuarantinePath(rawID, ImpossibleStateTransition).String(), "quarantine/" + quarantineFile},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestOtherNamesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, id := rapid.Uint64().Draw(t, "number"), rapid.Make[[16]byte]().Draw(t, "id")
		if got, ok := ParseShard(Shard(n).String()); got != Shard(n) || !ok {
			t.Fatalf("ParseShard = %s, %v", got, ok)
		}
		if got, ok := ParseBucket(Bucket(n).String()); got != Bucket(n) || !ok {
			t.Fatalf("ParseBucket = %s, %v", got, ok)
		}
		if time, random, ok := ParseTempFile(TempFile(n, id)); time != n || random != id || !ok {
			t.Fatalf("ParseTempFile = %d, %x, %v", time, random, ok)
		}
		got, reason, ok := ParseQuarantineFile(QuarantinePath(id, QuarantineReason(n)).File)
		if got != id || reason != QuarantineReason(n) || !ok {
			t.Fatalf("ParseQuarantineFile = %s, %s, %v", got, reason, ok)
		}
	})
}

// checkOneSpelling fails if a parser accepts text that is not how its result is written.
func checkOneSpelling(t *testing.T, text string) {
	if shard, ok := ParseShard(text); ok && shard.String() != text {
		t.Errorf("%q read as shard %s", text, shard)
	}
	if bucket, ok := ParseBucket(text); ok && bucket.String() != text {
		t.Errorf("%q read as bucket %s", text, bucket)
	}
	if time, random, ok := ParseTempFile(text); ok && TempFile(time, random) != text {
		t.Errorf("%q read as %s", text, TempFile(time, random))
	}
	if id, reason, ok := ParseQuarantineFile(text); ok && QuarantinePath(id, reason).File != text {
		t.Errorf("%q read as %s", text, QuarantinePath(id, reason))
	}
}

var otherNames = []string{"00fe", "0000000000000abc", tempFile, quarantineFile}

func TestOtherNamesHaveOneSpelling(t *testing.T) {
	for _, name := range otherNames {
		for _, edit := range edits(name) {
			checkOneSpelling(t, edit)
		}
	}
}

func FuzzOtherNames(f *testing.F) {
	for _, name := range otherNames {
		f.Add(name)
	}
	f.Fuzz(checkOneSpelling)
}
