package typed_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/queuetest"
	"github.com/steadq-go/steadq/core/typed"
)

// dismiss has the JSON of a Greet.
type dismiss Greet

func (*dismiss) Kind() string { return "dismiss" }

type anything struct {
	Value any
	kind  string
}

func (a anything) Kind() string { return a.kind }

func ignore[T typed.Args](context.Context, *typed.Job[T]) error { return nil }

func quiet() *core.WorkOptions { return &core.WorkOptions{Logger: slog.New(slog.DiscardHandler)} }

func enqueue(t *testing.T, q *queuetest.Queue, args typed.Args, options *core.JobOptions) core.JobID {
	t.Helper()
	id, err := typed.Enqueue(t.Context(), q, args, options)
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func inspect(t *testing.T, q *queuetest.Queue, id core.JobID) core.Job {
	t.Helper()
	job, err := q.Inspect(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	return job
}

func TestAJobIsPlainJSONWithItsKindInTheMetadata(t *testing.T) {
	q := queuetest.New(t)
	options := &core.JobOptions{Metadata: core.Metadata{"user": core.Int(7)}}
	job := inspect(t, q, enqueue(t, q, Greet{"Ann"}, options))
	if string(job.Preview) != `{"name":"Ann"}` || job.ContentType != "application/json" ||
		job.Metadata["kind"].String() != "greet" || job.Metadata["user"].String() != "7" {
		t.Errorf("got %+v", job)
	}
	if len(options.Metadata) != 1 || options.ContentType != "" {
		t.Errorf("the caller's options became %+v", options)
	}
}

func TestUniqueTellsKindsApart(t *testing.T) {
	q, unique := queuetest.New(t), &core.JobOptions{Unique: true}
	first := enqueue(t, q, Greet{"Ann"}, unique)
	if enqueue(t, q, Greet{"Ann"}, unique) != first {
		t.Error("the same job was put twice")
	}
	if enqueue(t, q, &dismiss{"Ann"}, unique) == first || enqueue(t, q, Greet{"Bob"}, unique) == first {
		t.Error("another job was taken for a duplicate")
	}
}

func TestEnqueueRefusesWhatNoWorkerCouldTake(t *testing.T) {
	q := queuetest.New(t)
	options := &core.JobOptions{Metadata: core.Metadata{"kind": core.Text("any")}}
	for _, c := range []struct {
		args typed.Args
		want string
	}{
		{nil, "it is nil"},
		{(*Greet)(nil), "it is nil"},
		{anything{}, "its kind is empty"},
		{anything{make(chan int), "any"}, "unsupported type"},
		{anything{make([]byte, 48<<20), "any"}, "the limit is 67108864"},
		{Greet{}, `its metadata says "any"`},
	} {
		_, err := typed.Enqueue(t.Context(), q, c.args, options)
		if !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestPayloadsFromOtherPrograms(t *testing.T) {
	for payload, reason := range map[string]string{
		`{"name": "Ann", "added": "later"}`:       "",
		"\ufeff{\r\n\"name\": \"Ann\"\r\n}\r\n\n": "",
		``:                       "has the payload {}",
		" null\n":                "it is null",
		`{"name": 5}`:            "cannot unmarshal number",
		`{"name": "Ann"} and on`: "invalid character",
	} {
		q := queuetest.New(t)
		id, err := q.Enqueue(t.Context(), []byte(payload), &core.JobOptions{
			Metadata: core.Metadata{"kind": core.Text("dismiss")},
		})
		if err != nil {
			t.Fatal(err)
		}
		var router typed.Router
		var name string
		typed.Handle(&router, func(_ context.Context, job *typed.Job[*dismiss]) error {
			name = job.Args.Name
			return nil
		})
		q.RunAll(router.Dispatch, quiet())

		job := inspect(t, q, id)
		failures, err := q.Failures(id)
		if reason == "" && (name != "Ann" || job.State != core.Receipt) {
			t.Errorf("%q gave the name %q, and is %v", payload, name, job.State)
		}
		if reason != "" && (job.State != core.Dead || len(failures) != 1 || !strings.Contains(failures[0].Error, reason)) {
			t.Errorf("%q is %v, with the failures %+v (%v); want %q", payload, job.State, failures, err, reason)
		}
	}
}

func TestAnUnknownKindIsLeftForAWorkerThatKnowsIt(t *testing.T) {
	q := queuetest.New(t)
	plain, err := q.Enqueue(t.Context(), []byte("{}"), nil)
	if err != nil {
		t.Fatal(err)
	}
	unknown := enqueue(t, q, anything{kind: "other"}, nil)
	known := []core.JobID{enqueue(t, q, Greet{}, nil), enqueue(t, q, &dismiss{}, nil)}

	var router typed.Router
	typed.Handle(&router, ignore[Greet])
	typed.Handle(&router, ignore[*dismiss])
	if err := router.Work(t.Context(), q.Queue, &core.WorkOptions{UntilEmpty: true}); err != nil {
		t.Fatal(err)
	}
	for _, id := range known {
		if job := inspect(t, q, id); job.State != core.Receipt {
			t.Errorf("a known job is %v", job.State)
		}
	}
	for _, id := range []core.JobID{plain, unknown} {
		if job := inspect(t, q, id); job.Generation != 0 {
			t.Errorf("another job was touched: %+v", job)
		}
	}

	err = q.Work(t.Context(), router.Dispatch, &core.WorkOptions{UntilEmpty: true})
	if job := inspect(t, q, plain); err == nil || job.State != core.Ready || job.Attempt != 0 {
		t.Errorf("Dispatch gave %v, and left %+v", err, job)
	}
}

func TestMistakesInRegisteringStopTheWorkBeforeItBegins(t *testing.T) {
	q := queuetest.New(t)
	id := enqueue(t, q, Greet{}, nil)
	for want, register := range map[string]func(*typed.Router){
		"no handler": func(*typed.Router) {},
		"two handlers": func(r *typed.Router) {
			typed.Handle(r, ignore[Greet])
			typed.Handle(r, ignore[*Greet])
		},
		"is nil":                 func(r *typed.Router) { typed.Handle[Greet](r, nil) },
		"anything has no kind":   func(r *typed.Router) { typed.Handle(r, ignore[anything]) },
		"typed.Args has no kind": func(r *typed.Router) { typed.Handle(r, ignore[typed.Args]) },
	} {
		var router typed.Router
		register(&router)
		err := router.Work(t.Context(), q.Queue, &core.WorkOptions{UntilEmpty: true})
		if !errors.Is(err, core.ErrInvalid) || !strings.Contains(err.Error(), want) || inspect(t, q, id).Generation != 0 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// note is middleware that adds its name to a list.
type note struct {
	name  string
	calls *[]string
}

func (n note) wrap(next core.Handler) core.Handler {
	return func(ctx context.Context, task *core.Task) error {
		*n.calls = append(*n.calls, n.name)
		return next(ctx, task)
	}
}

func TestMiddlewareWrapsHandlersThatCameBeforeAndAfterIt(t *testing.T) {
	var router typed.Router
	var calls []string
	typed.Handle(&router, ignore[Greet])
	router.Use(note{"outer", &calls}.wrap)
	router.Use(note{"inner", &calls}.wrap)
	typed.Handle(&router, ignore[*dismiss])

	q := queuetest.New(t)
	enqueue(t, q, Greet{}, nil)
	enqueue(t, q, &dismiss{}, nil)
	q.RunAll(router.Dispatch, nil)
	if want := []string{"outer", "inner", "outer", "inner"}; !slices.Equal(calls, want) {
		t.Errorf("got %v, want %v", calls, want)
	}
}
