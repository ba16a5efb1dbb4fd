// Package registry lists a queue's live workers, carries orders to them, and takes back the jobs of dead
// ones. Its files are advisory: no barrier covers them, and losing them loses no job.
// spec/workers.md has the formats.
package registry

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

const (
	workersDir = records.Dir + "/workers"
	ordersDir  = records.Dir + "/orders"

	recordSuffix, slotsSuffix = ".json", ".slots"

	slotsMagic  = "SDQSLOT\x00\x00\x01"
	cellSize    = 32 // of the header too
	cellSumAt   = cellSize - crc32.Size
	elsewhereAt = 12 // in the header
	sessionSize = 4
)

// Record describes a worker.
type Record struct {
	ID          string          `json:"id"`
	Host        string          `json:"host"`
	PID         int             `json:"pid"`
	Started     time.Time       `json:"started"`
	Concurrency int             `json:"concurrency"`
	Filter      string          `json:"filter,omitempty"`
	Metadata    format.Metadata `json:"metadata,omitempty"`
	StopAt      time.Time       `json:"stop_at,omitzero"`

	// What becomes of its jobs if it dies.
	Boot           names.BootID `json:"boot_id,omitzero"`
	Namespace      string       `json:"pid_namespace,omitempty"`
	ForgiveCrashes bool         `json:"forgive_crashes,omitempty"`
}

// Running is what one of a worker's slots holds. The zero value is an idle slot.
type Running struct {
	ID      names.JobID
	Attempt uint32
	Started time.Time
}

// Listed is a live worker.
type Listed struct {
	Record
	Jobs []Running
	// Elsewhere is how many jobs it holds in its other queues.
	Elsewhere int
}

func recordPath(id string) names.Path { return names.Path{Dir: workersDir, File: id + recordSuffix} }
func slotsPath(id string) names.Path  { return names.Path{Dir: workersDir, File: id + slotsSuffix} }

// Member is a worker's own hold on its entry.
type Member struct {
	disk  *executor.Executor
	id    string
	slots *executor.File
	cells int
}

// The sessions follow the cells, and are padded to look like more of them.
func sessionAt(cells, slot int) int { return cellSize*(1+cells) + sessionSize*slot }
func tableSize(cells int) int       { return (sessionAt(cells, cells) + cellSize - 1) / cellSize * cellSize }

// Join lists a worker until Leave, or its death.
func Join(disk *executor.Executor, record Record) (*Member, error) {
	slots, err := disk.CreateTemp()
	if err != nil {
		return nil, err
	}
	// The lock comes before the name, or a sweep could take the worker for dead.
	if _, err = slots.TryLock(fslinux.Exclusive, fslinux.Span{}); err == nil {
		table := make([]byte, tableSize(record.Concurrency))
		copy(table, slotsMagic)
		_, err = slots.WriteAt(table, 0)
	}
	if err == nil {
		err = disk.Install(slots.Path, slotsPath(record.ID), executor.Advisory|executor.Exclusive)
	}
	if err != nil {
		slots.Discard()
		return nil, err
	}
	m := &Member{disk, record.ID, slots, record.Concurrency}
	if err := m.Publish(record); err != nil {
		m.Leave()
		return nil, err
	}
	return m, nil
}

// Publish replaces the worker's description.
func (m *Member) Publish(record Record) error {
	record.Boot = m.disk.Boot
	return records.Write(records.New(m.disk), recordPath(m.id), record, executor.Advisory)
}

// Show says what a slot is doing, at the cost of one write.
func (m *Member) Show(slot int, job Running) error {
	cell := make([]byte, 0, cellSize)
	if job.Attempt > 0 {
		cell = binary.BigEndian.AppendUint32(append(cell, job.ID[:]...), job.Attempt)
		cell = binary.BigEndian.AppendUint64(cell, uint64(job.Started.UnixNano()))
		cell = binary.BigEndian.AppendUint32(cell, crc32.ChecksumIEEE(cell))
	}
	_, err := m.slots.WriteAt(cell[:cellSize], int64(cellSize*(1+slot)))
	return err
}

