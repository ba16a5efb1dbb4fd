// Package typed lets jobs be Go values. Each type of job has a name, its kind, and a [Router] has a handler
// for each kind:
//
//	type Resize struct{ Width int `json:"width"` }
//	func (Resize) Kind() string { return "resize" }
//
//	id, err := typed.Enqueue(ctx, q, Resize{Width: 200}, nil)
//
//	var router typed.Router
//	typed.Handle(&router, func(ctx context.Context, job *typed.Job[Resize]) error { ... })
//	err = router.Work(ctx, q, nil)
//
// Such a job is plain JSON, with its kind in the metadata key "kind", so any program can put one:
//
//	steadq put jobs --meta kind=resize --data '{"width": 200}'
package typed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"

	"github.com/steadq-go/steadq/core"
)

// KindKey is the metadata key that holds a job's kind.
const KindKey = "kind"

// maxPayload bounds the memory that decoding a job takes.
const maxPayload = 64 << 20

// Args is what a job is put with. It is stored as [encoding/json] writes it, in up to 64 MiB.
type Args interface {
	// Kind names the type. It must be the same for every value, the zero value included, and must not change
	// while jobs of that kind are waiting.
	Kind() string
}

// Job is one attempt at a job, with its arguments decoded. It is valid until the handler returns.
type Job[T Args] struct {
	core.Job
	Args T
	// Task has the queue, and takes progress and logs.
	Task *core.Task
}

// Enqueuer is a [*core.Queue], whose R is the job's id, a [*core.Batch], whose R is a [core.Pending], or a
// wrapper around either.
type Enqueuer[R any] interface {
	Enqueue(ctx context.Context, payload []byte, options *core.JobOptions) (R, error)
}

// Enqueue puts args as a job of its kind. options may be nil, and is not changed.
//
// An error in encoding never reaches the Enqueuer, so discard an atomic batch after any error.
func Enqueue[R any](ctx context.Context, to Enqueuer[R], args Args, options *core.JobOptions) (R, error) {
	payload, complete, err := encode(args, options)
	if err != nil {
		return *new(R), fmt.Errorf("%w: a job of type %T: %w", core.ErrInvalid, args, err)
	}
	return to.Enqueue(ctx, payload, complete)
}

func encode(args Args, options *core.JobOptions) ([]byte, *core.JobOptions, error) {
	if value := reflect.ValueOf(args); !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil() {
		return nil, nil, errors.New("it is nil")
	}
	kind := args.Kind()
	if kind == "" {
		return nil, nil, errors.New("its kind is empty")
	}
	payload, err := json.Marshal(args)
	if err != nil {
		return nil, nil, err
	}
	if err := checkSize(int64(len(payload))); err != nil {
		return nil, nil, err
	}

	var complete core.JobOptions
	if options != nil {
		complete = *options
	}
	if given, ok := complete.Metadata[KindKey]; ok && given.String() != kind {
		return nil, nil, fmt.Errorf("its kind is %q, but its metadata says %q; use another key", kind, given)
	}
	metadata := core.Metadata{}
	maps.Copy(metadata, complete.Metadata)
	metadata[KindKey] = core.Text(kind)
	complete.Metadata = metadata
	if complete.ContentType == "" {
		complete.ContentType = "application/json"
	}
	// The payload alone would make two kinds with the same fields duplicates of each other.
	if complete.Unique && complete.Key == "" {
		complete.Unique, complete.Key = false, uniqueKey(kind, payload)
	}
	return payload, &complete, nil
}

func uniqueKey(kind string, payload []byte) string {
	return fmt.Sprintf("%.100s:%x", kind, sha256.Sum256(fmt.Appendf(nil, "%q%s", kind, payload)))
}

func checkSize(size int64) error {
	if size > maxPayload {
		return fmt.Errorf("its JSON has %d bytes, and the limit is %d; keep large data in a file", size, maxPayload)
	}
	return nil
}

// decode returns an error that buries the job if no later attempt could do better.
func decode[T Args](task *core.Task) (*Job[T], error) {
	job := &Job[T]{Job: task.Job, Task: task}
	err := checkSize(task.Job.Size)
	if err == nil {
		payload := make([]byte, task.Job.Size)
		if _, err := io.ReadFull(task.Payload(), payload); err != nil {
			return nil, fmt.Errorf("read the payload: %w", err)
		}
		err = unmarshalArgs(payload, &job.Args)
	}
	if err != nil {
		return nil, core.Permanent(fmt.Errorf("the payload does not decode as %v: %w", reflect.TypeFor[T](), err))
	}
	return job, nil
}

// unmarshalArgs refuses a null where encoding/json would quietly leave a zero struct or a nil pointer.
func unmarshalArgs[T Args](payload []byte, args *T) error {
	payload = bytes.TrimPrefix(payload, []byte("\ufeff")) // as some editors save a file
	value, kind := bytes.TrimSpace(payload), reflect.TypeFor[T]().Kind()
	switch {
	case len(value) == 0:
		return errors.New("it is empty; a job with no arguments has the payload {}")
	case kind != reflect.Slice && kind != reflect.Map && string(value) == "null":
		return errors.New("it is null")
	}
	return json.Unmarshal(payload, args)
}
