package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/holders"
	"github.com/steadq-go/steadq/core"
)

// pageWait is how long a page waits for scans. It then shows what it has, and a refresh brings the rest.
const pageWait = 500 * time.Millisecond

// A page is what the templates are given.
type page struct {
	route
	ReadOnly bool
	Several  bool      // queues are being served
	Queues   []summary // all of them, or the one that the route names
	Tabs     []tab

	Charts  []chart
	Workers reading[[]core.Worker]
	Groups  reading[[]core.GroupStatus]
	Jobs    reading[jobPage]
	Detail  reading[jobDetail]
	holders holders.Index
}

type summary struct {
	reading[core.Stats]
	Number  int
	Dir     string
	Verdict verdict
	AckRate float64
}

type jobPage struct {
	Rows         []row
	First, Last  int64 // the numbers of the rows
	More, Capped bool  // there is a next page; there would be, but for maxPage
	Examined     int64
	GaveUp       bool
}

func (d *dashboard) servePage(w http.ResponseWriter, r *http.Request) {
	route, err := parseRoute(r.URL.Query(), len(d.queues))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), pageWait)
	defer cancel()
	var html bytes.Buffer
	if err := templates.ExecuteTemplate(&html, "layout.html", d.gather(ctx, route)); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = html.WriteTo(w) // the viewer has left
}

// gather reads side by side, so that a slow scan does not take the time of a quick one.
func (d *dashboard) gather(ctx context.Context, r route) *page {
	p := &page{route: r, ReadOnly: d.readOnly, Several: len(d.queues) > 1, Tabs: tabs}
	var reads sync.WaitGroup
	defer reads.Wait()
	if r.Queue == 0 {
		p.Queues = make([]summary, len(d.queues))
		for i, q := range d.queues {
			reads.Go(func() { p.Queues[i] = q.summarize(ctx, i+1) })
		}
		return p
	}
	q := d.queues[r.Queue-1]
	reads.Go(func() {
		p.Queues = []summary{q.summarize(ctx, r.Queue)}
		p.Charts = q.history.timeline().charts()
	})
	reads.Go(func() {
		p.Workers = q.workers.get(ctx, whole{})
		p.holders = holders.New(p.Workers.Value)
	})
	switch {
	case r.Job != nil:
		p.Detail = q.jobs.get(ctx, *r.Job)
	case r.Tab.State != 0:
		p.Jobs = q.jobPage(ctx, r)
	case r.Tab.Name == "groups":
		p.Groups = q.groups.get(ctx, whole{})
	}
	return p
}

func (w *watchedQueue) summarize(ctx context.Context, number int) summary {
	s := summary{reading: w.stats.get(ctx, whole{}), Number: number, Dir: w.dir}
	if s.Known() {
		t := w.history.timeline()
		s.Verdict = judge(s.Value, t)
		s.AckRate = t.rate(t[len(t)-1], func(t core.Totals) uint64 { return t.Acks })
	}
	return s
}

func (w *watchedQueue) jobPage(ctx context.Context, r route) reading[jobPage] {
	const scanSize = pageSize * pagesPerScan
	first := (r.Page - 1) * pageSize
	scan := w.listings.get(ctx, query{r.Tab.State, r.Search, first / scanSize * scanSize})
	rest := scan.Value.rows[min(first%scanSize, len(scan.Value.rows)):]
	rows, more := rest[:min(pageSize, len(rest))], len(rest) > pageSize
	return reading[jobPage]{At: scan.At, Err: scan.Err, Value: jobPage{
		Rows: rows, First: int64(first + 1), Last: int64(first + len(rows)),
		More: more && r.Page < maxPage, Capped: more && r.Page == maxPage,
		Examined: scan.Value.examined, GaveUp: scan.Value.gaveUp,
	}}
}

// This is the queue that the route names.
func (p *page) This() summary { return p.Queues[0] }

// ShownGroups returns as many groups as a page holds, first those that need an operator.
func (p *page) ShownGroups() []core.GroupStatus {
	const maxGroups = 200
	var heldBack, others []core.GroupStatus
	for _, g := range p.Groups.Value {
		if g.Dead > 0 || len(g.Missing) > 0 {
			heldBack = append(heldBack, g)
		} else {
			others = append(others, g)
		}
	}
	return append(heldBack, others...)[:min(len(p.Groups.Value), maxGroups)]
}

// Gone reports whether the job that the route names does not exist.
func (p *page) Gone() bool { return errors.Is(p.Detail.Err, core.ErrNotFound) }

// Holder returns nil unless a live worker runs the job.
func (p *page) Holder(job core.Job) *holders.Holder { return p.holders.Of(job) }

// Known reports whether there are figures to show.
func (s summary) Known() bool { return !s.Pending() && s.Err == nil }

// In returns the count of the state that a tab lists.
func (s summary) In(name string) (core.Count, error) {
	t, err := tabNamed(name)
	return s.Value.Counts[t.State], err
}
