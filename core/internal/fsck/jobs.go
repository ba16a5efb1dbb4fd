package fsck

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// job is the judge for the directories that hold jobs and receipts.
func (c *checker) job(path names.Path, kind fs.FileMode) bool {
	entry, err := c.Catalog.Parse(path)
	if kind != regular || errors.Is(err, names.ErrSyntax) {
		return false
	}
	if err == nil {
		err = c.read(entry)
	}
	if errs.Absent(err) {
		return true // it has moved on
	}
	c.report.Files++
	if proof, corrupt := errors.AsType[*catalog.Corruption](err); corrupt {
		c.mend(Finding{Path: path.String(), Kind: proof.Reason.String(), Detail: proof.Detail}, "quarantined", func() error {
			_, err := c.Store.Quarantine(proof) // if it has just moved, the next claim does this
			if err == nil {
				c.report.SetAside++
			}
			return err
		})
	} else if err != nil {
		c.unreadable(path.String(), err)
	}
	c.Progress(c.report)
	return true
}

func (c *checker) read(entry catalog.Entry) error {
	o, err := c.Store.Open(entry)
	if err != nil {
		return err
	}
	defer o.Close()
	c.report.Verified++
	if o.Info.Links > 1 {
		c.linked.add(entry.Path)
	}
	if !c.Deep || o.Compact {
		return nil
	}
	return c.hash(o)
}

// hash is Object.Verify with progress, since one payload can take minutes.
func (c *checker) hash(o *store.Object) error {
	const step = 8 << 20
	sum, payload := sha256.New(), o.Payload()
	for left := payload.Size(); left > 0; left -= step {
		n, err := io.CopyN(sum, payload, min(left, step))
		if errors.Is(err, io.EOF) {
			break // it has been cut short since it was opened
		} else if err = cmp.Or(err, c.ctx.Err()); err != nil {
			return err
		}
		c.report.Bytes += n
		c.Progress(c.report)
	}
	if format.Digest(sum.Sum(nil)) != o.Header.PayloadDigest {
		return &catalog.Corruption{
			Path: o.Path, Reason: names.PayloadCorrupt, Detail: "the payload does not match its digest",
		}
	}
	c.report.PayloadsVerified++
	return nil
}

// checkTwins returns an error if it could not look everywhere.
func (c *checker) checkTwins() error {
	twins, err := c.Store.Twins(c.ctx)
	if errors.Is(err, errs.ErrCorrupt) && !c.incomplete {
		c.emit(Finding{Kind: kindLinkCount, Detail: c.relative(err)})
		c.Repair = false // nothing may move until the filesystem has been mended
		return nil
	}
	merge := sync.OnceValue(c.merge)
	for _, pair := range twins {
		f := Finding{
			Path: pair[1].Path.String(), Kind: names.DuplicateStateConflict.String(),
			Detail: "the job is also " + pair[0].Path.String(),
		}
		c.mend(f, "merged", merge)
	}
	c.linked.explained = len(twins) > 0 && !c.Repair
	return err
}

func (c *checker) merge() error {
	lock, err := c.Disk.Lock(c.ctx, store.RecoveryLock)
	if err != nil {
		return err
	}
	defer lock.Close()
	return c.Store.Merge(c.ctx)
}

// linkedFiles sums up the files with several links, since after `cp -al` that is all of them.
type linkedFiles struct {
	first     string
	count     int64
	explained bool // by names inside the queue
}

func (l *linkedFiles) add(path names.Path) {
	l.count++
	if l.count == 1 {
		l.first = path.String()
	}
}

func (c *checker) reportLinks() {
	if l := c.linked; l.count > 0 && !l.explained {
		c.emit(Finding{Path: l.first, Kind: names.UnexpectedHardLink.String(), Warning: true,
			Detail: fmt.Sprintf("files with a second link, as after `cp -al`: %d; "+
				"harmless here, but the Rust SteadQ takes them for corrupt", l.count)})
	}
}
