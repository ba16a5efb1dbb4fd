package doctor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/fslinux"
)

func (e *exam) watermark() {
	floor, err := e.queue.Wall.Peek()
	if err != nil {
		e.require("watermark", "", err)
	} else if ahead := wall.Time(floor).Sub(e.sys.Now()); ahead >= time.Second {
		e.judge("watermark", fmt.Sprintf("%s, which is %v ahead of the clock", wall.Time(floor).UTC().Format(time.RFC3339),
			ahead.Round(time.Second)), false,
			"the clock has been set back, and delayed jobs wait until it catches up; "+
				"if it is right now, run `steadq admin reset-clock`")
	} else {
		e.pass("watermark", "not ahead of the clock")
	}
}

func (e *exam) clockNamespace(mounts []mount, root fslinux.Info) {
	var signs []string
	if slices.ContainsFunc(mounts, func(m mount) bool { return m.point == "/proc/sys/kernel/random/boot_id" }) {
		signs = append(signs, "this container has a boot id of its own")
	}
	for line := range strings.Lines(e.kernelFile("/proc/self/timens_offsets")) {
		if offset := strings.Fields(line); len(offset) == 3 && offset[0] == "boottime" &&
			(offset[1] != "0" || offset[2] != "0") {
			signs = append(signs, "a time namespace shifts CLOCK_BOOTTIME by "+offset[1]+" s")
		}
	}
	if e.usedUnderAnotherBootID(root) {
		signs = append(signs, "the queue has been used under another boot id since this machine started")
	}
	e.judge("clock_namespace", cmp.Or(strings.Join(signs, "; "), "no sign of one"), len(signs) == 0,
		"users that differ in boot id or CLOCK_BOOTTIME reap each other's leases; "+
			"run all of a queue's users in one such container, or none")
}

// usedUnderAnotherBootID reads the record that the first consumer of each boot writes. That of a
// copied queue names another directory, and says nothing about this one.
func (e *exam) usedUnderAnotherBootID(root fslinux.Info) bool {
	if e.queue == nil {
		return false
	}
	record, _ := e.disk.ReadFile(store.MergedPath)
	info, err := e.disk.Stat(store.MergedPath)
	return err == nil && info.Modified.After(e.sys.Now().Add(-e.sys.Boottime())) &&
		strings.HasSuffix(string(record), fmt.Sprintf(" %d %d\n", root.Device, root.Inode)) &&
		!strings.Contains(string(record), e.disk.Boot.String())
}

func (e *exam) inotify() {
	const consequence = "without inotify a consumer polls, and starts jobs later; raise it with `sysctl fs.inotify."
	limit := func(name string) string { return cmp.Or(e.kernelFile("/proc/sys/fs/inotify/"+name), unknown) }
	instances, watches := limit("max_user_instances"), limit("max_user_watches")
	value := "limits of " + instances + " instances and " + watches + " watches for each user"
	watcher, err := e.sys.Watch()
	if err != nil {
		e.judge("inotify", fmt.Sprintf("no instance to be had (%v); %s", err, value), false,
			consequence+"max_user_instances=1024`")
		return
	}
	_ = watcher.Close()
	// A consuming process watches every shard. Leave room for a good few of them.
	const consumers = 8
	allowed, err := strconv.Atoi(watches)
	e.judge("inotify", value, err != nil || e.queue == nil || allowed >= consumers*int(e.queue.Format.Shards),
		consequence+"max_user_watches=524288`")
}
