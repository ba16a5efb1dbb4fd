package rates

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/recovery"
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
)

// log is the recent claims of one key or lane. It has two files. The live one is written in place for every
// claim, and counts only until the filesystem is next mounted. The durable one says how many more claims may
// follow it unsynced, and after a crash all of those are taken to have been made.
type log struct {
	Mounting string        `json:"mounting,omitzero"` // of the live file
	Claims   []batch       `json:"claims"`            // oldest first
	Spare    int           `json:"spare,omitzero"`
	Per      time.Duration `json:"per_ns"`

	// The latest times that waiting jobs have been given, and the path of the job at the back. See book.
	Front uint64 `json:"front_ns,omitzero"`
	Back  uint64 `json:"back_ns,omitzero"`
	Last  string `json:"last,omitzero"`
}

type batch struct {
	At    uint64 `json:"ns"`
	Count int    `json:"n"`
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
	w.Per = max(w.Per, rate.Per)
	w.Claims = slices.DeleteFunc(w.Claims, func(b batch) bool { return expiry(b, w.Per) <= w.now })
	return w, nil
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
	case errors.Is(err, errs.ErrCorrupt): // nothing is known, so the window is taken to be full
		w.Spare = w.rate.Count
	case err != nil:
		return err
	}
	w.Per = max(w.Per, w.rate.Per)
	w.add(w.now, w.Spare)
	w.Spare = 0
	return ignoreFull(w.saveLive()) // or those claims would be counted from now again each time
}

func ignoreFull(err error) error {
	if errors.Is(err, errs.ErrNoSpace) {
		return nil
	}
	return err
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

func (w *window) add(at uint64, count int) {
	step := uint64(max(w.Per/precision, 1))
	at = (at + step - 1) / step * step
	if n := len(w.Claims); n > 0 && w.Claims[n-1].At >= at {
		w.Claims[n-1].Count += count
	} else if count > 0 {
		w.Claims = append(w.Claims, batch{at, count})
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
	w.add(w.now, 1)
	var err error
	if w.Spare > 0 {
		w.Spare--
		err = w.saveLive()
	} else {
		w.Spare, w.Mounting = int(int64(w.rate.Count)*int64(syncEvery)/int64(max(w.rate.Per, syncEvery))), ""
		if err = records.Write(w.d.Records, w.durable, w.log, 0); err == nil {
			err = ignoreFull(w.saveLive())
		}
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return taken{w, before}, nil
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
		t.add(max(t.now, wall.Nanos(t.d.Sys.Now())), 1)
	}
	_ = t.saveLive() // the log has the claim already
}

// sweep removes the logs whose windows have passed.
func (l logs) sweep(p *recovery.Pass) error {
	subjects, err := rule.ListSubjects(l.d.Records, dir, 0)
	for _, subject := range subjects {
		if string(subject) < p.From {
			continue
		}
		if p.Stop(string(subject)) {
			break
		}
		p.Fail(rule.IgnoreBusy(l.removeIfPast(p, subject)))
	}
	return err
}

func (l logs) removeIfPast(p *recovery.Pass, subject rule.Subject) error {
	w, err := l.open(p.Ctx, subject, settings.Rate{})
	if err != nil {
		return err
	}
	defer w.close()
	if len(w.Claims) > 0 || max(w.Front, w.Back) > w.now || w.Per == 0 { // the last is a damaged one
		return nil
	}
	p.Ops++
	if err := errs.IgnoreAbsent(l.d.Disk.Unlink(w.live())); err != nil {
		return err
	}
	return l.d.Disk.Unlink(w.durable)
}
