// Package intent makes several changes happen together or not at all: the jobs of an atomic batch, a job
// and the records that its rules call for, or a copy and the end of the job that it replaces.
//
// The new job files are first moved to a staging directory. Then a commit record is written, and from
// that moment the intent will be carried out, by its maker or by whoever finds it left behind. Every
// step after the commit can be repeated. spec/extensions.md has the steps.
package intent

import (
	"context"
	"encoding/json"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// Log makes and finishes the intents of one queue. It is safe for many goroutines.
type Log struct {
	*queuedir.Dir
	rules   *rule.Set
	sharing sharing
}

// New touches nothing on disk.
func New(d *queuedir.Dir, rules *rule.Set) *Log {
	return &Log{Dir: d, rules: rules, sharing: sharing{turn: gate.New()}}
}

// intent is a commit record, and what it stands for.
type intent struct {
	// Nonce begins the names of its jobs in the staging directory.
	Nonce   string    `json:"nonce"`
	Paths   []string  `json:"paths,omitempty"` // that its jobs go to
	Leaving []leaving `json:"leaving,omitempty"`
	// Subjects are those of its jobs, which cannot be read from one that has been published. Release 1 writes none.
	Subjects []rule.Subject `json:"subjects"`

	lane    lane
	jobs    []rule.Job                     // those not yet published: each has its future name and its present path
	files   map[names.JobID]*executor.File // of the jobs that came unsynced
	syncs   []func() error                 // that files of jobs and drafts still need
	drafts  []draft                        // of the jobs' records. A leftover has none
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
	caller context.Context // for a wait that comes before the commit
	ctx    context.Context // what has begun under the locks runs to its end
	held   *rule.Locks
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
	return &Txn{l, ctx, context.WithoutCancel(ctx), held}, nil
}

// Close unlocks.
func (t *Txn) Close() { t.held.Close() }
