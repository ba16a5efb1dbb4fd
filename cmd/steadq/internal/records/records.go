// Package records splits a stream into the lines, or NUL-terminated records, that become jobs.
package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
)

// MaxSize is the most bytes in one record, which is held in memory.
const MaxSize = 64 << 20

// ErrMalformed is matched by an error that is the fault of the input, and not of reading it.
var ErrMalformed = errors.New("malformed input")

type malformed string

func (m malformed) Error() string      { return string(m) }
func (malformed) Is(target error) bool { return target == ErrMalformed }

// A Record is one line, or what comes before one NUL.
type Record struct {
	Number int // from 1, counting empty records too
	Data   []byte
}

// BOM is the byte order mark that some editors put at the start of a UTF-8 file.
const BOM = "\ufeff"

// Lines yields each non-empty line without its LF or CRLF, and the first without a [BOM].
// An error ends the sequence, and comes with the number of the line that it is about.
func Lines(r io.Reader) iter.Seq2[Record, error] {
	return split(r, '\n', func(line Record, last bool) ([]byte, error) {
		if bytes.IndexByte(line.Data, 0) >= 0 {
			return nil, malformed("has a NUL byte, so it is not a line of text; " +
				"use -0 for 'find -print0', and convert UTF-16 to UTF-8")
		}
		if line.Number == 1 && last && bytes.ContainsRune(bytes.TrimSuffix(line.Data, []byte("\r")), '\r') {
			return nil, malformed(`has CR where LF should end the lines; convert it with tr '\r' '\n'`)
		}
		if line.Number == 1 {
			line.Data = bytes.TrimPrefix(line.Data, []byte(BOM))
		}
		return bytes.TrimSuffix(line.Data, []byte("\r")), nil
	})
}

// NulTerminated is like [Lines] for records that end in NUL. It leaves their bytes as they are.
func NulTerminated(r io.Reader) iter.Seq2[Record, error] {
	return split(r, 0, func(record Record, _ bool) ([]byte, error) { return record.Data, nil })
}

func split(r io.Reader, end byte, clean func(record Record, last bool) ([]byte, error)) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		reader := bufio.NewReaderSize(r, 64<<10)
		for number, last := 1, false; !last; number++ {
			data, err := readRecord(reader, end)
			// What precedes any other error may be half a record, and must not become a job.
			last = errors.Is(err, io.EOF)
			if err == nil || last {
				data, err = clean(Record{number, data}, last)
			}
			if err != nil {
				yield(Record{Number: number}, err)
				return
			}
			if len(data) > 0 && !yield(Record{number, data}, nil) {
				return
			}
		}
	}
}

func readRecord(reader *bufio.Reader, end byte) ([]byte, error) {
	var parts [][]byte
	for size := 0; ; {
		part, err := reader.ReadSlice(end)
		if err == nil {
			part = part[:len(part)-1]
		}
		size += len(part)
		if size > MaxSize {
			return nil, malformed(fmt.Sprintf("is longer than %d MiB; put a payload of that size as a file", MaxSize>>20))
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(parts, part), nil), err
		}
		parts = append(parts, bytes.Clone(part))
	}
}
