package backup

import (
	"context"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// cutParts is how many parts a cut's lists are split into, at least. Only one is in memory at a time.
const cutParts = 1024

// cut is a queue's names at one moment, and what its changing files held then.
type cut struct {
	*queuedir.Dir
	jobs  *pile // every path at which a job was seen. Its last is the one in the cut
	files *pile // a path, and for a schedule a NUL and its record

	committed   map[string]*batch      // by the nonces of their intents
	batchOf     map[names.JobID]*batch // the same, by their jobs
	replacing   map[names.JobID]bool   // the jobs that those take out, such as the original of a requeue
	journalSize int64
}

func newCut(d *queuedir.Dir) *cut {
	return &cut{
		Dir: d, jobs: newPile(max(cutParts, int(d.Format.Shards))), files: newPile(cutParts),
		committed: map[string]*batch{}, batchOf: map[names.JobID]*batch{}, replacing: map[names.JobID]bool{},
	}
}

func (c *cut) close() {
	c.jobs.close()
	c.files.close()
}

func (c *cut) take(ctx context.Context) error {
	enters := func(dir string) bool { return leadsToJobs(dir) || isCopied(dir) || dir == commitsDir }
	s := newSurvey(ctx, c.Dir, enters, c.see)
	defer s.close()
	if err := s.run(); err != nil {
		return err
	}
	// The journal of a run must not tell of more than the cut has. It may well tell of less, as after a crash.
	journal, err := c.Disk.Stat(names.SplitPath(runJournal))
	if err != nil {
		return errs.IgnoreAbsent(err)
	}
	c.journalSize = journal.Size
	return s.run()
}

func (c *cut) see(paths []names.Path) (read bool, err error) {
	for _, path := range paths {
		job, isJob := sight(path)
		name := path.String()
		switch {
		case isJob:
			c.jobs.add(c.partOf(job.name.ID), name)
		case name == firstCommit || path.Dir == commitsDir:
			read, err = true, c.noteIntent(path)
		case path.Dir == schedulesDir && isCopied(name):
			read, err = true, c.noteSchedule(path)
		case path.Dir != "" && isCopied(name):
			c.addFile(name, "")
		}
		if errs.IgnoreAbsent(err) != nil {
			return false, err
		}
	}
	return read, nil
}

// partOf keeps a shard's jobs together, so that few directories are open at a time.
func (c *cut) partOf(id names.JobID) int {
	each := len(c.jobs.parts) / int(c.Format.Shards)
	return int(c.Format.Shard(id))*each + int(crc32.ChecksumIEEE(id[:]))%each
}

func (c *cut) addFile(name, suffix string) {
	c.files.add(int(crc32.ChecksumIEEE([]byte(name))%cutParts), name+suffix)
}

// noteSchedule keeps the record as it is now. An earlier one would fire a time twice, and a later one skip it.
func (c *cut) noteSchedule(path names.Path) error {
	record, err := c.Disk.ReadFile(path)
	if err == nil {
		c.addFile(path.String(), "\x00"+string(record))
	}
	return err
}

// commitRecord is what a backup needs of an intent.
type commitRecord struct {
	Nonce   string           `json:"nonce"`
	Paths   []string         `json:"paths"`
	Leaving []map[string]any `json:"leaving"`
}

func readCommit(d *queuedir.Dir, path names.Path) (commitRecord, error) {
	if path.Dir == commitsDir && (len(path.File) != 32 || strings.Trim(path.File, "0123456789abcdef") != "") {
		return commitRecord{}, nil // a stray
	}
	return records.Read[commitRecord](d.Records, path)
}

func (c *cut) noteIntent(path names.Path) error {
	intent, err := readCommit(c.Dir, path)
	if err != nil {
		return err
	}
	jobs := &batch{size: len(intent.Paths)}
	c.committed[intent.Nonce] = jobs
	for _, home := range intent.Paths {
		if job, isJob := sight(names.SplitPath(home)); isJob {
			c.batchOf[job.name.ID] = jobs
		}
	}
	for _, job := range intent.Leaving {
		text, _ := job["job_id"].(string)
		from, _ := job["path"].(string)
		if id, err := names.ParseJobID(text); err == nil && job["unlink"] == true && isJobDir(from) {
			c.replacing[id] = true
		}
	}
	return nil
}

// eachJob calls do once for each job of the cut. One that is staged counts if its intent was committed.
func (c *cut) eachJob(do func(sighting) error) error {
	for part := range c.jobs.parts {
		last := map[names.JobID]sighting{}
		err := c.jobs.each(part, func(path string) error {
			job, isJob := verified(c.Format.Layout, names.SplitPath(path))
			if isJob && (job.nonce == "" || c.committed[job.nonce] != nil) && !job.before(last[job.name.ID]) {
				last[job.name.ID] = job
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, job := range slices.SortedFunc(maps.Values(last), byPath) {
			if err := do(job); err != nil {
				return err
			}
		}
	}
	return nil
}

func byPath(a, b sighting) int {
	if a.path.Dir != b.path.Dir {
		return strings.Compare(a.path.Dir, b.path.Dir)
	}
	return strings.Compare(a.path.File, b.path.File)
}

// eachFile calls do once for each other file of the cut. record is empty unless it is a schedule.
func (c *cut) eachFile(do func(path names.Path, record string) error) error {
	for part := range c.files.parts {
		last := map[string]string{}
		err := c.files.each(part, func(text string) error {
			name, record, _ := strings.Cut(text, "\x00")
			last[name] = record
			return nil
		})
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(last)) {
			if err := do(names.SplitPath(name), last[name]); err != nil {
				return err
			}
		}
	}
	return nil
}
