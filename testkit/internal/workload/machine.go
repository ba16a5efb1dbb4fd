package workload

import (
	"fmt"
	"time"

	"github.com/steadq-go/steadq/fslinux"
)

// Machine is the real kernel with the clocks of a ledger and, after a crash, another boot id.
type Machine struct {
	fslinux.System
	Elapsed func() time.Duration
	Reboots int
}

// start is fixed, so that all processes agree on it.
var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// Now counts from the start of the ledger.
func (m Machine) Now() time.Time { return start.Add(m.Elapsed()) }

// Stat dates every file to the start, since the kernel's own stamps are from another clock.
func (m Machine) Stat(dir fslinux.FD, name string) (fslinux.Info, error) {
	info, err := m.System.Stat(dir, name)
	if err == nil && info.Type == 0 {
		info.Changed, info.Modified = start, start
	}
	return info, err
}

// Boottime follows the same clock as Now.
func (m Machine) Boottime() time.Duration { return time.Hour + m.Elapsed() }

// BootID is the kernel's until the first reboot.
func (m Machine) BootID() (string, error) {
	if m.Reboots > 0 {
		return fmt.Sprintf("b007b007-0000-4000-8000-%012x", m.Reboots), nil
	}
	return m.System.BootID()
}
