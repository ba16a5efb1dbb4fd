package intent_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core/internal/admin"
	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

func TestARecordThatComesBackNeedsNoRoom(t *testing.T) {
	cameBack := 0
	for seed := range uint64(6) {
		q := simtest.New(t)
		other, last := q.Add("other", key(0)), q.Add("last", key(1))
		q = q.PowerCut(seed)
		record := names.SplitPath("ext/commit")
		if back, _ := q.Disk.Exists(record); !back {
			continue
		}
		cameBack++
		q.OK(q.Store.MergeOncePerBoot(t.Context()))
		_, err := q.Wall.Floor(t.Context())
		q.OK(err)
		q.Machine.SetLimits(q.Machine.Usage())
		_, err = q.Intents.FinishLeftovers(t.Context())
		q.OK(err)
		if left, _ := q.Disk.Exists(record); left {
			t.Error("the record is still there")
		}
		_, err = q.LeaseID(t.Context(), other, time.Minute)
		q.OK(err)
		q.PowerCut(seed).Want(last, names.Ready)
	}
	if cameBack == 0 {
		t.Error("no power cut brought the record back")
	}
}

func TestAPutDoesNotShareTheRefusalOfAnotherWithItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		base := simtest.New(t)
		base.Add("member", groups.Options{Group: "b"})
		q, _ := watch(base, resume)
		var all sync.WaitGroup
		var cyclic, plain, again engine.Result
		for _, put := range []func(){
			func() { q.Add("first", groups.Options{Group: "a", After: "b"}) },
			func() { cyclic = q.Try("cyclic", key(1), groups.Options{Group: "b", After: "a"}) },
			func() { plain = q.Try("plain", key(1)) },
			func() { again = q.Try("again", key(1)) },
		} {
			all.Go(put)
			synctest.Wait()
		}
		close(resume)
		all.Wait()
		if cyclic.Err == nil || plain.Err != nil || plain.Duplicate {
			t.Fatalf("cyclic: %+v\nplain: %+v", cyclic, plain)
		}
		if again.Err != nil || !again.Duplicate || again.Job.Name.ID != plain.Job.Name.ID {
			t.Errorf("again: %+v", again)
		}
		q.Want(plain.Job.Name.ID, names.Ready)
	})
}

func TestAPutThatGivesUpSaysWhatItWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		defer close(resume)
		q, _ := watch(simtest.New(t), resume)
		stranger := q.Another()
		go q.Try("first", key(0))
		synctest.Wait()
		for want, q := range map[string]*simtest.Queue{"this handle's earlier puts": q, "another process": stranger} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			err := q.Put(ctx, q.Job(key(0)), strings.NewReader("job")).Err
			cancel()
			if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a wait for %s", err, want)
			}
		}
	})
}

// foreignNotes is a user who may not open the notes of acks.
type foreignNotes struct {
	fslinux.System
	refused int
}

func (f *foreignNotes) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	subject, _, isNote := strings.Cut(name, ".")
	if _, valid := rule.ParseSubject(subject); valid && isNote {
		f.refused++
		return -1, syscall.EACCES
	}
	return f.System.Open(dir, name, access)
}

func TestAnUnreadableNoteCountsAsNone(t *testing.T) {
	q, k := simtest.New(t), keys.Options{Key: "k", TTL: time.Hour}
	id := q.Add("job", k)
	q.Finish(id)
	user := &foreignNotes{}
	q = q.Through(func(sys fslinux.System) fslinux.System {
		user.System = sys
		return user
	})
	if put := q.Try("job", k); put.Err != nil || !put.Duplicate || user.refused == 0 {
		t.Errorf("got %+v after %d refusals, want a duplicate", put, user.refused)
	}
	q.OK(errors.Join(admin.Remove(t.Context(), q.Engine, []string{q.Find(id).Path.String()})...))
}

// unpublishing is a process that commits its intent and cannot rename the jobs into place.
type unpublishing struct{ fslinux.System }

func (u unpublishing) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	if _, published := names.ParseFile(to); published {
		return syscall.EIO
	}
	return u.System.Rename(fromDir, from, toDir, to)
}

// The consumer has just polled, so it meets the intent only after its last look at the ready jobs.
func TestAClaimTakesTheJobOfTheIntentThatItFinishes(t *testing.T) {
	q := simtest.New(t)
	q.Finish(q.Add("first", key(0)))
	q = q.Another() // which has no inotify yet
	q.Empty()
	left := q.Through(func(sys fslinux.System) fslinux.System { return unpublishing{sys} }).Try("left", key(1))
	if staged := q.Files("ext/intent"); left.Err == nil || len(staged) != 1 {
		t.Fatalf("the put left %v, with error %v", staged, left.Err)
	}
	q.Claim(left.Job.Name.ID)
}
