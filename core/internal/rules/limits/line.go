package limits

import (
	"encoding/hex"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/names"
)

const (
	// tailPrefix begins the name of an empty file, tail.<epoch>.<id>, among a limit's slots. The id is
	// that of the last job in line. Parking a job anywhere but at the end starts a new epoch.
	tailPrefix = "tail."
	// A handle remembers the first maxLine jobs of up to maxLines lines, in some 10 MiB.
	maxLine, maxLines = 4096, 16
	// shortLine is cheap enough to list each time.
	shortLine = 64
)

// line is the front of the jobs that are parked for one limit. Within an epoch others only take from
// it or add behind it, so a long one need not be listed for each job. The limit's lock guards it.
type line struct {
	epoch string
	front []names.Path
}

func splitTail(tail string) (epoch, lastID string) {
	epoch, lastID, _ = strings.Cut(strings.TrimPrefix(tail, tailPrefix), ".")
	return epoch, lastID
}

// line returns nothing only if no job is parked.
func (s *slots) line() (*line, error) {
	epoch, _ := splitTail(s.tail)
	s.mu.Lock()
	known := s.lines[s.limit]
	s.mu.Unlock()
	for known != nil && known.epoch == epoch && epoch != "" && len(known.front) > 0 {
		if exists, err := s.d.Disk.Exists(known.front[0]); exists || err != nil {
			return known, err
		}
		known.front = known.front[1:]
	}
	parked, err := s.parking.List(s.ctx, s.limit)
	if err != nil || len(parked) <= shortLine {
		return &line{epoch, parked}, err
	}
	if epoch == "" { // a reboot took the tail
		if err := s.setTail("", idOf(parked[len(parked)-1])); err != nil {
			return nil, err
		}
		epoch, _ = splitTail(s.tail)
	}
	fresh := &line{epoch, make([]names.Path, min(len(parked), maxLine))}
	for i := range fresh.front {
		fresh.front[i] = names.Path{Dir: parked[i].Dir, File: strings.Clone(parked[i].File)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.lines) >= maxLines {
		clear(s.lines)
	}
	s.lines[s.limit] = fresh
	return fresh, nil
}

func idOf(path names.Path) string { return path.File[:2*len(names.JobID{})] }

// extend comes before the jobs with ids from first to last are parked.
func (s *slots) extend(first, last string) error {
	epoch, tailID := splitTail(s.tail)
	if s.tail == "" {
		return nil // the line has been short, or else nobody remembers it
	} else if first < tailID {
		epoch = ""
	}
	return s.setTail(epoch, max(last, tailID))
}

// setTail starts a new epoch if given none. Between its two steps there is no tail, which is safe.
func (s *slots) setTail(epoch, lastID string) error {
	if epoch == "" {
		random := s.d.Disk.Unique()
		epoch = hex.EncodeToString(random[:])
	}
	if err := s.dropTail(); err != nil {
		return err
	}
	s.tail = tailPrefix + epoch + "." + lastID
	return s.touch(s.tail)
}

func (s *slots) dropTail() error {
	if s.tail == "" {
		return nil
	}
	return errs.IgnoreAbsent(s.d.Disk.Unlink(names.Path{Dir: s.dir(), File: s.tail}))
}
