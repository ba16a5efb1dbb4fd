package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/steadq-go/steadq/names"
)

// burialRetry is how often a consumer tries again to bury the jobs for which there was no room.
const burialRetry = time.Second

// unburied is the ready jobs that are never to be started, and have no room among the dead. They stay
// out of the view, or each claim would read them all on its way to a job.
type unburied struct {
	paths   map[names.Path]struct{}
	why     error
	retryAt time.Duration // on the boot clock
}

func (s *search) leaveUnburied(job names.Path, why error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unburied.paths == nil {
		s.unburied.paths = map[names.Path]struct{}{}
	}
	s.unburied.paths[job] = struct{}{}
	s.unburied.why, s.unburied.retryAt = why, s.e.Sys.Boottime()+burialRetry
	s.failure = cmp.Or(s.failure, why)
}

// retryUnburied is for a search that has found nothing else to do. It reports whether it has put jobs
// back in the view. Until that is due, their failure stands in place of "empty".
func (s *search) retryUnburied() bool {
	s.mu.Lock()
	left := s.unburied
	due := left.why != nil && s.failure == nil && s.e.Sys.Boottime() >= left.retryAt
	if due {
		s.unburied = unburied{}
	}
	s.mu.Unlock()
	if !due {
		s.failure = cmp.Or(s.failure, left.why)
		return false
	}
	s.view.Note(slices.Collect(maps.Keys(left.paths))...)
	return true
}
