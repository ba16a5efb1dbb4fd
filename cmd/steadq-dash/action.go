package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// actionTimeout outlasts the default grace of a job that is cancelled.
const actionTimeout = 45 * time.Second

type actionName string

const (
	requeue   actionName = "requeue"
	remove    actionName = "remove"
	cancelJob actionName = "cancel"
	pause     actionName = "pause"
	resume    actionName = "resume"
	stop      actionName = "stop"
	setFilter actionName = "set-filter"
)

// A button is a form that posts an action.
type button struct {
	Action   actionName
	Label    string
	Question string // to confirm first, if any
	Queue    int
	Job      core.JobID
	State    core.State
}

// Buttons returns what can be done to a job.
func (p *page) Buttons(job core.Job) (buttons []button) {
	offer := func(action actionName, label, question string) {
		if !p.ReadOnly && named(job.ID) {
			buttons = append(buttons, button{action, label, question, p.Queue, job.ID, job.State})
		}
	}
	switch {
	case p.Holder(job) != nil:
		offer(cancelJob, "Cancel", fmt.Sprintf("Stop job %s and bury it?", shortID(job.ID)))
	case job.State == core.Dead || job.State == core.Quarantine:
		offer(requeue, "Requeue", "")
	case job.State == core.Delayed && job.BlockedBy == "":
		offer(requeue, "Run now", "")
	}
	if job.State != core.Leased && job.State != core.Receipt {
		offer(remove, "Remove", fmt.Sprintf("Delete job %s? This cannot be undone.", shortID(job.ID)))
	}
	return buttons
}

type reply struct {
	Message string      `json:"message"`
	Job     *core.JobID `json:"job,omitempty"` // the id that a requeued job has now
}

func (d *dashboard) serveAction(w http.ResponseWriter, r *http.Request) {
	answer, status := d.act(r)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // the viewer has left
}

func (d *dashboard) act(r *http.Request) (reply, int) {
	if d.readOnly {
		return reply{Message: "This dashboard was started with --read-only."}, http.StatusForbidden
	}
	if err := r.ParseForm(); err != nil {
		return reply{Message: err.Error()}, http.StatusBadRequest
	}
	route, err := parseRoute(r.PostForm, len(d.queues))
	if err != nil || route.Queue == 0 {
		return reply{Message: "The request names no queue or job."}, http.StatusBadRequest
	}
	watched := d.queues[route.Queue-1]
	defer watched.expire()
	// Closing the page does not break off what it has asked for.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), actionTimeout)
	defer cancel()
	q, err := watched.current()
	if err == nil {
		err = q.Reopen() // in case an earlier outcome was unknown
	}
	if err != nil {
		return reply{Message: display.Escape(err.Error())}, http.StatusConflict
	}
	answer, err := perform(ctx, q, route.Job, r.PostForm)
	if unknown, ok := errors.AsType[*core.UnknownOutcomeError](err); ok {
		err = resolve(ctx, q, unknown)
	}
	switch {
	case err == nil:
		return answer, http.StatusOK
	case errors.Is(err, context.DeadlineExceeded):
		const late = "There is no answer yet, and it may still happen. Watch the page before you try again."
		return reply{Message: late}, http.StatusGatewayTimeout
	}
	return reply{Message: display.Escape(err.Error())}, http.StatusConflict
}

// perform returns the reply that holds if the error is nil.
func perform(ctx context.Context, q *core.Queue, job *core.JobID, form url.Values) (reply, error) {
	action, worker, filter := actionName(form.Get("do")), core.WorkerID(form.Get("worker")), form.Get("filter")
	switch {
	case action == requeue && job != nil:
		if _, err := asShown(ctx, q, *job, form.Get("state")); err != nil {
			return reply{}, err
		}
		id, err := q.Requeue(ctx, *job, nil)
		return reply{fmt.Sprintf("Job %s is ready.", shortID(id)), &id}, err
	case action == remove && job != nil:
		err := removeAsShown(ctx, q, *job, form.Get("state"))
		return reply{Message: fmt.Sprintf("Job %s is removed.", shortID(*job))}, err
	case action == cancelJob && job != nil:
		return reply{Message: fmt.Sprintf("Job %s is cancelled and buried.", shortID(*job))}, q.Cancel(ctx, *job)
	case action == pause:
		return reply{Message: "The queue is paused. Running jobs go on."}, q.Pause(ctx, 0)
	case action == resume:
		return reply{Message: "The queue is running again."}, q.Resume(ctx)
	case action == stop:
		return reply{Message: "The worker ends when its jobs are finished."}, q.StopWorker(ctx, worker, 0)
	case action == setFilter && filter == "":
		return reply{Message: "The worker's filter is removed."}, q.SetWorkerFilter(ctx, worker, "")
	case action == setFilter:
		return reply{Message: "The worker's new filter is in force."}, q.SetWorkerFilter(ctx, worker, filter)
	}
	return reply{}, fmt.Errorf("%q is no action, or needs a job", action)
}

// asShown refuses a job that is not in the state in which the page showed it. It may have run while a
// question was open, and a quarantined file can have the id of a sound job.
func asShown(ctx context.Context, q *core.Queue, id core.JobID, state string) (core.Job, error) {
	job, err := q.Inspect(ctx, id)
	if job.Path == "" { // a damaged job has a path, and can be acted on
		return job, err
	} else if job.State.String() != state {
		return job, fmt.Errorf("nothing was changed: the state of job %s is %s, not %s", shortID(id), job.State, state)
	}
	return job, nil
}

func removeAsShown(ctx context.Context, q *core.Queue, id core.JobID, state string) error {
	job, err := asShown(ctx, q, id, state)
	if err != nil {
		return err
	} else if job.State == core.Quarantine || job.Created.IsZero() {
		return q.Remove(ctx, id) // which also finds the group that a damaged header does not name
	}
	results, _ := q.RemoveJobs(ctx, []core.Job{job}) // which fails if the job moves on even now
	return results[0].Err
}

// resolve returns nil only if the change is now known to be durable.
func resolve(ctx context.Context, q *core.Queue, unknown *core.UnknownOutcomeError) error {
	found, err := q.Resolve(ctx, unknown.Ticket, &core.ResolveOptions{Stabilize: true})
	if err == nil && found.Observed == core.ObservedDestination {
		return nil
	}
	ticket, _ := unknown.Ticket.MarshalJSON() // one from core is valid
	log.Printf("an outcome in %s is unknown; give this ticket to `steadq resolve`:\n%s", display.Escape(q.Dir()), ticket)
	return fmt.Errorf("it is unknown whether this happened (%w); the log of `steadq dash` has its ticket", unknown.Cause)
}
