package store

import (
	"fmt"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// MergedPath says for which boot, and which copy of the queue, the merge has been done. Release 1 compares
// the whole of it, so it cannot say more.
var MergedPath = names.Path{Dir: records.Dir, File: "merged"}

// mountingsPath says the same, and then for which mountings of the filesystem. A disk that drops out, or an
// image that is restored, has been through a crash while the boot id stayed.
var mountingsPath = names.Path{Dir: records.Dir, File: "mountings"}

// maxMountings is how many are remembered. Containers without sysfs each have a word of their own for the
// one mounting, and would otherwise take turns at merging.
const maxMountings = 32

// mergeRecord is what the two files hold.
type mergeRecord struct {
	place     string // the boot, and the root's device and inode
	mountings []string
}

// readMergeRecord returns no mountings if the stored record is for another place, or cannot be read.
func (s *Store) readMergeRecord() (mergeRecord, error) {
	root, err := s.disk.Stat(names.Path{})
	if err != nil {
		return mergeRecord{}, err
	}
	record := mergeRecord{place: fmt.Sprintf("%s %d %d", s.disk.Boot, root.Device, root.Inode)}
	line, _ := s.ext.ReadLine(mountingsPath)
	if mountings, here := strings.CutPrefix(line, record.place+" "); here {
		record.mountings = strings.Fields(mountings)
	}
	return record, nil
}

// Merged reports whether the merge has been done since the filesystem was mounted. Until then a receipt
// may be all that keeps a stale name of its job from being delivered.
func (s *Store) Merged() bool {
	done, _ := s.isMerged()
	return done
}

func (s *Store) isMerged() (bool, error) {
	if s.merged.Load() {
		return true, nil
	}
	record, err := s.readMergeRecord()
	if err != nil || !slices.Contains(record.mountings, s.disk.Mounting()) {
		return false, err
	}
	s.merged.Store(true)
	return true, nil
}

// RecordMerged says that no job has two names in this mounting.
func (s *Store) RecordMerged() error {
	record, err := s.readMergeRecord()
	if err != nil {
		return err
	}
	if err := s.ext.WriteLine(MergedPath, record.place, executor.Advisory); err != nil {
		return err
	}
	earlier := record.mountings[:min(len(record.mountings), maxMountings-1)]
	words := append([]string{record.place, s.disk.Mounting()}, earlier...)
	return s.ext.WriteLine(mountingsPath, strings.Join(words, " "), executor.Advisory)
}
