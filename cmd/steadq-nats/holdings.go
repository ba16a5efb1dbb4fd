package main

import (
	"context"
	"errors"
	"io/fs"
	"log"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core"
)

const (
	// recentJobs is how many acked jobs, and how many dead ones, a pull looks at when it starts.
	recentJobs = 10_000
	// missingGrace is how long a job must be missing to count as removed. A search can miss one that is moving.
	missingGrace = time.Second
)

// A verdict is what the server is told of a message, in the words of its protocol. The client's own methods
// need the message itself, which a pull that has restarted no longer has.
type verdict string

const (
	inProgress verdict = "+WPI"
	done       verdict = "+ACK"
	terminated verdict = "+TERM"
	handedBack verdict = "-NAK"
)

// A holding is a message that this machine has yet to end, and its job.
type holding struct {
	job        core.JobID
	ackSubject string
	delayed    bool
	missing    time.Time // since when
	obscured   bool      // the queue could not be read, and the job has not been seen since
	verdict    verdict
	unanswered int  // tries to end it
	inherited  bool // it came over an earlier connection, and so perhaps from other servers
}

func (h *holding) observe(state core.State) {
	h.delayed, h.missing, h.obscured = state == core.Delayed, time.Time{}, false
	switch state {
	case core.Receipt:
		h.verdict = done
	case core.Dead:
		h.verdict = terminated
	case core.Quarantine:
		h.verdict = handedBack // the stream's copy is whole
	default:
		h.verdict = inProgress
	}
}

// holdings follow the local jobs. Nothing is stored beside the jobs: each has its message's key and ack subject.
type holdings struct {
	q        *core.Queue
	folder   fs.FileInfo // the queue's, when pull began
	consumer *consumer
	messages map[delivery]*holding
}

// count returns how many jobs are ready or running, and how many are delayed.
func (hs *holdings) count() (active, delayed int) {
	for _, h := range hs.messages {
		if h.verdict == inProgress && h.delayed {
			delayed++
		} else if h.verdict == inProgress {
			active++
		}
	}
	return active, delayed
}

// finished returns the messages that only wait to be ended.
func (hs *holdings) finished() (finished []delivery) {
	for d, h := range hs.messages {
		if h.verdict != inProgress {
			finished = append(finished, d)
		}
	}
	return finished
}

// adopt takes up the jobs of an earlier pull, so that a restart sends none to another machine. Those that finished
// meanwhile are looked for last, since jobs move on during the search.
func (hs *holdings) adopt(ctx context.Context) error {
	err := hs.eachUnfinished(ctx, hs.hold)
	for _, state := range []core.State{core.Dead, core.Receipt} {
		seen := 0
		for job, listErr := range hs.q.Jobs(ctx, &core.Filter{States: []core.State{state}, Reverse: true}) {
			if err = errors.Join(err, listErr); err != nil || seen == recentJobs {
				break
			}
			seen++
			if d, ours := hs.consumer.deliveryOf(job.Key); ours && d.sequence > hs.consumer.ackFloor {
				hs.hold(d, job)
			}
		}
	}
	return err
}

func (hs *holdings) hold(d delivery, job core.Job) {
	if subject, _ := job.Metadata[ackKey].Text(); strings.HasPrefix(subject, "$JS.ACK.") {
		hs.messages[d] = &holding{job: job.ID, ackSubject: subject, inherited: true}
		hs.messages[d].observe(job.State)
	}
}

// eachUnfinished visits this consumer's waiting and running jobs, some of them twice.
func (hs *holdings) eachUnfinished(ctx context.Context, visit func(delivery, core.Job)) error {
	// Each state comes again after those that lead to it, to catch a job that moves meanwhile.
	states := []core.State{core.Delayed, core.Ready, core.Leased, core.Delayed, core.Ready, core.Leased}
	for _, state := range states {
		for job, err := range hs.q.Jobs(ctx, &core.Filter{States: []core.State{state}}) {
			if err != nil {
				return err
			} else if d, ours := hs.consumer.deliveryOf(job.Key); ours {
				visit(d, job)
			}
		}
	}
	return nil
}

// forgetBefore lets go of the messages that were stored before a time.
func (hs *holdings) forgetBefore(t time.Time) {
	maps.DeleteFunc(hs.messages, func(d delivery, _ *holding) bool { return d.stored < t.UnixNano() })
}

// obscure notes that the queue cannot be read. A job that is missing afterwards may have been lost, not removed.
func (hs *holdings) obscure() {
	for _, h := range hs.messages {
		h.obscured = true
	}
}

// look brings each verdict up to date with its job.
func (hs *holdings) look(ctx context.Context) error {
	var open []*holding
	var ids []core.JobID
	for _, h := range hs.messages {
		if h.verdict == inProgress {
			open, ids = append(open, h), append(ids, h.job)
		}
	}
	states, err := hs.statesOf(ids...)
	if err != nil {
		return err
	}
	for i, h := range open {
		if states[i] == 0 { // the search stops at the first job that it cannot find
			alone, err := hs.statesOf(h.job)
			if err != nil {
				return err
			}
			states[i] = alone[0]
		}
		if states[i] != 0 {
			h.observe(states[i])
		} else if h.missing.IsZero() {
			h.missing = time.Now()
		}
	}
	if !slices.ContainsFunc(open, (*holding).isGone) {
		return nil
	}
	return hs.endRemoved(ctx, open)
}

// statesOf looks once, with one listing for all the jobs of a shard, as Wait does when its context has ended.
// A job that it has not seen has the state 0.
func (hs *holdings) statesOf(ids ...core.JobID) ([]core.State, error) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	states, err := hs.q.Wait(ended, ids...)
	if isAny(err, context.Canceled, core.ErrNotFound) {
		err = nil
	}
	return states, err
}

func (h *holding) isGone() bool { return !h.missing.IsZero() && time.Since(h.missing) > missingGrace }

// errQueueGone ends a pull, and leaves its messages to other machines.
var errQueueGone = errors.New("the queue has been deleted or replaced; its jobs are left to other machines")

// checkQueue looks whether the queue's path still leads to it. One that was restored there has the same id.
func (hs *holdings) checkQueue() error {
	if folder, err := os.Stat(hs.q.Dir()); err == nil && !os.SameFile(folder, hs.folder) {
		return errQueueGone
	}
	again, err := core.Open(hs.q.Dir(), nil)
	if isAny(err, core.ErrNotQueue, fs.ErrNotExist) {
		return errQueueGone
	} else if err != nil {
		return err
	}
	defer again.Close()
	if again.ID() != hs.q.ID() {
		return errQueueGone
	}
	return nil
}

// endRemoved ends the messages of jobs that were removed or moved, or whose receipts a full disk has taken. A job
// also loses its id when it dies and is requeued, and all of them go with the disk; neither must end a message.
func (hs *holdings) endRemoved(ctx context.Context, open []*holding) error {
	if err := hs.checkQueue(); err != nil {
		return err
	}
	err := hs.eachUnfinished(ctx, func(d delivery, job core.Job) {
		if h := hs.messages[d]; h != nil && !h.missing.IsZero() {
			h.job = job.ID
			h.observe(job.State)
		}
	})
	if err != nil {
		return err
	}
	for _, h := range open {
		if h.isGone() && h.obscured {
			log.Printf("job %s went while the queue could not be read, so its message is handed back", h.job)
			h.verdict = handedBack
		} else if h.isGone() {
			log.Printf("job %s has left the queue, so its message is ended", h.job)
			h.verdict = terminated
		}
	}
	return nil
}
