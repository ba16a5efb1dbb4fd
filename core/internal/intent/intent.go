// Package intent makes several changes happen together or not at all: the jobs of an atomic batch, a job
// and the records that its rules call for, or a copy and the end of the job that it replaces.
//
// The new job files are first moved to a staging directory. Then a commit record is written, and from
// that moment the intent will be carried out, by its maker or by whoever finds it left behind. Every
// step after the commit can be repeated. spec/extensions.md has the steps.
package intent

import (
	"context"
	"encoding/hex"
	"encoding/json"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Log makes and finishes the intents of one queue. It is safe for many goroutines.
type Log struct {
	*queuedir.Dir
	rules *rule.Set
}

// New touches nothing on disk.
func New(d *queuedir.Dir, rules *rule.Set) *Log { return &Log{d, rules} }

// intent is a commit record, and what it stands for.
type intent struct {
	// Nonce begins the names of its jobs in the staging directory.
	Nonce   string    `json:"nonce"`
	Paths   []string  `json:"paths,omitempty"` // that its jobs go to
	Leaving []leaving `json:"leaving,omitempty"`

	lane    lane
	jobs    []rule.Job // those not yet published, each with the name that it is to get and the path that it has
	durable []*store.Change
}

// leaving is a job whose records go when it does.
type leaving struct {
	rule.Marks
	Path   string
	Unlink bool // by the intent, rather than by its maker
}

// MarshalJSON puts the rules' fields beside the others.
func (l leaving) MarshalJSON() ([]byte, error) {
	members := map[string]any{"job_id": l.ID, "path": l.Path, "unlink": l.Unlink}
	for field, value := range l.Fields {
		members[field] = value
	}
	return json.Marshal(members)
}

func (l *leaving) UnmarshalJSON(data []byte) (err error) {
	var members map[string]any
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	l.Fields = map[string]string{}
	for field, value := range members {
		if text, ok := value.(string); ok {
			l.Fields[field] = text
		}
	}
	l.Path, l.Unlink = l.Fields["path"], members["unlink"] == true
	l.ID, err = names.ParseJobID(l.Fields["job_id"])
	return err
}

// Txn is the right to change some subjects: their locks, with no intent that concerns them unfinished.
type Txn struct {
	*Log
	ctx  context.Context // what has begun under the locks runs to its end
	held *rule.Locks
}

// Begin waits for the subjects, and holds none of them meanwhile. Close unlocks.
func (l *Log) Begin(ctx context.Context, subjects ...rule.Subject) (t *Txn, err error) {
	err = rule.WhileBusy(ctx, func() error {
		if t, err = l.open(ctx); err != nil {
			return err
		}
		if err = t.held.Try(subjects...); err == nil {
			err = t.finishOverlapping()
		}
		if err != nil {
			t.Close()
		}
		return err
	})
	return t, err
}

// BeginWith is Begin for jobs that are to be taken out of the queue.
func (l *Log) BeginWith(ctx context.Context, jobs ...rule.Job) (*Txn, error) {
	var subjects []rule.Subject
	for _, job := range jobs {
		subjects = append(append(subjects, rule.JobSubject(job.Header.ID)), l.rules.Subjects(job)...)
	}
	return l.Begin(ctx, subjects...)
}

// open returns a Txn that has no subject yet.
func (l *Log) open(ctx context.Context) (*Txn, error) {
	if err := l.Store.MergeOncePerBoot(ctx); err != nil {
		return nil, err
	}
	held, err := rule.TryLocks(l.Dir)
	if err != nil {
		return nil, err
	}
	return &Txn{l, context.WithoutCancel(ctx), held}, nil
}

// Close unlocks.
func (t *Txn) Close() { t.held.Close() }

// committed marks a failure that came after an intent was committed, or may have been.
type committed struct{ error }

// commit makes the intent durable. After an error other than committed nothing has happened, and the
// job files are gone.
func (t *Txn) commit(in *intent) error {
	nonce := t.Disk.Unique()
	in.Nonce = hex.EncodeToString(nonce[:])
	err := t.Disk.Healthy()
	if err == nil {
		err = rule.Announce(t.ctx, t.Dir)
	}
	if err == nil {
		in.lane, err = t.takeLane(in.Nonce)
	}
	if err == nil {
		err = t.stage(in)
	}
	if err == nil {
		if err = t.writeRecord(in); err == nil {
			return nil
		}
		if exists, statErr := t.Disk.Exists(in.lane.record); exists || statErr != nil {
			return committed{err}
		}
	}
	t.discard(in.jobs)
	return err
}

func (t *Txn) stage(in *intent) error {
	var dirs []string // writing the record syncs tmp/, where the files come from
	if in.lane != firstLane {
		dirs = append(dirs, records.Dir) // for the announcement
	}
	for _, job := range in.jobs {
		home := t.Format.Path(job.Name)
		staged := names.Path{Dir: in.lane.staging, File: in.Nonce + "." + home.File}
		if err := t.Disk.Install(job.Path, staged, executor.Advisory|executor.Exclusive); err != nil {
			_ = t.Disk.Unlink(staged)
			return err
		}
		job.Path, in.Paths = staged, append(in.Paths, home.String())
	}
	if len(in.jobs) > 0 {
		dirs = append(dirs, in.lane.staging)
	}
	for _, dir := range dirs {
		if err := t.Disk.SyncDir(dir); err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) writeRecord(in *intent) error { return records.Write(l.Records, in.lane.record, in, 0) }

func (t *Txn) discard(jobs []rule.Job) {
	for _, job := range jobs {
		_ = t.Disk.Unlink(job.Path) // or else a sweep does
	}
}
