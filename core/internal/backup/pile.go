package backup

import (
	"encoding/binary"
	"fmt"
	"os"
)

// pileMemory is how many bytes a pile holds before it moves them to a temporary file.
var pileMemory = 4 << 20

// pile is a list of texts that may be too long for memory. It is split into parts, and each is read back
// by itself, in the order of its additions.
type pile struct {
	parts   []part
	held    int // bytes in memory
	file    *os.File
	size    int64
	noSpill bool
}

type part struct {
	spilled []extent
	recent  []byte
}

type extent struct{ offset, length int64 }

func newPile(parts int) *pile { return &pile{parts: make([]part, parts)} }

func (p *pile) add(part int, text string) {
	recent := &p.parts[part].recent
	*recent = append(binary.AppendUvarint(*recent, uint64(len(text))), text...)
	p.held += len(text)
	if p.held > pileMemory && !p.noSpill {
		p.noSpill = p.spill() != nil // a full disk is a reason for a backup, so memory has to do then
	}
}

func (p *pile) spill() (err error) {
	if p.file == nil {
		if p.file, err = os.CreateTemp("", "steadq-backup-"); err != nil {
			return err
		}
		_ = os.Remove(p.file.Name()) // it lasts while it is open
	}
	for i := range p.parts {
		part := &p.parts[i]
		if len(part.recent) == 0 {
			continue
		}
		n, err := p.file.WriteAt(part.recent, p.size)
		if err != nil {
			return err
		}
		part.spilled, part.recent = append(part.spilled, extent{p.size, int64(n)}), nil
		p.size += int64(n)
	}
	p.held = 0
	return nil
}

// each calls do for the texts of one part, until it fails.
func (p *pile) each(part int, do func(text string) error) error {
	for _, e := range p.parts[part].spilled {
		data := make([]byte, e.length)
		if _, err := p.file.ReadAt(data, e.offset); err != nil {
			return fmt.Errorf("cannot read back the list of the queue's files: %w", err)
		}
		if err := eachText(data, do); err != nil {
			return err
		}
	}
	return eachText(p.parts[part].recent, do)
}

func eachText(data []byte, do func(string) error) error {
	for len(data) > 0 {
		length, n := binary.Uvarint(data)
		end := n + int(length)
		if err := do(string(data[n:end])); err != nil {
			return err
		}
		data = data[end:]
	}
	return nil
}

func (p *pile) close() {
	if p.file != nil {
		_ = p.file.Close() // nothing in it is needed any more
	}
}
