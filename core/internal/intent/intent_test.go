package intent_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/rules/groups"
	"github.com/steadq-go/steadq/core/internal/rules/keys"
	"github.com/steadq-go/steadq/core/internal/simtest"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

func key(i int) keys.Options { return keys.Options{Key: strconv.Itoa(i)} }

// watched counts a process's commits and its looks at staged jobs, and can stop it just after its first commit.
type watched struct {
	fslinux.System
	commits, stagedOpens atomic.Int64
	resume               chan struct{}
}

func watch(q *simtest.Queue, resume chan struct{}) (*simtest.Queue, *watched) {
	w := &watched{resume: resume}
	return q.Through(func(sys fslinux.System) fslinux.System {
		w.System = sys
		return w
	}), w
}

func (w *watched) Replace(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	err := w.System.Replace(fromDir, from, toDir, to)
	if to == "commit" && w.commits.Add(1) == 1 && w.resume != nil {
		<-w.resume
	}
	return err
}

func (w *watched) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	_, rest, _ := strings.Cut(name, ".")
	if _, staged := names.ParseFile(rest); staged {
		w.stagedOpens.Add(1)
	}
	return w.System.Open(dir, name, access)
}

func TestPutsThatQueueUpShareOneIntentAndKeepTheirOwnOutcomes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const callers, distinct = 20, 10
		resume := make(chan struct{})
		q, w := watch(simtest.New(t), resume)
		var all sync.WaitGroup
		all.Go(func() { q.Add("first", key(-1)) })
		synctest.Wait()
		results := make([]engine.Result, callers)
		for i := range results {
			all.Go(func() { results[i] = q.Try("job", key(i%distinct), groups.Options{Group: "g"}) })
			synctest.Wait()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if put := q.Put(ctx, q.Job(key(-2)), strings.NewReader("job")); !errors.Is(put.Err, context.DeadlineExceeded) {
			t.Errorf("a put whose context ended in the queue: %v", put.Err)
		}
		close(resume)
		all.Wait()
		if commits := w.commits.Load(); commits != 2 {
			t.Errorf("%d intents, want 2", commits)
		}
		q = q.PowerCut(1)
		for i, put := range results {
			if put.Err != nil || put.Duplicate != (i >= distinct) || put.Job.Name.ID != results[i%distinct].Job.Name.ID {
				t.Errorf("put %d: %+v", i, put)
			}
			q.Want(put.Job.Name.ID, names.Ready)
		}
		q.Add("the one that gave up", key(-2))
	})
}

func TestABusyKeyHoldsUpNoOtherPutOfASharedIntent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		q, _ := watch(simtest.New(t), resume)
		stranger := q.Another()
		_, err := stranger.Intents.BeginWith(t.Context(), &store.Object{Extension: q.Job(key(1)).Extension})
		q.OK(err)
		var free, held sync.WaitGroup
		for i, group := range []*sync.WaitGroup{&free, &held, &free} {
			group.Go(func() { q.Add("job", key(i)) })
			synctest.Wait()
		}
		close(resume)
		free.Wait()
		stranger.Process.Kill()
		held.Wait()
	})
}

func TestAPutBesideALiveIntentReadsNoneOfItsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume := make(chan struct{})
		maker, _ := watch(simtest.New(t), resume)
		batch := maker.NewBatch(engine.Together)
		for i := range 10 { // which leaves some files of locks unused
			_, err := batch.Put(t.Context(), maker.Job(key(i)), strings.NewReader("job"))
			maker.OK(err)
		}
		go func() { _, _ = batch.Commit() }() // its process is killed in it
		defer close(resume)
		synctest.Wait()
		q, w := watch(maker, nil)
		for i := range 30 {
			q.Add("job", key(100+i))
		}
		if opens := w.stagedOpens.Load(); opens != 0 {
			t.Errorf("opened %d staged jobs", opens)
		}
		maker.Process.Kill()
		if put := q.Try("job", key(0)); !put.Duplicate || w.stagedOpens.Load() == 0 {
			t.Errorf("after the maker's death: %+v", put)
		}
	})
}

func TestTheFirstKeyedPutWaitsForTheSettingsOnlyAsLongAsItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const patience = 100 * time.Millisecond
		q := simtest.New(t)
		lock, err := q.Another().Settings.Lock(t.Context())
		q.OK(err)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		begun := time.Now()
		err = q.Put(ctx, q.Job(key(1)), strings.NewReader("job")).Err
		if took := time.Since(begun); took != patience || !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after %v: %v", took, err)
		}
		lock.Close()
		q.Add("job", key(1))
	})
}

// publishing calls then in place of each rename that gives a job its name in the queue.
type publishing struct {
	fslinux.System
	then func(rename func() error) error
}

func (p publishing) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	rename := func() error { return p.System.Rename(fromDir, from, toDir, to) }
	if _, isJob := names.ParseFile(to); isJob {
		return p.then(rename)
	}
	return rename()
}

func TestNoDuplicateRestsOnAJobWhoseIntentCouldNotBeFinished(t *testing.T) {
	q := simtest.New(t)
	through := func(then func(rename func() error) error) *simtest.Queue {
		return q.Through(func(sys fslinux.System) fslinux.System { return publishing{sys, then} })
	}
	var maker *simtest.Queue
	maker = through(func(rename func() error) error {
		defer maker.Process.Kill() // before its barrier
		return rename()
	})
	maker.Try("job", key(1))
	unable := through(func(func() error) error { return syscall.EIO })
	if put := unable.Try("again", key(1)); put.Err == nil {
		t.Errorf("got %+v, with the job's name not yet durable", put)
	}
	put := q.Try("again", key(1))
	if put.Err != nil || !put.Duplicate {
		t.Fatalf("got %+v, want a duplicate", put)
	}
	q.PowerCut(1).Want(put.Job.Name.ID, names.Ready)
}
