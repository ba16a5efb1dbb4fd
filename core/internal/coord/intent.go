package coord

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

const recordVersion = 1

// commitPath exists from the moment that an intent is committed until it is finished.
var commitPath = names.Path{Dir: records.Dir, File: "commit"}

// intent is a set of changes that happen together or not at all.
type intent struct {
	Version int `json:"version"`
	// Nonce begins the names of its jobs in the intent directory. Any other file there is dead.
	Nonce   string    `json:"nonce"`
	Paths   []string  `json:"paths,omitempty"` // that its jobs go to
	Leaving []leaving `json:"leaving,omitempty"`

	jobs []arrival
}

// arrival is a job that an intent adds.
type arrival struct {
	ticket.Transition
	at   names.Path // of its file
	ties Ties
	key  hash
}

// leaving is a job whose key and place in a group go when it does.
type leaving struct {
	ID     names.JobID `json:"job_id"`
	Path   string      `json:"path"`
	Unlink bool        `json:"unlink,omitzero"` // by the intent, rather than by its maker
	Key    hash        `json:"key,omitzero"`
	Member string      `json:"member,omitzero"`
}

// errCommitted marks a failure that came after an intent was committed, or may have been.
type errCommitted struct{ error }

// commit makes the intent durable. After an error other than errCommitted nothing has happened, and
// the job files are gone.
func (x *session) commit(in *intent) error {
	nonce := x.Disk.Unique()
	in.Version, in.Nonce = recordVersion, hex.EncodeToString(nonce[:])
	err := x.Disk.Healthy()
	if err == nil {
		err = x.announce(x.ctx)
	}
	if err == nil && len(in.jobs) > 0 {
		err = x.stage(in)
	}
	if err == nil {
		if err = x.writeCommit(in); err == nil {
			return nil
		}
		if exists, statErr := x.Disk.Exists(commitPath); exists || statErr != nil {
			return errCommitted{err}
		}
	}
	for _, job := range in.jobs {
		_ = x.Disk.Unlink(job.at) // or else a sweep does
	}
	return err
}

func (x *session) stage(in *intent) error {
	for i := range in.jobs {
		job := &in.jobs[i]
		home := x.Format.Path(job.To)
		staged := names.Path{Dir: store.IntentDir, File: in.Nonce + "." + home.File}
		if err := x.Disk.Install(job.at, staged, executor.Advisory|executor.Exclusive); err != nil {
			_ = x.Disk.Unlink(staged)
			return err
		}
		job.at, in.Paths = staged, append(in.Paths, home.String())
	}
	return x.Disk.SyncDir(store.IntentDir) // writing the commit record syncs tmp/
}

func (c *Coordinator) writeCommit(in *intent) error {
	data, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return c.Disk.WriteFile(commitPath, data, 0)
}

// finish carries out a committed intent. Every step can be repeated.
func (x *session) finish(in *intent) error {
	var files []record
	for _, job := range in.jobs {
		files = append(files, x.recordsOf(job)...)
	}
	slices.SortStableFunc(files, func(a, b record) int { return strings.Compare(a.path.String(), b.path.String()) })
	if err := x.write(slices.CompactFunc(files, func(a, b record) bool { return a.path == b.path })); err != nil {
		return err
	}
	if err := x.retire(in.Leaving); err != nil {
		return err
	}
	if err := x.publish(in.jobs); err != nil {
		return err
	}
	x.lookAfresh()
	return x.Disk.Erase(commitPath.Dir, commitPath.File)
}

func (c *Coordinator) recordsOf(job arrival) []record {
	var files []record
	if job.key != "" {
		files = append(files, keyRecord{ID: job.To.ID, Path: c.Format.Path(job.To).String(), TTL: job.ties.KeyTTL}.at(job.key))
	}
	if job.ties.Group != "" {
		files = append(files, record{path: memberPath(job.To.ID, job.ties)})
	}
	if catalog.Parked(job.To) {
		if condition := job.ties.condition(job.To.NotBefore); condition != "" {
			files = append(files, record{path: markerPath(condition)})
		}
	}
	return files
}

