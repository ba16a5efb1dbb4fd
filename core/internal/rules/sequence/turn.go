package sequence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

const (
	// turnFile holds the place of the job that has been started. Of two puts that overlap, the one with the
	// earlier place may come second, and must not start beside that job or between its attempts.
	// It needs no barrier, since after a power cut nothing is running and either of those may go first.
	turnFile = "turn"
	// A handle remembers a sixteenth of each long line, up to maxFront places, for up to maxFronts lines.
	frontShare, maxFront, maxFronts = 16, 4096, 4096
	// shortLine is cheap enough to list each time.
	shortLine = 64
)

func turnOf(key rule.Subject) names.Path { return names.Path{Dir: dirOf(key), File: turnFile} }

func turnRecord(place string) []byte { return fmt.Appendf(nil, "%d %s\n", records.Version, place) }

// Admit makes the turn files, so that no claim needs room on the disk.
func (r *Rule) Admit(_ context.Context, _ *rule.Locks, puts []*rule.Put) error {
	for _, put := range puts {
		place, ordered := placeOf(put.Job)
		if !ordered || !put.Open() {
			continue
		}
		turn := turnOf(keyOf(place))
		exists, err := r.d.Disk.Exists(turn)
		if !exists && err == nil {
			err = r.d.Disk.WriteFile(turn, turnRecord(""), executor.Advisory|executor.Exclusive)
		}
		if err != nil && !errors.Is(err, syscall.EEXIST) {
			return err
		}
	}
	return nil
}

func (r *Rule) setTurn(key rule.Subject, place string) error {
	file, err := r.d.Disk.OpenOrCreate(turnOf(key))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteAt(turnRecord(place), 0)
	return err
}

func (r *Rule) places(key rule.Subject) ([]string, error) {
	files, err := r.d.Records.Names(dirOf(key), 0)
	return slices.DeleteFunc(files, func(file string) bool { return !isPlace(file) }), err
}

// head returns the place whose turn it is, or ENOENT for an empty line. The caller holds the key's lock.
func (r *Rule) head(ctx context.Context, key rule.Subject) (place names.Path, started bool, err error) {
	place.Dir = dirOf(key)
	place.File, err = r.d.Records.ReadLine(turnOf(key))
	if err != nil && !records.Unusable(err) {
		return place, false, err
	}
	if isPlace(place.File) {
		if started, err = r.d.Disk.Exists(place); started || err != nil {
			return place, started, err
		}
	}
	place.File, err = r.first(ctx, key)
	return place, false, err
}

func (r *Rule) first(ctx context.Context, key rule.Subject) (string, error) {
	r.mu.Lock()
	front := r.fronts[key]
	r.mu.Unlock()
	for ; len(front) > 0; front = front[1:] {
		if exists, err := r.d.Disk.Exists(names.Path{Dir: dirOf(key), File: front[0]}); exists || err != nil {
			r.remember(key, front)
			return front[0], err
		}
	}
	r.remember(key, nil)
	places, err := r.places(key)
	if len(places) > shortLine && err == nil {
		places, err = r.rememberFront(ctx, key, places)
	}
	if len(places) == 0 {
		return "", cmp.Or(err, error(syscall.ENOENT))
	}
	return places[0], err
}

// rememberFront spares a long line a listing for each job. The places of a batch are written in any order,
// but all before its first job appears. So a listing has no gap up to a job that had appeared before it.
func (r *Rule) rememberFront(ctx context.Context, key rule.Subject, places []string) ([]string, error) {
	last := places[min(max(len(places)/frontShare, shortLine), maxFront)-1]
	rec, err := records.Read[record](r.d.Records, names.Path{Dir: dirOf(key), File: last})
	if err != nil {
		return places, nil
	}
	if _, appeared, err := r.findWaiting(ctx, key, rec); !appeared {
		return places, err
	}
	places, err = r.places(key)
	end, _ := slices.BinarySearch(places, last)
	front := make([]string, end)
	for i := range front {
		front[i] = strings.Clone(places[i])
	}
	r.remember(key, front)
	return places, err
}

func (r *Rule) remember(key rule.Subject, front []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.fronts[key]; len(front) == 0 {
		delete(r.fronts, key)
		delete(r.polled, key)
	} else if known || len(r.fronts) < maxFronts {
		r.fronts[key] = front
	}
}

// findWaiting returns the name of a job that is parked for its turn, or has not moved since its put.
func (r *Rule) findWaiting(ctx context.Context, key rule.Subject, rec record) (names.Path, bool, error) {
	if first, err := r.d.Catalog.Parse(names.SplitPath(rec.Path)); err == nil {
		parked := ticket.Next(first.Name, names.Delayed)
		parked.NotBefore = key.ParkTime()
		for _, path := range []names.Path{first.Path, r.d.Format.Path(parked)} {
			if exists, err := r.d.Disk.Exists(path); exists || err != nil {
				return path, exists, err
			}
		}
	}
	return r.parking.Find(ctx, key, rec.ID)
}

// Claim lets the job at the head go, and a job that has no place here.
func (r *Rule) Claim(ctx context.Context, c rule.Claim) (rule.Permit, error) {
	place, ordered := placeOf(c.Job)
	if !ordered || c.Renews() {
		return rule.NoPermit, nil
	}
	if placed, err := r.d.Disk.Exists(place); !placed {
		return rule.NoPermit, err
	}
	key := keyOf(place)
	lock, err := r.locker.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	head, started, err := r.head(ctx, key)
	switch {
	case err != nil:
	case head != place:
		err = &rule.Blocked{Subject: key, Why: "the job is waiting for an earlier one with its order key"}
	case !started:
		err = r.setTurn(key, place.File)
	}
	return rule.NoPermit, err
}

// Park implements [rule.Rule].
func (r *Rule) Park(ctx context.Context, key rule.Subject, jobs []catalog.Entry) ([]names.Path, error) {
	if key.Kind() != Kind {
		return nil, nil
	}
	lock, err := r.locker.Lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := r.parking.Mark(ctx, key); err != nil {
		return nil, err
	}
	if _, err := r.parking.Park(ctx, key, jobs); err != nil {
		return nil, err
	}
	return r.wakeHead(ctx, key, nil)
}
