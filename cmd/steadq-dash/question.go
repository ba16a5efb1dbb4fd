package main

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	// A question can hold a long list of jobs, so few are kept, and not for long.
	maxQuestions = 8
	questionTime = 5 * time.Minute
)

// A deed is a change to a queue. It returns the reply that holds if the error is nil.
type deed func(context.Context, *core.Queue) (reply, error)

// A question stands before a deed that cannot be undone. The deed is fixed when the question is asked,
// so agreeing does just what was described, and does it once.
type question struct {
	ID      string `json:"id"`
	Text    string `json:"text"`
	Warning string `json:"warning,omitempty"`
	Yes     string `json:"yes"`
	No      string `json:"no"`

	queue *watchedQueue
	deed  deed
}

type openQuestions struct {
	mu   sync.Mutex
	open []*question // oldest first
}

func (o *openQuestions) add(q *question) {
	id := rand.Text()
	q.ID = id
	time.AfterFunc(questionTime, func() { o.take(id) })
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open = append(slices.Delete(o.open, 0, max(0, len(o.open)+1-maxQuestions)), q)
}

func (o *openQuestions) take(id string) (q *question, open bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := slices.IndexFunc(o.open, func(q *question) bool { return q.ID == id })
	if i < 0 {
		return nil, false
	}
	q = o.open[i]
	o.open = slices.Delete(o.open, i, i+1)
	return q, true
}
