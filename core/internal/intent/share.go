package intent

import (
	"slices"
	"sync"

	"github.com/steadq-go/steadq/core/internal/gate"
)

// sharing lets the goroutines of one handle put their single jobs in one intent, as a batch would. While an intent is
// under way the next puts queue up, and the first of them to get its turn publishes them all.
type sharing struct {
	turn gate.Gate

	mu     sync.Mutex
	queued []*sharedPut
}

type sharedPut struct {
	*Put
	done    chan struct{} // closed once the other fields are set
	verdict verdict
}

// verdict says what has come of a put in a shared intent.
type verdict uint8

const (
	tryAlone  verdict = iota // something stood in the way of them all, which may concern only one
	tryLater                 // one of its subjects is busy
	withdrawn                // its context ended before its turn came
	concluded                // it has its outcome
)

// publishShared makes one attempt.
func (l *Log) publishShared(put *Put) verdict {
	s, own := &l.sharing, &sharedPut{Put: put, done: make(chan struct{})}
	s.mu.Lock()
	s.queued = append(s.queued, own)
	s.mu.Unlock()
	select {
	case s.turn <- struct{}{}:
		defer s.turn.Leave()
		l.publishQueued(s.takeAllWith(own))
	case <-own.done:
	case <-put.Ctx.Done():
		if s.withdraw(own) {
			return withdrawn
		}
		<-own.done // what has begun under the locks runs to its end
	}
	return own.verdict
}

// takeAllWith takes none if own has been dealt with, so that its caller can go.
func (s *sharing) takeAllWith(own *sharedPut) (taken []*sharedPut) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.queued, own) {
		taken, s.queued = s.queued, nil
	}
	return taken
}

func (s *sharing) withdraw(own *sharedPut) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.queued, own)
	if i >= 0 {
		s.queued = slices.Delete(s.queued, i, i+1)
	}
	return i >= 0
}

func (l *Log) publishQueued(queued []*sharedPut) {
	if len(queued) == 0 {
		return
	}
	puts := make([]*Put, len(queued))
	for i, q := range queued {
		puts[i] = q.Put
		defer close(q.done)
	}
	waiting, err := l.publishFree(puts, false)
	if err != nil && len(puts) == 1 {
		waiting, err = waitOrFail(puts, err), nil
	}
	for _, q := range queued {
		switch {
		case err != nil:
			q.verdict = tryAlone
		case slices.Contains(waiting, q.Put):
			q.verdict = tryLater
		default:
			q.verdict = concluded
		}
	}
}
