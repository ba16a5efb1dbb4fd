package backups

import (
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/hook"
	"github.com/steadq-go/steadq/testkit/internal/soak"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// virtually runs do on a clock that stands still unless something waits.
func virtually(t *testing.T, do func() error) (err error) {
	t.Helper()
	synctest.Test(t, func(*testing.T) { err = do() })
	return err
}

func (w *world) batch(labels ...string) {
	b := w.mover.Atomic()
	for _, label := range labels {
		must(b.Enqueue(ctx, []byte(label), optionsOf(label)))
	}
	must(b.Commit())
}

func (w *world) fire() {
	w.machine.Advance(tick)
	must(w.mover.Recover(ctx, nil))
}

func (w *world) requeue(label string) { must(w.mover.Requeue(ctx, w.find(label).ID, nil)) }

// scripts are what a mover does, call by call.
var scripts = map[string]func(w *world) []func(){
	"a group completes": func(w *world) []func() {
		return []func(){
			func() { w.ack(w.held[0]) }, func() { w.ack(w.take("member 2")) }, func() { w.ack(w.take("middle 1")) },
		}
	},
	"a line moves on": func(w *world) []func() {
		return []func(){func() { w.ack(w.held[1]) }, func() { w.ack(w.take("ordered 2")) }}
	},
	"a member dies and is requeued twice": func(w *world) []func() {
		requeue := func() { w.requeue("member 1") }
		return []func(){func() { check(w.held[0].Bury(0)) }, requeue, func() { check(w.take("member 1").Bury(0)) }, requeue}
	},
	"an atomic batch and a keyed put": func(w *world) []func() {
		return []func(){func() { w.batch("keyed 2", "member 3", "ordered 4", "delayed 2") }, func() { w.put("keyed 3") }}
	},
	"members are removed": func(w *world) []func() {
		return []func(){func() { check(w.mover.Remove(ctx, w.find("member 2").ID)) }, func() { w.ack(w.held[0]) }}
	},
	"a schedule fires": func(w *world) []func() { return []func(){w.fire} },
	"receipts lose their payloads": func(w *world) []func() {
		return []func(){func() { w.ack(w.take("keyed 1")) }, func() { must(w.mover.CompactReceipts(ctx)) }}
	},
}

// stride thins a sweep out, unless this is a soak.
func stride(t *testing.T, short, usual int) int {
	t.Helper()
	switch {
	case soak.Duration(t) > 0:
		return 1
	case testing.Short():
		return short
	}
	return usual
}

// aged returns a world whose directories are old enough to go unwatched, or else new.
func aged(old bool, config simfs.Config) *world {
	w := newWorld(config)
	if old {
		w.machine.Advance(5 * time.Second)
	}
	return w
}

func TestMoverBeforeEachCallOfABackup(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			runs := 0
			for at, reached := 0, true; reached; at += stride(t, 331, 53) {
				runs++
				err := virtually(t, func() error {
					w, calls := aged(runs%2 == 0, simfs.Config{}), 0
					reached = false
					archive := w.backUp(w.machine.Start(), func(*hook.Call) {
						if calls == at {
							reached = true
							for range w.act(script(w)...) {
								break // and it runs to its end
							}
						}
						calls++
					})
					return w.judge(archive)
				})
				if err != nil {
					t.Fatalf("before call %d: %v", at, err)
				}
			}
			t.Logf("%d backups", runs)
		})
	}
}

func TestBackupBeforeEachCallOfAMover(t *testing.T) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			check(virtually(t, func() error {
				w, calls := newWorld(simfs.Config{}), 0
				archives := map[string][]byte{}
				for call := range w.act(script(w)...) {
					calls++
					if calls%stride(t, 23, 4) == 0 {
						archives[fmt.Sprint(calls, " ", call)] = w.backUp(w.machine.Start(), func(*hook.Call) {})
					}
				}
				for call, archive := range archives {
					if err := w.judge(archive); err != nil {
						return fmt.Errorf("before call %s: %w", call, err)
					}
				}
				t.Logf("%d backups", len(archives))
				return nil
			}))
		})
	}
}

// anything makes one call at random.
func (w *world) anything(r *rand.Rand) {
	jobs := w.jobs(w.observer)
	labels := slices.Sorted(maps.Keys(jobs))
	label := labels[r.IntN(len(labels))]
	job := jobs[label][0]
	switch n := r.IntN(40); {
	case n < 12 || n < 26 && len(w.held) == 0:
		if l := tryLease(w.mover); l != nil {
			w.held = append(w.held, l)
		}
	case n < 26:
		w.settle(r)
	case n < 28:
		w.put(w.fresh([]string{"keyed", "ordered", "plain", "delayed"}[r.IntN(4)]))
	case n < 30:
		w.batch(w.fresh("keyed"), w.fresh("ordered"), w.fresh("plain"))
	case n < 32:
		w.fire()
	case n == 32 && r.IntN(3) == 0:
		must(w.mover.CompactReceipts(ctx))
	case n == 33 && job.State != core.Leased && job.State != core.Receipt:
		check(w.mover.Remove(ctx, job.ID))
	case n == 34 && job.State == core.Ready && r.IntN(2) == 0:
		w.movedOut[label] = true
		check(w.mover.Move(ctx, job.ID, w.other))
	default:
		if i := slices.IndexFunc(labels, func(label string) bool { return jobs[label][0].State == core.Dead }); i >= 0 {
			w.requeue(labels[i])
		}
	}
}

