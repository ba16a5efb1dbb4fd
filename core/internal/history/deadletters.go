package history

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// A job that fails into a dead-letter queue leaves a forwarding note, so that whoever waits for it here
// learns of the failure. The note counts for as long as the other queue has the job.
const (
	forwardsDir = records.Dir + "/dead-letters"
	// benefitOfDoubt is how long a note counts if its queue cannot be opened.
	benefitOfDoubt = 7 * 24 * time.Hour
	// looks is how many listings must miss a job, since one can miss a job that is being renamed.
	looks = 3
)

type forward struct {
	ticket.Target
	Moved time.Time `json:"moved"`
}

// DeadLetter is a job that has failed into another queue. Package core documents the fields.
type DeadLetter struct {
	ID    names.JobID
	Queue string
}

func forwardPath(id names.JobID) names.Path { return names.Path{Dir: forwardsDir, File: id.String()} }

// NoteDeadLetter must come before the move. Unlike a history it is durable, or a power cut could turn a
// failure into an empty queue.
func NoteDeadLetter(d, to *queuedir.Dir, id names.JobID) error {
	root, err := filepath.Abs(to.Root)
	if err != nil {
		return err
	}
	note := forward{ticket.Target{Queue: to.Format.Queue, Root: []byte(root)}, d.Sys.Now()}
	if err := reserve.Spare(d.Disk); err != nil {
		return err
	}
	return reserve.Keep(records.Write(d.Records, forwardPath(id), note, 0))
}

// DeadLetters returns, in order, those of the jobs whose notes count. With no ids it looks at every note.
func DeadLetters(ctx context.Context, d *queuedir.Dir, ids ...names.JobID) (found []DeadLetter, err error) {
	if len(ids) == 0 {
		if ids, err = notedIDs(d); err != nil {
			return nil, err
		}
	}
	notes, err := readNotes(ctx, d, ids)
	if err != nil {
		return nil, err
	}
	stale, err := notForwarded(ctx, d, notes)
	for _, id := range ids {
		if note, noted := notes[id]; noted && !stale[id] {
			found = append(found, DeadLetter{id, string(note.Root)})
		}
	}
	return found, err
}

// PruneDeadLetters removes the notes of jobs that are in neither queue.
func PruneDeadLetters(ctx context.Context, d *queuedir.Dir) error {
	ids, err := notedIDs(d)
	if err != nil {
		return err
	}
	// Here first: a job that is about to be moved is then seen in one queue or the other.
	left, err := absent(ctx, d, ids)
	if err != nil {
		return err
	}
	notes, err := readNotes(ctx, d, slices.Collect(maps.Keys(left)))
	if err != nil {
		return err
	}
	stale, err := notForwarded(ctx, d, notes)
	for id := range stale {
		if err == nil {
			err = errs.IgnoreAbsent(d.Disk.Unlink(forwardPath(id)))
		}
	}
	return err
}

func notedIDs(d *queuedir.Dir) (ids []names.JobID, err error) {
	files, err := d.Records.Names(forwardsDir, 0)
	for _, file := range files {
		if id, err := names.ParseJobID(file); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}

func readNotes(ctx context.Context, d *queuedir.Dir, ids []names.JobID) (map[names.JobID]forward, error) {
	notes := map[names.JobID]forward{}
	for _, id := range ids {
		note, err := records.Read[forward](d.Records, forwardPath(id))
		if err == nil {
			notes[id] = note
		} else if !records.Unusable(err) {
			return nil, err
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return notes, nil
}

// notForwarded returns the jobs that are not where their notes say.
func notForwarded(ctx context.Context, d *queuedir.Dir, notes map[names.JobID]forward) (map[names.JobID]bool, error) {
	type place struct {
		queue names.QueueID
		root  string
	}
	byPlace := map[place][]names.JobID{}
	for id, note := range notes {
		at := place{note.Queue, string(note.Root)}
		byPlace[at] = append(byPlace[at], id)
	}
	stale := map[names.JobID]bool{}
	for _, ids := range byPlace {
		other, err := d.OpenTarget(notes[ids[0]].Target)
		if err != nil {
			for _, id := range ids {
				if errors.Is(err, errs.ErrNotQueue) || d.Sys.Now().Sub(notes[id].Moved) > benefitOfDoubt {
					stale[id] = true
				}
			}
			continue
		}
		gone, err := absent(ctx, other, ids)
		other.Close()
		if err != nil {
			return nil, err
		}
		maps.Copy(stale, gone)
	}
	return stale, nil
}

// absent returns those of the jobs that a queue does not have.
func absent(ctx context.Context, d *queuedir.Dir, ids []names.JobID) (map[names.JobID]bool, error) {
	byShard := map[names.Shard][]names.JobID{}
	for _, id := range ids {
		shard := d.Format.Shard(id)
		byShard[shard] = append(byShard[shard], id)
	}
	all := map[names.JobID]bool{}
	for shard, ids := range byShard {
		unseen, err := AbsentFromShard(ctx, d.Catalog, shard, ids)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, unseen)
	}
	return all, nil
}

// AbsentFromShard returns those of one shard's jobs that several listings have all missed.
func AbsentFromShard(
	ctx context.Context, jobs *catalog.Catalog, shard names.Shard, ids []names.JobID,
) (map[names.JobID]bool, error) {
	unseen := map[names.JobID]bool{}
	for _, id := range ids {
		unseen[id] = true
	}
	for look := 0; look < looks && len(unseen) > 0; look++ {
		for job, err := range jobs.WalkShard(ctx, shard) {
			if err != nil {
				return nil, err
			}
			delete(unseen, job.Name.ID)
			if len(unseen) == 0 {
				break
			}
		}
	}
	return unseen, nil
}
