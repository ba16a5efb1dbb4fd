package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/engine"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/names"
)

// maxFront keeps the settings small, since every process reads them.
const maxFront = 256

// checkFront refuses early to put so many more jobs at the front.
func checkFront(e *engine.Engine, more int) error {
	current, err := e.Settings.Get()
	if err == nil {
		_, err = frontWithRoom(e, current, more)
	}
	return err
}

// PutAtFront has ready jobs claimed before all others, but for those that are at the front already. A
// job keeps its id, and so its key, its group, and whoever waits for it.
func PutAtFront(ctx context.Context, e *engine.Engine, jobs []names.Path) error {
	err := e.WithRoom(func() error {
		return e.Settings.Update(ctx, func(s *settings.Settings) error {
			front, err := frontWithRoom(e, *s, len(jobs))
			for _, job := range jobs {
				if !slices.Contains(front, job.String()) {
					front = append(front, job.String())
				}
			}
			s.Front = strings.Join(front, " ")
			return err
		})
	})
	if err != nil {
		return fmt.Errorf("the job is ready, but may not be at the front: %w", err)
	}
	return nil
}

// frontWithRoom returns the jobs at the front that have not been claimed yet.
func frontWithRoom(e *engine.Engine, s settings.Settings, more int) (front []string, err error) {
	for _, path := range s.FrontJobs() {
		if waiting, err := e.Disk.Exists(path); err != nil {
			return nil, err
		} else if waiting {
			front = append(front, path.String())
		}
	}
	if len(front)+more > maxFront {
		const full = "the front of a queue holds %d jobs, and has %d, so it has no room for %d more"
		return nil, errs.New(errs.ErrInvalid, full, maxFront, len(front), more)
	}
	return front, nil
}
