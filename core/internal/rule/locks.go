package rule

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/steadq-go/steadq/core/internal/errs"
	"github.com/steadq-go/steadq/core/internal/executor"
	"github.com/steadq-go/steadq/core/internal/gate"
	"github.com/steadq-go/steadq/core/internal/queuedir"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/fslinux"
	"github.com/steadq-go/steadq/names"
)

// locksDir has a lock file for each first digit of a hash. The kernel keeps a file's locks in one list,
// so a batch with 100,000 keys would take minutes to lock them all in one.
const locksDir = records.Dir + "/locks"

// Busy says that another process has locked a subject. That process may be suspended for ever, so
// nobody waits for it while holding anything else.
type Busy struct {
	Subject Subject // empty if release 1 has locked them all
}

const busyHolder = "another process or call that is busy with the same key, group or job, and may be suspended"

func (b *Busy) Error() string { return "waiting for " + busyHolder }

// IsBusy reports whether err is a *Busy.
func IsBusy(err error) bool {
	_, busy := errors.AsType[*Busy](err)
	return busy
}

// WhileBusy repeats try for as long as it fails with *Busy. When ctx ends, the error says so.
func WhileBusy(ctx context.Context, try func() error) error {
	return gate.Await(ctx, busyHolder, func() (bool, error) {
		err := try()
		return !IsBusy(err), IgnoreBusy(err)
	})
}

// Locks is a set of locked subjects. It is for one goroutine, and none of its methods waits.
type Locks struct {
	d       *queuedir.Dir
	main    *executor.File          // ext/lock
	byDigit map[byte]*executor.File // in locksDir
	held    map[Subject]bool
	all     bool
}

// TryLocks locks the subjects, or fails with *Busy. Close unlocks.
//
// It also shares the one byte that release 1 takes for itself whenever it changes keys or groups.
func TryLocks(d *queuedir.Dir, subjects ...Subject) (*Locks, error) {
	main, err := d.Disk.OpenOrCreate(records.LockPath)
	if err != nil {
		return nil, err
	}
	l := &Locks{d: d, main: main, byDigit: map[byte]*executor.File{}, held: map[Subject]bool{}}
	if err = tryByte(main, fslinux.Shared, records.IntentLock, ""); err == nil {
		err = l.Try(subjects...)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func tryByte(file *executor.File, mode fslinux.LockMode, at records.Lock, subject Subject) error {
	locked, err := file.TryLock(mode, at.Span())
	if !locked && err == nil {
		return &Busy{subject}
	}
	return err
}

// Try adds subjects. After *Busy, those before the busy one are locked.
func (l *Locks) Try(subjects ...Subject) error {
	for _, subject := range subjects {
		if l.held[subject] {
			continue
		}
		if err := l.try(subject); err != nil {
			return err
		}
		l.held[subject] = true
	}
	return nil
}

func (l *Locks) try(subject Subject) error {
	if l.all {
		return nil
	}
	file, err := l.fileOf(subject)
	if errors.Is(err, errs.ErrNoSpace) { // the way out needs no room
		err = tryByte(l.main, fslinux.Exclusive, records.IntentLock, subject)
		l.all = err == nil
		return err
	} else if err != nil {
		return err
	}
	return tryByte(file, fslinux.Exclusive, records.HashLock(subject.Number()), subject)
}

// fileOf keeps a job's lock beside that of its intent, so that the death of their holder frees both at once.
func (l *Locks) fileOf(subject Subject) (file *executor.File, err error) {
	if subject.Kind() == jobKind {
		return l.main, nil
	}
	digit := subject[1]
	if file = l.byDigit[digit]; file != nil {
		return file, nil
	}
	if file, err = l.d.Disk.OpenOrCreate(names.Path{Dir: locksDir, File: string(digit)}); err == nil {
		l.byDigit[digit] = file
	}
	return file, err
}

// Holds reports whether the subject is one of the set.
func (l *Locks) Holds(subject Subject) bool { return l.held[subject] }

// TryByte locks one of the bytes of ext/lock that stand for no subject, or fails with *Busy.
func (l *Locks) TryByte(at records.Lock) error { return tryByte(l.main, fslinux.Exclusive, at, "") }

// UnlockByte undoes TryByte.
func (l *Locks) UnlockByte(at records.Lock) { _, _ = l.main.TryLock(fslinux.Unlocked, at.Span()) }

// Vouch shows until Close that the holder of such a byte still has its subjects. That is not a given: a process
// that dies closes its files one by one. So for each file of subjects it takes a byte there and one in ext/lock,
// and then the byte after at. If it fails, others only have to look more closely.
func (l *Locks) Vouch(at records.Lock) {
	for _, digit := range l.digits() {
		if l.TryByte(at+records.Lock(digit)) != nil || tryByte(l.byDigit[digit], fslinux.Exclusive, at, "") != nil {
			return
		}
	}
	_ = l.TryByte(at + 1)
}

// Apart reports whether another vouches for the byte, and so has had none of this set's subjects.
func (l *Locks) Apart(at records.Lock) (bool, error) {
	for _, digit := range l.digits() {
		kept, err := l.byDigit[digit].Locked(at.Span())
		if err != nil {
			return false, err
		} else if kept {
			continue
		}
		if lost, err := l.ByteTaken(at + records.Lock(digit)); lost || err != nil {
			return false, err
		}
	}
	return l.ByteTaken(at + 1) // last, or it could have died meanwhile
}

func (l *Locks) digits() []byte { return slices.Sorted(maps.Keys(l.byDigit)) }

// ByteTaken reports whether another holds such a byte.
func (l *Locks) ByteTaken(at records.Lock) (bool, error) { return l.main.Locked(at.Span()) }

// Close unlocks everything.
func (l *Locks) Close() {
	l.main.Close()
	for _, digit := range l.digits() {
		l.byDigit[digit].Close()
	}
}

// IgnoreBusy is for work that whoever has the lock, or the next to come by, will do.
func IgnoreBusy(err error) error {
	if IsBusy(err) {
		return nil
	}
	return err
}
