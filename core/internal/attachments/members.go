package attachments

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/reserve"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// GroupOf returns the group that a job is a member of, or "".
func GroupOf(metadata format.Metadata) string {
	value := metadata["steadq.group"]
	if raw, notText := value.Bytes(); notText {
		return string(raw)
	}
	text, _ := value.Text()
	return text
}

// memberSuffix has the hash that a group's name has everywhere else under ext/.
func memberSuffix(group string) string {
	sum := sha256.Sum256([]byte("SteadQ-1-g\x00" + group))
	return ".g" + hex.EncodeToString(sum[:16])
}

func memberPath(d *queuedir.Dir, id names.JobID, group string) names.Path {
	return pathIn(d, MembersDir, id, memberSuffix(group))
}

// NoteMember records the group of a job that is about to be acked. The group's own records forget it then, and its
// receipt does when it is compacted. It is advisory; [Draft.Commit] does the same durably.
func NoteMember(d *queuedir.Dir, id names.JobID, group string) {
	if reserve.Spare(d.Disk) == nil {
		_ = d.Records.Touch(memberPath(d, id, group)) // an ack must work on a full disk
	}
}

// NotedMembers returns, in no order, the jobs that NoteMember has recorded for a group.
func NotedMembers(d *queuedir.Dir, group string) (members []names.JobID, err error) {
	suffix := memberSuffix(group)
	dirs, err := d.Catalog.ShardDirs(MembersDir)
	for _, dir := range dirs {
		files, err := filesIn(d, dir)
		if err != nil {
			return nil, err
		}
		for file, id := range files {
			if strings.HasSuffix(file, suffix) {
				members = append(members, id)
			}
		}
	}
	return members, err
}
