package schedule

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

// A hint says that a schedule needs no visit before a time. It is an empty file whose name says so, and
// so one listing finds what is due. A schedule without a hint is due. Hints are never synced, and
// therefore count only in the boot that made them.
type hint struct {
	due  uint64 // in Unix ns
	key  key
	file string // empty for a schedule that has none
}

func compareHints(a, b hint) int {
	if a.due != b.due {
		return cmp.Compare(a.due, b.due)
	}
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.file, b.file))
}

func (s Schedules) bootTag() string { return hex.EncodeToString(s.e.Boot[:8]) }

func (s Schedules) hintAt(k key, due uint64) hint {
	return hint{due, k, fmt.Sprintf("%s.%s.%x", k, s.bootTag(), due)}
}

func (s Schedules) hintOf(k key, r record) hint {
	if r.Next.IsZero() {
		return s.hintAt(k, math.MaxUint64)
	}
	return s.hintAt(k, wall.Nanos(r.Next))
}

func parseHint(file, bootTag string) (hint, bool) {
	first, rest, _ := strings.Cut(file, ".")
	boot, last, _ := strings.Cut(rest, ".")
	k, ok := parseKey(first)
	due, err := strconv.ParseUint(last, 16, 64)
	if boot != bootTag {
		due = 0
	}
	return hint{due, k, file}, ok && err == nil
}

// moveHint makes one hint and drops others of the same schedule, whose lock the caller holds.
func (s Schedules) moveHint(to hint, from ...hint) error {
	if err := s.e.Records.Touch(names.Path{Dir: hintsDir, File: to.file}); err != nil {
		return err
	}
	return s.dropHints(slices.DeleteFunc(from, func(h hint) bool { return h.file == to.file })...)
}

func (s Schedules) dropHints(hints ...hint) error {
	for _, h := range slices.Compact(hints) {
		if h.file == "" {
			continue
		}
		if err := s.e.Disk.Unlink(names.Path{Dir: hintsDir, File: h.file}); errs.IgnoreAbsent(err) != nil {
			return err
		}
	}
	return nil
}

// agenda returns a hint for every schedule, the earliest first.
func (s Schedules) agenda() ([]hint, error) {
	if exists, err := s.e.Disk.Exists(names.Path{Dir: rootDir}); !exists {
		return nil, err
	}
	// Hints come first, so that a schedule whose hint is on the move is seen as having none.
	files, err := s.e.Records.Names(hintsDir, 0)
	if err != nil {
		return nil, err
	}
	all, err := keys(s.e.Dir)
	if err != nil {
		return nil, err
	}
	agenda, hinted, bootTag := make([]hint, 0, len(all)), make([]bool, len(all)), s.bootTag()
	for _, file := range files {
		h, ok := parseHint(file, bootTag)
		if !ok {
			continue
		}
		if i, exists := slices.BinarySearch(all, h.key); exists {
			hinted[i] = true
		} else {
			h.due = 0 // to be cleared up
		}
		agenda = append(agenda, h)
	}
	for i, k := range all {
		if !hinted[i] {
			agenda = append(agenda, hint{key: k})
		}
	}
	slices.SortFunc(agenda, compareHints)
	return agenda, nil
}

// changedPath gets new contents whenever a schedule may become due sooner than a worker believes.
var changedPath = names.Path{Dir: rootDir, File: "changed"}

func (s Schedules) announce() error {
	unique := s.e.Disk.Unique()
	return s.e.Records.WriteLine(changedPath, hex.EncodeToString(unique[:]), executor.Advisory)
}
