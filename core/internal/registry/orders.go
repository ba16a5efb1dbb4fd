package registry

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// Action is what an order asks for.
type Action string

// The actions.
const (
	Stop      Action = "stop"       // take no job after the time At, and end
	SetFilter Action = "set-filter" // take only jobs that contain Filter
	Cancel    Action = "cancel"     // stop Job and bury it
	Release   Action = "release"    // stop Job and hand it back
	Ping      Action = "ping"       // only show that it still takes orders
)

// A worker looks for orders five times a second. It has patience to take one, but only a moment more if
// an earlier one has waited that long, or an order for each of its jobs would wait in turn.
const patience, moment = 8 * time.Second, 500 * time.Millisecond

// Order is a request to one worker.
type Order struct {
	Action Action      `json:"action"`
	At     time.Time   `json:"at,omitzero"`
	Filter string      `json:"filter,omitempty"`
	Job    names.JobID `json:"job_id,omitzero"`
	// Started tells which attempt of Job is meant, so that an order never hits a later one.
	Started time.Time `json:"started,omitzero"`
}

// Send waits until the worker has acted on the order, and reports false if it ended first. When ctx
// ends, the order is taken back. If the worker does not answer, the order stands, and the error matches
// [context.DeadlineExceeded].
func Send(ctx context.Context, disk *executor.Executor, to Record, order Order) (obeyed bool, err error) {
	now := disk.Sys.Boottime()
	path := names.Path{Dir: ordersDir, File: fmt.Sprintf("%s.%016x.%x.json", to.ID, int64(now), disk.Unique())}
	if err := records.Write(records.New(disk), path, order, executor.Advisory); err != nil {
		return false, err
	}
	alive := true
	err = gate.Await(ctx, "worker "+to.ID+" to answer", func() (done bool, err error) {
		late := disk.Sys.Boottime()-now >= moment && overdue(disk, to.ID)
		if alive, err = Alive(disk, to.ID); err != nil {
			return false, err
		}
		waiting, err := disk.Exists(path)
		obeyed = !waiting && err == nil
		return obeyed || !alive || late, err
	})
	switch {
	case obeyed:
	case alive && err == nil:
		const silent = "worker %s (pid %d) does not answer, and may be suspended; the order stands for when it goes on"
		return false, errs.New(context.DeadlineExceeded, silent, to.ID, to.PID)
	default:
		_ = disk.Unlink(path) // or else it is swept
	}
	return obeyed, err
}

// overdue reports whether a worker's oldest order has waited for longer than it should.
func overdue(disk *executor.Executor, id string) bool {
	files, _ := ordersFor(disk, id) // its caller meets the same failure
	if len(files) == 0 {
		return false
	}
	sent, _ := strconv.ParseInt(strings.Split(files[0], ".")[1], 16, 64)
	return disk.Sys.Boottime()-time.Duration(sent) >= patience
}

// ordersFor returns the names of a worker's orders, oldest first.
func ordersFor(disk *executor.Executor, id string) ([]string, error) {
	files, err := records.New(disk).Names(ordersDir, 0)
	return slices.DeleteFunc(files, func(file string) bool { return !strings.HasPrefix(file, id+".") }), err
}

// Obey calls do with each waiting order, oldest first, and then removes it.
func (m *Member) Obey(do func(Order)) error {
	files, err := ordersFor(m.disk, m.id)
	if err != nil {
		return err
	}
	for _, file := range files {
		path := names.Path{Dir: ordersDir, File: file}
		order, err := records.Read[Order](records.New(m.disk), path)
		// An order of another version stays, so that its sender is not told that it was obeyed.
		if err == nil {
			do(order)
			err = m.disk.Unlink(path)
		}
		if err != nil && !records.Unusable(err) {
			return err
		}
	}
	return nil
}
