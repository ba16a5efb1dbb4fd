package liveness

import (
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// kind is a sort of job: one that uses some feature.
type kind struct {
	name string
	// options returns those of one job. The jobs of one family share a group or a limit key.
	options func(family, job string) core.JobOptions
	atomic  bool // its jobs are put in atomic batches
	// follower, if set, returns the options of a job that waits for the whole family.
	follower func(family string) core.JobOptions
}

func plain(_, _ string) core.JobOptions { return core.JobOptions{} }

func after(family string) core.JobOptions { return core.JobOptions{After: family} }

var kinds = []kind{
	{name: "plain", options: plain},
	{name: "delayed", options: func(_, _ string) core.JobOptions { return core.JobOptions{Delay: time.Millisecond} }},
	{name: "keyed", options: func(_, job string) core.JobOptions {
		return core.JobOptions{Key: job, KeyTTL: ledger.LastingKey}
	}},
	{name: "unique", options: func(_, _ string) core.JobOptions {
		return core.JobOptions{Unique: true, KeyTTL: ledger.LastingKey}
	}},
	{name: "grouped", follower: after, options: func(family, _ string) core.JobOptions {
		return core.JobOptions{Group: family}
	}},
	{name: "limited", options: func(family, _ string) core.JobOptions { return core.JobOptions{LimitKey: family} }},
	{name: "ordered", options: func(family, _ string) core.JobOptions { return core.JobOptions{OrderKey: family} }},
	{name: "rated", options: func(family, _ string) core.JobOptions {
		return core.JobOptions{RateKey: family, Rate: core.Rate{Count: 10, Per: time.Second}}
	}},
	{name: "expiring, keyed until leased", options: func(_, job string) core.JobOptions {
		return core.JobOptions{Key: job, KeyUntil: core.KeyUntilLeased, Expire: 1000 * time.Hour}
	}},
	{name: "atomic", atomic: true, options: plain},
	{name: "all at once", atomic: true, follower: after, options: func(family, job string) core.JobOptions {
		return core.JobOptions{Key: job, KeyTTL: ledger.LastingKey, Group: family, LimitKey: family}
	}},
}

// jobs describes the jobs with these names, which are their payloads.
func (k kind) jobs(family string, names ...string) (jobs []ledger.Job) {
	for _, name := range names {
		jobs = append(jobs, ledger.Job{Payload: []byte(name), Options: new(k.options(family, name))})
	}
	return jobs
}

// putKind adds jobs of a kind: in one atomic batch, or one by one.
func (u *user) putKind(k kind, family string, names ...string) {
	if k.atomic {
		u.putAll(true, k.jobs(family, names...)...)
		return
	}
	for _, name := range names {
		u.put(name, k.options(family, name))
	}
}
