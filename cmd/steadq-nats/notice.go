package main

import (
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/steadq-go/steadq/cmd/internal/display"
)

const (
	// reminder is how often trouble that lasts is mentioned.
	reminder = time.Minute
	// maxComplaints bounds what a notice remembers, since a message may name a job or a port.
	maxComplaints = 100
)

// A notice reports one kind of trouble on stderr: at once, then as a reminder, and when it is over.
type notice struct {
	mu         sync.Mutex
	complaints map[string]complaint
}

type complaint struct{ first, printed time.Time }

// say returns for how long it has had this to say.
func (n *notice) say(format string, args ...any) time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	text := fmt.Sprintf(format, args...)
	if n.complaints == nil || len(n.complaints) > maxComplaints {
		n.complaints = map[string]complaint{}
	}
	c, known := n.complaints[text]
	if !known {
		c.first = time.Now()
	}
	if time.Since(c.printed) >= reminder {
		log.Print(display.Escape(text))
		c.printed = time.Now()
	}
	n.complaints[text] = c
	return time.Since(c.first)
}

// over prints text, if there has been trouble.
func (n *notice) over(text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.complaints != nil {
		log.Print(text)
	}
	n.complaints = nil
}
