package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/advice"
	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// actionTimeout outlasts the default grace of a job that is cancelled.
const actionTimeout = 45 * time.Second

type actionName string

const (
	requeue    actionName = "requeue"
	remove     actionName = "remove"
	requeueAll actionName = "requeue-all"
	removeAll  actionName = "remove-all"
	cancelJob  actionName = "cancel"
	pause      actionName = "pause"
	resume     actionName = "resume"
	stop       actionName = "stop"
	setFilter  actionName = "set-filter"
	agree      actionName = "agree"
)

// A button is a form that posts an action on one job.
type button struct {
	Action actionName
	Label  string
	To     string
	Job    core.JobID
	// Pick is the job as the page shows it: its state, or which attempt is running.
	Pick string
}

// Buttons returns what can be done to a job.
func (p *page) Buttons(job core.Job) (buttons []button) {
	if p.ReadOnly || !named(job.ID) {
		return nil
	}
	to := route{Queue: p.Queue, Tab: readyTab, Job: &job.ID}.ToAction()
	if holder := p.Holder(job); holder != nil {
		return []button{{cancelJob, "Stop job", to, job.ID, strconv.FormatInt(holder.Started.UnixNano(), 10)}}
	}
	if requeue.fits(job) && job.State == core.Delayed {
		buttons = append(buttons, button{requeue, "Run now", to, job.ID, pickOf(job)})
	} else if requeue.fits(job) {
		buttons = append(buttons, button{requeue, "Requeue", to, job.ID, pickOf(job)})
	}
	if remove.fits(job) {
		buttons = append(buttons, button{remove, "Remove", to, job.ID, pickOf(job)})
	}
	return buttons
}

type reply struct {
	Message  string      `json:"message"`
	Job      *core.JobID `json:"job,omitempty"`      // the id that a requeued job has now
	Question *question   `json:"question,omitempty"` // nothing has been done yet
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
	route, watched, err := d.routeOf(r)
	if err != nil || watched == nil {
		return reply{Message: "The request names no queue or job."}, http.StatusBadRequest
	}
	do := deed(request{route, r.PostForm}.perform)
	if actionName(r.PostForm.Get("do")) == agree {
		asked, open := d.questions.take(r.PostForm.Get("question"))
		if !open {
			return reply{Message: "That question has been answered, or is too old. Try again."}, http.StatusConflict
		}
		watched, do = asked.queue, asked.deed
	}
	// Closing the page does not break off what it has asked for.
	answer, err := watched.carryOut(context.WithoutCancel(r.Context()), do)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		const late = "There is no answer yet, and it may still happen. Watch the page before you try again. (%s)"
		return reply{Message: fmt.Sprintf(late, explain(err))}, http.StatusGatewayTimeout
	case err != nil:
		return reply{Message: explain(err)}, http.StatusConflict
	case answer.Question != nil:
		answer.Question.queue = watched
		d.questions.add(answer.Question)
	}
	return answer, http.StatusOK
}

func (w *watchedQueue) carryOut(ctx context.Context, do deed) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	q, err := w.current()
	if err == nil {
		err = q.Reopen() // in case an earlier outcome was unknown
	}
	if err != nil {
		return reply{}, err
	}
	answer, err := do(ctx, q)
	if answer.Question == nil {
		defer w.expire()
	}
	return answer, resolved(ctx, q, err)
}

// A request is an action that has been posted.
type request struct {
	route
	form url.Values
}

func (r request) perform(ctx context.Context, q *core.Queue) (reply, error) {
	worker, filter := core.WorkerID(r.form.Get("worker")), r.form.Get("filter")
	switch action := actionName(r.form.Get("do")); {
	case action == requeue || action == remove:
		return r.onPicked(ctx, q, action)
	case action == requeueAll && r.Tab.ListsJobs():
		return r.onMatching(ctx, q, requeue)
	case action == removeAll && r.Tab.ListsJobs():
		return r.onMatching(ctx, q, remove)
	case action == cancelJob && r.Job != nil:
		return askToCancel(q, *r.Job, r.form.Get("pick"))
	case action == pause:
		return reply{Message: "The queue is paused. Running jobs go on."}, q.Pause(ctx, 0)
	case action == resume:
		return reply{Message: "The queue is running again."}, q.Resume(ctx)
	case action == stop:
		return askToStop(worker), nil
	case action == setFilter && filter == "":
		return reply{Message: "The worker's filter is removed."}, q.SetWorkerFilter(ctx, worker, "")
	case action == setFilter:
		return reply{Message: "The worker's new filter is in force."}, q.SetWorkerFilter(ctx, worker, filter)
	default:
		return reply{}, fmt.Errorf("%q is no action, or needs a job", action)
	}
}

func askToStop(worker core.WorkerID) reply {
	return reply{Question: &question{
		Text: fmt.Sprintf("Stop worker %s once its jobs are finished?", display.Escape(string(worker))),
		Yes:  "Stop the worker", No: "Keep it working",
		deed: func(ctx context.Context, q *core.Queue) (reply, error) {
			return reply{Message: "The worker ends when its jobs are finished."}, q.StopWorker(ctx, worker, 0)
		},
	}}
}

// askToCancel knows an attempt by its start, since a release gives its number back.
func askToCancel(q *core.Queue, id core.JobID, started string) (reply, error) {
	workers, err := q.Workers()
	if err != nil {
		return reply{}, err
	}
	for _, worker := range workers {
		i := slices.IndexFunc(worker.Jobs, func(job core.RunningJob) bool {
			return job.ID == id && strconv.FormatInt(job.Started.UnixNano(), 10) == started
		})
		if i < 0 {
			continue
		}
		attempt := worker.Jobs[i]
		return reply{Question: &question{
			Text: fmt.Sprintf("Stop attempt %d of job %s? The job will be dead, and can be requeued.",
				attempt.Attempt, shortID(id)),
			Yes: "Stop the job", No: "Let it run",
			deed: func(ctx context.Context, q *core.Queue) (reply, error) {
				err := q.CancelAttempt(ctx, attempt)
				return reply{Message: fmt.Sprintf("Job %s is stopped and dead.", shortID(id))}, err
			},
		}}, nil
	}
	return reply{}, fmt.Errorf("nothing was changed: that attempt of job %s is over", shortID(id))
}

// explain gives an error as one safe line, with the next step.
func explain(err error) string { return display.Escape(advice.Message(err)) }

// resolved turns an unknown outcome into nil if the change is now known to be durable.
func resolved(ctx context.Context, q *core.Queue, err error) error {
	unknown, ok := errors.AsType[*core.UnknownOutcomeError](err)
	if !ok {
		return err
	}
	found, err := q.Resolve(ctx, unknown.Ticket, &core.ResolveOptions{Stabilize: true})
	if err == nil && found.Observed == core.ObservedDestination {
		return nil
	}
	ticket, _ := unknown.Ticket.MarshalJSON() // one from core is valid
	log.Printf("an outcome in %s is unknown; give this ticket to `steadq resolve`:\n%s", display.Escape(q.Dir()), ticket)
	return fmt.Errorf("it is unknown whether this happened (%w); the log of `steadq dash` has its ticket", unknown.Cause)
}
