package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/holders"
	"github.com/steadq-go/steadq/core"
)

// pageWait is how long a page waits for scans. It then shows what it has, and a refresh brings the rest.
const pageWait = 500 * time.Millisecond

// maxRows bounds a list that has no pages.
const maxRows = 200

// A page is what the templates are given.
type page struct {
	route
	ReadOnly bool
	Lone     bool      // there is no list of queues
	Queues   []summary // all of them, or the one that the route names
	Tabs     []tab

	Config          reading[core.Config]
	Charts          []chart
	Workers         reading[[]core.Worker]
	Groups          reading[[]core.GroupStatus]
	Schedules       reading[[]core.ScheduleStatus]
	Scan            reading[listing]
	Causes          reading[causes]
	Detail          reading[jobDetail]
	Log             reading[[]byte]
	Result, Payload contentCard
	holders         holders.Index
}

type summary struct {
	reading[core.Stats]
	Number  int
	Dir     string
	AckRate float64
}

func (d *dashboard) servePage(w http.ResponseWriter, r *http.Request) {
	route, watched, err := d.routeOf(r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), pageWait)
	defer cancel()
	p := &page{route: route, ReadOnly: d.readOnly, Lone: d.queues.lone, Tabs: tabs}
	if watched == nil {
		p.Queues = summarizeAll(ctx, d.queues.all())
	} else {
		p.gather(ctx, watched)
	}
	if id := p.Detail.Value.Successor; named(id) {
		http.Redirect(w, r, "/"+d.token+"/"+route.ToJob(id), http.StatusSeeOther)
		return
	}
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, "layout.html", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w) // the viewer has left
}

func summarizeAll(ctx context.Context, queues []*watchedQueue) []summary {
	all := make([]summary, len(queues))
	var reads sync.WaitGroup
	for i, q := range queues {
		reads.Go(func() { all[i] = q.summarize(ctx, i+1) })
	}
	reads.Wait()
	sortByNeed(all)
	return all
}

// gather reads side by side, so that a slow scan does not take the time of a quick one.
func (p *page) gather(ctx context.Context, q *watchedQueue) {
	var reads sync.WaitGroup
	defer reads.Wait()
	reads.Go(func() {
		p.Queues = []summary{q.summarize(ctx, p.Queue)}
		p.Charts = q.history.timeline().charts()
	})
	reads.Go(func() {
		p.Config = q.config.get(ctx, whole{})
		p.Workers = q.workers.get(ctx, whole{})
		p.holders = holders.New(p.Workers.Value)
	})
	switch {
	case p.Job != nil:
		reads.Go(func() { p.Payload = q.card(ctx, p.route, "payload", "Payload") })
		reads.Go(func() { p.Result = q.card(ctx, p.route, "result", "Result") })
		reads.Go(func() { p.Log = q.logs.get(ctx, *p.Job) })
		p.Detail = q.jobs.get(ctx, *p.Job)
	case p.Tab.ListsJobs():
		if p.Tab.State == core.Dead && !p.Match.Narrows() {
			reads.Go(func() { p.Causes = q.causes.get(ctx, whole{}) })
		}
		p.Scan = q.scanFor(ctx, p.route)
	case p.Tab.Name == "groups":
		p.Groups = q.groups.get(ctx, whole{})
	case p.Tab.Name == "schedules":
		p.Schedules = q.schedules.get(ctx, whole{})
	}
}

func (w *watchedQueue) summarize(ctx context.Context, number int) summary {
	s := summary{reading: w.stats.get(ctx, whole{}), Number: number, Dir: w.dir}
	if s.Known() {
		t := w.history.timeline()
		s.AckRate = t.rate(t[len(t)-1], acks)
	}
	return s
}

// This is the queue that the route names.
func (p *page) This() summary { return p.Queues[0] }

// InNeed counts the queues that need a person.
func (p *page) InNeed() (n int) {
	for _, s := range p.Queues {
		if s.NeedsPerson() {
			n++
		}
	}
	return n
}

// Jobs is the page of the list that the route names.
func (p *page) Jobs() jobPage {
	return pageOf(p.route, p.Scan.Value, p.This().Value.Counts[p.Tab.State].Jobs)
}

// ShownGroups returns as many groups as a page holds, first those that need an operator.
func (p *page) ShownGroups() []core.GroupStatus {
	var heldBack, others []core.GroupStatus
	for _, g := range p.Groups.Value {
		if g.Dead > 0 || len(g.Missing) > 0 {
			heldBack = append(heldBack, g)
		} else {
			others = append(others, g)
		}
	}
	return append(heldBack, others...)[:min(len(p.Groups.Value), maxRows)]
}

// ShownSchedules returns as many as a page holds.
func (p *page) ShownSchedules() []core.ScheduleStatus {
	return p.Schedules.Value[:min(len(p.Schedules.Value), maxRows)]
}

// Gone reports whether the job that the route names does not exist.
func (p *page) Gone() bool { return errors.Is(p.Detail.Err, core.ErrNotFound) }

// Holder returns nil unless a live worker runs the job.
func (p *page) Holder(job core.Job) *holders.Holder { return p.holders.Of(job) }

// Selectable reports whether the jobs of the list can be requeued or removed together.
func (p *page) Selectable() bool { return !p.ReadOnly && remove.fits(core.Job{State: p.Tab.State}) }

// Known reports whether there are figures to show.
func (s summary) Known() bool { return !s.Pending() && s.Err == nil }

// Blocked says what holds delayed jobs back, other than a time.
func (s summary) Blocked() string {
	var parts []string
	add := func(jobs int64, by string) {
		if jobs > 0 {
			parts = append(parts, count(jobs)+" by "+by)
		}
	}
	add(s.Value.BlockedByGroup, "a group")
	add(s.Value.BlockedByLimit, "a limit")
	add(s.Value.BlockedByOrder, "their order")
	return cmp.Or(strings.Join(parts, ", "), "none blocked")
}

// In returns the count of the state that a tab lists.
func (s summary) In(name string) (core.Count, error) {
	t, err := tabNamed(name)
	return s.Value.Counts[t.State], err
}
