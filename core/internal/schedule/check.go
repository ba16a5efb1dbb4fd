package schedule

import (
	"context"
	"errors"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/names"
)

// Damaged returns the records that are damaged.
func Damaged(ctx context.Context, d *queuedir.Dir) (damaged []names.Path, err error) {
	all, err := keys(d)
	if err != nil {
		return nil, err
	}
	for _, k := range all {
		if _, err := read(d, k); errors.Is(err, errs.ErrCorrupt) {
			damaged = append(damaged, k.path())
		} else if errs.IgnoreAbsent(err) != nil {
			return damaged, err
		}
		if err := ctx.Err(); err != nil {
			return damaged, err
		}
	}
	return damaged, nil
}

// SetAside renames a damaged record, so that it is no schedule any more and can still be read.
func SetAside(d *queuedir.Dir, path names.Path) error {
	return d.Disk.Install(path, names.Path{Dir: path.Dir, File: path.File + ".damaged"}, 0)
}
