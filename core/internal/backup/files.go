package backup

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/attachments"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// copyFiles comes after the jobs. A restore writes the records of those itself, so a record here matters if its
// job is not in the archive: a key that outlives an ack, or a member that was moved away. One that is still
// there now, with no intent about to drop it, is such a record and no remnant of a job that has been removed.
func (b *backup) copyFiles() error {
	leaving, err := b.leavingRecords()
	if err != nil {
		return err
	}
	err = b.cut.eachFile(func(path names.Path, record string) error {
		switch {
		case leaving[path.String()]:
			return nil
		case path.Dir == schedulesDir:
			return b.out.small(path.String(), []byte(record))
		}
		return errs.IgnoreAbsent(b.copyFile(path))
	})
	if err == nil {
		err = b.holdGroups(leaving)
	}
	if err != nil {
		return err
	}
	return b.copyFile(wall.MarkPath)
}

func (b *backup) leavingRecords() (map[string]bool, error) {
	nonces, err := b.Records.Names(commitsDir, 0)
	if err != nil {
		return nil, err
	}
	commits := []names.Path{names.SplitPath(firstCommit)}
	for _, nonce := range nonces {
		commits = append(commits, names.Path{Dir: commitsDir, File: nonce})
	}
	leaving := map[string]bool{}
	for _, path := range commits {
		intent, err := readCommit(b.Dir, path)
		if errs.IgnoreAbsent(err) != nil {
			return nil, err
		}
		for _, job := range intent.Leaving {
			for _, mark := range job {
				if text, ok := mark.(string); ok && under(text, "ext") {
					leaving[text] = true
				}
			}
		}
	}
	return leaving, nil
}

func (b *backup) copyFile(path names.Path) error {
	file, err := b.Disk.Open(path, fslinux.ReadOnly)
	if err != nil {
		return err
	}
	defer file.Close()
	if under(path.Dir, attachments.LogsDir) {
		return b.writeLog(file)
	}
	return b.writeFile(path, file)
}

// writeLog reads the header before the size. A log may be growing, and its header must not count bytes that the
// copy lacks.
func (b *backup) writeLog(file *executor.File) error {
	const headerSize = 32
	header := make([]byte, headerSize)
	n, err := file.ReadAt(header, 0)
	if errors.Is(err, io.EOF) {
		return b.out.small(file.Path.String(), header[:n])
	} else if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	e := entry{name: file.Path.String(), size: info.Size, modified: info.Modified}
	return b.out.file(e, io.MultiReader(bytes.NewReader(header), io.NewSectionReader(file, headerSize, info.Size)))
}

func memberOf(path names.Path) (id names.JobID, isMember bool) {
	text, _, _ := strings.Cut(path.File, ".")
	id, err := names.ParseJobID(text)
	return id, err == nil && under(path.Dir, groupsDir)
}

// holdGroups is for a backup that has lost a job. That job will not run again, and it may have added others to any
// group since the cut. All such members are archived with no job, so that the followers wait for them.
func (b *backup) holdGroups(leaving map[string]bool) error {
	anyLost := false
	err := b.eachLost(func(batch []sighting) error {
		anyLost = anyLost || slices.ContainsFunc(batch, func(job sighting) bool { return !b.replaced[job.name.ID] })
		return nil
	})
	if err != nil || !anyLost {
		return err
	}
	groups, known := map[string]bool{}, map[lineage]bool{}
	err = b.cut.eachFile(func(path names.Path, _ string) error {
		if id, isMember := memberOf(path); isMember {
			groups[path.Dir], known[lineageOf(id)] = true, true
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, dir := range slices.Sorted(maps.Keys(groups)) {
		files, err := b.Records.Names(dir, 0)
		for i := 0; i < len(files) && err == nil; i++ {
			path := names.Path{Dir: dir, File: files[i]}
			if id, isMember := memberOf(path); isMember && !known[lineageOf(id)] && !leaving[path.String()] {
				err = b.out.small(path.String(), nil)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
