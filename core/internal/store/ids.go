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
)

type idSource struct {
	mu        sync.Mutex
	lastMicro uint64
	issued    uint64
	first     uint32 // the group of the first id, which is left to chance
}

// NewID returns an id that sorts by priority and then by time: the due time if that is later, else
// now, made strictly rising.
func (s *Store) NewID(priority int16, due uint64) names.JobID {
	var seed [8]byte
	s.sys.Random(seed[:])
	draw := binary.BigEndian.Uint64(seed[:])
	now := wall.Nanos(s.sys.Now()) / 1000
	groups := min(s.layout.Shards, maxShardGroups)

	src := &s.ids
	src.mu.Lock()
	src.lastMicro = max(src.lastMicro+1, now)
	micro, run := max(src.lastMicro, due/1000), uint32(src.issued/idsPerShard)
	src.issued++
	if src.issued == 1 {
		src.first = uint32(s.layout.Shard(drawID(priority, micro, draw))) % groups
	}
	group := (src.first + run) % groups
	src.mu.Unlock()

	for ; ; draw++ {
		if id := drawID(priority, micro, draw); uint32(s.layout.Shard(id))%groups == group {
			return id
		}
	}
}

func drawID(priority int16, micro, draw uint64) names.JobID {
	var random [8]byte
	binary.BigEndian.PutUint64(random[:], draw)
	return names.NewJobID(priority, micro, [5]byte(random[3:]))
}
