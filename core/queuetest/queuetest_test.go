package queuetest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/internal/example"
	"github.com/steadq-go/steadq/core/queuetest"
)

const day = 24 * time.Hour

func put(t *testing.T, q *core.Queue, payload string, options core.JobOptions) {
	t.Helper()
	if _, err := q.Enqueue(t.Context(), []byte(payload), &options); err != nil {
		t.Error(err)
	}
}

func text(t *testing.T, task *core.Task) string {
	t.Helper()
	payload, err := io.ReadAll(task.Payload())
	if err != nil {
		t.Error(err)
	}
	return string(payload)
}

// runAll returns the payloads in the order in which they ran. Those that begin with "bad" fail.
func runAll(t *testing.T, q *queuetest.Queue, options core.WorkOptions) string {
	t.Helper()
	var ran []string
	options.Logger = slog.New(slog.DiscardHandler)
	q.RunAll(func(_ context.Context, task *core.Task) error {
		payload := text(t, task)
		ran = append(ran, payload)
		if payload == "parent" {
			put(t, task.Queue, "child", core.JobOptions{Delay: day})
		}
		if strings.HasPrefix(payload, "bad") {
			return errors.New("failed")
		}
		return nil
	}, &options)
	return strings.Join(ran, " ")
}

func TestRunAllRunsEverythingInTheOrderOfItsTime(t *testing.T) {
	q := queuetest.New(t)
	put(t, q.Queue, "member", core.JobOptions{Delay: 3650 * day, Group: "g"})
	put(t, q.Queue, "follower", core.JobOptions{After: "g"})
	put(t, q.Queue, "dated", core.JobOptions{NotBefore: time.Now().Add(3 * day)})
	put(t, q.Queue, "parent", core.JobOptions{Delay: day})
	put(t, q.Queue, "bad", core.JobOptions{Group: "doomed"})
	put(t, q.Queue, "never", core.JobOptions{After: "doomed"})
	if got, want := runAll(t, q, core.WorkOptions{}), "bad bad bad parent child dated member follower"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if ahead := time.Until(q.Now()).Round(day); ahead != 3650*day {
		t.Errorf("the clock is %v ahead", ahead)
	}
	if jobs := q.Enqueued([]byte("bad")); len(jobs) != 1 || jobs[0].State != core.Dead {
		t.Errorf("got %+v", jobs)
	}
}

func TestRunAllWaitsForNoRate(t *testing.T) {
	q := queuetest.New(t)
	hourly := core.Rate{Count: 1, Per: time.Hour}
	for _, payload := range []string{"a", "b", "c"} {
		put(t, q.Queue, payload, core.JobOptions{RateKey: "k", Rate: hourly})
	}
	if got := runAll(t, q, core.WorkOptions{}); got != "a b c" {
		t.Errorf("under a key's rate, got %q", got)
	}

	if err := q.Configure(t.Context(), func(c *core.Config) { c.Rate = hourly }); err != nil {
		t.Fatal(err)
	}
	for _, payload := range []string{"d", "e", "f"} {
		put(t, q.Queue, payload, core.JobOptions{})
	}
	if got := runAll(t, q, core.WorkOptions{}); got != "d e f" {
		t.Errorf("under the queue's rate, got %q", got)
	}
}

func TestRunAllHeedsItsOptions(t *testing.T) {
	q := queuetest.New(t)
	for i, payload := range []string{"other", "mine 1", "mine 2", "mine 3"} {
		put(t, q.Queue, payload, core.JobOptions{Delay: time.Duration(i+1) * time.Hour})
	}
	results := 0
	options := core.WorkOptions{Contains: "mine", MaxJobs: 2, OnResult: func(core.TaskResult) { results++ }}
	for _, want := range []string{"mine 1 mine 2", "mine 3", ""} {
		if got := runAll(t, q, options); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if results != 3 {
		t.Errorf("OnResult was called %d times", results)
	}
}

// failure returns the message with which do fails its test.
func failure(do func(t testing.TB)) (message string) {
	t := &example.T{}
	defer t.End()
	defer func() { message = fmt.Sprint(recover()) }()
	do(t)
	return ""
}

func TestRunAllFailsOnWorkWithNoEnd(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes 10,000 attempts")
	}
	got := failure(func(tb testing.TB) {
		q := queuetest.New(tb)
		put(t, q.Queue, "", core.JobOptions{})
		q.RunAll(func(context.Context, *core.Task) error {
			put(t, q.Queue, "", core.JobOptions{})
			return nil
		}, nil)
	})
	if !strings.Contains(got, "still work after 10000 attempts") {
		t.Errorf("got %q", got)
	}
}

func TestNewTaskHasItsOptionsAndOutlivesItsTimeout(t *testing.T) {
	task := queuetest.NewTask(t, []byte("hello"), &core.JobOptions{
		Delay: day, Timeout: time.Millisecond, Priority: -2, Metadata: core.Metadata{"n": core.Int(7)},
	})
	put(t, task.Queue, "a follow-up", core.JobOptions{})
	if job := task.Job; text(t, task) != "hello" || job.Priority != -2 || job.Metadata["n"].String() != "7" {
		t.Errorf("got %+v", job)
	}
}

func TestNewTaskFailsOnBadOptions(t *testing.T) {
	got := failure(func(t testing.TB) { queuetest.NewTask(t, nil, &core.JobOptions{Timeout: -1}) })
	if !strings.Contains(got, "negative") {
		t.Errorf("got %q", got)
	}
}
