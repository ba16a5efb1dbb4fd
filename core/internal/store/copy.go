package store

import (
	"cmp"
	"crypto/sha256"
	"hash"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
)

// chunksPerStretch is 32 MiB.
const chunksPerStretch = 64

// writeRest syncs each stretch of a long payload while it copies the next. Merely starting the
// write-back would leave it all in the disk's own cache, for the last barrier to wait on.
func (s *Store) writeRest(file *executor.File, head []byte, source *payloadSource) (format.Digest, error) {
	c := copier{sys: s.sys, file: file, source: *source, hash: sha256.New(), unhashed: head}
	defer func() { source.length = c.source.length }()
	for i := range c.buffers {
		c.buffers[i] = chunks.Get().(*chunk)
		defer chunks.Put(c.buffers[i])
	}
	copyErr := c.copyStretch()
	var syncErr error
	for len(c.unhashed) > 0 && copyErr == nil && syncErr == nil {
		s.sys.Parallel(2, func(task int) {
			if task == 0 {
				copyErr = c.copyStretch()
			} else {
				syncErr = file.Sync()
			}
		})
	}
	return format.Digest(c.hash.Sum(nil)), cmp.Or(copyErr, syncErr)
}

// copier writes the chunks after the first.
type copier struct {
	sys      fslinux.System
	file     *executor.File
	source   payloadSource
	hash     hash.Hash
	buffers  [2]*chunk
	written  int64  // chunks
	unhashed []byte // the latest chunk, empty at the end
}

// copyStretch hashes each chunk while the next is read and written.
func (c *copier) copyStretch() (err error) {
	for i := 0; i < chunksPerStretch && len(c.unhashed) > 0 && err == nil; i++ {
		var next []byte
		c.written++
		c.sys.Parallel(2, func(task int) {
			if task == 1 {
				c.hash.Write(c.unhashed)
			} else if next, err = c.source.fill(c.buffers[c.written%2][:]); err == nil {
				_, err = c.file.WriteAt(next, c.written*int64(len(chunk{})))
			}
		})
		c.unhashed = next
	}
	return err
}
