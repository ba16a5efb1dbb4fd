// Package core is a job queue in a directory, with no broker. Any number of goroutines and
// processes on one Linux machine can share it.
//
//	q, err := core.Open(dir, nil)           // or Init, to create it
//	id, err := q.Enqueue(ctx, payload, nil)
//	l, err := q.Lease(ctx, 30*time.Second)  // waits for a job
//	r := l.Payload()
//	err = l.Ack()                           // or Retry, Bury, Release
//
// [Queue.Work] runs that loop for you, and a [Batch] shares the cost of durability among many jobs.
//
// # Outcomes
//
// A call that changes the queue ends in one of three ways. A nil error means committed: the change
// survives a power cut. An [*UnknownOutcomeError] means that it happened, or may have, and carries
// a [Ticket] for [Queue.Resolve]. Every other error means that it did not happen.
//
// Delivery is at least once, by priority and then first in, first out. A job whose lease runs out
// is delivered again, so a handler must be safe to repeat.
//
// A queue is not for several machines, a network filesystem, or users who distrust each other.
package core
