package registry

import (
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// Traces is what can still be told of the workers that have been.
type Traces struct {
	// Changed is when a worker last came or went, or a killed one last began or ended a job.
	Changed time.Time
	Jobs    []Running // that killed workers held
}

// ReadTraces returns the zero value if there has never been a worker.
func ReadTraces(disk *executor.Executor) (Traces, error) {
	dir, err := disk.Stat(names.SplitPath(workersDir))
	if err != nil {
		return Traces{}, errs.IgnoreAbsent(err)
	}
	t := Traces{Changed: dir.Modified}
	for entry, err := range disk.List(workersDir) {
		if id, isTable := strings.CutSuffix(entry.Name, slotsSuffix); isTable && entry.Type == 0 {
			err = t.addIfDead(disk, id)
		}
		if errs.IgnoreAbsent(err) != nil {
			return t, err
		}
	}
	return t, nil
}

func (t *Traces) addIfDead(disk *executor.Executor, id string) error {
	slots, err := disk.Open(slotsPath(id), fslinux.ReadOnly)
	if err != nil {
		return err
	}
	defer slots.Close()
	if alive, err := slots.Locked(fslinux.Span{}); alive || err != nil {
		return err
	}
	table, info, _ := slots.ReadAll() // what a dead worker left may be anything
	t.Jobs = append(t.Jobs, decodeSlots(table)...)
	if info.Modified.After(t.Changed) {
		t.Changed = info.Modified
	}
	return nil
}
