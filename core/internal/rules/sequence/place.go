package sequence

import (
	"context"
	"fmt"
	"strings"

	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/format"
	"github.com/steadq-go/steadq/names"
)

// placeDigits is the length of a place: the epoch, the boot clock, and random bytes. The wall clock would
// not do, since it can be set back between two puts.
const placeDigits = 16 + 16 + 8

var epochPath = names.Path{Dir: records.Dir, File: "order-epoch"}

// epoch is a number for one boot, above that of every boot before it.
type epoch struct {
	Boot   string `json:"boot"`
	Number uint64 `json:"epoch"`
}

func isPlace(name string) bool {
	return len(name) == placeDigits && strings.Trim(name, "0123456789abcdef") == ""
}

func placeOf(job rule.Job) (path names.Path, ordered bool) {
	key := Of(job.Extension.Metadata).Key
	place, _ := job.Extension.Metadata[placeField].Text()
	if key == "" || !isPlace(place) {
		return path, false
	}
	return names.Path{Dir: dirOf(Kind.Of(key)), File: place}, true
}

// newPlace returns one behind all that have been given out.
func (r *Rule) newPlace(ctx context.Context, floor uint64) (format.Value, error) {
	number, err := r.currentEpoch(ctx, floor)
	var random [4]byte
	r.d.Sys.Random(random[:])
	uptime := uint64(r.d.Sys.Boottime())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastPlace = max(r.lastPlace+1, uptime)
	return format.Text(fmt.Sprintf("%016x%016x%x", number, r.lastPlace, random)), err
}

// currentEpoch starts one if this boot has none. It is at least the wall floor, in case the record was lost.
func (r *Rule) currentEpoch(ctx context.Context, floor uint64) (uint64, error) {
	if known := r.epoch.Load(); known != 0 {
		return known, nil
	}
	current := epoch{Boot: fmt.Sprint(r.d.Boot)}
	err := r.d.Disk.Swap(ctx, epochPath, func() ([]byte, error) {
		last, err := records.Read[epoch](r.d.Records, epochPath)
		if err == nil && last.Boot == current.Boot {
			current = last
			return nil, executor.ErrKeep
		} else if err != nil && !records.Unusable(err) {
			return nil, err
		}
		current.Number = max(last.Number+1, floor)
		return records.Encode(records.Version, current), nil
	})
	if err == nil {
		r.epoch.Store(current.Number)
	}
	return current.Number, err
}