func (x *session) publish(jobs []arrival) error {
	return x.inBulk(len(jobs), func(i int) (change *store.Change, err error) {
		err = once(func() (err error) {
			change, err = x.Store.Begin(x.ctx, jobs[i].at, jobs[i].Transition)
			return err
		})
		return change, err
	}, nil)
}

// retire drops the ties of those jobs that have gone, once their going is durable.
func (x *session) retire(jobs []leaving) error {
	var left []string
	var members []names.Path
	var gone []leaving
	for _, job := range jobs {
		path := names.SplitPath(job.Path)
		if left = append(left, path.Dir); job.Unlink {
			if err := errs.IgnoreAbsent(x.Disk.Unlink(path)); err != nil {
				return err
			}
		}
	}
	if err := x.syncDirs(left); err != nil {
		return err
	}
	x.lookAfresh()
	for _, job := range jobs {
		if !job.Unlink {
			if _, err := x.locator.Locate(x.ctx, job.ID); err == nil {
				continue
			} else if !errors.Is(err, errs.ErrNotFound) && !errors.Is(err, catalog.ErrUnproven) {
				return err
			}
		}
		if gone = append(gone, job); job.Member != "" {
			members = append(members, names.SplitPath(job.Member))
		}
	}
	if err := x.dropKeys(gone); err != nil {
		return err
	}
	return x.eraseMembers(members)
}

// finishLeftover finishes the intent of a process that died or failed after committing it.
func (x *session) finishLeftover() error {
	data, err := x.Disk.ReadFile(commitPath)
	if err != nil {
		return errs.IgnoreAbsent(err)
	}
	var in intent
	if err := json.Unmarshal(data, &in); err != nil || in.Version != recordVersion {
		return errs.Repair.Errorf(errs.ErrCorrupt, "%s is damaged", x.Disk.Abs(commitPath.String()))
	}
	// The commit, and the jobs already published, may rest on barriers that never ran or that failed.
	if err := x.stabilizePublished(in.Paths); err != nil {
		return err
	}
	if err := once(func() error { return x.writeCommit(&in) }); err != nil {
		return err
	}
	for _, job := range in.Leaving {
		if err := x.Disk.StabilizeAbsence(names.SplitPath(job.Path)); err != nil {
			return err
		}
	}
	files, err := x.list(store.IntentDir, 0)
	for _, file := range files {
		if base, ours := strings.CutPrefix(file, in.Nonce+"."); ours && err == nil {
			err = x.loadArrival(&in, names.Path{Dir: store.IntentDir, File: file}, base)
		}
	}
	if err == nil {
		err = x.Disk.SyncIfPresent(store.IntentDir)
	}
	if err != nil {
		return err
	}
	return x.finish(&in)
}

// stabilizePublished syncs the directories too, for the jobs that have moved on.
func (x *session) stabilizePublished(paths []string) error {
	var published []catalog.Entry
	var dirs []string
	for _, path := range paths {
		if entry, err := x.Catalog.Parse(names.SplitPath(path)); err == nil {
			published, dirs = append(published, entry), append(dirs, entry.Path.Dir)
		}
	}
	if err := x.Store.StabilizeAll(published); err != nil {
		return err
	}
	return x.syncDirs(dirs)
}

func (x *session) loadArrival(in *intent, at names.Path, base string) error {
	name, ok := names.ParseFile(base)
	if !ok {
		return nil
	}
	o, err := x.Store.Open(catalog.Entry{Name: name, Path: at})
	if corrupt, quarantineErr := x.Store.Quarantine(err); corrupt {
		return quarantineErr
	} else if err != nil {
		return err
	}
	o.Close()
	if o.Info.Links > 1 { // a power cut may have left both names
		if _, err := x.locator.Locate(x.ctx, name.ID); err == nil {
			return x.Disk.Unlink(at)
		} else if !errors.Is(err, errs.ErrNotFound) && !errors.Is(err, catalog.ErrUnproven) {
			return err
		}
	}
	ties := TiesOf(o.Extension.Metadata)
	t := ticket.Transition{Operation: ticket.Enqueue, To: name, Envelope: o.Header.EnvelopeDigest, PayloadLength: o.Header.PayloadLength}
	in.jobs = append(in.jobs, arrival{t, at, ties, ties.key(o.Header.PayloadDigest)})
	return nil
}
