package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
	"github.com/steadq-go/steadq/core"
)

// An origin says where in the input a job came from.
type origin struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"` // 0 for a whole file
}

func (o origin) String() string {
	switch {
	case o.Line == 0 && o.File == stdinName:
		return "stdin"
	case o.Line == 0:
		return o.File
	case o.File == stdinName:
		return fmt.Sprintf("line %d", o.Line)
	}
	return fmt.Sprintf("%s line %d", o.File, o.Line)
}

// A newJob is a job to put, or the reason why the input ends here.
type newJob struct {
	origin
	payload []byte // unless it is a whole file, which is streamed
	options *core.JobOptions
	err     error
}

func (j newJob) open() (io.ReadCloser, error) {
	if j.err == nil && j.File != "" && j.Line == 0 {
		return openInput(j.File)
	}
	return io.NopCloser(bytes.NewReader(j.payload)), j.err
}

// checkInputs finds a mistyped name before anything has been put.
func checkInputs(c *call, files []string) error {
	for i, name := range files {
		if name == stdinName {
			if slices.Contains(files[:i], stdinName) {
				return usageErrorf("stdin (-) can be read only once")
			}
			if isTerminal(os.Stdin) {
				c.remarkf("steadq put: reading from the terminal; end with Ctrl-D, or give FILE or --data")
			}
			continue
		}
		info, err := os.Stat(name)
		switch {
		case errors.Is(err, os.ErrNotExist):
			return fmt.Errorf("%w; to put this text itself, use --data", err)
		case err != nil:
			return err
		case info.IsDir():
			return invalidf("%s is a directory; to put a job for each name in it, pipe 'find' into --lines", name)
		}
	}
	return nil
}

func wholeFiles(files []string, options *core.JobOptions) []newJob {
	jobs := make([]newJob, len(files))
	for i, name := range files {
		jobs[i] = newJob{origin: origin{File: name}, options: options}
	}
	return jobs
}

// A recordFormat is how --lines, -0 or --jsonl turns a stream into jobs.
type recordFormat struct {
	split     func(io.Reader) iter.Seq2[records.Record, error]
	parse     func(record []byte) (payload []byte, options *core.JobOptions, err error)
	skipBlank bool // a record of only white space is no job
}

// jobs yields a job for each record of each file. A job with an error is the last.
func (f recordFormat) jobs(files []string) iter.Seq[newJob] {
	return func(yield func(newJob) bool) {
		for _, name := range files {
			if !f.readFile(name, yield) {
				return
			}
		}
	}
}

func (f recordFormat) readFile(name string, yield func(newJob) bool) (more bool) {
	input, err := openInput(name)
	if err != nil {
		yield(newJob{origin: origin{File: name}, err: err})
		return false
	}
	defer input.Close()
	for record, err := range f.split(input) {
		job := newJob{origin: origin{name, record.Number}}
		switch {
		case errors.Is(err, records.ErrMalformed):
			job.err = invalidf("%w", err)
		case err != nil:
			job.err = err
		case f.skipBlank && len(bytes.TrimSpace(record.Data)) == 0:
			continue
		default:
			if job.payload, job.options, err = f.parse(record.Data); err != nil {
				job.err = invalidf("%w", err)
			}
		}
		if !yield(job) || job.err != nil {
			return false
		}
	}
	return true
}
