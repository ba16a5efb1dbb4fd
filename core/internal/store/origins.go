package store

import "github.com/steadq-go/steadq/core/internal/catalog"

// SyncOrigins is for jobs that are about to leave the queue. If the process that last moved one died before its
// barriers, a power cut could bring back its name in ready/, with no later name for the merge to prefer.
func (s *Store) SyncOrigins(jobs ...catalog.Entry) error {
	var dirs []string
	for _, job := range jobs {
		if job.Name.State != 0 && job.Name.Generation > 0 {
			dirs = append(dirs, catalog.ReadyDirOf(job.Path.Dir))
		}
	}
	return s.disk.SyncDirs(dirs...)
}
