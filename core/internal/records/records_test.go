package records_test

import (
	"errors"
	"testing"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

type note struct {
	Text string `json:"text,omitzero"`
}

func TestARecordIsReadOnlyInAVersionThatIsKnown(t *testing.T) {
	q := simtest.New(t)
	path := names.Path{Dir: records.Dir, File: "note"}
	for data, want := range map[string]error{
		string(records.Encode(1, note{"a"})): nil,
		string(records.Encode(1, note{})):    nil,
		string(records.Encode(2, note{"a"})): errs.ErrUnsupported,
		`{"text":"a"}`:                       errs.ErrCorrupt,
		`{"version":1,"text":7}`:             errs.ErrCorrupt,
		`{"version":1,"te`:                   errs.ErrCorrupt,
		``:                                   errs.ErrCorrupt,
	} {
		q.OK(q.Records.WriteAll(records.File{Path: path, Data: []byte(data)}))
		if _, err := records.Read[note](q.Records, path); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", data, err, want)
		}
	}
}
