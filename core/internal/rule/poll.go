package rule

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/names"
)

// Polling is the safety net for an event that woke nobody: its process died, or knows no rules.
const (
	// roundSize is how many subjects one round looks at. The next round goes on from there.
	roundSize = 256
	// minGap is how soon, at best, a consumer notices such an event.
	minGap = 100 * time.Millisecond
	// idleGap is the time between rounds while nothing is parked.
	idleGap = time.Second
	// A consumer spends at most a two-hundredth of its time polling.
	pollShare = 200
)

// poller says when a handle's next round is due, and which subjects it covers.
type poller struct {
	mu       sync.Mutex
	lastAt   time.Duration // on the boot clock; 0 before the first round
	cost     time.Duration // of the last round
	subjects int           // how many there were at the last listing
	left     []Subject     // of those, the ones that no round has had yet
}

func (p *poller) gap() time.Duration {
	switch {
	case p.subjects == 0:
		return idleGap
	case p.subjects > roundSize: // as often as the share allows, since it takes many rounds to see them all
		return pollShare * p.cost
	}
	return max(minGap, pollShare*p.cost)
}

// PollDue reports whether it is time to Poll, and if so lets no other goroutine think that too. A
// consumer that has found no job always polls before it says so, if one round covers every subject.
func (s *Set) PollDue(foundNothing bool) bool {
	now, p := s.Sys.Boottime(), &s.poller
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastAt != 0 && now-p.lastAt < p.gap() && (!foundNothing || p.subjects > roundSize) {
		return false
	}
	p.lastAt = now
	return true
}

// PollGap returns how long an idle consumer may sleep.
func (s *Set) PollGap() time.Duration {
	s.poller.mu.Lock()
	defer s.poller.mu.Unlock()
	return max(s.poller.gap(), minGap)
}

// Poll makes one bounded round, and returns the names of the jobs that it has woken.
func (s *Set) Poll(ctx context.Context, wants Filter) ([]names.Path, error) {
	subjects, err := s.nextRound()
	start := s.Sys.Boottime()
	woken, wakeErr := s.Wake(ctx, append(s.takeMissed(), subjects...), wants)
	if len(woken) == 0 { // or the time went on barriers, not on looking
		cost := s.Sys.Boottime() - start
		s.poller.mu.Lock()
		s.poller.cost = cost
		s.poller.mu.Unlock()
	}
	return woken, cmp.Or(wakeErr, err)
}

func (s *Set) nextRound() ([]Subject, error) {
	p := &s.poller
	p.mu.Lock()
	first, round := p.subjects == 0, p.left[:min(len(p.left), roundSize)]
	p.left = p.left[len(round):]
	p.mu.Unlock()
	if len(round) > 0 {
		return round, nil
	}
	var all []Subject
	for entry, err := range s.Disk.List(WaitsDir) {
		if err != nil {
			return nil, err
		}
		if subject, ok := ParseSubject(entry.Name); ok && entry.Type == 0 {
			all = append(all, subject)
		}
		if first && len(all) > roundSize {
			break // a command that takes one job has no use for the rest
		}
	}
	round = all[:min(len(all), roundSize)]
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subjects, p.left = len(all), all[len(round):]
	return round, nil
}

// PollAll is Poll for every subject.
func (s *Set) PollAll(ctx context.Context, wants Filter) ([]names.Path, error) {
	subjects, err := ListSubjects(s.Records, WaitsDir, 0)
	woken, wakeErr := s.Wake(ctx, subjects, wants)
	return woken, cmp.Or(wakeErr, err)
}

// pollInPass is PollAll within the budget of a pass.
func (s *Set) pollInPass(p *recovery.Pass) error {
	subjects, err := ListSubjects(s.Records, WaitsDir, 0)
	from, _ := slices.BinarySearch(subjects, Subject(p.From))
	for round := range slices.Chunk(subjects[from:], roundSize) {
		if p.Stop(string(round[0])) {
			break
		}
		woken, err := s.Wake(p.Ctx, round, nil)
		p.Promoted, p.Ops = p.Promoted+len(woken), p.Ops+len(woken)
		p.Fail(err)
	}
	return err
}
