package journal

import (
	"encoding/hex"
	"os"
	"path/filepath"
	"testing"

	"github.com/steadq-go/steadq/core"
)

func open(t *testing.T, path string) *Journal {
	t.Helper()
	file, err := os.OpenFile(path, os.O_CREATE, 0o600)
	must(t, err)
	file.Close()
	j, err := OpenToAppend(path)
	must(t, err)
	t.Cleanup(j.Close)
	return j
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, j *Journal, item Item, status Status, job core.JobID) {
	t.Helper()
	must(t, j.Refresh())
	if got, binding := j.Lookup(item); got != status || binding.Job != job {
		t.Fatalf("status %d with job %s, want %d with %s", got, binding.Job, status, job)
	}
}

var (
	noJob, jobA, jobB = core.JobID{}, core.JobID{1}, core.JobID{2}
	itemX, itemY      = Item{1}, Item{2}
)

// Folders outlive releases, so neither an item's name nor a record may change.
func TestFormat(t *testing.T) {
	record := Record{AttemptSucceeded, itemOf([]byte("a.png"), 1), core.JobID{0: 0xaa, 15: 0xbb}, 0x010203}
	raw := record.appendTo(nil)
	const want = "0173ebb445653ad05c2f38c0f02daa0000000000000000000000000000bb000000010203f3536f0b"
	if got := hex.EncodeToString(raw); got != want {
		t.Errorf("the record is %s, want %s", got, want)
	}
	if decoded, ok := decode(raw); !ok || decoded != record {
		t.Errorf("decoded %+v, want %+v", decoded, record)
	}
}

func TestAnItemIsKnownByItsTextAndOccurrence(t *testing.T) {
	identify := func(texts ...string) (items []Item) {
		j := open(t, filepath.Join(t.TempDir(), "journal"))
		for _, text := range texts {
			items = append(items, j.Identify([]byte(text)))
		}
		return items
	}
	first, second := identify("a", "b", "a", "a"), identify("c", "a", "a", "b")
	if first[0] != second[1] || first[2] != second[2] || first[1] != second[3] {
		t.Error("moving an item changed its name")
	}
	if first[0] == first[2] || first[2] == first[3] {
		t.Error("a repeated text is one item")
	}
}

func TestTheFirstJobWins(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	one, other := open(t, path), open(t, path)
	must(t, one.Append(Record{Event: Bound, Item: itemX, Job: jobA}))
	must(t, other.Append(Record{Event: Bound, Item: itemX, Job: jobB}, Record{Event: ClosedDone, Item: itemX, Job: jobB}))
	expect(t, one, itemX, Open, jobA)
	expect(t, other, itemX, Open, jobA)

	must(t, other.Append(Record{Event: ClosedDone, Item: itemX, Job: jobA}, Record{Event: Bound, Item: itemX, Job: jobB}))
	expect(t, one, itemX, Done, noJob)
	expect(t, open(t, path), itemX, Done, noJob)
}

func TestALateHolderChangesNothing(t *testing.T) {
	j := open(t, filepath.Join(t.TempDir(), "journal"))
	must(t, j.Append(
		Record{Bound, itemX, jobA, 0}, Record{AttemptFailed, itemX, jobA, 3}, Record{AttemptSucceeded, itemX, jobA, 1}))
	if _, binding := j.Lookup(itemX); binding.Generation != 3 || binding.Succeeded {
		t.Errorf("the binding is %+v", binding)
	}
}

func TestAnEarlierFailureNeedsItsDeadJob(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	j := open(t, path)
	must(t, j.Append(Record{Event: Bound, Item: itemX, Job: jobA}, Record{Event: ClosedFailed, Item: itemX, Job: jobA}))
	expect(t, j, itemX, Failed, noJob)
	later := open(t, path)
	expect(t, later, itemX, New, noJob)
	later.NoteFailed(itemX)
	expect(t, later, itemX, Failed, noJob)
}

func TestRecordsAfterATornOneCount(t *testing.T) {
	torn := Record{Event: Bound, Item: itemY, Job: jobB}.appendTo(nil)
	for length := range recordSize {
		path := filepath.Join(t.TempDir(), "journal")
		must(t, os.WriteFile(path, torn[:length], 0o600))
		j := open(t, path)
		must(t, j.Append(Record{Event: Bound, Item: itemX, Job: jobA}))
		for _, reader := range []*Journal{j, open(t, path)} {
			expect(t, reader, itemX, Open, jobA)
			expect(t, reader, itemY, New, noJob)
		}
	}
}

func TestLocksKeepRunsApart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	one, other := open(t, path), open(t, path)
	try := func(j *Journal, lock Lock, want bool) {
		t.Helper()
		if got, err := j.TryLock(lock); got != want || err != nil {
			t.Fatalf("TryLock gives %v, %v; want %v", got, err, want)
		}
	}
	try(one, PrintLock(itemX), true)
	try(other, PrintLock(itemX), false)
	try(other, PrintLock(itemY), true)
	try(other, FeedLock, true)
	one.Unlock(PrintLock(itemX))
	try(other, PrintLock(itemX), true)
}
