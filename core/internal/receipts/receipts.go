// Package receipts compacts receipts, and deletes them by age, number and size. spec/housekeeping.md
// has the rules.
package receipts

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// The limits of a queue that sets none.
const (
	DefaultRetention = 7 * 24 * time.Hour
	DefaultMaxCount  = 100_000
	DefaultMaxBytes  = 1 << 30
)

const (
	// grace is how long a receipt is left alone, in ns, since repeated acks and waits read it.
	grace = uint64(time.Minute)
	// deletesPerBarrier keeps the time between two looks at the budget short.
	deletesPerBarrier = 256
)

// isDraft matches by hand, since linking package regexp slows the start of every program.
func isDraft(name string) bool {
	rest, prefixed := strings.CutPrefix(name, ".compact-")
	digits, suffixed := strings.CutSuffix(rest, ".tmp")
	return prefixed && suffixed && len(digits) == 32 && strings.Trim(digits, "0123456789abcdef") == ""
}

type receipt struct {
	catalog.Entry
	acked uint64 // Unix ns; this and size are set by stat
	size  int64
}

// put is the time in the receipt's id, if it has one.
func (r receipt) put() uint64 {
	if _, micro, ordered := r.Name.ID.Order(); ordered {
		return micro * 1000
	}
	return 0
}

// snapshot is a queue's receipts at one moment.
type snapshot struct {
	*queuedir.Dir
	ctx        context.Context
	rules      *rule.Set
	now, floor uint64
	forgotten  uint64 // a time that is known to be durably recorded
}

func (s *snapshot) bucketEnd(bucket names.Bucket) uint64 {
	return (uint64(bucket) + 1) * s.Format.TerminalWidth
}

func (s *snapshot) young(acked uint64) bool { return acked+grace > s.now }

func bucketDirOf(dir string) string { return names.SplitPath(dir).Dir }

// list returns one directory's receipts in no order, and what compactors have left there.
func (s *snapshot) list(dir string) (found []receipt, drafts []string, err error) {
	bucket := catalog.BucketOf(bucketDirOf(dir))
	for entry, err := range s.Disk.List(dir) {
		if err != nil {
			return nil, nil, err
		} else if entry.Type != 0 {
			continue
		}
		if name, ok := names.ParseFile(entry.Name); ok && name.State == names.Receipt {
			name.Bucket = bucket
			found = append(found, receipt{Entry: catalog.Entry{Name: name, Path: names.Path{Dir: dir, File: entry.Name}}})
		} else if isDraft(entry.Name) {
			drafts = append(drafts, entry.Name)
		}
	}
	return found, drafts, nil
}

// stat fills in times and sizes, and drops the receipts that are gone.
func (s *snapshot) stat(listed []receipt) ([]receipt, error) {
	found := listed[:0]
	for _, r := range listed {
		info, err := s.Disk.Stat(r.Path)
		if errs.Absent(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		// A copy or a compaction renews the change time, but cannot move a receipt out of its bucket.
		r.acked, r.size = min(wall.Nanos(info.Changed), s.bucketEnd(r.Name.Bucket)), info.Size
		if r.acked > s.now+grace && r.acked > wall.Nanos(s.Sys.Now())+grace {
			r.acked = 0 // the clock has been set back since, and waiting for it could take years
		}
		found = append(found, r)
	}
	return found, nil
}

func oldestFirst(a, b receipt) int {
	return cmp.Or(cmp.Compare(a.acked, b.acked), strings.Compare(a.Path.File, b.Path.File))
}

// releasable returns those that no rule needs any more.
func (s *snapshot) releasable(receipts []receipt) ([]catalog.Entry, error) {
	entries := make([]catalog.Entry, len(receipts))
	for i, r := range receipts {
		entries[i] = r.Entry
	}
	free, err := s.rules.Retire(entries)
	if errors.Is(err, errs.ErrNoSpace) {
		return free, nil // deleting those makes room for the rest
	}
	return free, err
}

// forget records that jobs put up to a time may be gone. On a full disk it draws on the reserve.
func (s *snapshot) forget(upTo uint64) error {
	if s.forgotten >= upTo {
		return nil
	}
	err := s.Records.Forget(s.ctx, upTo, func() bool { return reserve.Spend(s.Disk) })
	if err == nil {
		s.forgotten = upTo
	}
	return err
}

// covering returns a time to forget. Only a delayed job's id can be far ahead of the floor, and any
// time at all covers that.
func (s *snapshot) covering(r receipt) uint64 { return max(min(r.put(), s.floor+grace), 1) }

// remove durably deletes receipts of one directory, all acked up to a time, and returns how many.
func (s *snapshot) remove(receipts []receipt, upTo uint64) (int, error) {
	free, err := s.releasable(receipts)
	if err != nil || len(free) == 0 {
		return 0, err
	}
	for _, r := range receipts {
		upTo = max(upTo, s.covering(r))
	}
	if err := s.forget(upTo); err != nil {
		return 0, err
	}
	dir, files, jobs := free[0].Path.Dir, make([]string, len(free)), make([]names.Name, len(free))
	for i, entry := range free {
		files[i], jobs[i] = entry.Path.File, entry.Name
	}
	if err := s.finishAcks(dir); err != nil {
		return 0, err
	}
	if err := s.Disk.Erase(dir, files...); err != nil {
		for _, entry := range free { // a later barrier would write nothing, and their results would be swept
			_ = s.Disk.StabilizeAbsence(entry.Path)
		}
		return 0, err
	}
	attachments.Erase(s.Dir, jobs...)
	return len(files), nil
}

// finishAcks finishes the barriers of acks whose process died, or a crash could bring their leases back.
func (s *snapshot) finishAcks(dir string) error {
	if err := s.Disk.SyncIfPresent(dir); err != nil {
		return err
	}
	return errs.IgnoreAbsent(s.Disk.SyncDir(catalog.ReadyDirOf(dir)))
}

// prune removes a shard or bucket directory if it is empty and nobody will write to it again.
func (s *snapshot) prune(dir, bucketDir string) error {
	if s.bucketEnd(catalog.BucketOf(bucketDir))+grace > s.floor {
		return nil
	}
	_, err := s.Disk.RemoveDir(dir)
	return err
}
