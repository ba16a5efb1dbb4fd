package store_test

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

func delay(job catalog.Entry) ticket.Transition {
	return ticket.Transition{Operation: ticket.Defer, From: job.Name, To: ticket.Failed(names.Layout{}, job.Name, 5e18, 0)}
}

func TestACommittedChangeSurvivesAPowerCutUnderOneName(t *testing.T) {
	for seed := range uint64(20) {
		q := simtest.New(t)
		job := q.Find(q.Add("job"))
		q.OK(q.Store.Apply(t.Context(), job.Path, delay(job)))
		found, err := q.PowerCut(seed).Catalog.SearchAll(t.Context(), job.Name.ID)
		if err != nil || len(found) != 1 || found[0].Name.State != names.Delayed {
			t.Fatalf("seed %d: %v, %v", seed, found, err)
		}
	}
}

func TestAChangeIsUnknownUntilItsBarriersHaveRun(t *testing.T) {
	q := simtest.New(t)
	job := q.Find(q.Add("job"))
	change, err := q.Store.Begin(t.Context(), job.Path, delay(job))
	q.OK(err)
	if !store.IsUnknown(change.Outcome()) {
		t.Errorf("before the commit: %v", change.Outcome())
	}
	q.Store.Commit(change)
	q.OK(change.Outcome())
	if _, err := q.Store.Begin(t.Context(), job.Path, delay(job)); !errs.Absent(err) {
		t.Errorf("from the old name: %v", err)
	}
}

func TestTheMergeLeavesOneOfTheNamesThatAPowerCutLeft(t *testing.T) {
	twins := 0
	for seed := range uint64(20) {
		q := simtest.New(t)
		job := q.Find(q.Add("job"))
		_, err := q.Store.Begin(t.Context(), job.Path, delay(job))
		q.OK(err)
		q = q.PowerCut(seed)
		before, err := q.Catalog.SearchAll(t.Context(), job.Name.ID)
		q.OK(err)
		twins += len(before) - 1
		q.OK(q.Store.MergeOncePerBoot(t.Context()))
		if after, _ := q.Catalog.SearchAll(t.Context(), job.Name.ID); !slices.Equal(after, before[:1]) {
			t.Fatalf("seed %d: %v became %v", seed, before, after)
		}
	}
	if twins == 0 {
		t.Error("no cut left two names")
	}
}

func TestAnAlteredPayloadIsProvedCorruptAndQuarantined(t *testing.T) {
	q := simtest.New(t)
	job := q.Find(q.Add("job"))
	file, err := q.Disk.Open(job.Path, fslinux.ReadWrite)
	q.OK(err)
	info, err := file.Stat()
	q.OK(err)
	_, err = file.WriteAt([]byte("!"), info.Size-1)
	q.OK(err)
	_, proof := q.Store.OpenVerified(t.Context(), job)
	if corrupt, err := q.Store.Quarantine(proof); !corrupt || err != nil || len(q.Files("quarantine")) != 1 {
		t.Errorf("after %v: corrupt %v, %v", proof, corrupt, err)
	}
	if corrupt, _ := q.Store.Quarantine(syscall.EIO); corrupt {
		t.Error("an I/O error was taken for proof")
	}
}

func TestABulkStaysWithinItsDescriptors(t *testing.T) {
	q := simtest.New(t)
	bulk := q.Store.NewBulk()
	const jobs = 1200 // each goes to a directory of its own, and the process may hold 1,024 files
	var ready []catalog.Entry
	for range jobs {
		ready = append(ready, q.Try("job").Job)
	}
	for i, job := range ready {
		move := delay(job)
		move.To.NotBefore += uint64(i) * uint64(time.Minute)
		q.OK(bulk.Begin(t.Context(), job.Path, move))
	}
	if committed, err := bulk.Commit(); len(committed) != jobs || err != nil {
		t.Errorf("%d committed: %v", len(committed), err)
	}
}

func TestACopyMadeInTheSameMicrosecondHasAnotherID(t *testing.T) {
	q := simtest.New(t) // whose clock stands still
	old := q.Add("job")
	if id := q.Another().Store.IDOfCopy(old, 0); id == old || !slices.Equal(id[len(id)-5:], old[len(old)-5:]) {
		t.Errorf("the copy of %s is %s", old, id)
	}
}
