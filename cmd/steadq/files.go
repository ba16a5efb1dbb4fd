package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/steadq-go/steadq/cmd/steadq/internal/records"
)

// stdinName stands for stdin, or stdout, in place of a file name.
const stdinName = "-"

func openInput(name string) (io.ReadCloser, error) {
	if name == stdinName {
		return io.NopCloser(os.Stdin), nil
	}
	return os.Open(name)
}

// readJSONFile returns the contents of a handle or ticket file, without a byte order mark.
func readJSONFile(name string, maxMiB int) ([]byte, error) {
	input, err := openInput(name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	data, err := io.ReadAll(io.LimitReader(input, int64(maxMiB)<<20+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxMiB<<20:
		return nil, invalidf("%s is larger than %d MiB, so steadq did not write it", name, maxMiB)
	case bytes.IndexByte(data, 0) >= 0:
		return nil, invalidf("%s has NUL bytes, so it is not JSON; if it is UTF-16, convert it to UTF-8", name)
	}
	return bytes.TrimPrefix(data, []byte(records.BOM)), nil
}

type durability bool

const (
	durable  durability = true
	unsynced durability = false // enough for what belongs to a lease, which a reboot ends
)

// replaceFile gives name new contents in one step, with mode 0600. A device, a FIFO or a symbolic
// link, such as /dev/stdout, is written through and stays what it is.
func replaceFile(name string, contents io.Reader, sync durability) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot write %s: %w", name, err)
		}
	}()
	if info, err := os.Lstat(name); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return err
		}
		return fill(file, contents, unsynced)
	}
	dir, _ := filepath.Split(name)
	temp, err := os.CreateTemp(dir+".", ".steadq-*")
	if err != nil {
		return errors.Unwrap(err) // the temporary name would only confuse
	}
	if err = fill(temp, contents, sync); err == nil {
		err = os.Rename(temp.Name(), name)
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	if sync == unsynced {
		return nil
	}
	parent, err := os.Open(dir + ".")
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

func fill(file *os.File, contents io.Reader, sync durability) error {
	_, err := io.Copy(file, contents)
	if err == nil && sync == durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
