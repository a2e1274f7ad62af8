package undefined

import (
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// History holds the registers that have been seen undefined at the start of each of a kernel's hot blocks. The zero value is empty.
//
// One wave is a poor guide to the next. A loop's first round may find registers undefined that the later rounds do not, and
// may be run by another version of the block, which does not read them.
type History struct {
	mu   sync.Mutex
	seen map[uint64]registers // by the block's address
}

// registers is a set of them.
type registers struct {
	scalars [(wave.ScalarWords + 63) / 64]uint64
	vectors [1024 / 64]uint64
}

func has(set []uint64, i uint32) bool { return set[i/64]>>(i%64)&1 != 0 }

// note adds what is undefined in a wave that is at an address, and gives all that has been so there.
func (h *History) note(pc uint64, w wave.State, p *Propagator) *registers {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := h.seen[pc]
	for word, shadow := range w[p.Words:][:wave.ScalarWords] {
		all.scalars[word/64] |= uint64(min(shadow, 1)) << (word % 64)
	}
	for r := range p.Registers {
		all.vectors[r/64] |= uint64(min(slices.Max(w.Vector(int(p.Registers+r), p.Lanes)), 1)) << (r % 64)
	}
	if h.seen == nil {
		h.seen = map[uint64]registers{}
	}
	h.seen[pc] = all
	return &all
}
