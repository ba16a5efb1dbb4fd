package store

import (
	"slices"
	"sync"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/ticket"
	"github.com/steadq-go/steadq/names"
)

// DeathLog collects the jobs that die through this handle although no holder settled them, as when a
// last attempt's lease is reaped. Claims and housekeeping do that on the side, and return none of it.
type DeathLog struct {
	all  *deathLogs
	dead []catalog.Entry
}

type deathLogs struct {
	mu   sync.Mutex
	open []*DeathLog
}

// LogDeaths starts a log. Close it.
func (s *Store) LogDeaths() *DeathLog {
	log := &DeathLog{all: &s.deaths}
	s.deaths.mu.Lock()
	defer s.deaths.mu.Unlock()
	s.deaths.open = append(s.deaths.open, log)
	return log
}

func (all *deathLogs) note(c *Change) {
	settled := c.From.State == names.Leased && c.Operation != ticket.Reap
	if c.To.State != names.Dead || settled {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, log := range all.open {
		log.dead = append(log.dead, c.Entry())
	}
}

// Take returns the deaths since its last call.
func (l *DeathLog) Take() (dead []catalog.Entry) {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	dead, l.dead = l.dead, nil
	return dead
}

// Close stops collecting.
func (l *DeathLog) Close() {
	l.all.mu.Lock()
	defer l.all.mu.Unlock()
	l.all.open = slices.DeleteFunc(l.all.open, func(log *DeathLog) bool { return log == l })
}
