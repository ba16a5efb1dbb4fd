package engine

import (
	"bytes"
	"io"
	"slices"

	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/format"
)

// FilterSpan is how much of a payload a filter searches.
const FilterSpan = 4 << 10

// Filter selects jobs by what their files hold. The zero value selects all.
type Filter struct {
	Contains string
	Metadata format.Metadata   // compared as text
	AnyOf    []format.Metadata // if there are any, one of these too
}

// ReadsJobs reports whether it could refuse any.
func (f Filter) ReadsJobs() bool { return f.Contains != "" || len(f.Metadata) > 0 || len(f.AnyOf) > 0 }

// Matches looks at an open job whose payload may be unverified.
func (f Filter) Matches(o *store.Object) (bool, error) {
	has := func(wanted format.Metadata) bool { return includes(o.Extension.Metadata, wanted) }
	if !has(f.Metadata) || len(f.AnyOf) > 0 && !slices.ContainsFunc(f.AnyOf, has) {
		return false, nil
	}
	if f.Contains == "" {
		return true, nil
	}
	head, err := PayloadHead(o, FilterSpan)
	return err == nil && bytes.Contains(head, []byte(f.Contains)), err
}

func includes(all, wanted format.Metadata) bool {
	for key, want := range wanted {
		if have, ok := all[key]; !ok || have.String() != want.String() {
			return false
		}
	}
	return true
}

// PayloadHead returns the start of a payload, unverified.
func PayloadHead(o *store.Object, limit int) ([]byte, error) {
	return io.ReadAll(io.LimitReader(o.Payload(), int64(limit)))
}
