package main

import (
	"errors"
	"slices"

	"github.com/steadq-go/steadq/core"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/testkit/simfs"
)

// disguises are the values of --pretend.
var disguises = []simfs.Profile{simfs.Ext4, simfs.XFS}

// disguised is a machine that has a queue choose the sequence of another filesystem.
type disguised struct {
	fslinux.System
	as simfs.Profile
}

func (d disguised) Traits(fslinux.FD) []string { return d.as.Traits() }

func (s settings) system() fslinux.System {
	if s.Pretend != "" {
		return disguised{fslinux.Kernel(), simfs.Profile(s.Pretend)}
	}
	return fslinux.Kernel()
}

// markBlind hides the mode that marks a job as not yet synced. Like release 1 and the original, a queue on it
// syncs no file that it finds.
type markBlind struct{ fslinux.System }

func (m markBlind) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	const sticky = 0o1000
	info, err := m.System.Stat(dir, name)
	info.Perm &^= sticky
	return info, err
}

// findSequence asks the doctor which sequence the workload gets, since that depends on the kernel too.
func (r *run) findSequence(m *image, device loop) error {
	if err := m.rebuild(nil); err != nil {
		return err
	}
	return device.mounted(r.profile, mountDir, func() error {
		diagnoses, err := core.Doctor(mountDir, &core.DoctorOptions{System: r.task.system()})
		i := slices.IndexFunc(diagnoses, func(d core.Diagnosis) bool { return d.Name == "sequence" })
		if i < 0 {
			return errors.Join(err, errors.New("the doctor names no sequence"))
		}
		r.tally.Sequence = diagnoses[i].Value
		return nil
	})
}
