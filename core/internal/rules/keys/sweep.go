package keys

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/core/internal/recovery"
	"github.com/steadq-go/steadq/core/internal/rule"
	"github.com/steadq-go/steadq/names"
)

// Phases implements [rule.Rule].
func (r *Rule) Phases() []recovery.Phase { return []recovery.Phase{rule.Phase("keys", r.sweep)} }

func (r *Rule) dirs() ([]string, error) {
	digits, err := r.d.Records.Names(dir, fs.ModeDir)
	var dirs []string
	for _, digit := range digits {
		if len(digit) == 1 && strings.Contains("0123456789abcdef", digit) { // strays are never deleted
			dirs = append(dirs, dir+"/"+digit)
		}
	}
	return dirs, err
}

// sweep removes the records of keys that are free, and the notes that no record needs.
func (r *Rule) sweep(p *recovery.Pass) error {
	dirs, err := r.dirs()
	p.Each(dirs, func(dir string) error {
		free, notes, err := r.freeIn(p, dir)
		if err == nil && len(free) > 0 {
			err = r.eraseUnchanged(p, free)
		}
		if err == nil {
			err = r.discardUnowned(notes)
		}
		if err == nil {
			_, err = r.d.Disk.RemoveDir(dir)
		}
		return err
	})
	return err
}

// freeIn looks with no lock, so that a pass which is suspended holds up no put of a key that is in use.
// It also returns the notes that it has passed.
func (r *Rule) freeIn(p *recovery.Pass, dir string) (free []rule.Subject, notes []string, err error) {
	files, err := r.d.Records.Names(dir, 0)
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	for _, file := range files {
		place := dir + "/" + file
		if place < p.From {
			continue
		}
		if p.Stop(place) {
			break
		}
		key, isRecord := rule.ParseSubject(file)
		if !isRecord {
			notes = append(notes, file)
			continue
		}
		_, held, err := r.holder(p.Ctx, locator, key)
		p.Fail(err)
		if err == nil && !held {
			p.Ops++
			free = append(free, key)
		}
	}
	return free, notes, err
}

// discardUnowned needs no lock, since a key never returns to a job that has been acked.
func (r *Rule) discardUnowned(notes []string) error {
	var unowned []names.Path
	for _, file := range notes {
		key, id, valid := parseNote(file)
		if !valid {
			continue // strays are never deleted
		}
		if _, own, err := r.readOwn(key, id); err != nil {
			return err
		} else if !own {
			unowned = append(unowned, noteOf(key, id))
		}
	}
	return r.d.Records.Discard(unowned...)
}

// eraseUnchanged looks again under the keys' locks: a job that was absent may have been on its way in.
func (r *Rule) eraseUnchanged(p *recovery.Pass, keys []rule.Subject) error {
	held, err := rule.TryLocks(r.d)
	if err != nil {
		return rule.IgnoreBusy(err)
	}
	defer held.Close()
	keys = slices.DeleteFunc(keys, func(key rule.Subject) bool { return held.Try(key) != nil })
	locator := r.d.Catalog.NewLocator()
	defer locator.Close()
	return r.erase(slices.DeleteFunc(keys, func(key rule.Subject) bool {
		_, taken, err := r.holder(p.Ctx, locator, key)
		p.Fail(err)
		return taken || err != nil
	}))
}

// Check implements [rule.Rule].
func (r *Rule) Check(repair bool, report func(rule.Finding)) error {
	dirs, err := r.dirs()
	for _, dir := range dirs {
		keys, err := rule.ListSubjects(r.d.Records, dir, 0)
		if err != nil {
			return err
		}
		for _, key := range keys {
			damage := rule.Finding{Path: pathOf(key), Kind: "key_record_damaged", Detail: "puts with this key are refused"}
			if err := rule.CheckRecord[record](r.d, damage, repair, report); err != nil {
				return err
			}
		}
	}
	return err
}
