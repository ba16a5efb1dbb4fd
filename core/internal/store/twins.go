package store

import (
	"context"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/names"
)

// Twins returns a pair of a name to keep and a name to drop for each surplus name of a job. It
// changes nothing, and fails with ErrCorrupt if the filesystem's link counts are wrong.
func (s *Store) Twins(ctx context.Context) (twins [][2]Entry, err error) {
	loose, err := s.looseFiles()
	if err != nil {
		return nil, err
	}
	byShard := map[string][]string{}
	for _, state := range []names.State{names.Delayed, names.Leased, names.Dead, names.Receipt} {
		dirs, err := s.Dirs(state)
		if err != nil {
			return nil, err
		}
		for _, dir := range dirs {
			shard := names.SplitPath(dir).File
			byShard[shard] = append(byShard[shard], dir)
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(byShard)) {
		found, err := s.findTwins(ctx, byShard[shard], loose)
		if err != nil {
			return nil, err
		}
		twins = append(twins, found...)
	}
	return twins, nil
}
