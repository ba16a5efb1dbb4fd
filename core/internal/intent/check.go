package intent

import (
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

type checker struct {
	*Log
	ctx    context.Context
	repair bool
	report func(rule.Finding)
	seen   map[names.Path]bool // markers, which many jobs share
}

// Check compares the records with the jobs' own options, and with repair rebuilds them from those.
func (l *Log) Check(ctx context.Context, repair bool, report func(rule.Finding)) error {
	c := &checker{l, ctx, repair, report, map[names.Path]bool{}}
	lanes, err := l.committedLanes()
	if err != nil {
		return err
	}
	for _, lane := range lanes {
		if sound, err := c.checkCommit(lane); !sound {
			return err
		}
	}
	if err := l.rules.Check(repair, report); err != nil {
		return err
	}
	states := []names.State{names.Delayed, names.Ready, names.Leased, names.Dead}
	if l.Disk.Unjournaled() {
		states = append(states, names.Receipt) // there a cut can take a record while its ack is being noted
	}
	for _, state := range states {
		for job, err := range l.Catalog.Walk(ctx, state) {
			if err == nil {
				err = c.checkJob(job.Path)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkCommit repairs a damaged commit record by publishing whatever is staged: that it exists at all
// shows that the intent was committed.
func (c *checker) checkCommit(l lane) (sound bool, err error) {
	if _, err := records.Read[intent](c.Records, l.record); !errors.Is(err, errs.ErrCorrupt) {
		return errs.IgnoreAbsent(err) == nil, errs.IgnoreAbsent(err)
	}
	if c.repair {
		nonce, err := c.nonceIn(l)
		if err == nil {
			err = c.writeRecord(&intent{Nonce: nonce, lane: l})
		}
		if err != nil {
			return false, err
		}
	}
	c.report(rule.Finding{
		Path: l.record, Kind: "intent_record_damaged", Detail: "it is not a commit record", Severe: true, Repaired: c.repair,
	})
	return c.repair, nil
}

func (c *checker) nonceIn(l lane) (string, error) {
	if l != firstLane {
		return l.record.File, nil
	}
	files, err := c.listStaged(l.staging)
	if len(files) == 0 {
		return "", err
	}
	if files[0].nonce != files[len(files)-1].nonce {
		const ambiguous = "%[1]s/%[2]s is damaged and %[1]s/%[3]s holds the jobs of several puts"
		return "", errs.Requeue.Errorf(errs.ErrCorrupt, ambiguous, c.Root, l.record, l.staging)
	}
	return files[0].nonce, nil
}

func (c *checker) checkJob(path names.Path) error {
	entry, err := c.Catalog.Parse(path)
	if err != nil {
		return nil // the check of the jobs themselves reports this, and a corrupt file
	}
	job, err := c.Store.ReadHeader(entry)
	if errors.Is(err, errs.ErrCorrupt) {
		return nil
	} else if err != nil {
		return errs.IgnoreAbsent(err)
	}
	for _, want := range c.rules.RecordsOf(job) {
		if c.seen[want.Path] {
			continue
		}
		if want.Path.Dir == rule.WaitsDir {
			c.seen[want.Path] = true
		}
		if err := c.checkRecord(job, want); err != nil {
			return err
		}
	}
	return nil
}

// checkRecord needs no lock: a record comes before its job, and goes after it.
func (c *checker) checkRecord(job rule.Job, want records.File) error {
	marker := want.Path.Dir == rule.WaitsDir
	current, err := c.Settings.Get()
	if errors.Is(err, errs.ErrCorrupt) {
		return nil // reported with the control files
	} else if err != nil {
		return err
	}
	if exists, err := c.Disk.Exists(want.Path); err != nil || exists && current.Coordinated {
		return err
	}
	if foreign, err := rule.AnyMovedIn(c.Dir); err != nil || foreign && !marker {
		return err
	}
	if unmoved, err := c.Disk.Exists(job.Path); !unmoved {
		return err
	}
	if c.repair {
		err = c.rebuild(job, want)
	}
	finding := rule.Finding{Path: want.Path, Severe: marker, Repaired: c.repair && err == nil}
	if id := job.Name.ID.String(); marker {
		finding.Kind, finding.Detail = "wait_record_missing", "nothing would free job "+id
	} else {
		finding.Kind, finding.Detail = "tie_record_missing", "job "+id+" has a key or group that this queue does not know of"
	}
	c.report(finding)
	return err
}

func (c *checker) rebuild(job rule.Job, want records.File) error {
	t, err := c.BeginWith(c.ctx, job)
	if err != nil {
		return err
	}
	defer t.Close()
	exists, err := c.Disk.Exists(want.Path)
	if err == nil && !exists {
		err = c.Records.WriteAll(want)
	}
	if err != nil {
		return err
	}
	return rule.Announce(c.ctx, c.Dir)
}
