package coord

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// Finding is a record that is damaged or missing.
type Finding struct {
	Path     names.Path
	Kind     string
	Detail   string
	Severe   bool // it blocks a job or a put, rather than merely being unknown
	Repaired bool
}

// sweepMargin keeps the check away from a key whose time ends, and whose record is swept, while it looks.
const sweepMargin = 10 * time.Second

type checker struct {
	*Coordinator
	ctx    context.Context
	repair bool
	report func(Finding)
	seen   map[names.Path]bool // markers, which many jobs share
}

// Check compares the files with the jobs' own ties, and with repair rebuilds them from those. The
// caller does not hold the recovery lock.
func Check(ctx context.Context, d *queuedir.Dir, repair bool, report func(Finding)) error {
	k := &checker{New(d), ctx, repair, report, map[names.Path]bool{}}
	if sound, err := k.checkCommit(); !sound {
		return err
	}
	if err := k.checkKeys(); err != nil {
		return err
	}
	states := []names.State{names.Delayed, names.Ready, names.Leased, names.Dead}
	if d.Disk.Unjournaled() {
		states = append(states, names.Receipt) // there a cut can take a key's record while its ack is being noted
	}
	for _, state := range states {
		for job, err := range d.Catalog.Walk(ctx, state) {
			if err == nil {
				err = k.checkJob(job.Path)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// checkCommit repairs a damaged commit record by publishing whatever is staged: that it exists at
// all shows that the intent was committed.
func (k *checker) checkCommit() (sound bool, err error) {
	data, err := k.Disk.ReadFile(commitPath)
	var in intent
	if err != nil || json.Unmarshal(data, &in) == nil && in.Version == recordVersion {
		return errs.IgnoreAbsent(err) == nil, errs.IgnoreAbsent(err)
	}
	if k.repair {
		files, err := k.list(store.IntentDir, 0)
		if err != nil {
			return false, err
		}
		in = intent{Version: recordVersion}
		for _, file := range files {
			if nonce, base, _ := strings.Cut(file, "."); isJobFile(base) && in.Nonce != "" && in.Nonce != nonce {
				return false, errs.Requeue.Errorf(errs.ErrCorrupt, "%s is damaged and %s holds the jobs of several puts",
					k.Disk.Abs(commitPath.String()), k.Disk.Abs(store.IntentDir))
			} else if isJobFile(base) {
				in.Nonce = nonce
			}
		}
		if err := k.writeCommit(&in); err != nil {
			return false, err
		}
	}
	k.report(Finding{commitPath, "intent_record_damaged", "it is not a commit record", true, k.repair})
	return k.repair, nil
}

func (k *checker) checkKeys() error {
	dirs, err := k.list(keysDir, fs.ModeDir)
	for _, dir := range dirs {
		keys, err := k.hashes(keysDir+"/"+dir, 0)
		if err != nil {
			return err
		}
		for _, key := range keys {
			if _, err = k.readKey(key); errors.Is(err, errs.ErrCorrupt) {
				if err = nil; k.repair { // nobody else writes over a damaged record
					err = k.Disk.Unlink(keyPath(key))
				}
				k.report(Finding{keyPath(key), "key_record_damaged", "puts with this key are refused", true, k.repair && err == nil})
			}
			if err := errs.IgnoreAbsent(err); err != nil {
				return err
			}
		}
	}
	return err
}

func (k *checker) checkJob(path names.Path) error {
	entry, err := k.Catalog.Parse(path)
	if err != nil {
		return nil // the check of the jobs themselves reports this, and a corrupt file
	}
	o, err := k.Store.Open(entry)
	if errors.Is(err, errs.ErrCorrupt) {
		return nil
	} else if err != nil {
		return errs.IgnoreAbsent(err)
	}
	o.Close()
	ties := TiesOf(o.Extension.Metadata)
	if o.Name.State == names.Receipt {
		if k.outlived(keyRecord{TTL: ties.KeyTTL - sweepMargin}, wall.Nanos(o.Info.Changed)) {
			return nil
		}
		ties.Group = ""
	}
	job := arrival{Transition: ticket.Transition{To: o.Name}, ties: ties, key: ties.key(o.Header.PayloadDigest)}
	for _, want := range k.recordsOf(job) {
		if k.seen[want.path] {
			continue
		} else if want.path.Dir == waitsDir {
			k.seen[want.path] = true
		}
		if err := k.checkRecord(o.Path, want); err != nil {
			return err
		}
	}
	return nil
}

// guestsPath exists once a job with a key or a group has been moved in. Those ties belong to the queue
// that it left, and nothing in its file says so. A missing record then proves nothing.
var guestsPath = names.Path{Dir: records.Dir, File: "guests"}

// ExpectGuest is called before a job is moved in from another queue.
func (c *Coordinator) ExpectGuest(o *store.Object) error {
	if gone := leavingOf(o); gone.Key == "" && gone.Member == "" {
		return nil
	}
	return c.write([]record{{path: guestsPath}})
}

// checkRecord needs no lock: a record comes before its job, and goes after it.
func (k *checker) checkRecord(job names.Path, want record) error {
	settings, err := k.Settings.Get()
	if errors.Is(err, errs.ErrCorrupt) {
		return nil // reported with the control files
	} else if err != nil {
		return err
	}
	if exists, err := k.Disk.Exists(want.path); err != nil || exists && settings.Coordinated {
		return err
	}
	if guests, err := k.Disk.Exists(guestsPath); err != nil || guests && want.path.Dir != waitsDir {
		return err
	}
	if unmoved, err := k.Disk.Exists(job); !unmoved {
		return err
	}
	if k.repair {
		err = k.locked(k.ctx, func(*session) error {
			if exists, err := k.Disk.Exists(want.path); err != nil {
				return err
			} else if !exists {
				if err := k.write([]record{want}); err != nil {
					return err
				}
			}
			return k.announce(k.ctx)
		})
	}
	finding := Finding{want.path, "tie_record_missing", "job " + idOf(job) + " has a key or group that this queue does not know of", false, k.repair && err == nil}
	if want.path.Dir == waitsDir {
		finding.Kind, finding.Detail, finding.Severe = "wait_record_missing", "nothing would free job "+idOf(job), true
	}
	k.report(finding)
	return err
}
