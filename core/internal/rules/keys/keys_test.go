package keys_test

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

var key = keys.Options{Key: "k", TTL: time.Second}

func wantDuplicate(t *testing.T, q *simtest.Queue, of names.JobID) {
	t.Helper()
	if put := q.Try("again", key); put.Err != nil || !put.Duplicate || put.Job.Name.ID != of {
		t.Fatalf("got %+v, want a duplicate of %s", put, of)
	}
}

func TestAKeyIsHeldInEveryStateAndForItsTimeAfterTheAck(t *testing.T) {
	q := simtest.New(t)
	id := q.Add("job", key)
	q = q.PowerCut(1)
	wantDuplicate(t, q, id)
	lease := q.Claim(id)
	wantDuplicate(t, q, id)
	q.Settle(lease, engine.Ack)
	wantDuplicate(t, q, id)
	q.Machine.Advance(time.Second)
	q.Add("the next", key)
}

// touched is a machine on which every file has just been linked to, or has had its mode changed.
type touched struct{ fslinux.System }

func (s touched) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	info, err := s.System.Stat(dir, name)
	info.Changed = s.Now()
	return info, err
}

func TestTouchingOrCompactingAReceiptDoesNotReviveItsKey(t *testing.T) {
	q := simtest.New(t)
	q.Finish(q.Add("job", key))
	q.Machine.Advance(2 * time.Second)
	q.Finish(q.Through(func(sys fslinux.System) fslinux.System { return touched{sys} }).Add("second", key))
	q.Machine.Advance(2 * time.Second)
	_, err := q.CompactReceipts(t.Context())
	q.OK(err)
	q.Add("third", key)
}

type noInotify struct{ fslinux.System }

func (noInotify) Watch() (fslinux.Watcher, error) { return nil, syscall.EMFILE }

func TestAKeyWhoseJobHasLeftIsFreeWithNoInotify(t *testing.T) {
	q := simtest.New(t)
	q.OK(q.Disk.Unlink(q.Find(q.Add("job", key)).Path))
	q.Through(func(sys fslinux.System) fslinux.System { return noInotify{sys} }).Add("the next", key)
}

func TestALockedKeyHoldsUpOnlyItsOwnPutsAndOnlyUntilTheirContextsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := simtest.New(t)
		stranger := q.Another()
		_, err := stranger.Intents.BeginWith(t.Context(), &store.Object{Extension: q.Job(key).Extension})
		q.OK(err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		batch := q.NewBatch(engine.Together)
		for _, o := range []keys.Options{key, {Key: "another"}} {
			_, err := batch.Put(ctx, q.Job(o), strings.NewReader("job"))
			q.OK(err)
		}
		results, _ := batch.Commit()
		if err := results[0].Err; !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "waiting") {
			t.Errorf("the same key: %v", err)
		}
		q.OK(results[1].Err)
		stranger.Process.Kill()
		q.Add("job", key)
	})
}

func TestAKeyUntilLeasedLetsOneJobWaitBehindTheOneThatRuns(t *testing.T) {
	q := simtest.New(t)
	untilLeased := keys.Options{Key: key.Key, Until: keys.UntilLeased}
	first := q.Add("first", untilLeased)
	wantDuplicate(t, q, first)
	lease := q.Claim(first)
	second := q.Add("second", untilLeased)
	wantDuplicate(t, q, second)
	q.Settle(lease, engine.Retry)
	q.Finish(first)
	wantDuplicate(t, q, second)
}

func filesOfKeys(q *simtest.Queue) (files []string) {
	for _, digit := range "0123456789abcdef" {
		files = append(files, q.Files("ext/keys/"+string(digit))...)
	}
	return files
}

func TestAnAckWhoseNoteIsLostOrTornStillHoldsItsKeyForItsTime(t *testing.T) {
	for seed := range uint64(20) {
		q := simtest.New(t)
		lasting := keys.Options{Key: key.Key, TTL: time.Hour}
		id := q.Add("job", lasting)
		q.Finish(id)
		q = q.PowerCut(seed)
		wantDuplicate(t, q, id)
		q.Machine.Advance(time.Hour)
		q.Add("the next", key)
	}
}

func TestNotesOfAcksGoWithTheirRecordsOrTheirReceipts(t *testing.T) {
	q := simtest.New(t)
	for range 3 {
		q.Finish(q.Add("job", key))
		q.Machine.Advance(key.TTL)
	}
	lasting := keys.Options{Key: "lasting", TTL: time.Hour}
	id := q.Add("job", lasting)
	q.Finish(id)
	q.Pass(1000)
	if files := filesOfKeys(q); len(files) != 2 {
		t.Errorf("after a sweep, want one record and its note: %q", files)
	}
	q.Machine.Advance(lasting.TTL / 2)
	_, err := q.Through(func(sys fslinux.System) fslinux.System { return touched{sys} }).CompactReceipts(t.Context())
	q.OK(err)
	if files := filesOfKeys(q); len(files) != 1 {
		t.Errorf("after compaction, want the record alone: %q", files)
	}
	if put := q.Try("again", lasting); !put.Duplicate || put.Job.Name.ID != id {
		t.Errorf("got %+v, want a duplicate of %s", put, id)
	}
	q.Machine.Advance(lasting.TTL / 2)
	q.Add("the next", lasting)
}
