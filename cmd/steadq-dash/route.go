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

// A tab is what a queue's page lists: the jobs in a state, workers or groups.
type tab struct {
	Name, Label string
	State       core.State
}

var tabs = []tab{
	{"ready", "Ready", core.Ready},
	{"leased", "Active", core.Leased},
	{"delayed", "Delayed", core.Delayed},
	{"dead", "Dead", core.Dead},
	{"receipt", "Done", core.Receipt},
	{"quarantine", "Quarantine", core.Quarantine},
	{Name: "workers", Label: "Workers"},
	{Name: "groups", Label: "Groups"},
}

func tabNamed(name string) (tab, error) {
	i := slices.IndexFunc(tabs, func(t tab) bool { return t.Name == name })
	if i < 0 {
		return tab{}, fmt.Errorf("there is no tab %q", name)
	}
	return tabs[i], nil
}

// A route says what a page shows. Its methods return links to its neighbours.
type route struct {
	Queue  int // from 1; 0 is the list of all queues
	Tab    tab
	Search string
	Page   int // from 1
	Job    *core.JobID
}

func parseRoute(values url.Values, queues int) (r route, err error) {
	if r.Queue, err = strconv.Atoi(cmp.Or(values.Get("queue"), "0")); err != nil || r.Queue < 0 || r.Queue > queues {
		return r, errors.New("there is no such queue")
	} else if queues == 1 {
		r.Queue = 1
	}
	if r.Page, err = strconv.Atoi(cmp.Or(values.Get("page"), "1")); err != nil || r.Page < 1 || r.Page > maxPage {
		return r, fmt.Errorf("pages go from 1 to %d", maxPage)
	}
	if r.Search = strings.TrimSpace(values.Get("search")); len(r.Search) > maxSearchBytes {
		return r, fmt.Errorf("a search can have up to %d bytes", maxSearchBytes)
	}
	if values.Has("job") {
		id, err := core.ParseJobID(values.Get("job"))
		if err != nil {
			return r, err
		}
		r.Job = &id
	}
	r.Tab, err = tabNamed(cmp.Or(values.Get("tab"), "ready"))
	return r, err
}

func (r route) link() string {
	values := url.Values{"queue": {strconv.Itoa(r.Queue)}, "tab": {r.Tab.Name}}
	if r.Search != "" {
		values.Set("search", r.Search)
	}
	if r.Page > 1 {
		values.Set("page", strconv.Itoa(r.Page))
	}
	if r.Job != nil {
		values.Set("job", r.Job.String())
	}
	return "?" + values.Encode()
}

// ToTab keeps the search, so that it can be tried on each state.
func (r route) ToTab(name string) (string, error) {
	t, err := tabNamed(name)
	return route{Queue: r.Queue, Tab: t, Search: r.Search}.link(), err
}

func (r route) ToSearch(name, search string) (string, error) {
	r.Search = search
	return r.ToTab(name)
}

func (r route) ToPage(step int) string {
	r.Page, r.Job = r.Page+step, nil
	return r.link()
}

func (r route) ToJob(id core.JobID) string {
	r.Job = &id
	return r.link()
}
