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

// Now counts from a fixed instant, which all processes agree on.
func (m Machine) Now() time.Time {
	return time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC).Add(m.Elapsed())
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
