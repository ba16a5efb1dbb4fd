package order

import (
	"context"
	"math"
	"time"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

const (
	// hintedJobs is how many names a hint holds, over all shards.
	hintedJobs = 256
	// worthAHint is how many names a new hint must spare the next reader.
	worthAHint = 4096
	// A directory's time moves in ticks, or on old filesystems in seconds. A change within the same
	// tick as the last would not show, so a summary is kept only for a directory that is older.
	fineTick, coarseTick = 20 * time.Millisecond, 2 * time.Second
)

// HintPath holds a summary of each shard, so that a command which takes one job from a large queue
// lists only the shards that have changed. Nobody has to maintain it, and it may be deleted at any time.
var HintPath = names.Path{Dir: records.Dir, File: "hint"}

type hint struct {
	Boot   names.BootID       `json:"boot"`
	Shards map[string]summary `json:"shards"`
}

// summary is true for as long as its directory has the same change time, and no lease in it has run out.
type summary struct {
	Changed int64    `json:"changed_ns"`
	Expires uint64   `json:"expires_ns"` // on the boot clock
	First   []string `json:"first"`      // ready jobs, in order
	More    bool     `json:"more"`
}

func (v *View) loadHint() hint {
	h, err := records.Read[hint](v.Records, HintPath)
	if err != nil || h.Boot != v.Boot || h.Shards == nil {
		return hint{v.Boot, map[string]summary{}}
	}
	return h
}

// scanWithHint is scanReady for a view that will not wait: it leaves out the leases that have time left.
func (v *View) scanWithHint(ctx context.Context) error {
	dirs, err := v.Catalog.Dirs(names.Leased)
	if err != nil {
		return err
	}
	h, begun := v.loadHint(), v.Sys.Now()
	listed := map[string]*listing{}
	for _, dir := range dirs {
		if known, ok := h.Shards[dir]; ok && v.stillTrue(dir, known) {
			err = v.noteSummary(dir, known)
		} else {
			listed[dir], err = v.list(ctx, dir)
		}
		if err != nil {
			return err
		}
	}
	v.renewHint(h, dirs, listed, begun)
	return nil
}

func (v *View) stillTrue(dir string, s summary) bool {
	info, err := v.Disk.Stat(names.SplitPath(dir))
	return err == nil && info.Changed.UnixNano() == s.Changed && uint64(v.Sys.Boottime()) < s.Expires
}

func (v *View) noteSummary(dir string, s summary) error {
	var last item
	for _, file := range s.First {
		name, ok := names.ParseFile(file)
		if !ok {
			continue
		}
		err := v.noteJob(catalog.Entry{Name: name, Path: names.Path{Dir: dir, File: file}}, func(it item) {
			v.ready.add(it)
			last = it
		})
		if err != nil {
			return err
		}
	}
	if s.More {
		v.ready.endAt(last)
	}
	return nil
}

// listing is what one directory held.
type listing struct {
	first   window
	names   int
	expires uint64
}

func (v *View) list(ctx context.Context, dir string) (*listing, error) {
	l := &listing{first: window{capacity: max(hintedJobs/int(v.Format.Shards), 1)}, expires: math.MaxUint64}
	offer := func(it item) {
		v.ready.add(it)
		l.first.add(it)
	}
	for job, err := range v.Catalog.Scan(ctx, dir) {
		if err == nil {
			err = v.noteJob(job.Entry, offer)
		}
		if err != nil {
			return nil, err
		}
		l.names++
		if w, k := v.timed(job.Name); w == &v.leased {
			l.expires = min(l.expires, k.time())
		}
	}
	return l, nil
}

func (v *View) renewHint(h hint, dirs []string, listed map[string]*listing, begun time.Time) {
	total, spared := 0, 0
	for _, l := range listed {
		total += l.names
	}
	for _, dir := range dirs {
		l := listed[dir]
		if l == nil || total < worthAHint {
			continue
		}
		info, err := v.Disk.Stat(names.SplitPath(dir))
		tick := fineTick
		if info.Changed.Nanosecond() == 0 {
			tick = coarseTick
		}
		if err != nil || begun.Sub(info.Changed) < tick {
			continue
		}
		s := summary{Changed: info.Changed.UnixNano(), Expires: l.expires, More: l.first.partial}
		for it, ok := l.first.pop(); ok; it, ok = l.first.pop() {
			s.First = append(s.First, it.path.File)
		}
		h.Shards[dir], spared = s, spared+l.names
	}
	if spared >= worthAHint {
		_ = records.Write(v.Records, HintPath, h, executor.Advisory) // without it the next command merely lists more
	}
}
