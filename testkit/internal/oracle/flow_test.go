package oracle_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/testkit/internal/judge"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// flow holds two processes to what order keys, rates, expiry and keys until the claim promise. It reads the
// jobs' states from the disk, and itself keeps only what the disk does not say: who came when.
type flow struct {
	*rapid.T
	machine *simfs.Machine
	queues  [2]*core.Queue
	letters [2]*core.Queue // the dead-letter queue, as each process has it
	rate    core.Rate      // of the queue

	jobs    []*flowJob // that are neither acked nor removed, in the order of their puts
	leases  []heldLease
	claims  map[string][]time.Duration // by rate key, and under "" all of them
	elapsed time.Duration              // which setting the clock does not change
}

type flowJob struct {
	core.JobOptions
	id     core.JobID
	put    time.Time
	away   bool // in the dead-letter queue
	hasKey bool // it was the last to be put with its key
}

type heldLease struct {
	*core.Lease
	by int
}

var keyRate = core.Rate{Count: 2, Per: 3 * time.Second}

func newFlow(t *rapid.T) *flow {
	f := &flow{T: t, claims: map[string][]time.Duration{}}
	profile := rapid.SampledFrom([]simfs.Profile{simfs.Ordered, simfs.Weak}).Draw(t, "disk")
	f.machine = simfs.New(simfs.Config{Profile: profile})
	for _, dir := range []string{"/q", "/letters"} {
		q, err := core.Init(dir, &core.InitOptions{System: f.machine.Start(), Shards: 2})
		f.check(err)
		f.check(q.Close())
	}
	f.open(0)
	f.open(1)
	f.rate = rapid.SampledFrom([]core.Rate{{}, {}, {Count: 3, Per: 2 * time.Second}}).Draw(t, "rate")
	f.check(f.queues[0].Configure(context.Background(), func(c *core.Config) { c.Rate = f.rate }))
	return f
}

func (f *flow) check(err error) {
	if err != nil {
		f.Helper()
		f.Fatal(err)
	}
}

// open starts a process anew. The leases of the one before are left to run out.
func (f *flow) open(i int) {
	options := &core.OpenOptions{System: f.machine.Start()}
	var err, lettersErr error
	f.queues[i], err = core.Open("/q", options)
	f.letters[i], lettersErr = core.Open("/letters", options)
	f.check(errors.Join(err, lettersErr))
	f.leases = slices.DeleteFunc(f.leases, func(l heldLease) bool { return l.by == i })
}

func (f *flow) process() int { return rapid.IntRange(0, 1).Draw(f.T, "process") }

func (f *flow) pass(d time.Duration) {
	f.machine.Advance(d)
	f.elapsed += d
}

func (f *flow) now() time.Time {
	now, err := f.queues[0].Now()
	f.check(err)
	return now
}

func (f *flow) files() map[core.JobID]judge.File {
	disk, err := judge.Survey(f.machine.Start(), "/q")
	f.check(err)
	byID := map[core.JobID]judge.File{}
	for _, file := range disk.Files {
		if file.Generation >= byID[file.ID].Generation {
			byID[file.ID] = file
		}
	}
	return byID
}

func (f *flow) find(id core.JobID) *flowJob {
	i := slices.IndexFunc(f.jobs, func(job *flowJob) bool { return job.id == id })
	if i < 0 {
		f.Fatalf("job %s was acked, removed or never put", id)
	}
	return f.jobs[i]
}

func (f *flow) forget(id core.JobID) {
	f.jobs = slices.DeleteFunc(f.jobs, func(job *flowJob) bool { return job.id == id })
}

func (f *flow) isFirst(job *flowJob) bool {
	first := slices.IndexFunc(f.jobs, func(other *flowJob) bool { return other.OrderKey == job.OrderKey })
	return job.OrderKey == "" || f.jobs[first] == job
}

func (f *flow) drawOptions() (o core.JobOptions) {
	oneIn := func(n int, label string) bool { return rapid.Uint32().Draw(f.T, label)%uint32(n) == 1 }
	o.MaxAttempts, o.Priority = 2, rapid.Int16Range(-1, 1).Draw(f.T, "priority")
	o.OrderKey = rapid.SampledFrom([]string{"a", "a", "b", ""}).Draw(f.T, "order key")
	if oneIn(3, "rated") {
		o.RateKey, o.Rate = "host", keyRate
	}
	if oneIn(4, "expires") {
		o.Expire = 4 * time.Second
	}
	if oneIn(5, "delayed") {
		o.Delay = 2 * time.Second
	}
	if oneIn(5, "limited") {
		o.LimitKey = "limit"
	}
	if oneIn(5, "member") {
		o.Group = "group"
	}
	return o
}

