package audit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
	"github.com/steadq-go/steadq/testkit/internal/workload"
)

// file is one name of a job on the disk.
type file struct {
	names.Name
	path  string
	moved bool // it is in the other queue
}

func (f file) String() string { return f.path }

// snapshot holds every intact job file in both queues. It is read without package core, which is on trial.
type snapshot map[ledger.Tag][]file

// identify verifies the content of a job file or compact receipt, and says which job it is.
func (a *Audit) identify(path string) (ledger.Tag, names.JobID, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", names.JobID{}, err
	}
	if format.KindOf(content) == format.KindReceipt {
		receipt, err := format.DecodeReceipt(content)
		tag, known := a.tags[receipt.ID.String()]
		if err == nil && !known {
			err = errors.New("receipt of a job that was never delivered")
		}
		return tag, receipt.ID, err
	}
	header, err := format.DecodeHeader(content[:min(len(content), format.HeaderSize)])
	if err != nil {
		return "", names.JobID{}, err
	}
	end := min(len(content), format.HeaderSize+int(header.ExtensionLength))
	_, extension, err := format.DecodeEnvelope(content[:end])
	tag, payload := workload.TagOf(extension.ProducerID, header.ID), content[end:]
	if err == nil && (!bytes.Equal(payload, workload.Payload(tag)) || sha256.Sum256(payload) != header.PayloadDigest) {
		err = errors.New("not the payload that was put")
	}
	if err == nil {
		a.tags[header.ID.String()] = tag
	}
	return tag, header.ID, err
}

// Excuse lets a job be missing from the queues if it is whole under lostAndFound. It is then counted
// in Stranded. Call it before Run.
func (a *Audit) Excuse(lostAndFound string) {
	_ = filepath.WalkDir(lostAndFound, func(path string, _ fs.DirEntry, _ error) error {
		// Whatever cannot be read or verified excuses nothing.
		if tag, _, err := a.identify(path); err == nil {
			a.excused[tag] = true
		}
		return nil
	})
}

// scan reads the queues, and reports any file that is damaged or out of place.
func (a *Audit) scan() snapshot {
	found := snapshot{}
	for _, dir := range workload.Dirs(a.dir) {
		a.scanQueue(dir, found)
	}
	return found
}

func (a *Audit) scanQueue(dir string, found snapshot) {
	record, err := os.ReadFile(filepath.Join(dir, "FORMAT"))
	queue, undecoded := format.DecodeQueue(record)
	if err := errors.Join(err, undecoded); err != nil {
		a.report(Unusable, "", "%v", err)
		return
	}
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			a.report(Unclean, "", "%v", err)
			return nil
		}
		if entry.IsDir() || filepath.Ext(path) == ".tmp" { // a compaction that was cut short
			return nil
		}
		name, err := queue.Parse(names.SplitPath(path))
		if errors.Is(err, names.ErrSyntax) {
			a.report(Stray, "", "%s", path)
			return nil
		} else if err != nil {
			a.report(Unclean, "", "%s: %v", path, err)
			return nil
		}
		if tag, id, err := a.identify(filepath.Join(dir, path)); err != nil {
			a.report(Altered, a.tags[name.ID.String()], "%s: %v", path, err)
		} else if id != name.ID {
			a.report(Altered, a.tags[name.ID.String()], "%s holds job %s", path, tag)
		} else {
			found[tag] = append(found[tag], file{name, filepath.Join(filepath.Base(dir), path), dir != a.dir})
		}
		return nil
	}
	for _, state := range []names.State{names.Ready, names.Delayed, names.Dead, names.Receipt} {
		_ = fs.WalkDir(os.DirFS(dir), state.Dir(), visit) // visit reports every error
	}
}
