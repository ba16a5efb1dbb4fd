package query

import (
	"github.com/steadq-go/steadq/core/internal/counters"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/health"
	"github.com/steadq-go/steadq/core/internal/registry"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// runCommand is where a run keeps its command; see spec/run.md.
var runCommand = names.Path{Dir: "ext/run", File: "command"}

// Facts adds to the census all else that health is judged from, but for what only the rules know. The
// jobs are those of the census, and the rest is newer, so a worker that has just come or gone is seen.
func (c *Census) Facts() (health.Facts, error) {
	f := health.Facts{
		Waiting: c.waiting.Jobs, WaitingSince: c.waiting.Oldest,
		Later:   c.States[names.Delayed].Jobs + c.States[names.Ready].Jobs - c.waiting.Jobs,
		Running: c.States[names.Leased].Jobs - c.expired.Jobs,
		Expired: c.expired.Jobs, ExpiredSince: c.expired.Oldest,
		Dead: c.States[names.Dead].Jobs, Quarantined: c.States[names.Quarantine].Jobs,
	}
	f.OfRun, _ = c.d.Disk.Exists(runCommand) // only the advice rests on it
	for _, add := range []func(*health.Facts) error{c.addTrend, c.addSettings, c.addWorkers} {
		if err := add(&f); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (c *Census) addTrend(f *health.Facts) error {
	points, err := c.d.Counters.Trend(wall.Time(c.d.Format.Created))
	for _, p := range points {
		n := p.Totals
		f.Now = p.At
		f.Trend = append(f.Trend, health.Point{
			At: p.At, Puts: int64(n[counters.Puts]), Claims: int64(n[counters.Claims]), Acks: int64(n[counters.Acks]),
			Failures: int64(n[counters.Retries] + n[counters.Timeouts] + n[counters.Buries]),
			Deaths:   int64(n[counters.Buries]),
		})
	}
	return err
}

func (c *Census) addSettings(f *health.Facts) error {
	current, err := c.d.Settings.Get()
	if err != nil {
		return err
	}
	info, err := c.d.Disk.Stat(settings.Path)
	f.Paused, f.SettingsChanged = current.Paused(f.Now), info.Modified
	if ended := wall.Time(current.PausedUntil); !f.Paused && ended.After(f.SettingsChanged) {
		f.SettingsChanged = ended
	}
	return errs.IgnoreAbsent(err)
}

func (c *Census) addWorkers(f *health.Facts) error {
	workers, err := registry.List(c.d.Disk)
	if err != nil {
		return err
	}
	for _, w := range workers {
		f.Workers++
		if len(w.Jobs)+w.Elsewhere >= w.Concurrency {
			f.FullWorkers++
		}
	}
	traces, err := registry.ReadTraces(c.d.Disk)
	f.WorkersChanged = traces.Changed
	for _, job := range traces.Jobs {
		f.Orphans = f.Orphans || c.attempts[job.ID] == job.Attempt
	}
	return err
}
