// Package coord lets jobs depend on each other with no broker: idempotency keys, groups, concurrency
// limits and atomic batches. spec/extensions.md describes its files and why they survive a crash.
package coord

import (
	"cmp"
	"context"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

const (
	keysDir   = records.Dir + "/keys"
	groupsDir = records.Dir + "/groups"
	limitsDir = records.Dir + "/limits"
	waitsDir  = records.Dir + "/waits"
)

// Coordinator is safe for many goroutines.
type Coordinator struct {
	*queuedir.Dir
	turn gate.Gate // lines this handle's goroutines up for the intent lock, which is not fair

	mu        sync.Mutex
	witnesses map[hash]witness
	lines     map[hash]*line
	polledAt  time.Duration // on the boot clock; 0 before the first poll
	pollCost  time.Duration
}

// New touches nothing on disk.
func New(d *queuedir.Dir) *Coordinator {
	return &Coordinator{Dir: d, turn: gate.New(), witnesses: map[hash]witness{}, lines: map[hash]*line{}}
}

// session is the right to change keys and groups: the intent lock, with no intent unfinished.
type session struct {
	*Coordinator
	ctx     context.Context
	locator *catalog.Locator
	synced  map[string]int // directories of receipts, and how many censuses their barrier came after
}

func (c *Coordinator) locked(ctx context.Context, do func(*session) error) error {
	if err := c.Store.MergeOncePerBoot(ctx); err != nil {
		return err
	}
	if err := c.turn.Enter(ctx); err != nil {
		return err
	}
	defer c.turn.Leave()
	lock, err := c.Records.Lock(ctx, records.IntentLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	// What has begun under the lock runs to its end.
	x := &session{c, context.WithoutCancel(ctx), c.Catalog.NewLocator(), map[string]int{}}
	defer func() { x.locator.Close() }()
	if err := x.finishLeftover(); err != nil {
		return err
	}
	return do(x)
}

// lookAfresh drops what the locator knows, after jobs have come or gone.
func (x *session) lookAfresh() {
	x.locator.Close()
	x.locator = x.Catalog.NewLocator()
	clear(x.synced)
}

// Settle finishes an intent that another has committed and left.
func (c *Coordinator) Settle(ctx context.Context) error {
	if left, err := c.Disk.Exists(commitPath); !left {
		return err
	}
	return c.locked(ctx, func(*session) error { return nil })
}

// announce tells consumers that there is something to poll for. The next barrier on ext/ makes that
// durable, if it rests on another's write.
func (c *Coordinator) announce(ctx context.Context) error {
	return c.Settings.Update(ctx, func(current *settings.Settings) error {
		current.Coordinated = true
		return nil
	})
}

// list returns, sorted, the names of one type in a directory.
func (c *Coordinator) list(dir string, kind fs.FileMode) ([]string, error) {
	var found []string
	for entry, err := range c.Disk.List(dir) {
		if err != nil {
			return nil, err
		} else if entry.Type == kind {
			found = append(found, entry.Name)
		}
	}
	slices.SortFunc(found, strings.Compare)
	return found, nil
}

// hashes is list, without the strays.
func (c *Coordinator) hashes(dir string, kind fs.FileMode) ([]hash, error) {
	all, err := c.list(dir, kind)
	var found []hash
	for _, name := range all {
		if h, ok := parseHash(name); ok {
			found = append(found, h)
		}
	}
	return found, err
}

// syncDirs runs a barrier for each of the directories that exist, once.
func (c *Coordinator) syncDirs(dirs []string) error {
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	return c.parallel(len(dirs), func(i int) error { return c.Disk.SyncIfPresent(dirs[i]) })
}

func (c *Coordinator) parallel(n int, do func(i int) error) error {
	failures := make([]error, n)
	c.Sys.Parallel(n, func(i int) { failures[i] = do(i) })
	return cmp.Or(failures...)
}

// record is a small file that a job's ties call for.
type record struct {
	path names.Path
	data []byte
}

// write replaces even a record that is there, since its barrier may have failed.
func (c *Coordinator) write(files []record) error {
	return once(func() error {
		return c.parallel(len(files), func(i int) error { return c.Disk.WriteFile(files[i].path, files[i].data, 0) })
	})
}

func (c *Coordinator) inBulk(n int, begin func(i int) (*store.Change, error), done func(*store.Change)) (err error) {
	bulk := c.Store.NewBulk()
	for i := 0; i < n && err == nil; i++ {
		var change *store.Change
		if change, err = begin(i); change != nil {
			bulk.Add(change)
		}
	}
	changes, failure := bulk.Commit()
	for i := 0; i < len(changes) && done != nil; i++ {
		done(changes[i])
	}
	return cmp.Or(err, failure)
}

func once(do func() error) error { return do() }
