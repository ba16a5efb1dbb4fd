package core_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// A patient is a queue with one ready job, to be damaged.
type patient struct {
	*testing.T
	q   *core.Queue
	dir string
	job string // the job's path
}

func newPatient(t *testing.T) patient {
	p := patient{T: t, dir: t.TempDir()}
	var err error
	p.q, err = core.Init(p.dir, &core.InitOptions{Shards: 2, Volatile: true, AllowUnsupportedFS: true})
	p.ok(err)
	t.Cleanup(func() { p.q.Close() })
	id, err := p.q.Enqueue(t.Context(), []byte("payload"), nil)
	p.ok(err)
	job, err := p.q.Inspect(t.Context(), id)
	p.ok(err)
	p.job = p.path(job.Path)
	return p
}

func (p patient) ok(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p patient) path(relative string) string { return filepath.Join(p.dir, relative) }

func (p patient) read(path string) []byte {
	data, err := os.ReadFile(path)
	p.ok(err)
	return data
}

// edit changes the job's bytes.
func (p patient) edit(change func([]byte) []byte) {
	p.ok(os.WriteFile(p.job, change(p.read(p.job)), 0o600))
}

func (p patient) finishJob() {
	lease, err := p.q.TryLease(p.Context(), 0)
	p.ok(err)
	p.ok(lease.Ack())
}

// expect checks the queue, and demands findings of exactly these kinds.
func (p patient) expect(options core.FsckOptions, kinds ...string) core.FsckReport {
	p.Helper()
	var found []core.Finding
	options.Found = func(f core.Finding) { found = append(found, f) }
	report, err := core.Fsck(p.Context(), p.dir, &options)
	p.ok(err)
	if !slices.EqualFunc(found, kinds, func(f core.Finding, kind string) bool { return f.Kind == kind }) {
		p.Fatalf("found %+v, want %q", found, kinds)
	}
	return report
}

func TestCheckFindsAndRepairs(t *testing.T) {
	for _, test := range []struct {
		name, kind  string
		damage      func(patient)
		quarantined int64
	}{
		{"header", "envelope_corrupt", func(p patient) { p.edit(func(b []byte) []byte { b[60] ^= 1; return b }) }, 1},
		{"empty file", "envelope_corrupt", func(p patient) { p.edit(func([]byte) []byte { return nil }) }, 1},
		{"payload", "payload_corrupt", func(p patient) { p.edit(func(b []byte) []byte { b[len(b)-1] ^= 1; return b }) }, 1},
		{"trailing byte", "payload_corrupt", func(p patient) { p.edit(func(b []byte) []byte { return append(b, 0) }) }, 1},
		{"tag", "filename_tag_failed",
			func(p patient) { p.ok(os.Rename(p.job, p.job[:len(p.job)-20]+"0123456789abcdef.sqj")) }, 1},
		{"another job's bytes", "filename_header_mismatch", func(p patient) {
			p.edit(func([]byte) []byte { return p.read(newPatient(p.T).job) })
		}, 1},
		{"two names", "duplicate_state_conflict", func(p patient) {
			data := p.read(p.job)
			p.finishJob()
			p.ok(os.WriteFile(p.job, data, 0o600))
		}, 0},
		{"top directory", "missing_directory", func(p patient) { p.ok(os.Remove(p.path("dead"))) }, 0},
		{"lock", "missing_control_file", func(p patient) { p.ok(os.Remove(p.path("control/recovery.lock"))) }, 0},
		{"no watermark", "missing_control_file", func(p patient) { p.ok(os.Remove(p.path("control/wall-watermark"))) }, 0},
		{"zeroed watermark", "damaged_control_file",
			func(p patient) { p.ok(os.WriteFile(p.path("control/wall-watermark"), make([]byte, 64), 0o600)) }, 0},
		{"settings", "damaged_control_file", func(p patient) { p.ok(os.Truncate(p.path("ext/settings"), 3)) }, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newPatient(t)
			p.expect(core.FsckOptions{Deep: true})
			test.damage(p)
			if r := p.expect(core.FsckOptions{Deep: true}, test.kind); r.Errors != 1 || r.Repaired != 0 {
				t.Errorf("check: %+v", r)
			}
			if r := p.expect(core.FsckOptions{Deep: true, Repair: true}, test.kind); r.Errors != 1 || r.Repaired != 1 {
				t.Errorf("repair: %+v", r)
			}
			if r := p.expect(core.FsckOptions{Deep: true}); r.Quarantined != test.quarantined || r.Files != 1-test.quarantined {
				t.Errorf("afterwards: %+v", r)
			}
			q, err := core.Open(p.dir, nil)
			p.ok(err)
			p.ok(q.Close())
		})
	}
}

