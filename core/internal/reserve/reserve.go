// Package reserve holds back a few blocks and inodes, so that consumers can work on a full disk.
// Consumers spend it, and a producer has to make it whole before it adds a job.
//
// Its core is only for steps that give the room back, such as a new watermark or an ack. The rest is
// lent to what stays, above all the directories of dead jobs. Advisory files get none of it.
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

const (
	pieces, pieceSize = 12, 16 << 10
	// The core is the pieces from this one up. One ack may need four directories and the watermark.
	firstCore = 6

	// sparesDir has the room of a directory for a bucket, and for each of its shards up to maxSpares.
	sparesDir            = records.Dir + "/spare"
	maxSpares, spareSize = 256, 4 << 10
)

// ErrKept marks a full disk on which the step that failed may not have the core.
var ErrKept = errors.New("the last of the reserve is kept")

type kept struct{ error }

func (k kept) Unwrap() []error { return []error{k.error, ErrKept} }

// Keep marks err with ErrKept if it is a full disk.
func Keep(err error) error {
	if errors.Is(err, errs.ErrNoSpace) {
		return kept{err}
	}
	return err
}

// Piece 0 is the first to be spent and the last to be made, so it stands for them all. So does the
// first piece of the core for that.
func piece(i int) names.Path { return names.Path{Dir: records.Dir, File: "reserve." + strconv.Itoa(i)} }

// lastMade is there when the reserve is whole.
var lastMade = piece(0)

// Fill makes all that is missing. While nothing is, it costs one stat.
func Fill(disk *executor.Executor, shards uint32) error {
	if whole, err := disk.Exists(lastMade); whole || err != nil {
		return err
	}
	if err := records.New(disk).KeepStandIn(); err != nil {
		return err
	}
	if err := fillDownTo(disk, 1); err != nil {
		return err
	}
	for i := range 1 + int(min(shards, maxSpares)) {
		if err := makeSpare(disk, names.Path{Dir: sparesDir, File: strconv.Itoa(i)}); err != nil {
			return err
		}
	}
	return makePiece(disk, 0)
}

func fillDownTo(disk *executor.Executor, lowest int) error {
	for i := pieces - 1; i >= lowest; i-- {
		if err := makePiece(disk, i); err != nil {
			return err
		}
	}
	return nil
}

func makePiece(disk *executor.Executor, i int) error {
	if exists, err := disk.Exists(piece(i)); exists || err != nil {
		return err
	}
	if err := disk.WriteFile(piece(i), filler(disk, pieceSize), executor.Exclusive); !errors.Is(err, syscall.EEXIST) {
		return err
	}
	return nil
}

// makeSpare runs no barrier, or init would take twice as long.
func makeSpare(disk *executor.Executor, path names.Path) error {
	file, err := disk.Create(path)
	if errors.Is(err, syscall.EEXIST) {
		return nil
	} else if err != nil {
		return err
	}
	if _, err = file.WriteAt(filler(disk, spareSize), 0); err != nil {
		file.Discard()
	}
	file.Close()
	return err
}

// filler is random, since a filesystem that compresses would give zeros no blocks.
func filler(disk *executor.Executor, size int) []byte {
	data := make([]byte, size)
	disk.Sys.Random(data)
	return data
}

// Lend frees something that is not of the core, and reports whether there was any.
func Lend(disk *executor.Executor) bool {
	return freePiece(disk, 0, 1) || freeSpare(disk) || freePiece(disk, 1, firstCore)
}

// Spend is Lend for a step that may have the core too.
func Spend(disk *executor.Executor) bool { return freePiece(disk, 0, pieces) || freeSpare(disk) }

func freePiece(disk *executor.Executor, from, end int) bool {
	for i := from; i < end; i++ {
		if free(disk, piece(i)) {
			return true
		}
	}
	return false
}

func freeSpare(disk *executor.Executor) bool {
	for entry, err := range disk.List(sparesDir) {
		if err == nil && free(disk, names.Path{Dir: sparesDir, File: entry.Name}) {
			return true
		}
	}
	return false
}

func free(disk *executor.Executor, path names.Path) bool {
	if disk.Unlink(path) != nil {
		return false
	}
	_ = disk.SyncDir(path.Dir) // a journal hands blocks out again only after a commit
	return true
}

// Protect takes back what the core has given, and fails if it cannot. It comes after a step that may
// have drawn on the core, and before one that may not. It costs nothing until the disk has been full.
func Protect(disk *executor.Executor) error {
	if !disk.WasFull() {
		return nil
	}
	if whole, err := disk.Exists(piece(firstCore)); whole || err != nil {
		return err
	}
	return Keep(fillDownTo(disk, firstCore))
}

// Spare fails unless the room that is free can go to a file which the queue could do without.
func Spare(disk *executor.Executor) error {
	if !disk.WasFull() {
		return nil
	}
	if whole, err := disk.Exists(lastMade); whole || err != nil {
		return err
	}
	if Short(disk) {
		return Keep(errs.System("write in", disk.Root, syscall.ENOSPC))
	}
	return Protect(disk) // a quota does not show in the filesystem's figures
}

// Short reports whether the filesystem has less room left than the pieces take.
func Short(disk *executor.Executor) bool {
	fs, err := disk.Filesystem()
	return err == nil && (fs.Bytes > 0 && fs.FreeBytes < pieces*pieceSize || fs.Inodes > 0 && fs.FreeInodes < pieces)
}
