package check

import (
	"maps"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
)

// buffer is memory that accesses go to: one that the program has allocated,
// any other mapping, or a group's LDS or scratch.
type buffer struct {
	base, size uint64
	space      space
	bytes      []byte // nil if out of reach
	name       string // of a variable
	// ofHost says that the host reads it without a copy.
	ofHost bool
	// registered says that it is the host's own memory, which is lent to the GPU.
	registered bool
	// toHost is what to add to an address for the host's own, which differs only under old runtimes.
	toHost uint64
	// image says that it is an array or its descriptor, of which the program has only a handle.
	image bool
	// mapped says that it is from hipMemMap, and slab that malloc in kernels divides it.
	mapped, slab bool
	// Either is nil if it is not kept.
	races   *race.Shadow
	defined *undefined.Memory
	// exported says that another process may write it.
	exported atomic.Bool
	writers  writers // if it is ofHost
	// born is the place in a stream from which it may be used, if it has one.
	born      *order.Op
	usedEarly atomic.Bool

	allocated *hostCall       // nil unless a followed call has given it to the program
	places    []finding.Place // its history, if that is no call's of the host
	device    uint64
	freed     atomic.Pointer[hostCall]
	mapping   *vm.Region // that holds it
	exact     *vm.Region // nil in the host's own pages
	slack     *vm.Region // that follows its mapping, if it is a Loan
}

const page = 4096

type space uint8

const (
	global space = iota
	lds
	scratch
)

// String is the name that reports and suppressions use.
func (s space) String() string { return [...]string{"global", "lds", "scratch"}[s] }

func (b *buffer) holds(address uint64) bool { return address-b.base < b.size }

func (b *buffer) at(address uint64) *finding.Buffer {
	where := &finding.Buffer{Space: b.space.String(), Size: b.size, Offset: int64(address - b.base)}
	if b.space == global {
		where.Address = b.base
	}
	return where
}

// history is where the buffer was allocated and freed.
func (b *buffer) history() (places []finding.Place) {
	if places = slices.Clone(b.places); b.allocated != nil {
		places = append(places, b.allocated.place("allocated"))
	}
	if call := b.freed.Load(); call != nil {
		places = append(places, call.place("freed"))
	}
	return places
}

func (b *buffer) dropShadows() {
	if b.races != nil {
		b.races.Clear()
	}
	if b.defined != nil {
		b.defined.Clear()
	}
}

// heap is a process's buffers. A freed one stays until its addresses are used again.
type heap struct {
	detector *race.Detector // makes the shadows

	mu      sync.RWMutex
	buffers []*buffer // by address
	ofHost  []*buffer // some have been freed
	others  map[*vm.Region]*buffer
	// foreign holds the sizes, by address, of what the program has mapped and not allocated.
	foreign map[uint64]uint64
	// lent holds the host's own pages that HSA has been asked to let the GPUs use, by address.
	lent map[uint64]loan
}

// after is the index of the first buffer that begins above an address.
func (h *heap) after(address uint64) int {
	return sort.Search(len(h.buffers), func(i int) bool { return h.buffers[i].base > address })
}

func (h *heap) add(b *buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first, end := h.after(b.base), h.after(b.base+b.size-1)
	if first > 0 && h.buffers[first-1].holds(b.base) {
		first--
	}
	if h.buffers = slices.Replace(h.buffers, first, end, b); b.ofHost {
		h.ofHost = append(h.ofHost, b)
	}
}

// around gives the nearest buffers that begin at or below an address, and above it. Either may be nil.
func (h *heap) around(address uint64) (below, above *buffer) {
	h.mu.RLock()
	defer h.mu.RUnlock()
	i := h.after(address)
	if i > 0 {
		below = h.buffers[i-1]
	}
	if i < len(h.buffers) {
		above = h.buffers[i]
	}
	return below, above
}

// holding gives the buffer that an address is in, or nil.
func (h *heap) holding(address uint64) *buffer {
	if b, _ := h.around(address); b != nil && b.holds(address) {
		return b
	}
	return nil
}

// hasHostBuffers says whether the program has any that the host can use without a copy.
func (h *heap) hasHostBuffers() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for n := len(h.ofHost); n > 0; n-- {
		if h.ofHost = h.ofHost[:n]; h.ofHost[n-1].freed.Load() == nil {
			return true
		}
	}
	h.ofHost = nil
	return false
}

func (h *heap) isSlab(r *vm.Region) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return h.others[r] != nil && h.others[r].slab
}

// owner is the buffer whose mapping an address is in, or nil if that is no buffer's.
// The address may be past its end, and it may have been freed.
func (h *heap) owner(r *vm.Region, address uint64) *buffer {
	switch b, _ := h.around(address); {
	case b == nil:
	case b.mapping != nil && b.mapping.OfHost() && r.OfHost(): // the driver splits such regions as it is told
		if b.holds(address) || !b.registered && address < (b.base+b.size+page-1)&^(page-1) {
			return b
		}
	case b.slack == r, b.mapping == r && (b.base == r.Base || address < (b.base+b.size+page-1)&^(page-1)):
		return b
	}
	return nil
}

// other stands for a mapping that is no buffer's. Only those with raced set are checked for races.
func (h *heap) other(space *vm.Space, r *vm.Region, raced bool) *buffer {
	h.mu.Lock()
	defer h.mu.Unlock()
	if b := h.others[r]; b != nil && (b.races != nil || !raced || b.slab) {
		return b
	}
	maps.DeleteFunc(h.others, func(old *vm.Region, _ *buffer) bool { return space.Find(old.Base) != old })
	b := &buffer{base: r.Base, size: r.Size, space: global, bytes: r.Host, ofHost: r.Remote != nil}
	if raced {
		b.races = h.detector.NewShadow(r.Size)
	}
	h.others[r] = b
	return b
}

// setForeign adds a range, or with a size of zero removes one.
func (h *heap) setForeign(base, size uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.foreign[base] = size; size == 0 {
		delete(h.foreign, base)
	}
}

func (h *heap) isForeign(address uint64) bool {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for base, size := range h.foreign {
		if address-base < size {
			return true
		}
	}
	return false
}

func (h *heap) live() []*buffer {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(h.buffers), func(b *buffer) bool { return b.freed.Load() != nil })
}

// retire gives back the shadows of a process that has ended.
func (h *heap) retire() {
	h.mu.RLock()
	defer h.mu.RUnlock()
	for _, b := range slices.Concat(h.buffers, slices.Collect(maps.Values(h.others))) {
		b.dropShadows()
	}
}

// remove forgets a buffer.
func (h *heap) remove(b *buffer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	is := func(x *buffer) bool { return x == b }
	h.buffers, h.ofHost = slices.DeleteFunc(h.buffers, is), slices.DeleteFunc(h.ofHost, is)
}

// bury keeps of a freed buffer only what a report needs. It then owns no mapping.
func (h *heap) bury(b *buffer) {
	grave := &buffer{base: b.base, size: b.size, space: b.space, allocated: b.allocated}
	grave.freed.Store(b.freed.Load())
	h.add(grave)
}
