// Package faults runs every operation of package core on a simulated machine, and fails or crashes
// each of its system calls in turn. It has only tests.
//
// An operation is one entry in a table (see scenario). That gives it the fault sweep, the crash
// sweep, a golden trace and the dropping of each of its barriers.
//
//	go test ./testkit/faults                       # a seeded slice
//	STEADQ_SOAK=1s go test -v ./testkit/faults     # every case, with counts
//	go test ./testkit/faults -run Traces -update   # accept a change in the system calls
//	make planted                                   # the faults that are patched into core
package faults
