package intent

import (
	"encoding/hex"
	"strings"

	"github.com/steadq-go/steadq/core/internal/catalog"
	"github.com/steadq-go/steadq/core/internal/records"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/core/internal/store"
	"github.com/steadq-go/steadq/names"
)

// lane is where one intent keeps its files, and the lock that shows that somebody is at work on it.
// Whoever holds that lock holds the intent's subjects too.
type lane struct {
	record  names.Path
	staging string
	lock    records.Lock
}

// firstLane is the only one that release 1 knows, and so can finish. An intent takes it if it is free.
var firstLane = lane{names.Path{Dir: records.Dir, File: "commit"}, store.IntentDir, records.FirstLaneLock}

// Any other intent has a lane of its own, so that none waits for another.
const (
	recordsDir = records.Dir + "/commits"
	stagingDir = store.IntentDir + "s"
)

func laneOf(nonce string) lane {
	return lane{names.Path{Dir: recordsDir, File: nonce}, stagingDir, records.HashLock(rule.Kind('i').Of(nonce).Number())}
}

func isNonce(name string) bool {
	raw, err := hex.DecodeString(name)
	return err == nil && len(raw) == 16
}

func (t *Txn) takeLane(nonce string) (lane, error) {
	if free, err := t.lockIfEmpty(firstLane); free || err != nil {
		return firstLane, err
	}
	own := laneOf(nonce)
	return own, t.held.TryByte(own.lock)
}

// lockIfEmpty locks a lane in which no intent is committed or under way.
func (t *Txn) lockIfEmpty(l lane) (bool, error) {
	if err := t.held.TryByte(l.lock); err != nil {
		return false, rule.IgnoreBusy(err)
	}
	left, err := t.Disk.Exists(l.record)
	if left || err != nil {
		t.held.UnlockByte(l.lock)
	}
	return !left && err == nil, err
}

// committedLanes returns those that have a commit record.
func (l *Log) committedLanes() (lanes []lane, err error) {
	if exists, err := l.Disk.Exists(firstLane.record); err != nil {
		return nil, err
	} else if exists {
		lanes = append(lanes, firstLane)
	}
	nonces, err := l.Records.Names(recordsDir, 0)
	for _, nonce := range nonces {
		if isNonce(nonce) {
			lanes = append(lanes, laneOf(nonce))
		}
	}
	return lanes, err
}

// stagedFile is a job file in a staging directory.
type stagedFile struct {
	catalog.Entry
	nonce string
}

func (l *Log) listStaged(dir string) (staged []stagedFile, err error) {
	files, err := l.Records.Names(dir, 0)
	for _, file := range files {
		nonce, base, _ := strings.Cut(file, ".")
		if name, ok := names.ParseFile(base); ok {
			staged = append(staged, stagedFile{catalog.Entry{Name: name, Path: names.Path{Dir: dir, File: file}}, nonce})
		}
	}
	return staged, err
}