func TestCheckReadsPayloadsOnlyIfDeep(t *testing.T) {
	p := newPatient(t)
	p.edit(func(b []byte) []byte { b[len(b)-1] ^= 1; return b })
	if r := p.expect(core.FsckOptions{}); r != (core.FsckReport{Files: 1, Verified: 1}) {
		t.Errorf("got %+v", r)
	}
}

func TestCheckReportsProgressWithinALargePayload(t *testing.T) {
	const size = 20 << 20
	p := newPatient(t)
	p.finishJob()
	_, err := p.q.Enqueue(t.Context(), make([]byte, size), nil)
	p.ok(err)
	partWay := false
	r := p.expect(core.FsckOptions{Deep: true,
		Progress: func(r core.FsckReport) { partWay = partWay || r.Bytes > size/4 && r.Bytes < size }})
	if !partWay || r.Bytes != size+int64(len("payload")) {
		t.Errorf("progress part way: %v; %+v", partWay, r)
	}
}

func TestCheckOnlyWarnsOfAnOutsideLink(t *testing.T) {
	p := newPatient(t)
	p.ok(os.Link(p.job, filepath.Join(t.TempDir(), "backup")))
	if r := p.expect(core.FsckOptions{Repair: true},
		"unexpected_hard_link"); r != (core.FsckReport{Files: 1, Verified: 1, Warnings: 1}) {
		t.Errorf("got %+v", r)
	}
	p.finishJob()
}

func TestCheckRebuildsWhatAWaitingJobNeeds(t *testing.T) {
	p := newPatient(t)
	p.finishJob()
	for _, options := range []core.JobOptions{{Group: "parts"}, {After: "parts"}} {
		_, err := p.q.Enqueue(t.Context(), nil, &options)
		p.ok(err)
	}
	p.expect(core.FsckOptions{})
	p.ok(os.RemoveAll(p.path("ext/waits")))
	if r := p.expect(core.FsckOptions{Repair: true}, "wait_record_missing"); r.Errors != 1 || r.Repaired != 1 {
		t.Errorf("got %+v", r)
	}
	p.expect(core.FsckOptions{})
}

// Without a journal, and until e2fsck has run, both ends of a rename can be there with one link.
type uncheckedFilesystem struct{ fslinux.System }

func (u uncheckedFilesystem) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	info, err := u.System.Stat(dir, name)
	info.Links = min(info.Links, 1)
	return info, err
}

func TestCheckRemovesNoNameWhileLinkCountsAreWrong(t *testing.T) {
	p := newPatient(t)
	lease, err := p.q.TryLease(t.Context(), 0)
	p.ok(err)
	p.ok(os.Link(p.path(lease.Job().Path), p.job))
	if r := p.expect(core.FsckOptions{Repair: true, System: uncheckedFilesystem{fslinux.Kernel()}},
		"wrong_link_count"); r.Files != 2 || r.Repaired != 0 {
		t.Errorf("got %+v", r)
	}
	p.expect(core.FsckOptions{Repair: true}, "duplicate_state_conflict")
	p.ok(lease.Ack())
}

func TestCheckStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if r, err := core.Fsck(ctx, newPatient(t).dir, nil); !errors.Is(err, context.Canceled) || r != (core.FsckReport{}) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestCheckRaisesNoAlarmOnABusyQueue(t *testing.T) {
	p := newPatient(t)
	cycle := func(options *core.JobOptions) error {
		if _, err := p.q.Enqueue(t.Context(), make([]byte, 10_000), options); err != nil {
			return err
		}
		lease, err := p.q.Lease(t.Context(), 0)
		if err != nil {
			return err
		}
		if err := errors.Join(lease.Renew(0), lease.Release()); err != nil {
			return err
		}
		if lease, err = p.q.Lease(t.Context(), 0); err != nil {
			return err
		}
		return lease.Ack()
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	for worker := range 4 {
		workers.Go(func() {
			for i := range 100 {
				var options core.JobOptions
				if worker == 0 {
					options = core.JobOptions{Key: strconv.Itoa(i), Group: strconv.Itoa(i % 3)}
				}
				if err := cycle(&options); err != nil {
					t.Error(err)
				}
			}
		})
	}
	done := make(chan struct{})
	go func() { workers.Wait(); close(done) }()
	for {
		p.expect(core.FsckOptions{Deep: true, Repair: true})
		select {
		case <-done:
			return
		default:
		}
	}
}
