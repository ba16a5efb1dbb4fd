package order

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/steadq-go/steadq/names"
)

// key is what a window sorts by: a job id, or a time in its first eight bytes.
type key [16]byte

type item struct {
	key  key
	path names.Path
}

func compareItems(a, b item) int {
	if order := bytes.Compare(a.key[:], b.key[:]); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.path.File, b.path.File), strings.Compare(a.path.Dir, b.path.Dir))
}

// maxRun keeps the copying for one insertion small.
const maxRun = 128

// window holds, sorted, the first items of a set that may be far larger than its capacity.
type window struct {
	runs     [][]item // none is empty
	spare    []item   // an empty run, for a window that keeps running dry
	size     int
	capacity int
	// While partial, nothing is known of the items after horizon, and none of them is kept.
	partial bool
	horizon item
}

func (w *window) reset(capacity int) { *w = window{capacity: capacity} }

// exhausted reports whether the next item, if there is one, has to be looked for on disk.
func (w *window) exhausted() bool { return w.size == 0 && w.partial }

func (w *window) locate(it item) (run, index int, found bool) {
	run, _ = slices.BinarySearchFunc(w.runs[:len(w.runs)-1], it, func(run []item, it item) int {
		return compareItems(run[len(run)-1], it)
	})
	index, found = slices.BinarySearchFunc(w.runs[run], it, compareItems)
	return run, index, found
}

// add copies the item's file name, which may be part of a large buffer.
func (w *window) add(it item) {
	if w.partial && compareItems(it, w.horizon) > 0 {
		return
	}
	it.path.File = strings.Clone(it.path.File)
	if w.size == 0 {
		w.runs, w.size, w.spare = append(w.runs, append(w.spare, it)), 1, nil
		return
	}
	run, index, found := w.locate(it)
	if found {
		return
	}
	w.runs[run] = slices.Insert(w.runs[run], index, it)
	if full := w.runs[run]; len(full) >= maxRun {
		w.runs = slices.Insert(w.runs, run+1, slices.Clone(full[maxRun/2:]))
		w.runs[run] = slices.Delete(full, maxRun/2, len(full))
	}
	w.size++
	if w.size > w.capacity {
		w.delete(len(w.runs)-1, len(w.runs[len(w.runs)-1])-1)
		last := w.runs[len(w.runs)-1]
		w.partial, w.horizon = true, last[len(last)-1]
	}
}

// endAt says that the set may have unknown items after last.
func (w *window) endAt(last item) {
	if w.partial && compareItems(w.horizon, last) <= 0 {
		return
	}
	w.partial, w.horizon = true, last
	for w.size > 0 {
		run := len(w.runs) - 1
		index := len(w.runs[run]) - 1
		if compareItems(w.runs[run][index], last) <= 0 {
			return
		}
		w.delete(run, index)
	}
}

func (w *window) delete(run, index int) {
	w.size--
	w.runs[run] = slices.Delete(w.runs[run], index, index+1)
	if len(w.runs[run]) == 0 {
		w.spare = w.runs[run]
		w.runs = slices.Delete(w.runs, run, run+1)
	}
}

func (w *window) remove(it item) {
	if w.size == 0 {
		return
	}
	if run, index, found := w.locate(it); found {
		w.delete(run, index)
	}
}

func (w *window) first() (item, bool) {
	if w.size == 0 {
		return item{}, false
	}
	return w.runs[0][0], true
}

func (w *window) pop() (item, bool) {
	it, ok := w.first()
	if ok {
		w.delete(0, 0)
	}
	return it, ok
}

// refill moves an exhausted window on. scan is to offer it the whole set.
func (w *window) refill(scan func(offer func(item)) error) error {
	passed := w.horizon
	w.partial = false
	return scan(func(it item) {
		if compareItems(it, passed) > 0 {
			w.add(it)
		}
	})
}
