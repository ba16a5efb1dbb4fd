package order

import (
	"context"
	"encoding/binary"
	"iter"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const (
	// firstCapacity is for a caller that may want just one job, or one page.
	firstCapacity = 1 << 10
	// fullCapacity takes about 20 MiB, and spreads a scan of a million names over as many jobs.
	fullCapacity = 100_000
)

// deliveryKey orders by priority, then by time. An id that holds neither has priority 0 and the time
// of its file; ok is false if that file has gone.
func deliveryKey(d *queuedir.Dir, entry catalog.Entry, newestFirst bool) (k key, ok bool, err error) {
	id := entry.Name.ID
	if _, _, ordered := id.Order(); !ordered {
		info, err := d.Disk.Stat(entry.Path)
		if err != nil {
			return k, false, errs.IgnoreAbsent(err)
		}
		id = names.NewJobID(0, wall.Nanos(info.Modified)/1000, [5]byte(id[:]))
	}
	if newestFirst {
		const priorityBytes = 2
		for i := priorityBytes; i < len(id); i++ {
			id[i] = ^id[i]
		}
	}
	return key(id), true, nil
}

func timeKey(nanos uint64) (k key) {
	binary.BigEndian.PutUint64(k[:], nanos)
	return k
}

func (k key) time() uint64 { return binary.BigEndian.Uint64(k[:]) }

// frontKeys gives the jobs at the front keys that are lower than any id.
func frontKeys(d *queuedir.Dir, state names.State) (map[names.Path]key, error) {
	keys := map[names.Path]key{}
	if state != names.Ready {
		return keys, nil
	}
	current, err := d.Settings.Get()
	for i, path := range current.FrontJobs() {
		keys[path] = timeKey(uint64(i))
	}
	return keys, err
}

// Sorted yields the paths of one state's jobs in bounded memory: delayed ones by their due time, and
// the others in the order of delivery. With reverse it begins at the other end.
func Sorted(ctx context.Context, d *queuedir.Dir, state names.State, reverse bool) iter.Seq2[names.Path, error] {
	scan := func(offer func(item)) error {
		front, err := frontKeys(d, state)
		if err != nil {
			return err
		}
		for job, err := range d.Catalog.Walk(ctx, state) {
			k, ok := timeKey(job.Name.NotBefore), true
			if err == nil && state != names.Delayed {
				k, ok, err = deliveryKey(d, job.Entry, false)
			}
			if first, atFront := front[job.Path]; atFront {
				k = first
			}
			for i := 0; reverse && i < len(k); i++ {
				k[i] = ^k[i]
			}
			if err != nil {
				return err
			} else if ok {
				offer(item{k, job.Path})
			}
		}
		return nil
	}
	return func(yield func(names.Path, error) bool) {
		w := window{capacity: firstCapacity}
		for err := scan(w.add); ; err = w.refill(scan) {
			if err != nil {
				yield(names.Path{}, err)
				return
			}
			for it, ok := w.pop(); ok; it, ok = w.pop() {
				if !yield(it.path, nil) {
					return
				}
			}
			w.capacity = fullCapacity
			if !w.partial {
				return
			}
		}
	}
}
