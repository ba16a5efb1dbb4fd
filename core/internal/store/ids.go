package store

import (
	"encoding/binary"
	"sync"

	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const (
	// idsPerShard is how many ids in a row go to one shard, and so can share its barrier.
	idsPerShard = 256
	// maxShardGroups bounds the expected number of draws for an id. With more shards than this,
	// any of a few neighbours will do.
	maxShardGroups = 256

	// randomBits is the size of an id's last field. A job with an absolute due time gives fractionBits
	// of it to its order. More would place it closer to that time, and make a clash of ids likelier.
	randomBits, fractionBits = 40, 12
)

type idSource struct {
	mu        sync.Mutex
	lastMicro uint64
	issued    uint64
	first     uint32 // the group of the first id, which is left to chance
}

// newID returns an id that sorts by priority and then by time: the due time if that is later, else
// now, made strictly rising. Jobs with the same absolute due time sort by the time of their puts.
func (s *Store) newID(priority int16, due uint64, absolute bool) names.JobID {
	draw := s.random()
	now := wall.Nanos(s.sys.Now()) / 1000
	groups := min(s.layout.Shards, maxShardGroups)
	if s.disk.Volatile { // there is no barrier to share, so the first draw will do
		groups = 1
	}

	src := &s.ids
	src.mu.Lock()
	src.lastMicro = max(src.lastMicro+1, now)
	at, run := placeOf(priority, src.lastMicro, due/1000, absolute), uint32(src.issued/idsPerShard)
	src.issued++
	if src.issued == 1 {
		src.first = uint32(s.layout.Shard(at.id(draw))) % groups
	}
	group := (src.first + run) % groups
	src.mu.Unlock()

	for ; ; draw++ {
		if id := at.id(draw); uint32(s.layout.Shard(id))%groups == group {
			return id
		}
	}
}

// IDOfCopy returns a new id that ends as the old one does, so that whoever has that can find the copy with
// no record to keep.
func (s *Store) IDOfCopy(old names.JobID, priority int16) names.JobID {
	for { // the two differ only by their times, and each draw has a later one
		_, micro, _ := s.newID(priority, 0, false).Order()
		if id := names.NewJobID(priority, micro, [5]byte(old[len(old)-5:])); id != old {
			return id
		}
	}
}

// place is the part of an id that gives its order.
type place struct {
	priority int16
	micro    uint64
	fraction uint64 // of a microsecond; it takes the place of the first random bits
	drawMask uint64 // the bits that are left to chance
}

// placeOf takes times in µs. An id has no room for two, so a job with an absolute due time is placed
// before that by a small share of its wait: the earlier the put, the earlier the place.
func placeOf(priority int16, put, due uint64, absolute bool) place {
	if !absolute || due <= put {
		return place{priority: priority, micro: max(put, due), drawMask: 1<<randomBits - 1}
	}
	const parts, drawBits = 1 << fractionBits, randomBits - fractionBits
	wait := due - put
	whole := (wait + parts - 1) / parts
	return place{priority, due - whole, (whole*parts - wait) << drawBits, 1<<drawBits - 1}
}

func (p place) id(draw uint64) names.JobID {
	var tail [8]byte
	binary.BigEndian.PutUint64(tail[:], p.fraction|draw&p.drawMask)
	return names.NewJobID(p.priority, p.micro, [5]byte(tail[3:]))
}
