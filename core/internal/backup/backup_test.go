package backup

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/names"
)

func shrink(t *testing.T, limit *int, to int) {
	t.Helper()
	before := *limit
	*limit = to
	t.Cleanup(func() { *limit = before })
}

func TestAPileGivesBackWhatItWasGiven(t *testing.T) {
	shrink(t, &pileMemory, 100)
	for temp, spills := range map[string]bool{t.TempDir(): true, filepath.Join(t.TempDir(), "absent"): false} {
		t.Setenv("TMPDIR", temp)
		p := newPile(3)
		var want, got [3][]string
		for i := range 1000 {
			text := fmt.Sprintf("%0*d", i%200, i)
			p.add(i%7%3, text)
			want[i%7%3] = append(want[i%7%3], text)
		}
		for part := range want {
			err := p.each(part, func(text string) error {
				got[part] = append(got[part], text)
				return nil
			})
			if err != nil || !slices.Equal(got[part], want[part]) {
				t.Errorf("part %d has %d texts of %d: %v", part, len(got[part]), len(want[part]), err)
			}
		}
		if left, _ := filepath.Glob(temp + "/*"); (p.held <= pileMemory) != spills || len(left) > 0 {
			t.Errorf("in %s, %d bytes are in memory and %q on disk", temp, p.held, left)
		}
		p.close()
	}
}

func TestMoreJobsMoveThanOneSearchLooksFor(t *testing.T) {
	shrink(t, &pileMemory, 100)
	shrink(t, &maxFollowed, 3)
	q := simtest.New(t)
	var ids []names.JobID
	for i := range 20 {
		ids = append(ids, q.Add(fmt.Sprint(i)))
	}
	var archive bytes.Buffer
	_, err := Write(t.Context(), q.Another().Dir, &archive, func(r Report) {
		for r.Jobs == 0 && len(ids) > 0 { // the cut has been taken
			q.Settle(q.Claim(ids[0]), engine.Ack)
			ids = ids[1:]
		}
	})
	q.OK(err)
	options := RestoreOptions{Progress: func(Report) {}}
	report, err := Restore(t.Context(), q.Machine.Start(), &archive, "/restored", options)
	if err != nil || report.Jobs != 20 || report.Receipts != 0 {
		t.Errorf("got %+v, %v", report, err)
	}
}
