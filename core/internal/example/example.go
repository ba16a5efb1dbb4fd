// Package example has what the checked examples of the packages beside core share.
package example

import (
	"fmt"
	"log"
	"os"
	"slices"
	"testing"

	"github.com/steadq-go/steadq/core"
)

// Check ends the program at an error.
func Check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// Queue makes a queue in the temporary folder.
func Queue() (q *core.Queue, remove func()) {
	t := &T{}
	q, err := core.Init(t.TempDir(), &core.InitOptions{Shards: 1, Volatile: true})
	Check(err)
	t.Cleanup(func() { Check(q.Close()) })
	return q, t.End
}

// T stands in for the *testing.T that an example function is not given. Call End last.
type T struct {
	testing.TB
	cleanups []func()
}

// Helper does nothing.
func (*T) Helper() {}

// Fatalf panics with the message.
func (*T) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// Cleanup adds a function for End to call.
func (t *T) Cleanup(do func()) { t.cleanups = append(t.cleanups, do) }

// TempDir makes a folder that End removes.
func (t *T) TempDir() string {
	dir, err := os.MkdirTemp("", "steadq")
	Check(err)
	t.Cleanup(func() { Check(os.RemoveAll(dir)) })
	return dir
}

// End calls the cleanups, the last first.
func (t *T) End() {
	for _, do := range slices.Backward(t.cleanups) {
		do()
	}
}
