package coord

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
func (t *slots) line() (*line, error) {
	epoch, _ := splitTail(t.tail)
	t.mu.Lock()
	known := t.lines[t.limit]
	t.mu.Unlock()
	for known != nil && known.epoch == epoch && epoch != "" && len(known.front) > 0 {
		if exists, err := t.Disk.Exists(known.front[0]); exists || err != nil {
			return known, err
		}
		known.front = known.front[1:]
	}
	parked, err := t.parkedFor(t.ctx, t.limit)
	if err != nil || len(parked) <= shortLine {
		return &line{epoch, parked}, err
	}
	if epoch == "" { // a reboot took the tail
		if err := t.setTail("", idOf(parked[len(parked)-1])); err != nil {
			return nil, err
		}
		epoch, _ = splitTail(t.tail)
	}
	fresh := &line{epoch, make([]names.Path, min(len(parked), maxLine))}
	for i := range fresh.front {
		fresh.front[i] = names.Path{Dir: parked[i].Dir, File: strings.Clone(parked[i].File)}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.lines) >= maxLines {
		clear(t.lines)
	}
	t.lines[t.limit] = fresh
	return fresh, nil
}

func idOf(path names.Path) string { return path.File[:2*len(names.JobID{})] }

// extend comes before the jobs with ids from first to last are parked.
func (t *slots) extend(first, last string) error {
	epoch, tailID := splitTail(t.tail)
	if t.tail == "" {
		return nil // the line has been short, or else nobody remembers it
	} else if first < tailID {
		epoch = ""
	}
	return t.setTail(epoch, max(last, tailID))
}

// setTail starts a new epoch if given none. Between its two steps there is no tail, which is safe.
func (t *slots) setTail(epoch, lastID string) error {
	if epoch == "" {
		random := t.Disk.Unique()
		epoch = hex.EncodeToString(random[:])
	}
	if err := t.dropTail(); err != nil {
		return err
	}
	t.tail = tailPrefix + epoch + "." + lastID
	return t.touch(t.tail)
}

func (t *slots) dropTail() error {
	if t.tail == "" {
		return nil
	}
	return errs.IgnoreAbsent(t.Disk.Unlink(names.Path{Dir: t.dir(), File: t.tail}))
}
