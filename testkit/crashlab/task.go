package main

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

const taskVariable = "STEADQ_CRASHLAB_TASK"

// task is the work of one child process: a share of a profile or, if Disk is set, one recording.
type task struct {
	settings
	Profile string
	Worker  int
	Disk    string
}

// spawn runs the task in a private mount namespace. The child dies with its parent, the namespace
// with the child, and every mount, loop device and image with the namespace. So there is nothing
// to clean up on a signal, even SIGKILL. The child may answer on the pipe.
func (t task) spawn(pipe *os.File) error {
	encoded, err := json.Marshal(t)
	if err != nil {
		return err
	}
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child := exec.Command("/proc/self/exe")
	child.Args[0] = "crashlab"
	child.Env = append(os.Environ(), taskVariable+"="+string(encoded))
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.ExtraFiles = []*os.File{pipe}
	child.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	return child.Run()
}

// work spawns a worker, and returns its tally, which is small enough to wait in a pipe.
func (t task) work() (result tally, err error) {
	out, in, err := os.Pipe()
	if err != nil {
		return result, err
	}
	defer out.Close()
	if err := errors.Join(t.spawn(in), in.Close()); err != nil {
		return result, err
	}
	err = json.NewDecoder(out).Decode(&result)
	return result, err
}

func answer(result tally) error {
	const firstExtraFile = 3
	return json.NewEncoder(os.NewFile(firstExtraFile, "answer")).Encode(result)
}

func runTask(encoded string) error {
	var t task
	if err := json.Unmarshal([]byte(encoded), &t); err != nil {
		return err
	}
	p, err := findProfile(t.Profile)
	if err != nil {
		return err
	}
	if t.Disk != "" {
		return record(t, p)
	}
	return runProfile(t, p)
}
