// Package conformance runs one suite against the real kernel, the simulated machine, and each behind
// the hook, so that they cannot drift apart. It is also the test of package fslinux.
package conformance
