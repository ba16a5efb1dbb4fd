package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/cmd/internal/display"
	"github.com/steadq-go/steadq/core"
)

// maxSelected bounds the memory that one question holds.
const maxSelected = 100_000

// fits reports whether a job can be requeued, or removed.
func (a actionName) fits(job core.Job) bool {
	if a == remove {
		return job.State != core.Leased && job.State != core.Receipt
	}
	return job.State == core.Dead || job.State == core.Quarantine || job.State == core.Delayed && job.BlockedBy == ""
}

// A selection is the jobs that are to be requeued or removed, each as it was when it was selected.
type selection struct {
	action  actionName
	jobs    []core.Job
	leftOut int  // jobs that have moved on, or that the action does not fit
	partial bool // more may match
}

func (s *selection) add(job core.Job) {
	if !s.action.fits(job) {
		s.leftOut++
		return
	}
	job.Preview, job.Metadata, job.TraceContext = nil, nil, nil
	s.jobs = append(s.jobs, job)
}

// pickOf names a job together with the state in which the page shows it. It may run before the click
// comes, and a quarantined file can have the id of a sound job.
func pickOf(job core.Job) string { return job.ID.String() + ":" + job.State.String() }

func (r request) onPicked(ctx context.Context, q *core.Queue, action actionName) (reply, error) {
	s, picks := &selection{action: action}, r.form["pick"]
	for _, pick := range picks {
		text, _, _ := strings.Cut(pick, ":")
		id, err := core.ParseJobID(text)
		if err != nil {
			return reply{}, err
		}
		job, err := q.Inspect(ctx, id)
		switch {
		case job.Path == "" && !errors.Is(err, core.ErrNotFound): // a damaged job has a path, and can be acted on
			return reply{}, err
		case job.Path != "" && pickOf(job) == pick:
			s.add(job)
		default:
			s.leftOut++
		}
	}
	switch {
	case len(picks) == 0:
		return reply{}, errors.New("no job is selected")
	case len(s.jobs) == 0:
		return reply{}, errors.New("nothing was changed: what was selected has moved on, or is in the wrong state")
	case action == requeue && r.Job != nil:
		return s.carryOut(ctx, q)
	}
	return s.ask(ctx, q)
}

func (r request) onMatching(ctx context.Context, q *core.Queue, action actionName) (reply, error) {
	s := &selection{action: action}
	scan, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	for job, err := range readJobs(scan, q, r.Tab.State, false) {
		s.partial = errors.Is(err, context.DeadlineExceeded) || len(s.jobs) == maxSelected
		if s.partial {
			break
		} else if err != nil {
			return reply{}, err
		}
		if r.Match.takes(job) {
			s.add(job.Job)
		}
	}
	if len(s.jobs) == 0 {
		return reply{}, fmt.Errorf("nothing was changed: no job was found to %s", action)
	}
	return s.ask(ctx, q)
}

func (s *selection) ask(ctx context.Context, q *core.Queue) (reply, error) {
	asked := &question{Text: "Requeue " + s.describe() + "?", Yes: "Requeue " + s.noun(), No: "Go back", deed: s.carryOut}
	var warnings []string
	if s.action == remove {
		asked.Text, asked.Yes = "Delete "+s.describe()+"? This cannot be undone.", "Delete "+s.noun()
		freed, err := followersFreed(ctx, q, s.jobs)
		if err != nil {
			return reply{}, err
		}
		warnings = append(warnings, freed)
		if slices.ContainsFunc(s.jobs, mayHoldItsOrder) {
			warnings = append(warnings, "Any later jobs with the same order key will go on.")
		}
	}
	delayed := func(job core.Job) bool { return job.State == core.Delayed }
	if s.action == requeue && len(s.jobs) > pageSize && slices.ContainsFunc(s.jobs, delayed) {
		warnings = append(warnings, "So many delayed jobs do not go to the front: they wait behind any backlog.")
	}
	if s.leftOut > 0 {
		warnings = append(warnings, fmt.Sprintf("That leaves out %s in the wrong state.", jobCount(s.leftOut)))
	}
	if s.partial {
		warnings = append(warnings, "More may match: do it again for the rest.")
	}
	asked.Warning = strings.TrimSpace(strings.Join(warnings, " "))
	return reply{Question: asked}, nil
}

func jobCount(n int) string {
	if n == 1 {
		return "1 job"
	}
	return count(int64(n)) + " jobs"
}

func (s *selection) noun() string {
	if len(s.jobs) == 1 {
		return "job " + shortID(s.jobs[0].ID)
	}
	return jobCount(len(s.jobs))
}

