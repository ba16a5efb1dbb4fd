package rates

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/settings"
	"github.com/steadq-go/steadq/core/internal/wall"
	"github.com/steadq-go/steadq/names"
)

const (
	dir        = records.Dir + "/rates"
	liveSuffix = ".live"

	// Each of these is a part of the window's length.
	precision    = 200 // to which the times of claims are rounded up, which bounds the log
	margin       = 64  // by which the window is stretched, since a job starts a moment after its claim
	bookingSlack = 40  // by which the times of waiting jobs are

	// syncEvery is how often a fast rate's log is made durable. A slow one's is before every claim.
	syncEvery = 50 * time.Millisecond
	// A window up to shortWindow is hardly synced at all. A crash then costs one window, less than the reboot.
	shortWindow, shortSpare = 10 * time.Second, 1024
)

// log is the recent claims of one key or lane. It has two files. The live one is written in place for every
// claim, and counts only until the filesystem is next mounted. The durable one says how many more claims may
// follow it unsynced, and after a crash all of those are taken to have been made.
type log struct {
	Mounting string        `json:"mounting,omitzero"`  // of the live file
	Claims   []batch       `json:"claims"`             // oldest first
	Latest   uint64        `json:"latest_ns,omitzero"` // of the last claim, even if that has left the window
	Spare    int           `json:"spare,omitzero"`
	Per      time.Duration `json:"per_ns"` // of the spare claims

	// The latest times that waiting jobs have been given, and the path of the job at the back. See book.
	Next  uint64 `json:"next_ns,omitzero"`
	Front uint64 `json:"front_ns,omitzero"`
	Back  uint64 `json:"back_ns,omitzero"`
	Last  string `json:"last,omitzero"`
}

// batch is the claims of one moment, under rates of one length.
type batch struct {
	Per   time.Duration `json:"per_ns"`
	At    uint64        `json:"ns"`
	Count int           `json:"n"`
}

type logs struct {
	d      *queuedir.Dir
	locker *rule.Locker
}

// window is a log that is locked.
type window struct {
	log
	d       *queuedir.Dir
	durable names.Path
	lock    *executor.File
	rate    settings.Rate
	now     uint64
}

func pathOf(subject rule.Subject) names.Path { return names.Path{Dir: dir, File: string(subject)} }

