package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/steadq-go/steadq/core"
)

// A tab is what a queue's page lists: jobs, or something else such as workers.
type tab struct {
	Name, Label string
	State       core.State // of its jobs, if they have one
}

var (
	everyState = tab{Name: "all", Label: "All states"}
	readyTab   = tab{"ready", "Ready", core.Ready}

	tabs = []tab{
		everyState,
		readyTab,
		{"leased", "Active", core.Leased},
		{"delayed", "Delayed", core.Delayed},
		{"dead", "Dead", core.Dead},
		{"receipt", "Done", core.Receipt},
		{"quarantine", "Quarantine", core.Quarantine},
		{Name: "workers", Label: "Workers"},
		{Name: "groups", Label: "Groups"},
		{Name: "schedules", Label: "Schedules"},
	}
)

func (t tab) ListsJobs() bool { return t.State != 0 || t == everyState }

func tabNamed(name string) (tab, error) {
	i := slices.IndexFunc(tabs, func(t tab) bool { return t.Name == name })
	if i < 0 {
		return tab{}, fmt.Errorf("there is no tab %q", name)
	}
	return tabs[i], nil
}

func stateLabel(state core.State) string {
	return tabs[slices.IndexFunc(tabs, func(t tab) bool { return t.State == state })].Label
}

// A route says what a page shows. Its methods return links to its neighbours.
type route struct {
	Queue int // from 1; 0 is the list of all queues
	Tab   tab
	Match match
	Page  int // from 1, or back from -1, which is the last
	Job   *core.JobID
}

// parseRoute needs the number of queues, and the one that a route without any stands for.
func parseRoute(values url.Values, queues, home int) (r route, err error) {
	r.Queue, err = strconv.Atoi(cmp.Or(values.Get("queue"), strconv.Itoa(home)))
	if err != nil || r.Queue < 0 || r.Queue > queues {
		return r, errors.New("there is no such queue")
	}
	r.Match = match{strings.TrimSpace(values.Get("search")), field(values.Get("field")), values.Get("is")}
	if err := r.Match.check(); err != nil {
		return r, err
	}
	r.Page, err = strconv.Atoi(cmp.Or(values.Get("page"), "1"))
	if err != nil || r.Page == 0 || r.Page < r.Match.lowestPage() || r.Page > r.Match.highestPage() {
		return r, fmt.Errorf("pages go from 1 to %d", r.Match.highestPage())
	}
	if values.Has("job") {
		id, err := core.ParseJobID(values.Get("job"))
		if err != nil {
			return r, err
		}
		r.Job = &id
	}
	r.Tab, err = tabNamed(cmp.Or(values.Get("tab"), everyState.Name))
	if r.Tab == everyState && !r.Match.Narrows() {
		r.Tab = readyTab
	}
	return r, err
}

func (r route) link() string {
	values := url.Values{"queue": {strconv.Itoa(r.Queue)}, "tab": {r.Tab.Name}}
	if r.Match.Search != "" {
		values.Set("search", r.Match.Search)
	}
	if r.Match.Field != "" {
		values.Set("field", string(r.Match.Field))
		values.Set("is", r.Match.Is)
	}
	if r.Page != 0 && r.Page != 1 {
		values.Set("page", strconv.Itoa(r.Page))
	}
	if r.Job != nil {
		values.Set("job", r.Job.String())
	}
	return "?" + values.Encode()
}

// ToTab keeps the search, so that it can be narrowed to one state.
func (r route) ToTab(name string) (string, error) {
	if r.Match.Field == causeField {
		r.Match.Field = ""
	}
	return r.toList(name, r.Match)
}

// ToWhole leads to all that a tab lists.
func (r route) ToWhole(name string) (string, error) { return r.toList(name, match{}) }

// ToExact leads to the jobs of a tab that have just this group, key or cause.
func (r route) ToExact(name string, f field, is string) (string, error) {
	return r.toList(name, match{Field: f, Is: is})
}

func (r route) toList(name string, m match) (string, error) {
	t, err := tabNamed(name)
	return route{Queue: r.Queue, Tab: t, Match: m}.link(), err
}

func (r route) ToPage(page int) string {
	r.Page, r.Job = page, nil
	return r.link()
}

func (r route) ToJob(id core.JobID) string {
	r.Job = &id
	return r.link()
}

// ToAction is where a form posts. The address says which queue, list or job is meant.
func (r route) ToAction() string { return "action" + r.link() }