func (w *world) settle(r *rand.Rand) {
	i := r.IntN(len(w.held))
	l := w.held[i]
	w.held = slices.Delete(w.held, i, i+1)
	switch r.IntN(8) {
	case 0:
		check(l.Renew(lease))
		w.held = append(w.held, l)
	case 1:
		check(l.Release())
	case 2:
		check(l.RetryAfter(30 * time.Second))
	case 3, 4:
		check(l.Bury(0))
	default:
		w.ack(l)
	}
}

// interleave lets the mover and the backup take turns at random, system call by system call.
func interleave(seed uint64, wrap func(fslinux.System) fslinux.System) error {
	r := rand.New(rand.NewPCG(seed, 0))
	w := aged(r.IntN(2) == 0, simfs.Config{Seed: seed, MaxEvents: []int{4, 0, 0}[r.IntN(3)]})
	next, finish := iter.Pull(w.act(slices.Repeat([]func(){func() { w.anything(r) }}, 60)...))
	defer finish()
	for range r.IntN(100) {
		next()
	}
	pause, burst := 1+r.IntN(30), 2+r.IntN(30)
	archive := w.backUp(wrap(w.machine.Start()), func(*hook.Call) {
		for n := r.IntN(burst); n > 0 && r.IntN(pause) == 0; n = 0 {
			for range n {
				next()
			}
		}
	})
	finish()
	return w.judge(archive)
}

// fewWatches refuses all but the first few.
func fewWatches(left int) func(fslinux.System) fslinux.System {
	return func(system fslinux.System) fslinux.System {
		return hook.Wrap(system, source, func(c *hook.Call) error {
			if c.Op == hook.WatchAdd || c.Op == hook.Watch {
				left--
				if left < 0 {
					return syscall.ENOSPC
				}
			}
			return c.Run()
		})
	}
}