// open fails with *rule.Busy if the log is not to be had soon.
func (l logs) open(ctx context.Context, subject rule.Subject, rate settings.Rate) (*window, error) {
	lock, err := l.locker.Lock(ctx, subject)
	if err != nil {
		return nil, err
	}
	w := &window{d: l.d, durable: pathOf(subject), lock: lock, rate: rate}
	if w.now, err = l.d.Wall.Peek(); err == nil {
		err = w.load()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	w.Claims = slices.DeleteFunc(w.Claims, func(b batch) bool { return expiry(b, max(b.Per, rate.Per)) <= w.now })
	w.bringForward()
	return w, nil
}

// bringForward dates to now the claims that seem yet to come, as after the clock was set back or the rate
// was given a shorter window. They would otherwise hold the rest up for that much longer.
func (w *window) bringForward() {
	latest := roundUp(w.now, w.rate.Per)
	if n := len(w.Claims); n == 0 || w.Claims[n-1].At <= latest || w.rate.Count == 0 {
		return
	}
	for i := range w.Claims {
		w.Claims[i].At = min(w.Claims[i].At, latest)
	}
	_ = w.saveLive() // or else the next does it
}

func (w *window) close() { w.lock.Close() }

func (w *window) live() names.Path { return names.Path{Dir: dir, File: w.durable.File + liveSuffix} }

func (w *window) mounting() string { return fmt.Sprint(w.d.Boot, " ", w.d.Disk.Mounting()) }

func (w *window) loadLive() (valid bool, err error) {
	data, err := w.d.Disk.ReadFile(w.live())
	if errs.IgnoreAbsent(err) != nil {
		return false, err
	}
	line, _, _ := bytes.Cut(data, []byte("\n"))
	w.log, err = records.Decode[log](w.d.Records, w.live(), line, records.Version)
	return err == nil && w.Mounting == w.mounting(), nil
}

func (w *window) load() (err error) {
	if live, err := w.loadLive(); live || err != nil {
		return err
	}
	w.log, err = records.Read[log](w.d.Records, w.durable)
	switch {
	case errs.Absent(err):
		return nil
	case errors.Is(err, errs.ErrCorrupt) && w.rate.Count > 0: // nothing is known, so the window is taken to be full
		w.Spare, w.Per = w.rate.Count, w.rate.Per
	case err != nil:
		return err
	}
	w.add(w.now, w.Spare, w.Per)
	w.Spare = 0
	return w.saveLive() // or those claims would be counted from now again each time
}

// saveLive leaves no live file if it fails, so that the durable one counts.
func (w *window) saveLive() error {
	file, err := w.d.Disk.OpenOrCreate(w.live())
	if err != nil {
		return err
	}
	defer file.Close()
	w.Mounting = w.mounting()
	if _, err = file.WriteAt(append(records.Encode(records.Version, w.log), '\n'), 0); err != nil {
		_ = w.d.Disk.Unlink(w.live())
	}
	return err
}

func expiry(b batch, per time.Duration) uint64 { return wall.Add(b.At, per+per/margin) }

func roundUp(at uint64, per time.Duration) uint64 {
	step := uint64(max(per/precision, 1))
	return (at + step - 1) / step * step
}

func (w *window) add(at uint64, count int, per time.Duration) {
	claims := batch{per, roundUp(at, per), count}
	i, found := slices.BinarySearchFunc(w.Claims, claims, func(a, b batch) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(a.Per, b.Per))
	})
	if found {
		w.Claims[i].Count += count
	} else if count > 0 {
		w.Claims = slices.Insert(w.Claims, i, claims)
	}
}

// nextFree returns when the window will have room for a claim, or 0 if it has never been full.
func (w *window) nextFree() uint64 {
	newer := 0
	for _, b := range slices.Backward(w.Claims) {
		newer += b.Count
		if newer >= w.rate.Count {
			return expiry(b, w.rate.Per)
		}
	}
	return 0
}

// take logs a claim before it is made, so that a crash can only count too many.
func (w *window) take() (rule.Permit, error) {
	before := slices.Clone(w.Claims)
	w.add(w.now, 1, w.rate.Per)
	w.Latest = w.now
	var err error
	if w.Spare > 0 && w.Per == w.rate.Per {
		w.Spare--
		err = w.saveLive()
	} else {
		err = w.sync()
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return taken{w, before}, nil
}

// sync writes the live file first. A durable one without it would count as full whenever it was read.
func (w *window) sync() error {
	w.Spare = 0
	if err := w.saveLive(); err != nil {
		return err
	}
	w.Spare, w.Per, w.Mounting = spare(w.rate), w.rate.Per, ""
	if err := records.Write(w.d.Records, w.durable, w.log, 0); err != nil {
		if known, statErr := w.d.Disk.Exists(w.durable); !known && statErr == nil {
			_ = w.d.Disk.Unlink(w.live()) // which no sweep would find
		}
		return err
	}
	return w.saveLive()
}

// spare returns how many claims may follow one that is synced.
func spare(rate settings.Rate) int {
	if rate.Per <= shortWindow {
		return shortSpare
	}
	return int(int64(rate.Count) * int64(syncEvery) / int64(rate.Per))
}

// taken is a claim that has been logged.
type taken struct {
	*window
	before []batch
}

// Done dates the claim by its rename, or takes it back.
func (t taken) Done(renamed bool) {
	defer t.close()
	t.Claims = t.before
	if renamed {
		t.add(max(t.now, wall.Nanos(t.d.Sys.Now())), 1, t.rate.Per)
	}
	_ = t.saveLive() // the log has the claim already
}
