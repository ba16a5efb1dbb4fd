// Package liveness checks on the simulator that a queue keeps moving: beside a process that is
// suspended at any system call, and on a disk that is full. It has only tests.
//
// A new feature adds a row to kinds (kinds_test.go), which both checks use, and a row to actors
// (actors_test.go) for each of its calls that can be suspended half way.
//
//	go test ./testkit/internal/liveness -short                # a sample of the places to suspend
//	go test ./testkit/internal/liveness -run Suspended/keyed_put/quiet   # one case, before each change
//	STEADQ_SOAK=1s go test ./testkit/internal/liveness        # before every call
package liveness
