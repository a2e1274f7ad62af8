package record

import (
	"bytes"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// maxRereads bounds the wait for a page that is being written to hold still.
const maxRereads = 100

// mirror stands between a dispatch and an allocation that others may change
// meanwhile. The dispatch reads a copy, as it would a cache, and writes both.
// A page of the copy is brought up to date at its first use in each moment, and
// what that changes goes in the journal. So a replay can show the same bytes.
type mirror struct {
	capture *capture
	usage   *usage
	copy    []byte
	checked map[int]uint64 // by page: one more than the moment of its last update

	moment, updates uint64    // the atomic updates so far in a step
	wrote           [3]uint64 // the moment, offset and size of the last write
	now, again      [pageSize]byte
}

func newMirror(c *capture, u *usage) (*mirror, error) {
	data, err := unix.Mmap(-1, 0, int(u.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("there is no room for a copy of its memory: %w", err)
	}
	if u.written == nil {
		u.written = make([]bool, u.pages())
	}
	return &mirror{capture: c, usage: u, copy: data, checked: map[int]uint64{}}, nil
}

func (m *mirror) free() { _ = unix.Munmap(m.copy) } // it cannot fail for a whole mapping

// transfer reads or writes the allocation itself.
func (m *mirror) transfer(offset int, p []byte, write bool) error {
	return m.capture.space.Transfer(m.usage.Base+uint64(offset), p, write)
}

// fill copies some pages for the first time.
func (m *mirror) fill(from, to int) {
	if m.transfer(from*pageSize, m.copy[from*pageSize:to*pageSize], false) != nil {
		for page := from; page < to; page++ {
			// The program has unmapped some of its pages. A kernel that writes one still faults.
			_ = m.transfer(page*pageSize, m.copy[page*pageSize:][:pageSize], false)
		}
	}
}

// refresh brings up to date the pages that hold some bytes.
func (m *mirror) refresh(offset, size int) error {
	j := m.capture.journal
	for page := offset / pageSize; j != nil && page*pageSize < offset+size; page++ {
		if m.checked[page] == j.moment+1 {
			continue
		}
		m.checked[page] = j.moment + 1
		at, now, again := page*pageSize, m.now[:], m.again[:]
		if err := m.transfer(at, now, false); err != nil {
			return err
		}
		if bytes.Equal(now, m.copy[at:][:pageSize]) {
			continue
		}
		// Reading twice alike shows that no flag is newer than the data that it guards.
		for i := 0; i < maxRereads && m.transfer(at, again, false) == nil && !bytes.Equal(now, again); i++ {
			now, again = again, now
		}
		m.adopt(at, now, 0)
	}
	return nil
}

// adopt makes a part of the copy as given, and journals the words that differ.
func (m *mirror) adopt(offset int, now []byte, updates uint64) {
	old := m.copy[offset:]
	for from := 0; from < len(now); from += 4 {
		to := from
		for to < len(now) && le.Uint32(now[to:]) != le.Uint32(old[to:]) {
			to += 4
		}
		if j := m.capture.journal; to > from && j != nil {
			j.changed(updates, m.usage.Base+uint64(offset+from), now[from:to])
		}
		from = to
	}
	m.put(offset, now)
}

func (m *mirror) put(offset int, p []byte) {
	copy(m.copy[offset:], p)
	for page := offset / pageSize; page*pageSize < offset+len(p); page++ {
		m.usage.written[page] = true
	}
}

// mirrorAt is the vm.Remote of a region that begins at an offset in a mirror.
type mirrorAt struct {
	*mirror
	start int
}

// with calls f, under the lock, for the offset of some bytes that are up to date.
func (m mirrorAt) with(off int64, size int, f func(offset int) error) error {
	m.capture.mu.Lock()
	defer m.capture.mu.Unlock()
	if err := m.refresh(m.start+int(off), size); err != nil {
		return err
	}
	return f(m.start + int(off))
}

func (m mirrorAt) ReadAt(p []byte, off int64) (int, error) {
	return len(p), m.with(off, len(p), func(offset int) error {
		copy(p, m.copy[offset:])
		return nil
	})
}

func (m mirrorAt) WriteAt(p []byte, off int64) (int, error) {
	return len(p), m.with(off, len(p), func(offset int) error {
		if j := m.capture.journal; j != nil {
			// Lanes that store the same word are one write. A second could undo the host's answer to the first.
			write := [3]uint64{j.moment, uint64(offset), uint64(len(p))}
			if write == m.wrote && bytes.HasPrefix(m.copy[offset:], p) {
				return nil
			}
			m.wrote = write
		}
		m.put(offset, p)
		return m.transfer(offset, p, true)
	})
}

func (m mirrorAt) Update(off int64, size int, f func(uint64) uint64) (old uint64, err error) {
	err = m.with(off, size, func(offset int) error {
		if j := m.capture.journal; j != nil && j.moment != m.moment {
			m.moment, m.updates = j.moment, 0
		}
		if old, err = vm.Update(m.capture.space, m.usage.Base+uint64(offset), size, f); err != nil {
			return err
		}
		word := m.now[:size]
		putWord(word, old)
		m.adopt(offset, word, m.updates)
		putWord(m.copy[offset:][:size], f(old))
		m.updates++
		return nil
	})
	return old, err
}

// wordOf reads all of p, which has at most 8 bytes.
func wordOf(p []byte) uint64 {
	var word [8]byte
	copy(word[:], p)
	return le.Uint64(word[:])
}

func putWord(p []byte, x uint64) { copy(p, le.AppendUint64(make([]byte, 0, 8), x)) }
