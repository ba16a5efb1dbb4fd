package typed

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/core/middleware"
)

// Router gives each job to the handler for its kind. The zero value is ready to use. Register handlers and
// middleware first; after that it is safe for many goroutines.
//
// A mistake in registering, such as two handlers for one kind, is reported by [Router.Work] before it takes a job.
type Router struct {
	handlers   map[string]core.Handler
	middleware []middleware.Middleware
	chain      core.Handler // route within the middleware; nil if there is none
	err        error        // the first mistake
}

// Handle registers the handler for jobs of T's kind. Its error settles the job, as a [core.Handler]'s does.
// A job whose payload does not decode as T is buried with the reason, and the handler is not called. Members
// that T lacks are ignored, so that a newer producer can add some.
func Handle[T Args](r *Router, handler func(ctx context.Context, job *Job[T]) error) {
	kind := kindOf[T]()
	switch {
	case handler == nil:
		r.refuse("the handler for %v is nil", reflect.TypeFor[T]())
	case kind == "":
		r.refuse("the zero value of %v has no kind", reflect.TypeFor[T]())
	case r.handlers[kind] != nil:
		r.refuse("the kind %q has two handlers, the second for %v", kind, reflect.TypeFor[T]())
	}
	if r.handlers == nil {
		r.handlers = map[string]core.Handler{}
	}
	r.handlers[kind] = func(ctx context.Context, task *core.Task) error {
		job, err := decode[T](task)
		if err != nil {
			return err
		}
		return handler(ctx, job)
	}
}

func kindOf[T Args]() string {
	switch t := reflect.TypeFor[T](); t.Kind() {
	case reflect.Interface:
		return ""
	case reflect.Pointer: // a nil one may not be able to say
		return reflect.New(t.Elem()).Interface().(Args).Kind()
	}
	var zero T
	return zero.Kind()
}

func (r *Router) refuse(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf("%w: %s", core.ErrInvalid, fmt.Sprintf(format, args...)))
}

// Use puts middleware around the decoding and handling of every kind. The first that is given is the outermost.
func (r *Router) Use(more ...middleware.Middleware) {
	r.middleware = append(r.middleware, more...)
	r.chain = middleware.Chain(r.route, r.middleware...)
}

// Work is [core.Queue.Work] on the jobs of the registered kinds. Any other job is left untouched, for a worker
// that knows it. options may be nil, and its AnyOf must be empty.
func (r *Router) Work(ctx context.Context, q *core.Queue, options *core.WorkOptions) error {
	return r.WorkAll(ctx, []*core.Queue{q}, options)
}

// WorkAll is [Router.Work] on several queues, as in [core.Work].
func (r *Router) WorkAll(ctx context.Context, queues []*core.Queue, options *core.WorkOptions) error {
	var selecting core.WorkOptions
	if options != nil {
		selecting = *options
	}
	switch {
	case r.err != nil:
		return r.err
	case len(r.handlers) == 0:
		return fmt.Errorf("%w: the router has no handler", core.ErrInvalid)
	case len(selecting.AnyOf) > 0:
		return fmt.Errorf("%w: a router sets AnyOf to its kinds; narrow them with Metadata", core.ErrInvalid)
	}
	selecting.AnyOf = make([]core.Metadata, 0, len(r.handlers))
	for kind := range r.handlers {
		selecting.AnyOf = append(selecting.AnyOf, core.Metadata{KindKey: core.Text(kind)})
	}
	return core.Work(ctx, queues, r.Dispatch, &selecting)
}

// Dispatch is the router as a [core.Handler], for tests. It cannot choose its jobs, so one of an unknown kind
// is handed back at no cost in attempts, and ends the work with an error.
func (r *Router) Dispatch(ctx context.Context, task *core.Task) error {
	switch {
	case r.err != nil:
		return core.Abort(r.err)
	case r.chain != nil:
		return r.chain(ctx, task)
	}
	return r.route(ctx, task)
}

func (r *Router) route(ctx context.Context, task *core.Task) error {
	kind, ok := task.Job.Metadata[KindKey]
	if !ok {
		return core.Abort(fmt.Errorf("job %s has no kind", task.Job.ID))
	}
	handler := r.handlers[kind.String()]
	if handler == nil {
		return core.Abort(fmt.Errorf("job %s is of the kind %q, which has no handler", task.Job.ID, kind))
	}
	return handler(ctx, task)
}
