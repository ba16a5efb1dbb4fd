package names

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"testing"
)

// vectors is the part of spec/vectors.json that is about names.
type vectors struct {
	Queue struct {
		Queue         QueueID `json:"queue_id"`
		Shards        uint32
		LeaseWidth    uint64 `json:"lease_width"`
		DelayedWidth  uint64 `json:"delayed_width"`
		TerminalWidth uint64 `json:"terminal_width"`
	}
	JobIDs []struct {
		Priority  int16
		UnixMicro uint64 `json:"unix_micro"`
		Random    string
		ID        JobID
	} `json:"job_ids"`
	Paths []struct {
		vectorName
		Path  string
		Older bool `json:"older_layout"`
	}
}

type vectorName struct {
	State        State
	ID           JobID
	Generation   uint64
	Attempt      uint32
	MaxAttempts  uint32 `json:"max_attempts"`
	Boot         BootID
	BootDeadline uint64 `json:"boot_deadline"`
	WallDeadline uint64 `json:"wall_deadline"`
	Token        Token
	NotBefore    uint64 `json:"not_before"`
	Reason       DeadReason
	Bucket       Bucket
}

func loadVectors(t testing.TB) (vectors, Layout) {
	t.Helper()
	data, err := os.ReadFile("../spec/vectors.json")
	if err != nil {
		t.Fatal(err)
	}
	var v vectors
	if err := json.Unmarshal(data, &v); err != nil || len(v.Paths) == 0 || len(v.JobIDs) == 0 {
		t.Fatalf("no vectors: %v", err)
	}
	return v, Layout(v.Queue)
}

func TestPathVectors(t *testing.T) {
	v, layout := loadVectors(t)
	for _, c := range v.Paths {
		want := Name(c.vectorName)
		if got, err := layout.Parse(SplitPath(c.Path)); got != want || err != nil {
			t.Errorf("Parse(%s) = %+v, %v, want %+v", c.Path, got, err, want)
		}
		if got := layout.Path(want); (got.String() == c.Path) == c.Older {
			t.Errorf("Path = %s for the vector %s (older layout: %v)", got, c.Path, c.Older)
		}
	}
}

func TestJobIDVectors(t *testing.T) {
	v, _ := loadVectors(t)
	for _, c := range v.JobIDs {
		random, err := hex.DecodeString(c.Random)
		if err != nil {
			t.Fatal(err)
		}
		if got := NewJobID(c.Priority, c.UnixMicro, [5]byte(random)); got != c.ID {
			t.Errorf("NewJobID = %s, want %s", got, c.ID)
		}
		if priority, micro, ok := c.ID.Order(); priority != c.Priority || micro != c.UnixMicro || !ok {
			t.Errorf("%s.Order() = %d, %d, %v", c.ID, priority, micro, ok)
		}
	}
}