func TestRandomInterleavings(t *testing.T) {
	runs := 0
	for seed := range soak.Seeds(t, 4, 32) {
		runs++
		watches := []int{1e9, 1e9, 8, 0}[seed%4]
		if err := virtually(t, func() error { return interleave(seed, fewWatches(watches)) }); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	t.Logf("%d backups", runs)
}

// dodge has one member renamed before each call of the backup that could find it, so many times.
func dodge(seed uint64, times int, wrap func(fslinux.System) fslinux.System) error {
	r := rand.New(rand.NewPCG(seed, 1))
	w := aged(seed%2 == 0, simfs.Config{Seed: seed, DirChunk: 1})
	l, delayed := w.held[0], false
	id := l.Job().ID
	archive := w.backUp(wrap(w.machine.Start()), func(c *hook.Call) {
		if times == 0 || c.Op != hook.ReadDir && (c.Op != hook.Open || !strings.Contains(c.Path, id.String())) {
			return
		}
		times--
		switch {
		case delayed:
			must(w.mover.Requeue(ctx, id, nil))
			l, delayed = must(w.mover.LeaseID(ctx, id, lease)), false
		case r.IntN(8) == 0:
			check(l.Snooze(time.Duration(1+r.IntN(3)) * 20 * time.Second))
			delayed = true
		default:
			check(l.Renew(lease))
		}
	})
	return w.judge(archive)
}

func unchanged(system fslinux.System) fslinux.System { return system }

func TestAJobThatDodgesEveryLook(t *testing.T) {
	for seed := range soak.Seeds(t, 1, 6) {
		if err := virtually(t, func() error { return dodge(seed, 600, unchanged) }); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestWithoutInotifyABusyQueueIsRefused(t *testing.T) {
	err := virtually(t, func() error {
		w := newWorld(simfs.Config{DirChunk: 100})
		system := hook.Wrap(fewWatches(0)(w.machine.Start()), source, func(c *hook.Call) error {
			if c.Op == hook.ReadDir && strings.HasPrefix(c.Path, "ready/") {
				check(w.held[0].Renew(lease))
			}
			return c.Run()
		})
		_, err := core.Backup(ctx, source, new(strings.Builder), &core.BackupOptions{System: system})
		return err
	})
	if core.Code(err) != core.CodeResourceExhausted || !strings.Contains(err.Error(), "fs.inotify") {
		t.Errorf("got %v", err)
	}
}

// deaf is an inotify that reports nothing, which leaves a backup with only its listings, as cp has.
func deaf(system fslinux.System) fslinux.System {
	return hook.Wrap(system, source, func(c *hook.Call) error {
		if c.Op == hook.WatchDrain {
			return nil
		}
		return c.Run()
	})
}

func TestTheJudgeCanFail(t *testing.T) {
	without := func(top string) func(uint64) error {
		return func(uint64) error {
			w := newWorld(simfs.Config{})
			return w.judge(w.backUp(w.machine.Start(), func(*hook.Call) {}), func(system fslinux.System) {
				for _, dir := range namesIn(system, fslinux.CWD, restored+top) {
					for _, file := range namesIn(system, fslinux.CWD, restored+top+dir) {
						check(system.Unlink(fslinux.CWD, restored+top+dir+"/"+file))
					}
				}
			})
		}
	}
	for _, planted := range []struct {
		want string
		run  func(seed uint64) error
	}{
		{"no such moment", func(seed uint64) error { return dodge(seed, 600, deaf) }},
		{"no such moment", func(seed uint64) error { return interleave(seed, deaf) }},
		{`early: "middle`, without("/ext/groups/")},
		{`early: "ordered`, without("/ext/order/")},
		{"key:", without("/ext/keys/")},
		{"result:", without("/ext/output/results/")},
		{"log:", without("/ext/output/logs/")},
		{"schedule:", without("/ext/schedules/")},
	} {
		caught := false
		for seed := uint64(0); seed < 30 && !caught; seed++ {
			err := virtually(t, func() error { return planted.run(seed) })
			caught = err != nil && strings.Contains(strings.Replace(err.Error(), "follower", "middle", 1), planted.want)
		}
		if !caught {
			t.Errorf("nothing was found of the kind %q", planted.want)
		}
	}
}

// afterCut calls do once the backup has opened its first job.
func (w *world) afterCut(do func()) *core.Queue {
	done := false
	archive := w.backUp(w.machine.Start(), func(c *hook.Call) {
		if !done && c.Op == hook.Open && strings.HasSuffix(c.Path, ".sqj") {
			done = true
			do()
		}
	})
	system := w.machine.Start()
	must(core.Restore(ctx, strings.NewReader(string(archive)), restored, &core.RestoreOptions{System: system}))
	check(fsck(restored, system))
	return must(core.Open(restored, &core.OpenOptions{System: system}))
}

func TestMembersThatAreNotInTheArchiveHoldTheirFollowers(t *testing.T) {
	for name, leave := range map[string]func(w *world) string{
		"moved away": func(w *world) string {
			check(w.mover.Move(ctx, w.find("member 2").ID, w.other))
			return "member 2"
		},
		"put by a member that is then forgotten": func(w *world) string {
			w.put("member 3")
			w.ack(w.held[0])
			must(w.mover.CompactReceipts(ctx))
			return "member 3"
		},
		"put by a job outside the group that is then removed": func(w *world) string {
			w.put("member 3")
			check(w.mover.Remove(ctx, w.find("delayed 1").ID))
			return "member 3"
		},
	} {
		w, label := newWorld(simfs.Config{}), ""
		q := w.afterCut(func() { label = leave(w) })
		for l := tryLease(q); l != nil; l = tryLease(q) {
			check(l.Ack())
		}
		group := must(q.Group(ctx, "first"))
		if len(group.Missing) != 1 || w.labels[group.Missing[0]] != label || group.Pending != 0 || group.Waiting != 1 {
			t.Errorf("%s: %+v", name, group)
		}
	}
}

func TestAJobThatWasMovedInStaysAGuest(t *testing.T) {
	w := newWorld(simfs.Config{})
	guest := must(w.other.Enqueue(ctx, []byte("guest"), &core.JobOptions{Key: "theirs", Group: "theirs"}))
	check(w.other.Move(ctx, guest, w.mover))
	q := w.afterCut(func() { w.ack(w.held[0]) })
	if must(q.Enqueue(ctx, nil, &core.JobOptions{Key: "theirs"})) == guest || !must(q.Group(ctx, "theirs")).Complete() {
		t.Error("the guest has brought its key or its group")
	}
	if group := must(q.Group(ctx, "first")); group.Pending != 2 {
		t.Errorf("the queue's own group is %+v", group)
	}
}

func TestARateCountsTheClaimsBeforeTheBackup(t *testing.T) {
	w := newWorld(simfs.Config{})
	rated := &core.JobOptions{RateKey: "api", Rate: core.Rate{Count: 1, Per: time.Hour}, Priority: -1}
	first, second := must(w.mover.Enqueue(ctx, nil, rated)), must(w.mover.Enqueue(ctx, nil, rated))
	check(must(w.mover.LeaseID(ctx, first, lease)).Ack())
	q := w.afterCut(func() {})
	if l := tryLease(q); l.Job().ID == second {
		t.Error("the second job has started within the hour")
	}
	w.machine.Advance(2 * time.Hour)
	must(q.Recover(ctx, nil))
	if l := tryLease(q); l.Job().ID != second {
		t.Errorf("after the hour, %+v has started", l.Job())
	}
}
