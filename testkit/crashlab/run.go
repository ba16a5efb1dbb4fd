package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// These are in a tmpfs that covers the temporary directory, in this mount namespace only.
var (
	imagePath  = filepath.Join(os.TempDir(), "image")
	ledgerPath = filepath.Join(os.TempDir(), "ledger")
	fuseDir    = filepath.Join(os.TempDir(), "fuse")
	mountDir   = filepath.Join(os.TempDir(), "mount")
	queueDir   = filepath.Join(mountDir, "queue")
)

// run is one worker's share of the checking of a profile.
type run struct {
	task    task
	profile profile
	random  *rand.Rand
	keep    *os.Root // nil unless failing states are saved
	tally   tally
}

func runProfile(t task, p profile) (err error) {
	// Other workers keep the other cores busy, and each state leaves megabytes of buffers behind.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(400)
	r := &run{task: t, profile: p, random: rand.New(rand.NewPCG(t.Seed, uint64(t.Worker))), tally: newTally()}
	if t.Keep != "" {
		// Opened first, since the tmpfs may hide it.
		if err := os.MkdirAll(t.Keep, 0o755); err != nil {
			return err
		}
		r.keep, err = os.OpenRoot(t.Keep)
		if err != nil {
			return err
		}
	}
	if err := unix.Mount("crashlab", os.TempDir(), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700"); err != nil {
		return fmt.Errorf("mount a tmpfs on %s: %w", os.TempDir(), err)
	}
	if err := errors.Join(os.Mkdir(fuseDir, 0o700), os.Mkdir(mountDir, 0o700)); err != nil {
		return err
	}
	// Many short recordings cost less than a long one: a state's cost grows with the jobs in it.
	for r.tally.States < t.States {
		if err := r.recordAndReplay(); err != nil {
			return err
		}
	}
	return answer(r.tally)
}

func (r *run) recordAndReplay() (err error) {
	m, err := newImage(imagePath, r.profile)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	epochs, entries, err := r.recordOn(m)
	if err != nil {
		return fmt.Errorf("%s: recording: %w", r.profile.name, err)
	}
	r.tally.addRecording(epochs, entries)

	device, err := attachLoop(imagePath)
	if err != nil {
		return err
	}
	defer device.Close()
	if r.tally.Sequence == "" {
		if err := r.findSequence(m, device); err != nil {
			return err
		}
	}
	flushed := 0
	for _, c := range planCuts(epochs, r.task.States-r.tally.States, r.random) {
		for ; flushed < c.epoch; flushed++ {
			m.persist(epochs[flushed])
		}
		s := state{r.profile, m, device, c.survivors(epochs), ledger.BeforeFlush(entries, c.epoch)}
		v, err := s.check()
		if err != nil {
			return err
		}
		if r.tally.addState(v) {
			name := fmt.Sprintf("%s-worker-%d-state-%d", r.profile.name, r.task.Worker, r.tally.States)
			fmt.Printf("%s, before flush %d with %d of %d blocks written:\n%s",
				name, c.epoch, len(c.kept), len(epochs[c.epoch]), v)
			if err := s.save(r.keep, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// recordOn runs the workload once on the image, and returns the disk's log and the ledger.
func (r *run) recordOn(m *image) ([]epoch, []ledger.Entry, error) {
	l, err := ledger.Open(ledgerPath)
	if err != nil {
		return nil, nil, err
	}
	epochs, err := serveDisk(fuseDir, m, l, func(path string) error {
		t := r.task
		t.Disk, t.Seed = path, r.random.Uint64()
		return t.spawn(nil)
	})
	entries, unread := ledger.Read(ledgerPath)
	return epochs, entries, errors.Join(err, unread, l.Close(), os.Remove(ledgerPath))
}
