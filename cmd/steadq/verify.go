package main

import (
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/steadq-go/steadq/core"
)

func init() {
	register(&command{
		name:    "verify",
		args:    "FILE",
		section: sectionLook,
		summary: "Check one job, receipt, FORMAT or watermark file",
		help: `The file may be anywhere, under any name. Its fields are printed as by
format-dump, and then "valid" on stderr. A damaged file exits 3, and one of an
unknown kind exits 1.`,
		examples: "steadq verify jobs/FORMAT\nsteadq verify --deep exported.sqj",
		setup:    setupVerify,
	})
}

func setupVerify(flags *pflag.FlagSet) action {
	var options core.VerifyOptions
	flags.BoolVar(&options.Deep, "deep", false, "hash a job's payload too")
	return func(c *call, args []string) error {
		_, err := dumpFile(c, args[0], &options)
		if err == nil {
			c.remarkf("valid")
		}
		return err
	}
}

// dumpFile verifies a file, and prints as much of it as could be read.
func dumpFile(c *call, name string, options *core.VerifyOptions) (printed bool, err error) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO would wait for a writer
	if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	} else if !info.Mode().IsRegular() {
		return false, invalidf("%s is not a regular file; to check a whole queue, use `steadq fsck`", name)
	}
	progress := newProgressLine(c)
	record, err := core.Verify(watchedFile{file, info.Size(), progress}, info.Size(), options)
	progress.clear()
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return printRecord(c, record), err
}

// A watchedFile shows how far it has been read.
type watchedFile struct {
	file     *os.File
	size     int64
	progress *progressLine
}

func (w watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	w.progress.update(func() string { return fmt.Sprintf("%d of %d MiB hashed", offset>>20, w.size>>20) })
	return w.file.ReadAt(p, offset)
}