func (f *flow) put() {
	q := f.queues[f.process()]
	batch := rapid.SampledFrom([]func() *core.Batch{q.Batch, q.Atomic}).Draw(f.T, "batch")()
	var added []*flowJob
	for range rapid.IntRange(1, 3).Draw(f.T, "jobs") {
		job := &flowJob{JobOptions: f.drawOptions(), put: f.now()}
		_, err := batch.Enqueue(context.Background(), nil, &job.JobOptions)
		f.check(err)
		added = append(added, job)
	}
	results, err := batch.Commit()
	f.check(err)
	for i, job := range added {
		job.id = results[i].ID
	}
	f.jobs = append(f.jobs, added...)
	f.pass(time.Millisecond)
}

// putKeyed must be dropped if and only if the last job with the key has yet to start.
func (f *flow) putKeyed() {
	job := &flowJob{JobOptions: f.drawOptions(), put: f.now(), hasKey: true}
	job.Key, job.KeyUntil = "key", core.KeyUntilLeased
	var holder judge.File
	if i := slices.IndexFunc(f.jobs, func(job *flowJob) bool { return job.hasKey }); i >= 0 {
		holder = f.files()[f.jobs[i].id]
	}
	held := holder.Attempt == 0 && (holder.State == core.Ready || holder.State == core.Delayed)
	var err error
	job.id, err = f.queues[f.process()].Enqueue(context.Background(), nil, &job.JobOptions)
	f.check(err)
	if held != (job.id == holder.ID) {
		f.Fatalf("a put gave %s, with the key's last job at %q", job.id, holder.Path)
	}
	if !held {
		for _, other := range f.jobs {
			other.hasKey = false
		}
		f.jobs = append(f.jobs, job)
	}
	f.pass(time.Millisecond)
}

func (f *flow) claim(by int) (claimed bool) {
	lease, err := f.queues[by].TryLease(context.Background(), 5*time.Second)
	if errors.Is(err, core.ErrEmpty) {
		return false
	}
	f.check(err)
	job := f.find(lease.Job().ID)
	if !f.isFirst(job) {
		f.Fatalf("job %s was claimed before its turn", job.id)
	}
	if job.Expire > 0 && lease.Job().Attempt == 1 && f.now().Sub(job.put) >= job.Expire {
		f.Fatalf("job %s was started after it had expired", job.id)
	}
	f.count("", f.rate)
	if job.RateKey != "" {
		f.count(job.RateKey, job.Rate)
	}
	f.leases = append(f.leases, heldLease{lease, by})
	return true
}

func (f *flow) count(key string, rate core.Rate) {
	claims := append(f.claims[key], f.elapsed)
	if n := len(claims); rate.Count > 0 && n > rate.Count && f.elapsed-claims[n-1-rate.Count] <= rate.Per {
		f.Fatalf("the claims of %q at %v exceed %v", key, claims, rate)
	}
	f.claims[key] = claims
}

// claimAll must leave no job that nothing holds back.
func (f *flow) claimAll() {
	for by := f.process(); f.claim(by) || f.claim(by); { //nolint:staticcheck // a call can wake a job for the next
	}
	files := f.files()
	for _, job := range f.jobs {
		file := files[job.id]
		free := f.isFirst(job) && job.RateKey == "" && job.LimitKey == "" && f.rate.Count == 0
		if free && (file.State == core.Ready || file.Parked()) {
			f.Fatalf("nothing holds back %s", file.Path)
		}
	}
}

func (f *flow) settle(how string) {
	if len(f.leases) == 0 {
		return
	}
	i := rapid.IntRange(0, len(f.leases)-1).Draw(f.T, "lease")
	lease := f.leases[i]
	f.leases = slices.Delete(f.leases, i, i+1)
	id := lease.Job().ID
	var err error
	switch how {
	case "ack":
		if err = lease.Ack(); err == nil {
			f.forget(id)
		}
	case "retry":
		err = lease.RetryAfter(time.Second)
	case "snooze":
		err = lease.Snooze(time.Second)
	case "bury":
		err = lease.Bury(core.ConsumerRejected)
	case "dead letter":
		if err = lease.Move(f.letters[lease.by]); err == nil {
			f.find(id).away = true
		}
	}
	if !errors.Is(err, core.ErrLeaseLost) {
		f.check(err)
	}
}

