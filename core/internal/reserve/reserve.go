// Package reserve holds back a few blocks and inodes, so that consumers can work on a full disk.
// Consumers spend it, and a producer has to make it whole before it adds a job.
package reserve

import (
	"errors"
	"strconv"
	"syscall"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/names"
)

// One ack may need four directories, the watermark and the record of what is forgotten.
const pieces, pieceSize = 12, 16 << 10

// Piece 0 is the first to be spent and the last to be made, so it stands for them all.
func piece(i int) names.Path { return names.Path{Dir: "ext", File: "reserve." + strconv.Itoa(i)} }

// Fill makes the pieces that are missing. While none is, it costs one stat.
func Fill(disk *executor.Executor) error {
	if whole, err := disk.Exists(piece(0)); whole || err != nil {
		return err
	}
	if err := records.New(disk).KeepStandIn(); err != nil {
		return err
	}
	filler := make([]byte, pieceSize)
	disk.Sys.Random(filler) // a filesystem that compresses would give zeros no blocks
	for i := pieces - 1; i >= 0; i-- {
		exists, err := disk.Exists(piece(i))
		if err == nil && !exists {
			err = disk.WriteFile(piece(i), filler, executor.Exclusive)
		}
		if err != nil && !errors.Is(err, syscall.EEXIST) {
			return err
		}
	}
	return nil
}

// Spend frees one piece, and reports whether there was one.
func Spend(disk *executor.Executor) bool {
	for i := range pieces {
		if err := disk.Unlink(piece(i)); !errs.Absent(err) {
			_ = disk.SyncDir(piece(i).Dir) // a journal hands blocks out again only after a commit
			return err == nil
		}
	}
	return false
}

// Short reports whether the filesystem has less room left than the reserve takes.
func Short(disk *executor.Executor) bool {
	fs, err := disk.Filesystem()
	return err == nil && (fs.Bytes > 0 && fs.FreeBytes < pieces*pieceSize || fs.Inodes > 0 && fs.FreeInodes < pieces)
}