// ShowElsewhere says how many of the worker's slots its other queues take.
func (m *Member) ShowElsewhere(jobs int) error {
	_, err := m.slots.WriteAt(binary.BigEndian.AppendUint32(nil, uint32(jobs)), elsewhereAt)
	return err
}

func decodeElsewhere(table []byte) int {
	if len(table) < cellSize {
		return 0
	}
	return int(binary.BigEndian.Uint32(table[elsewhereAt:]))
}

// ShowSession says which session has the processes of a slot's job.
func (m *Member) ShowSession(slot, id int) error {
	_, err := m.slots.WriteAt(binary.BigEndian.AppendUint32(nil, uint32(id)), int64(sessionAt(m.cells, slot)))
	return err
}

// decodeSessions returns the sessions of the slots that are not idle.
func decodeSessions(table []byte, cells int) (ids []int) {
	if cells < 0 || cells > len(table) || len(table) != tableSize(cells) {
		return nil
	}
	for slot := range cells {
		id := int(binary.BigEndian.Uint32(table[sessionAt(cells, slot):]))
		if id > 0 && [cellSize]byte(table[cellSize*(1+slot):]) != [cellSize]byte{} {
			ids = append(ids, id)
		}
	}
	return ids
}

// decodeSlots passes over idle cells, and those caught half written: neither has a valid checksum.
func decodeSlots(table []byte) (jobs []Running) {
	if !strings.HasPrefix(string(table), slotsMagic) || len(table)%cellSize != 0 {
		return nil
	}
	for cell := range slices.Chunk(table[cellSize:], cellSize) {
		if crc32.ChecksumIEEE(cell[:cellSumAt]) == binary.BigEndian.Uint32(cell[cellSumAt:]) {
			started := time.Unix(0, int64(binary.BigEndian.Uint64(cell[20:])))
			jobs = append(jobs, Running{names.JobID(cell), binary.BigEndian.Uint32(cell[16:]), started})
		}
	}
	slices.SortStableFunc(jobs, func(a, b Running) int { return a.Started.Compare(b.Started) })
	return jobs
}

// Leave removes the entry. What it cannot remove is swept later.
func (m *Member) Leave() {
	_ = m.disk.Unlink(recordPath(m.id))
	_ = m.disk.Unlink(slotsPath(m.id))
	m.slots.Close()
}

// openIfAlive returns nil unless the worker holds its lock.
func openIfAlive(disk *executor.Executor, id string) (*executor.File, error) {
	slots, err := disk.Open(slotsPath(id), fslinux.ReadOnly)
	if err != nil {
		return nil, errs.IgnoreAbsent(err)
	}
	if alive, err := slots.Locked(fslinux.Span{}); !alive {
		slots.Close()
		return nil, err
	}
	return slots, nil
}

// Alive reports whether a worker is running.
func Alive(disk *executor.Executor, id string) (bool, error) {
	slots, err := openIfAlive(disk, id)
	slots.Close()
	return slots != nil, err
}

// List returns the live workers, oldest first.
func List(disk *executor.Executor) ([]Listed, error) {
	var workers []Listed
	for entry, err := range disk.List(workersDir) {
		if id, isRecord := strings.CutSuffix(entry.Name, recordSuffix); isRecord {
			workers, err = appendIfAlive(workers, disk, id)
		}
		if errs.IgnoreAbsent(err) != nil {
			return nil, err
		}
	}
	slices.SortFunc(workers, func(a, b Listed) int {
		return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	return slices.CompactFunc(workers, func(a, b Listed) bool { return a.ID == b.ID }), nil
}

func appendIfAlive(workers []Listed, disk *executor.Executor, id string) ([]Listed, error) {
	slots, err := openIfAlive(disk, id)
	if slots == nil {
		return workers, err
	}
	defer slots.Close()
	record, err := records.Read[Record](records.New(disk), recordPath(id))
	if records.Unusable(err) || err == nil && record.ID != id {
		return workers, nil
	} else if err != nil {
		return workers, err
	}
	table, _, err := slots.ReadAll()
	return append(workers, Listed{record, decodeSlots(table), decodeElsewhere(table)}), err
}
