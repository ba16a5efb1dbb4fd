package main

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/steadq-go/steadq/core"
)

// unsyncedCycle is the floor's calls with no barrier.
func (b *bare) unsyncedCycle(size int) {
	last := b.issued.Add(uint64(size))
	ready, receipts := b.ready[last/256%shards], b.receipts[last/256%shards]
	for i := range uint64(size) {
		fd := must(unix.Openat(b.tmp.fd, readyName(last-i), unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o600))
		write(fd)
		check(unix.Close(fd))
		check(unix.Renameat2(b.tmp.fd, readyName(last-i), ready.fd, readyName(last-i), unix.RENAME_NOREPLACE))
	}
	for i := range uint64(size) {
		verifyAndRename(ready, readyName(last-i), ready, leasedName(last-i))
	}
	for i := range uint64(size) {
		verifyAndRename(ready, leasedName(last-i), receipts, receiptName(last-i))
	}
}

func volatileRow(size int) row {
	return row{fmt.Sprint("volatile, 1 × ", size), "jobs/s", func() []contender {
		return []contender{
			{"ours", func() float64 {
				q := must(core.Init(scratch(), &core.InitOptions{Volatile: true}))
				defer q.Close()
				return cycleRate(q, 1, size, *sample, plain)
			}},
			{"bare calls", func() float64 { return bareRate(1, size, (*bare).unsyncedCycle) }},
		}
	}, []target{{against: "bare calls", min: 0.75}}}
}
