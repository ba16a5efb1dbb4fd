package simfs

import (
	"context"
	"slices"
	"syscall"

	"github.com/steadq-go/steadq/fslinux"
)

type watcher struct {
	fslinux.Watcher // nil, for the seal

	process *Process
	ids     map[inode]fslinux.WatchID
	lastID  fslinux.WatchID
	events  []fslinux.Event
	wake    chan struct{} // set while a goroutine waits
	closed  bool
}

var overflow = fslinux.Event{Watch: -1, Kind: fslinux.Overflow}

func (p *Process) Watch() (fslinux.Watcher, error) {
	w := &watcher{process: p, ids: map[inode]fslinux.WatchID{}}
	err := p.call(func() error {
		if p.descriptors() >= p.FileLimit() {
			return syscall.EMFILE
		}
		p.machine.watchers = append(p.machine.watchers, w)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (m *Machine) notify(at place, kind fslinux.EventKind) {
	for _, w := range m.watchers {
		if id, ok := w.ids[at.dir.inode]; ok {
			w.post(fslinux.Event{Watch: id, Kind: kind, Name: at.name})
		}
	}
}

// unwatchIfGone follows Linux, where a removed directory stays watched while anybody has it open.
func (m *Machine) unwatchIfGone(n *node) {
	if n.links > 0 || n.opens > 0 {
		return
	}
	for _, w := range m.watchers {
		if id, ok := w.ids[n.inode]; ok {
			delete(w.ids, n.inode)
			w.post(fslinux.Event{Watch: id, Kind: fslinux.Unwatched})
		}
	}
}

func (w *watcher) post(event fslinux.Event) {
	switch limit := w.process.machine.config.MaxEvents; {
	case len(w.events) < limit:
		w.events = append(w.events, event)
	case len(w.events) == limit:
		w.events = append(w.events, overflow)
	}
	w.rouse()
}

func (w *watcher) rouse() {
	if w.wake != nil {
		close(w.wake)
		w.wake = nil
	}
}

func (w *watcher) call(do func() error) error {
	return w.process.call(func() error {
		if w.closed {
			return syscall.EBADF
		}
		return do()
	})
}

func (w *watcher) Add(dir fslinux.FD) (id fslinux.WatchID, err error) {
	err = w.call(func() error {
		f, err := w.process.file(dir)
		if err != nil {
			return err
		} else if !f.node.isDir {
			return syscall.ENOTDIR
		}
		id = w.ids[f.node.inode]
		if id == 0 {
			w.lastID++
			id, w.ids[f.node.inode] = w.lastID, w.lastID
		}
		return nil
	})
	return id, err
}

func (w *watcher) Drain() (events []fslinux.Event, err error) {
	err = w.call(func() error {
		events, w.events = w.events, nil
		return nil
	})
	return events, err
}

func (w *watcher) Wait(ctx context.Context) error {
	for {
		var wake chan struct{}
		err := w.call(func() error {
			if len(w.events) == 0 {
				wake = make(chan struct{})
				w.wake = wake
			}
			return nil
		})
		if wake == nil {
			return err
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *watcher) Close() error {
	return w.call(func() error {
		w.close()
		return nil
	})
}

func (w *watcher) close() {
	m := w.process.machine
	m.watchers = slices.DeleteFunc(m.watchers, func(other *watcher) bool { return other == w })
	w.closed = true
	w.rouse()
}
