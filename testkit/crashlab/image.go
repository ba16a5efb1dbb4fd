package main

import (
	"bytes"
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// blockSize is the disk's sector: the unit that a power cut keeps or loses whole.
const blockSize = 4096

var zeroBlock = make([]byte, blockSize)

// write is one block that the kernel sent to the disk.
type write struct {
	offset int64
	data   []byte
}

// image is a sparse disk image that can go back to its durable content. Going back compares the
// few blocks in use through a mapping, which is far cheaper than building a file for each state.
type image struct {
	file    *os.File
	mapped  []byte
	durable map[int64][]byte // by offset; a missing block is zero
}

// newImage makes a filesystem in a new file and takes that as durable.
func newImage(path string, p profile) (*image, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(p.size); err != nil {
		return nil, err
	}
	if err := p.mkfs(path); err != nil {
		return nil, err
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(p.size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	m := &image{file: file, mapped: mapped, durable: map[int64][]byte{}}
	var made []write
	err = m.eachBlock(func(offset int64, block []byte) {
		if !bytes.Equal(block, zeroBlock) {
			made = append(made, write{offset, bytes.Clone(block)})
		}
	})
	// mkfs writes whole journals of zeros. As holes they need not be compared for every state.
	err = errors.Join(err, file.Truncate(0), file.Truncate(p.size))
	m.persist(made)
	return m, err
}

func (m *image) close() error {
	return errors.Join(unix.Munmap(m.mapped), m.file.Close(), os.Remove(m.file.Name()))
}

// eachBlock visits the blocks that are not holes.
func (m *image) eachBlock(visit func(offset int64, block []byte)) error {
	for offset := int64(0); ; {
		start, err := m.file.Seek(offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			return nil
		} else if err != nil {
			return err
		}
		end, err := m.file.Seek(start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		for offset = start; offset < end; offset += blockSize {
			visit(offset, m.mapped[offset:offset+blockSize])
		}
	}
}

// persist makes writes part of every later state.
func (m *image) persist(writes []write) {
	for _, w := range writes {
		m.durable[w.offset] = w.data
		copy(m.mapped[w.offset:], w.data)
	}
}

// rebuild leaves the image with its durable content and the unflushed writes that survived.
func (m *image) rebuild(survivors []write) error {
	err := m.eachBlock(func(offset int64, block []byte) {
		want, ok := m.durable[offset]
		if !ok {
			want = zeroBlock
		}
		if !bytes.Equal(block, want) {
			copy(block, want)
		}
	})
	for _, w := range survivors {
		copy(m.mapped[w.offset:], w.data)
	}
	return err
}

// export copies the image to an empty file, keeping it sparse.
func (m *image) export(to *os.File) error {
	failed := to.Truncate(int64(len(m.mapped)))
	err := m.eachBlock(func(offset int64, block []byte) {
		if failed == nil {
			_, failed = to.WriteAt(block, offset)
		}
	})
	return errors.Join(err, failed)
}