// describe gives "3 jobs (2 dead, 1 ready)".
func (s *selection) describe() string {
	in := map[core.State]int64{}
	for _, job := range s.jobs {
		in[job.State]++
	}
	var parts []string
	for _, state := range searchOrder {
		if in[state] == int64(len(s.jobs)) {
			parts = append(parts, state.String())
		} else if in[state] > 0 {
			parts = append(parts, count(in[state])+" "+state.String())
		}
	}
	return s.noun() + " (" + strings.Join(parts, ", ") + ")"
}

// followersFreed says which other jobs will start because these are removed, if any will.
func followersFreed(ctx context.Context, q *core.Queue, jobs []core.Job) (string, error) {
	members, followers, damaged := map[string]int{}, map[string]int{}, map[core.JobID]bool{}
	for _, job := range jobs {
		if hidesItsGroup(job) {
			damaged[job.ID] = true
		} else if job.Group != "" {
			members[job.Group]++
		}
		if job.BlockedBy == core.BlockedByGroup {
			followers[job.After]++
		}
	}
	if len(members)+len(damaged) == 0 {
		return "", nil
	}
	groups, err := q.Groups(ctx)
	var completed []string
	freed := 0
	for _, g := range groups {
		left := g.Pending + g.Dead - members[g.Name]
		for _, id := range g.Missing {
			if !damaged[id] {
				left++
			}
		}
		if waiting := g.Waiting - followers[g.Name]; left <= 0 && waiting > 0 && !g.Complete() {
			completed, freed = append(completed, g.Name), freed+waiting
		}
	}
	switch len(completed) {
	case 0:
		return "", err
	case 1:
		return fmt.Sprintf("This completes group %s, so %s that waited for it will start.",
			display.Escape(completed[0]), jobCount(freed)), err
	}
	return fmt.Sprintf("This completes %d groups, so %s that waited for them will start.",
		len(completed), jobCount(freed)), err
}

func mayHoldItsOrder(job core.Job) bool {
	return job.OrderKey != "" && job.BlockedBy != core.BlockedByOrder
}

func hidesItsGroup(job core.Job) bool { return job.State == core.Quarantine || job.Created.IsZero() }

// carryOut leaves alone any job that has moved on since it was selected.
func (s *selection) carryOut(ctx context.Context, q *core.Queue) (reply, error) {
	results, did := s.requeue, "Requeued"
	if s.action == remove {
		results, did = s.remove, "Removed"
	}
	var done, movedOn int
	var last core.JobID
	var failure error
	for _, result := range results(ctx, q) {
		switch err := resolved(ctx, q, result.Err); {
		case err == nil:
			done, last = done+1, result.ID
		case errors.Is(err, core.ErrNotFound):
			movedOn++
		case errors.Is(err, context.DeadlineExceeded) && len(s.jobs) > 1: // it is among the rest
		default:
			failure = cmp.Or(failure, err)
		}
	}
	summary := fmt.Sprintf("%s %s of %s", did, count(int64(done)), jobCount(len(s.jobs)))
	switch {
	case done == 1 && len(s.jobs) == 1 && s.action == requeue:
		return reply{Message: fmt.Sprintf("Job %s is ready.", shortID(last)), Job: &last}, nil
	case done == len(s.jobs):
		return reply{Message: did + " " + s.noun() + "."}, nil
	case failure != nil && len(s.jobs) == 1:
		return reply{}, failure
	case failure != nil:
		return reply{}, fmt.Errorf("%s. The first to fail: %s", summary, failure.Error())
	case done+movedOn < len(s.jobs):
		return reply{}, fmt.Errorf("%s before the time ran out; do it again for the rest", summary)
	case done == 0:
		return reply{}, errors.New("nothing was changed: what was selected has moved on")
	}
	return reply{Message: summary + ". The others had moved on."}, nil
}

// requeue stops between two jobs when the time is up. Delayed jobs go to the front, unless they are so many
// that they are a backlog themselves.
func (s *selection) requeue(ctx context.Context, q *core.Queue) (all []core.Result) {
	for i := 0; i < len(s.jobs) && ctx.Err() == nil; i++ {
		options := &core.RequeueOptions{Front: s.jobs[i].State == core.Delayed && len(s.jobs) <= pageSize}
		results, _ := q.RequeueJobs(ctx, s.jobs[i:i+1], options)
		all = append(all, results...)
	}
	return all
}

func (s *selection) remove(ctx context.Context, q *core.Queue) []core.Result {
	results, _ := q.RemoveJobs(ctx, s.jobs)
	for i, job := range s.jobs {
		if results[i].Err != nil || !hidesItsGroup(job) {
			continue
		}
		// Remove finds the group by the id, but must not meet a sound job that has the same one.
		if _, err := q.Inspect(ctx, job.ID); errors.Is(err, core.ErrNotFound) {
			if err := q.Remove(ctx, job.ID); !errors.Is(err, core.ErrNotFound) {
				results[i].Err = err
			}
		}
	}
	return results
}
