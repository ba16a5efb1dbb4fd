package judge

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/steadq-go/steadq/names"
	"github.com/steadq-go/steadq/testkit/internal/ledger"
)

// checkResults demands that a lease which was to be acked with a result has that, whole, wherever its receipt
// shows: whether or not the ack was promised, and even beside a second name.
func (t *trial) checkResults() {
	answered := map[names.Token]bool{}
	for _, e := range t.ledger.Entries() {
		if e.Result != (names.Token{}) {
			answered[e.Result] = true
		}
	}
	s := &surveyor{sys: t.sys, root: t.dirs[0]}
	for _, tag := range t.found.tags() {
		for _, f := range t.found[tag] {
			if !f.acked() || !answered[f.Token] {
				continue
			}
			shard := names.SplitPath(names.SplitPath(f.Path).Dir).File
			file := fmt.Sprintf("ext/output/results/%s/%s.%x", shard, f.ID, f.Token[:])
			if data, _, err := s.read(file); err != nil {
				t.report(Lost, tag, "is acked without its result: %s: %v", file, err)
			} else if !bytes.Equal(data, resultFile(ledger.ResultFor(f.Token))) {
				t.report(Altered, tag, "has a result that it did not give: %s", file)
			}
		}
	}
}

func resultFile(result []byte) []byte {
	head := binary.BigEndian.AppendUint64([]byte("SDQRSLT\x00\x00\x01\x00\x00\x00\x00\x00\x00"), uint64(len(result)))
	digest := sha256.Sum256(result)
	return slices.Concat(head, digest[:], result)
}
