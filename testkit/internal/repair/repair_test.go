package repair

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"
	"testing"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/simfs"
)

const root = "/q"

type scene struct {
	*testing.T
	*simfs.Machine
}

func (s scene) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) parent(p *simfs.Process, path string) (fslinux.FD, string) {
	split := names.SplitPath(root + "/" + path)
	dir, err := p.OpenDir(fslinux.CWD, split.Dir)
	s.ok(err)
	return dir, split.File
}

func (s scene) read(p *simfs.Process, path string) []byte {
	fd, err := p.Open(fslinux.CWD, root+"/"+path, fslinux.ReadOnly)
	s.ok(err)
	data := make([]byte, 4096)
	n, err := p.ReadAt(fd, data, 0)
	s.ok(err)
	return data[:n]
}

func (s scene) write(p *simfs.Process, path string, data []byte) {
	dir, name := s.parent(p, path)
	_ = p.Unlink(dir, name)
	fd, err := p.Create(dir, name, 0o600)
	s.ok(err)
	_, err = p.WriteAt(fd, data, 0)
	s.ok(err)
}

// damage makes a queue that needs every kind of repair, and has one job to deliver.
func (s scene) damage() {
	p := s.Start()
	defer s.SyncAll()
	defer p.Kill()
	q, err := core.Init(root, &core.InitOptions{Shards: 2, System: p})
	s.ok(err)
	put := func(payload string) string {
		id, err := q.Enqueue(s.Context(), []byte(payload), nil)
		s.ok(err)
		job, err := q.Inspect(s.Context(), id)
		s.ok(err)
		return job.Path
	}
	acked, corrupt, sound := put("acked"), put("corrupt"), put("sound")
	stale := s.read(p, acked)
	lease, err := q.TryLease(s.Context(), 0)
	s.ok(err)
	s.ok(errors.Join(lease.Ack(), q.Close()))

	s.write(p, acked, stale)
	s.write(p, corrupt, append(s.read(p, corrupt), '!'))
	s.write(p, "control/wall-watermark", make([]byte, 64))
	s.write(p, "ext/settings", nil)
	s.ok(p.Unlink(s.parent(p, "control/recovery.lock")))
	s.ok(p.Rmdir(s.parent(p, "quarantine")))
	otherShard := map[string]string{"ready/0000": "ready/0001", "ready/0001": "ready/0000"}
	s.ok(p.Rmdir(s.parent(p, otherShard[names.SplitPath(sound).Dir])))
}

func (s scene) check(sys fslinux.System, repair bool) (report core.FsckReport, findings []core.Finding, err error) {
	found := func(f core.Finding) { findings = append(findings, f) }
	report, err = core.Fsck(s.Context(), root, &core.FsckOptions{Deep: true, Repair: repair, System: sys, Found: found})
	return report, findings, err
}

// isMended demands a clean check, one file in quarantine, and delivery of the sound job alone.
func (s scene) isMended(when string) {
	p := s.Start()
	defer p.Kill()
	report, findings, err := s.check(p, false)
	if err != nil || len(findings) > 0 || report.Quarantined != 1 || report.Files != 2 {
		s.Fatalf("%s: %+v, %+v, %v", when, report, findings, err)
	}
	q, err := core.Open(root, &core.OpenOptions{System: p})
	s.ok(err)
	defer q.Close()
	var delivered []string
	for {
		lease, err := q.TryLease(s.Context(), 0)
		if errors.Is(err, core.ErrEmpty) {
			break
		}
		s.ok(err)
		payload, err := io.ReadAll(lease.Payload())
		s.ok(errors.Join(err, lease.Ack()))
		delivered = append(delivered, string(payload))
	}
	if !slices.Equal(delivered, []string{"sound"}) {
		s.Fatalf("%s: delivered %q", when, delivered)
	}
}

// A fault takes the place of one call of the repair.
var faults = map[string]func(*hook.Call, *simfs.Process) error{
	"fails":            func(*hook.Call, *simfs.Process) error { return syscall.EIO },
	"works, but fails": func(c *hook.Call, _ *simfs.Process) error { return c.RunThenFail(syscall.EIO) },
	"is killed":        func(c *hook.Call, p *simfs.Process) error { p.Kill(); return c.Run() },
}

func TestARepairThatIsCutShortCanBeRepeated(t *testing.T) {
	stride := 1
	if testing.Short() {
		stride = 11
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			damaged := scene{t, simfs.New(simfs.Config{})}
			damaged.damage()
			for target, struck := 0, "none yet"; struck != ""; target += stride {
				s, calls := scene{t, damaged.Clone()}, 0
				p := s.Start()
				struck = ""
				report, _, _ := s.check(hook.Wrap(p, root, func(c *hook.Call) error {
					calls++
					if calls-1 != target {
						return c.Run()
					}
					struck = fmt.Sprintf("call %d, %s", target, c)
					return fault(c, p)
				}), true)
				p.Kill()
				cut := scene{t, s.Clone()}
				cut.PowerCut(uint64(target))
				if struck == "" {
					if report.Errors != 7 || report.Repaired != 7 {
						t.Fatalf("with no fault: %+v", report)
					}
					cut.isMended("after a whole repair and a power cut")
				}
				for when, s := range map[string]scene{struck: s, struck + ", then a power cut": cut} {
					if struck != "" {
						_, _, err := s.check(s.Start(), true)
						s.ok(err)
						s.isMended(when)
					}
				}
			}
		})
	}
}
