package core_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/format"
)

func TestVerifyNoticesEveryChangedByteAndLength(t *testing.T) {
	p := newPatient(t)
	code := func(data []byte) core.ResultCode {
		_, err := core.Verify(bytes.NewReader(data), int64(len(data)), &core.VerifyOptions{Deep: true})
		return core.Code(err)
	}
	for kind, data := range map[string][]byte{
		"job":       p.read(p.job),
		"format":    p.read(p.path("FORMAT")),
		"watermark": p.read(p.path("control/wall-watermark")),
		"receipt":   format.Receipt{Attempt: 1}.Encode(),
	} {
		if whole, longer := code(data), code(append(slices.Clone(data), 0)); whole != core.CodeOK ||
			longer != core.CodeCorruption {
			t.Errorf("%s: codes %d when whole, and %d with a byte more", kind, whole, longer)
		}
		for i := range data {
			want := core.CodeCorruption
			if i < 8 {
				want = core.CodeNotCommitted // the magic, so its kind is unknown
			}
			changed := slices.Clone(data)
			changed[i] ^= 0x80
			if flipped, cut := code(changed), code(data[:i]); flipped != want || cut != want {
				t.Errorf("%s: codes %d when byte %d is changed, and %d when cut there; want %d", kind, flipped, i, cut, want)
			}
		}
	}
}
