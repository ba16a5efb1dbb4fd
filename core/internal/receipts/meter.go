package receipts

import (
	"sync"

	"github.com/steadq-go/steadq/names"
)

// A consumer does a round of housekeeping for this many acks, or bytes of payloads, results and logs.
const roundAcks, roundBytes = 256, 4 << 20

// Meter decides which acks are followed by housekeeping, with no system call. It starts part of the
// way to a round, by the random end of a token, so processes that ack once do their share too.
type Meter struct {
	mu      sync.Mutex
	started bool
	level   Tally
	owed    Tally
}

// Add notes an ack, and reports whether it completes a round.
func (m *Meter) Add(token names.Token, payload uint64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.started {
		m.started = true
		m.level = m.level.plus(Tally{int64(token[15]) * roundAcks / 256, int64(token[14]) * roundBytes / 256})
	}
	m.level = m.level.plus(Tally{1, int64(payload)})
	rounds := m.level.minus(Tally{m.level.Count % roundAcks, m.level.Bytes % roundBytes})
	m.level, m.owed = m.level.minus(rounds), m.owed.plus(rounds)
	return rounds != Tally{}
}

// AddBytes notes a result or a log, which the next ack takes into account.
func (m *Meter) AddBytes(n int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.level.Bytes += n
}

// Take returns the rounds that have been completed since it was last called.
func (m *Meter) Take() (owed Tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	owed, m.owed = m.owed, Tally{}
	return owed
}