// operate does what an operator may do with a job in its present state.
func (f *flow) operate(job *flowJob, remove bool) {
	ctx, by := context.Background(), f.process()
	switch state := f.files()[job.id].State; {
	case state == core.Leased:
	case job.away && !remove:
		f.check(f.letters[by].Move(ctx, job.id, f.queues[by]))
		job.away = false
	case remove:
		if err := f.queues[by].Remove(ctx, job.id); !job.away || job.OrderKey != "" {
			f.check(err)
		}
		f.forget(job.id)
	case state == core.Dead && job.Key != "": // whether its copy has the key is for the roster
		f.operate(job, true)
	case state == core.Dead:
		var err error
		job.put = f.now()
		job.id, err = f.queues[by].Requeue(ctx, job.id, nil)
		f.check(err)
	}
}

func (f *flow) operateOnAny(remove bool) {
	if len(f.jobs) > 0 {
		f.operate(f.jobs[rapid.IntRange(0, len(f.jobs)-1).Draw(f.T, "job")], remove)
	}
}

// drain requires that every job runs in the end, with an operator to bring back those that fail.
func (f *flow) drain() {
	f.check(judge.Recover(context.Background(), f.queues[0]))
	for round := 0; len(f.jobs) > 0; round++ {
		if round > 500 {
			f.Fatalf("%d jobs never run: %v", len(f.jobs), f.files())
		}
		files := f.files()
		for _, job := range slices.Clone(f.jobs) {
			if job.away || files[job.id].State == core.Dead {
				f.operate(job, false)
			}
		}
		for f.claim(round%2) || len(f.leases) > 0 {
			f.settle("ack")
		}
		f.pass(time.Second)
	}
	_, err := core.Fsck(context.Background(), "/q", &core.FsckOptions{
		Deep: true, System: f.machine.Start(), Found: func(found core.Finding) { f.Errorf("fsck: %+v", found) },
	})
	f.check(err)
}

func flowKeepsItsPromises(t *rapid.T) {
	f := newFlow(t)
	actions := map[string]func(*rapid.T){
		"keyed put": func(*rapid.T) { f.putKeyed() },
		"claim all": func(*rapid.T) { f.claimAll() },
		"requeue":   func(*rapid.T) { f.operateOnAny(false) },
		"remove":    func(*rapid.T) { f.operateOnAny(true) },
		"recover":   func(*rapid.T) { f.check(judge.Recover(context.Background(), f.queues[f.process()])) },
		"restart":   func(*rapid.T) { f.open(f.process()) },
		"clock back": func(*rapid.T) {
			f.machine.SetWall(f.machine.Now().Add(-3 * time.Second))
		},
		"power cut": func(t *rapid.T) {
			before := f.machine.Now()
			f.machine.PowerCut(rapid.Uint64().Draw(t, "seed"))
			f.machine.SetWall(before) // or the reboot would outlast every window
			f.open(0)
			f.open(1)
			f.check(judge.Recover(context.Background(), f.queues[0])) // so that each job has one name
		},
	}
	for i := range 3 {
		actions[fmt.Sprint(i, " put")] = func(*rapid.T) { f.put() }
		actions[fmt.Sprint(i, " claim")] = func(*rapid.T) { f.claim(f.process()) }
		actions[fmt.Sprint(i, " ack")] = func(*rapid.T) { f.settle("ack") }
		actions[fmt.Sprint(i, " wait")] = func(*rapid.T) { f.pass(300 * time.Millisecond << i) }
	}
	for _, how := range []string{"retry", "snooze", "bury", "dead letter"} {
		actions[how] = func(*rapid.T) { f.settle(how) }
	}
	t.Repeat(actions)
	f.drain()
}

func TestOrderRatesAndExpiryKeepTheirPromises(t *testing.T) {
	for seed := range soak.Seeds(t, 1, 1) {
		configure(t, seed)
		if testing.Short() {
			setFlag(t, "rapid.checks", 15)
		}
		rapid.Check(t, func(t *rapid.T) { rapid.SyncTest(t, flowKeepsItsPromises) })
	}
}
