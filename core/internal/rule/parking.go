package rule

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// WaitsDir has an empty marker for each subject that jobs are parked for.
const WaitsDir = records.Dir + "/waits"

// Parking keeps the jobs that wait for a subject out of every consumer's way. A parked job is an ordinary
// delayed one, whose time is centuries away and follows from its subject. The subject's marker is durable
// before any job is parked for it, and goes after the last has left.
type Parking struct {
	*queuedir.Dir

	mu     sync.Mutex
	missed map[Subject]bool // whose jobs an event could not wake
}

// NewParking touches nothing on disk.
func NewParking(d *queuedir.Dir) *Parking { return &Parking{Dir: d, missed: map[Subject]bool{}} }

// Marker returns the path of a subject's marker.
func Marker(subject Subject) names.Path { return names.Path{Dir: WaitsDir, File: string(subject)} }

// Marked reports whether any job may be parked for the subject.
func (p *Parking) Marked(subject Subject) (bool, error) { return p.Disk.Exists(Marker(subject)) }

// Mark makes sure, durably, that consumers will poll for the subject. The caller holds its lock.
func (p *Parking) Mark(ctx context.Context, subject Subject) error {
	marked, err := p.Marked(subject)
	if err == nil && !marked {
		err = p.Records.WriteAll(records.File{Path: Marker(subject)})
	}
	if err == nil {
		err = Announce(ctx, p.Dir)
	}
	if err != nil {
		return err
	}
	return p.Disk.SyncDirs(records.Dir, WaitsDir)
}

// Announce tells every user of the queue that rules have records here. The next barrier on ext/ makes
// that durable, if it rests on another's write.
func Announce(ctx context.Context, d *queuedir.Dir) error {
	if current, err := d.Settings.Get(); err != nil || current.Coordinated {
		return err
	}
	return d.Settings.Update(ctx, func(s *settings.Settings) error {
		s.Coordinated = true
		return nil
	})
}

// Park parks ready jobs for a subject that is marked, at no cost in attempts. It passes over those that
// have moved on.
func (p *Parking) Park(ctx context.Context, subject Subject, jobs []catalog.Entry) (parked []*store.Change, err error) {
	bulk := p.Store.NewBulk()
	for i := 0; i < len(jobs) && err == nil; i++ {
		t := ticket.Transition{Operation: ticket.Defer, From: jobs[i].Name, To: ticket.Next(jobs[i].Name, names.Delayed)}
		t.To.NotBefore = subject.ParkTime()
		err = errs.IgnoreAbsent(bulk.Begin(ctx, jobs[i].Path, t))
	}
	parked, barrierErr := bulk.Commit()
	return parked, cmp.Or(err, barrierErr)
}

func (p *Parking) bucket(subject Subject) string {
	return names.Delayed.Dir() + "/" + p.Format.DelayedBucket(subject.ParkTime()).String()
}

// List returns the jobs that are parked for a subject, in the order of delivery.
func (p *Parking) List(ctx context.Context, subject Subject) ([]names.Path, error) {
	dirs, err := p.Catalog.ShardDirs(p.bucket(subject))
	if err != nil {
		return nil, err
	}
	return p.listIn(ctx, subject, dirs...)
}

// Find returns the name of a job, if it is parked for the subject.
func (p *Parking) Find(ctx context.Context, subject Subject, id names.JobID) (names.Path, bool, error) {
	parked, err := p.listIn(ctx, subject, p.bucket(subject)+"/"+p.Format.Shard(id).String())
	prefix := id.String()
	for _, path := range parked {
		if strings.HasPrefix(path.File, prefix) {
			return names.Path{Dir: path.Dir, File: strings.Clone(path.File)}, true, nil
		}
	}
	return names.Path{}, false, err
}

func (p *Parking) listIn(ctx context.Context, subject Subject, dirs ...string) (parked []names.Path, err error) {
	notBefore := subject.ParkTime()
	for _, dir := range dirs {
		for job, err := range p.Catalog.Scan(ctx, dir) {
			if err != nil {
				return nil, err
			}
			if job.Name.NotBefore == notBefore {
				parked = append(parked, job.Path)
			}
		}
	}
	slices.SortFunc(parked, func(a, b names.Path) int { return strings.Compare(a.File, b.File) })
	return parked, nil
}

// Read returns a parked job. One that proves corrupt is quarantined, and the error is then ENOENT too.
func (p *Parking) Read(path names.Path) (job Job, err error) {
	entry, err := p.Catalog.Parse(path)
	if err == nil {
		job, err = p.Store.ReadHeader(entry)
	}
	if corrupt, quarantineErr := p.Store.Quarantine(err); corrupt {
		return nil, cmp.Or(quarantineErr, error(syscall.ENOENT))
	}
	return job, err
}

// Unmark ends the polling for a subject if no job is parked for it. The caller holds its lock.
func (p *Parking) Unmark(ctx context.Context, subject Subject) error {
	shards, err := p.Catalog.ShardDirs(p.bucket(subject))
	if err != nil {
		return err
	}
	if parked, err := p.listIn(ctx, subject, shards...); err != nil || len(parked) > 0 {
		return err
	}
	// Whoever emptied them may not have reached its barriers.
	var arrivals []string
	for _, dir := range shards {
		arrivals = append(arrivals, catalog.ReadyDirOf(dir))
	}
	if err := p.Disk.SyncDirs(arrivals...); err != nil {
		return err
	}
	if err := p.Disk.SyncDirs(shards...); err != nil {
		return err
	}
	for _, dir := range append(shards, p.bucket(subject)) {
		if _, err := p.Disk.RemoveDir(dir); err != nil {
			return err
		}
	}
	// A listing can miss a job that is being stabilized, but its directory has then stayed.
	if parked, err := p.List(ctx, subject); err != nil || len(parked) > 0 {
		return err
	}
	return errs.IgnoreAbsent(p.Disk.Unlink(Marker(subject)))
}

// miss has this handle's next poll begin with a subject whose jobs an event could not wake.
func (p *Parking) miss(subject Subject) {
	const most = 1 << 16 // the others wait for their turn
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.missed) < most {
		p.missed[subject] = true
	}
}

func (p *Parking) takeMissed() []Subject {
	p.mu.Lock()
	defer p.mu.Unlock()
	missed := slices.Sorted(maps.Keys(p.missed))
	clear(p.missed)
	return missed
}

// CountByKind sums up counts of parked jobs, which are given by their not-before times.
func (p *Parking) CountByKind(parked map[uint64]int64) (map[Kind]int64, error) {
	counts := map[Kind]int64{}
	if len(parked) == 0 {
		return counts, nil
	}
	subjects, err := ListSubjects(p.Records, WaitsDir, 0)
	for _, subject := range subjects {
		counts[subject.Kind()] += parked[subject.ParkTime()]
	}
	return counts, err
}
