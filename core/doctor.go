package core

import (
	"cmp"

	"github.com/steadq-go/steadq/core/internal/doctor"
	"github.com/steadq-go/steadq/fslinux"
)

// DoctorOptions configures [Doctor]. The zero value, or nil, is the default.
type DoctorOptions struct {
	// System replaces the kernel, in tests.
	System fslinux.System
}

// Diagnosis is the result of one of [Doctor]'s checks.
type Diagnosis struct {
	Name   string // a fixed word such as "free_space"; docs/operations.md lists them
	Value  string // for people to read
	OK     bool
	Advice string // what to do, unless it is OK
}

// Doctor finds out whether the machine and dir, which need not be a queue, can keep a queue's
// promises. It leaves no file behind. An error, which may come with diagnoses, means that a queue
// cannot work there; a diagnosis that is not OK, with no error, is a warning.
func Doctor(dir string, options *DoctorOptions) ([]Diagnosis, error) {
	results, err := doctor.Examine(cmp.Or(orZero(options).System, fslinux.Kernel()), dir)
	var diagnoses []Diagnosis
	for _, result := range results {
		diagnoses = append(diagnoses, Diagnosis(result))
	}
	return diagnoses, err
}
