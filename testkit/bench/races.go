package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
)

// raceCounter counts the times that a ready job was gone when this process came to open or rename it.
type raceCounter struct {
	fslinux.System
	lost atomic.Int64
}

func (r *raceCounter) note(name string, err error) {
	if errors.Is(err, syscall.ENOENT) && strings.HasSuffix(name, ".sqj") {
		r.lost.Add(1)
	}
}

func (r *raceCounter) Open(dir fslinux.FD, name string, access fslinux.Access) (fslinux.FD, error) {
	fd, err := r.System.Open(dir, name, access)
	r.note(name, err)
	return fd, err
}

func (r *raceCounter) Rename(fromDir fslinux.FD, from string, toDir fslinux.FD, to string) error {
	err := r.System.Rename(fromDir, from, toDir, to)
	r.note(from, err)
	return err
}

const racerVariable = "STEADQ_BENCH_RACER"

// race is what this program does as one of the workers.
func race(dir string) {
	counter := &raceCounter{System: fslinux.Kernel()}
	check(must(core.Open(dir, &core.OpenOptions{System: counter})).Work(ctx, succeed, &core.WorkOptions{UntilEmpty: true}))
	fmt.Print(counter.lost.Load())
}

func lostRaces() float64 {
	jobs := scaled(5000)
	dir := backlog(jobs, nil)
	var lost atomic.Int64
	fslinux.Kernel().Parallel(8, func(int) {
		lost.Add(must(strconv.ParseInt(run("env", racerVariable+"="+dir, must(os.Executable())), 10, 64)))
	})
	return float64(lost.Load()) / float64(jobs)
}
