package faults

import (
	"path"
	"slices"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/internal/judge"
)

func (w *world) read(file string) []byte {
	fd := value(w.process.Open(fslinux.CWD, root+"/"+file, fslinux.ReadOnly))
	defer w.process.Close(fd)
	data := make([]byte, value(w.process.Stat(fd, "")).Size)
	return data[:value(w.process.ReadAt(fd, data, 0))]
}

// write puts data into a file, old or new, behind the queue's back.
func (w *world) write(file string, data []byte) {
	fd, err := w.process.Open(fslinux.CWD, root+"/"+file, fslinux.ReadWrite)
	if err != nil {
		fd = value(w.process.Create(fslinux.CWD, root+"/"+file, 0o600))
	}
	value(w.process.WriteAt(fd, data, 0))
	must(w.process.Close(fd))
	w.machine.SyncAll()
}

// filesUnder lists a tree.
func (w *world) filesUnder(dir string) (files []string) {
	fd := value(w.process.OpenDir(fslinux.CWD, root+"/"+dir))
	defer w.process.Close(fd)
	for entries := value(w.process.ReadDir(fd)); len(entries) > 0; entries = value(w.process.ReadDir(fd)) {
		for _, entry := range entries {
			if entry.Type.IsDir() {
				files = append(files, w.filesUnder(path.Join(dir, entry.Name))...)
			} else {
				files = append(files, path.Join(dir, entry.Name))
			}
		}
	}
	return files
}

// removeDamaged finds each file that was corrupted on purpose, with its bytes untouched, and takes it
// away. Whatever is left in quarantine was healthy.
func (w *world) removeDamaged() {
	for _, contents := range w.damaged {
		copies := slices.DeleteFunc(w.filesUnder(""), func(file string) bool { return string(w.read(file)) != contents })
		if len(copies) == 0 {
			failf("a damaged file has been destroyed")
		}
		for _, file := range copies {
			must(w.process.Unlink(fslinux.CWD, root+"/"+file))
		}
	}
	w.damaged = nil
}

// A scenario tells its jobs apart by their maximum of attempts, which shows in their names. An
// outsider is not in the ledger, which knows nothing of jobs that leave a queue or change their id.
const (
	marked   = 7
	follower = 8
	outsider = 9
)

// jobs returns the current name of each job that has this maximum of attempts.
func (w *world) jobs(maximum uint32) []judge.File {
	files := w.survey().Files
	current := latest(files)
	return slices.DeleteFunc(files, func(f judge.File) bool { return f.MaxAttempts != maximum || f != current[f.ID] })
}

// putOutsider adds a job under the name "job".
func (w *world) putOutsider(options core.JobOptions) {
	options.MaxAttempts, w.outsiders = outsider, true
	w.ids["job"] = value(w.q.Enqueue(ctx, w.payload(0), &options))
}

// removeOutsiders leaves the judge the jobs that it knows. Recovery comes first, since it may add some.
func (w *world) removeOutsiders() {
	if !w.outsiders {
		return
	}
	w.open()
	w.recover(nil)
	w.close()
	for _, file := range w.jobs(outsider) {
		must(w.process.Unlink(fslinux.CWD, root+"/"+file.Path))
	}
}
