// Package backups holds core.Backup and core.Restore to their promises: on the simulator, with a mover that may run
// between any two system calls, and on the kernel beside real workers.
package backups
