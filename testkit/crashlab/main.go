// Command crashlab cuts the power to a queue at every disk flush, on real filesystems, and checks
// that what had been promised by then is still true. README.md gives the method and its limits.
package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/testkit/simfs"
)

func main() {
	run := supervise
	if encoded, ok := os.LookupEnv(taskVariable); ok {
		run = func() error { return runTask(encoded) }
	}
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "crashlab:", err)
		os.Exit(1)
	}
}

// settings are the flags that every run shares.
type settings struct {
	States   int
	Seed     uint64
	Drop     string
	Pretend  string
	OnlyPuts bool
	Keep     string
}

// supervise runs each profile in processes of its own, all at once, because mounting and
// unmounting is mostly waiting.
func supervise() error {
	var s settings
	chosen := pflag.StringSlice("profiles", profileNames(), "the filesystems to run")
	pflag.IntVar(&s.States, "states", 2000, "crash states to check for each profile")
	pflag.Uint64Var(&s.Seed, "seed", 0, "seed of the workload's choices and of the subsets (default: random)")
	pflag.StringVar(&s.Drop, "drop-barriers", "", "plant a fault: skip the workload's fsyncs of `files` or directories")
	pflag.StringVar(&s.Pretend, "pretend", "", "plant a fault: use the sequence for `ext4` or xfs on every filesystem")
	pflag.BoolVar(&s.OnlyPuts, "only-puts", false, "record nothing but the plain puts of one caller")
	workers := pflag.Int("workers", 1, "processes that share each profile's states")
	pflag.StringVar(&s.Keep, "keep", "", "save the first failing images, with their ledgers, in this `directory`")
	pflag.Parse()
	switch {
	case pflag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: see --help", pflag.Arg(0))
	case s.States < 1 || *workers < 1:
		return errors.New("--states and --workers must be at least 1")
	case s.Pretend != "" && !slices.Contains(disguises, simfs.Profile(s.Pretend)):
		return fmt.Errorf("--pretend takes one of %v", disguises)
	case s.Drop != "" && s.Drop != dropFiles && s.Drop != dropDirectories:
		return fmt.Errorf("--drop-barriers takes %s or %s", dropFiles, dropDirectories)
	case os.Geteuid() != 0:
		return errors.New("loop devices and mounts need root: run it with sudo")
	}
	for _, name := range *chosen {
		if _, err := findProfile(name); err != nil {
			return err
		}
	}
	if s.Seed == 0 {
		s.Seed = uint64(rand.Uint32())
	}
	fmt.Println("seed", s.Seed)

	failures := make([]error, len(*chosen))
	var runs sync.WaitGroup
	for i, name := range *chosen {
		runs.Go(func() { failures[i] = s.share(name, *workers) })
	}
	runs.Wait()
	return errors.Join(failures...)
}

// share divides a profile's states among workers, each with recordings of its own, and reports their sum.
func (s settings) share(name string, workers int) error {
	started := time.Now()
	workers = min(workers, s.States)
	tallies, failures := make([]tally, workers), make([]error, workers)
	var runs sync.WaitGroup
	for i := range workers {
		t := task{settings: s, Profile: name, Worker: i}
		t.States = (s.States + i) / workers
		runs.Go(func() { tallies[i], failures[i] = t.work() })
	}
	runs.Wait()
	if err := errors.Join(failures...); err != nil {
		return fmt.Errorf("%s failed (%w)", name, err)
	}
	total := newTally()
	for _, t := range tallies {
		total.add(t)
	}
	p, _ := findProfile(name) // the flags have been checked
	return total.report(p, time.Since(started))
}
