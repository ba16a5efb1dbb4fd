package attachments

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

// CheckResults reads every result, and yields each that is damaged or cannot be read.
func CheckResults(ctx context.Context, d *queuedir.Dir) iter.Seq2[names.Path, error] {
	return func(yield func(names.Path, error) bool) {
		if used, _ := inUse(d); !used { // the rest of a check reports an unreadable ext/
			return
		}
		dirs, err := d.Catalog.ShardDirs(ResultsDir)
		if err != nil {
			yield(names.SplitPath(ResultsDir), err)
		}
		for _, dir := range dirs {
			files, err := filesIn(d, dir)
			if err != nil && !yield(names.SplitPath(dir), err) {
				return
			}
			for _, file := range slices.Sorted(maps.Keys(files)) {
				path := names.Path{Dir: dir, File: file}
				result, err := openResult(ctx, d, path)
				if err == nil {
					result.Close()
				} else if !errs.Absent(err) && !yield(path, err) {
					return
				}
			}
		}
	}
}
