package registry

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
)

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
// ends, the order is taken back.
func Send(ctx context.Context, disk *executor.Executor, id string, order Order) (obeyed bool, err error) {
	path := names.Path{Dir: ordersDir, File: fmt.Sprintf("%s.%016x.%x.json", id, int64(disk.Sys.Boottime()), disk.Unique())}
	if err := records.Write(records.New(disk), path, order, executor.Advisory); err != nil {
		return false, err
	}
	err = gate.Poll(ctx, func() (bool, error) {
		alive, err := Alive(disk, id)
		if err != nil {
			return false, err
		}
		waiting, err := disk.Exists(path)
		obeyed = !waiting && err == nil
		return obeyed || !alive, err
	})
	if !obeyed {
		_ = disk.Unlink(path) // or else it is swept
	}
	return obeyed, err
}

// Obey calls do with each waiting order, oldest first, and then removes it.
func (m *Member) Obey(do func(Order)) error {
	var files []string
	for entry, err := range m.disk.List(ordersDir) {
		if err != nil {
			return err
		}
		if strings.HasPrefix(entry.Name, m.id+".") {
			files = append(files, entry.Name)
		}
	}
	slices.Sort(files)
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
