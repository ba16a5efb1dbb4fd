package coord

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	// minPollGap is how soon, at best, a consumer notices an ack that did not free a waiting job.
	minPollGap = 100 * time.Millisecond
	// A consumer spends at most a hundredth of its time polling, or a tenth when it finds no job.
	routineShare, urgentShare = 100, 10
	// cheapPoll is a cost that is paid every time before a consumer says that there is no job.
	cheapPoll = 20 * time.Millisecond
)

// markerPath is durable before any job is parked for the condition, and goes after the last has left.
func markerPath(condition hash) names.Path { return names.Path{Dir: waitsDir, File: string(condition)} }

func (c *Coordinator) parkBucket(condition hash) string {
	return names.Delayed.Dir() + "/" + c.Format.DelayedBucket(condition.parkTime()).String()
}

// parkedFor returns the jobs that wait for a condition, in the order of delivery.
func (c *Coordinator) parkedFor(ctx context.Context, condition hash) ([]names.Path, error) {
	dirs, err := c.Catalog.ShardDirs(c.parkBucket(condition))
	if err != nil {
		return nil, err
	}
	var parked []names.Path
	notBefore := condition.parkTime()
	for _, dir := range dirs {
		for job, err := range c.Catalog.Scan(ctx, dir) {
			if err != nil {
				return nil, err
			} else if job.Name.NotBefore == notBefore {
				parked = append(parked, job.Path)
			}
		}
	}
	slices.SortFunc(parked, func(a, b names.Path) int { return strings.Compare(a.File, b.File) })
	return parked, nil
}

// openParked returns the job's header, closed, or nil if it is gone, corrupt, or waits for another.
func (c *Coordinator) openParked(path names.Path, condition hash) (*store.Object, error) {
	entry, err := c.Catalog.Parse(path)
	var o *store.Object
	if err == nil {
		o, err = c.Store.Open(entry)
	}
	if corrupt, quarantineErr := c.Store.Quarantine(err); corrupt {
		return nil, quarantineErr
	} else if err != nil {
		return nil, errs.IgnoreAbsent(err)
	}
	if o.Close(); TiesOf(o.Extension.Metadata).condition(o.Name.NotBefore) != condition {
		return nil, nil
	}
	return o, nil
}

// dropMarker ends the polling for a condition that no job waits for. The caller holds its lock.
func (c *Coordinator) dropMarker(ctx context.Context, condition hash) error {
	if parked, err := c.parkedFor(ctx, condition); err != nil || len(parked) > 0 {
		return err
	}
	shards, err := c.Catalog.ShardDirs(c.parkBucket(condition))
	// Whoever emptied them may have died before its barriers.
	var arrivals []string
	for _, dir := range shards {
		arrivals = append(arrivals, "ready/"+names.SplitPath(dir).File)
	}
	if err = cmp.Or(err, c.syncDirs(arrivals)); err == nil {
		err = c.syncDirs(slices.Clone(shards))
	}
	for _, dir := range append(shards, c.parkBucket(condition)) {
		if err == nil {
			_, err = c.Disk.RemoveDir(dir)
		}
	}
	if err != nil {
		return err
	}
	c.mu.Lock()
	delete(c.witnesses, condition)
	delete(c.lines, condition)
	c.mu.Unlock()
	return errs.IgnoreAbsent(c.Disk.Unlink(markerPath(condition)))
}

// Blocked sums up counts of parked jobs, given by their not-before times.
func (c *Coordinator) Blocked(parked map[uint64]int64) (byLimit, byGroup int64, err error) {
	if len(parked) == 0 {
		return 0, 0, nil
	}
	conditions, err := c.hashes(waitsDir, 0)
	for _, condition := range conditions {
		if n := parked[condition.parkTime()]; condition.kind() == limitKind {
			byLimit += n
		} else {
			byGroup += n
		}
	}
	return byLimit, byGroup, err
}

// PollDue reports whether it is time to Poll, and if so lets no other goroutine think that too. A
// consumer that has found no job is urgent.
func (c *Coordinator) PollDue(urgent bool) bool {
	now := c.Sys.Boottime()
	c.mu.Lock()
	defer c.mu.Unlock()
	gap := max(minPollGap, routineShare*c.pollCost)
	if urgent {
		gap = urgentShare * max(c.pollCost-cheapPoll, 0)
	}
	if c.polledAt != 0 && now-c.polledAt < gap {
		return false
	}
	c.polledAt = now
	return true
}

// PollGap returns how long an idle consumer may sleep.
func (c *Coordinator) PollGap() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return max(minPollGap, min(routineShare*c.pollCost, 5*time.Second))
}

// Poll finishes a leftover intent and frees every job whose condition holds, whoever made it hold.
// It returns their names. One failure does not stop the rest.
func (c *Coordinator) Poll(ctx context.Context) (freed []names.Path, err error) {
	err = c.Settle(ctx)
	start := c.Sys.Boottime()
	conditions, listErr := c.hashes(waitsDir, 0)
	var groups []hash
	for _, condition := range conditions {
		if condition.kind() == limitKind {
			paths, failure := c.fill(ctx, condition, true)
			freed, err = append(freed, paths...), cmp.Or(err, failure)
		} else if !c.stillBlocked(condition) {
			groups = append(groups, condition)
		}
	}
	if len(freed) == 0 { // or the time went on barriers, not on looking
		cost := c.Sys.Boottime() - start
		c.mu.Lock()
		c.pollCost = cost
		c.mu.Unlock()
	}
	if len(groups) > 0 {
		err = cmp.Or(err, c.locked(ctx, func(x *session) (err error) {
			for _, group := range groups {
				paths, failure := x.freeFollowers(group)
				freed, err = append(freed, paths...), cmp.Or(err, failure)
			}
			return err
		}))
	}
	return freed, cmp.Or(err, listErr)
}
