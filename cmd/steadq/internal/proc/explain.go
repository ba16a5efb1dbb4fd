package proc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Fault says what kept a process from starting.
type Fault uint8

// The faults.
const (
	Missing    Fault = iota + 1 // there is no such command
	Unrunnable                  // the command exists, and no job could run it
	Oversized                   // this job's arguments and environment are too large
	Passing                     // the machine is short of something, so try again later
)

// StartError names the cause of a failure to start.
type StartError struct {
	Fault  Fault
	reason string
}

func (e *StartError) Error() string { return e.reason }

func cannotRun(fault Fault, path, why string) *StartError {
	return &StartError{fault, fmt.Sprintf("cannot run %q: %s", path, why)}
}

// Find resolves a command as a shell does. It fails with a [*StartError], also for a script that
// would start, only for its interpreter to fail every job.
func Find(command string) (string, error) {
	path, err := exec.LookPath(command)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
	case errors.Is(err, exec.ErrNotFound):
		if info, err := os.Stat(command); err == nil && info.Mode().IsRegular() {
			return "", cannotRun(Missing, command, "command not found; for the file in this folder, write ./"+command)
		}
		if strings.ContainsAny(command, " |;") {
			// With a bare "sh -c", an item in place of {} would be run as shell code.
			return "", cannotRun(Missing, command,
				`command not found; for a line of shell, write sh -c 'LINE' sh, in which "$1" is the argument`)
		}
		return "", cannotRun(Missing, command, "command not found; check its name and PATH")
	default:
		return "", explain(command, errors.Unwrap(err))
	}
	if flaw := scriptFlaw(path); flaw != "" {
		return "", cannotRun(Unrunnable, path, flaw)
	}
	return path, nil
}

// explain turns the kernel's answer into its cause: execve(2) says "no such file" of a script that
// is there.
func explain(path string, err error) *StartError {
	if known, ok := errors.AsType[*StartError](err); ok {
		return known
	}
	switch errno, _ := errors.AsType[syscall.Errno](err); errno {
	case unix.E2BIG:
		return cannotRun(Oversized, path, "the job's argument and metadata are too large for a command line")
	case unix.EAGAIN, unix.ENOMEM, unix.EMFILE, unix.ENFILE, unix.ETXTBSY, unix.EIO:
		return cannotRun(Passing, path, err.Error())
	}
	info, statErr := os.Stat(path)
	if errors.Is(statErr, fs.ErrNotExist) {
		return cannotRun(Missing, path, "no such file")
	}
	why := err.Error()
	switch flaw := scriptFlaw(path); {
	case statErr != nil:
	case info.IsDir():
		why = "it is a directory"
	case info.Mode()&0o111 == 0:
		why = "it is not executable; run chmod +x on it"
	case flaw != "":
		why = flaw
	case errors.Is(err, unix.ENOEXEC):
		why = "it is neither a script nor a program for this machine"
	case errors.Is(err, unix.ENOENT):
		why = "the dynamic loader that it needs is missing; it may be built for another C library"
	}
	return cannotRun(Unrunnable, path, why)
}

// shellPath runs a script that has no #! line.
const shellPath = "/bin/sh"

// firstLine is empty for a file that cannot be read.
func firstLine(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256)) // as much as the kernel reads
	line, _, _ := strings.Cut(string(head), "\n")
	return line
}

// isShellScript tells a script with no #! line from a program for another machine, as shells do.
func isShellScript(path string) bool {
	return !strings.ContainsRune(firstLine(path), 0) && scriptFlaw(path) == ""
}

// scriptFlaw says what is wrong with a script's first line, if anything is.
func scriptFlaw(path string) string {
	line := firstLine(path)
	if strings.ContainsRune(line, 0) {
		return ""
	}
	if strings.HasPrefix(line, "\ufeff") {
		return "it begins with a byte order mark; save it as UTF-8 without a BOM"
	}
	if strings.HasSuffix(line, "\r") {
		return "it has Windows (CRLF) line ends; convert them to LF, for example with dos2unix"
	}
	line, namesInterpreter := strings.CutPrefix(line, "#!")
	if !namesInterpreter {
		return ""
	}
	words := strings.Fields(line)
	if len(words) == 0 {
		return "its #! line names no interpreter"
	}
	interpreter := words[0]
	if filepath.Base(interpreter) == "env" && len(words) == 2 && !strings.HasPrefix(words[1], "-") {
		interpreter = words[1]
	}
	if _, err := exec.LookPath(interpreter); err != nil && !errors.Is(err, exec.ErrDot) {
		return fmt.Sprintf("the interpreter %q in its #! line is missing or not executable", interpreter)
	}
	return ""
}
