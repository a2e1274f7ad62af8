package memory

import (
	"maps"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	mirrorSize = 1 << 47
	// viewUnit is how much of a mirror is mapped at a time.
	viewUnit = 1 << 30
)

// Mirror is a part of an arena with a place for each page of a process, at Offset plus its address.
// Pages that are neighbours in the process are so here too, whenever they came.
type Mirror struct {
	Offset uint64
	arena  *Arena

	mu    sync.Mutex
	views []*Block        // they may overlap
	huge  map[uint64]bool // the addresses of the huge pages that have been asked for
}

// NewMirror gives one that is all zeros.
func (a *Arena) NewMirror() (*Mirror, error) {
	m := &Mirror{arena: a, huge: map[uint64]bool{}}
	select {
	case m.Offset = <-a.spareMirrors:
	default:
		m.Offset = a.next.Add(mirrorSize) - mirrorSize
	}
	if m.Offset+mirrorSize > arenaSize {
		return nil, unix.ENOMEM
	}
	return m, nil
}

// Bytes maps the place of the pages from one address to another. The slice is valid until Free.
func (m *Mirror) Bytes(start, end uint64) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for {
		for _, v := range m.views {
			if at := m.Offset + start - v.Offset; at < uint64(len(v.Bytes)) && end-start <= uint64(len(v.Bytes))-at {
				return v.Bytes[at:][: end-start : end-start], nil
			}
		}
		from := start &^ (viewUnit - 1)
		v, err := m.arena.mapBlock(m.Offset+from, (end-from+viewUnit-1)&^(viewUnit-1))
		if err != nil {
			return nil, err
		}
		m.views = append(m.views, v)
	}
}

// Clear makes some pages zeros again, and returns their memory to the host.
func (m *Mirror) Clear(start, end uint64) {
	m.arena.punch(m.Offset+start, end-start)
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.huge, func(at uint64, _ bool) bool { return at < end && at+HugePage > start })
}

// UseHugePages is that of Block, for the huge pages that lie wholly between two addresses.
func (m *Mirror) UseHugePages(start, end uint64) {
	host, err := m.Bytes(start, end)
	m.mu.Lock()
	defer m.mu.Unlock()
	for at := (start + HugePage - 1) &^ (HugePage - 1); err == nil && at+HugePage <= end; at += HugePage {
		if !m.huge[at] && !collapse(host[at-start:][:HugePage]) {
			return
		}
		m.huge[at] = true
	}
}

// HugeBytes is how much of the mirror is in huge pages.
func (m *Mirror) HugeBytes() uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return uint64(len(m.huge)) * HugePage
}

// Free ends the mirror, once its process has.
func (m *Mirror) Free() {
	for _, v := range m.views {
		_ = unix.Munmap(v.mapping) // it cannot fail for a whole mapping
	}
	m.Clear(0, mirrorSize)
	m.arena.spareMirrors <- m.Offset
}
