package engine

import (
	"bytes"
	"io"

	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/format"
)

// FilterSpan is how much of a payload a filter searches.
const FilterSpan = 4 << 10

// Filter selects jobs by what their files hold. The zero value selects all.
type Filter struct {
	Contains string
	Metadata format.Metadata // compared as text
}

// ReadsJobs reports whether it could refuse any.
func (f Filter) ReadsJobs() bool { return f.Contains != "" || len(f.Metadata) > 0 }

// Matches looks at an open job whose payload may be unverified.
func (f Filter) Matches(o *store.Object) (bool, error) {
	for key, want := range f.Metadata {
		if have, ok := o.Extension.Metadata[key]; !ok || have.String() != want.String() {
			return false, nil
		}
	}
	if f.Contains == "" {
		return true, nil
	}
	head, err := PayloadHead(o, FilterSpan)
	return err == nil && bytes.Contains(head, []byte(f.Contains)), err
}

// PayloadHead returns the start of a payload, unverified.
func PayloadHead(o *store.Object, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(o.Payload(), int64(limit)))
}
