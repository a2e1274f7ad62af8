package record

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

const (
	// chunkPages is the least that is saved around a page that a kernel uses.
	chunkPages = 64
	// The runtime packs unrelated buffers, and kernel arguments, into allocations of up to this size.
	packedSize = 2 << 20
)

// capture is the vm.Memory through which a dispatch is recorded. It saves each
// part of memory just before the dispatch can first use it, and notes what may be written.
type capture struct {
	space       *vm.Space
	file        *writer
	whole       bool     // save all of each allocation that is used
	journal     *journal // nil unless the dispatch is ordered
	kernarg     uint64
	generations *atomic.Uint64 // the recorder's
	// holding is called before each hold of an ordered dispatch, when no wave is running.
	holding func()

	mu         sync.Mutex
	used       map[*vm.Region]*usage
	seen       uint64 // the generation of space
	generation uint64
	mirrorAll  bool
	err        error // why the dispatch cannot be saved
}

// usage is what a dispatch has done with one allocation.
type usage struct {
	*vm.Region
	first   int      // the first page saved
	before  []uint64 // the numbers of the pages from there on
	written []bool   // by page of the allocation; nil if none is
	mirror  *mirror  // nil while the dispatch uses the memory itself
	freed   bool
	// own is set if the region is the program's own pages. Host is then a view, which lasts only for one hold.
	own *vm.Region
}

func (u *usage) pages() int { return int(u.Size / pageSize) }

// bytes is the dispatch's idea of some pages.
func (u *usage) bytes(from, to int) []byte {
	if u.mirror != nil {
		return u.mirror.copy[from*pageSize : to*pageSize]
	}
	return u.Host[from*pageSize : to*pageSize]
}

func (c *capture) Hold() vm.Hold {
	if c.holding != nil {
		c.holding()
	}
	hold := c.space.Hold()
	c.mu.Lock()
	defer c.mu.Unlock()
	if hold.Generation != c.seen || c.generation == 0 {
		c.seen, c.generation = hold.Generation, c.generations.Add(1)
		for r, u := range c.used {
			if u.own == nil {
				u.freed = c.space.Find(r.Base) != r
			} else if u.mirror == nil && c.err == nil {
				c.renewView(u)
			}
		}
	}
	hold.Generation = c.generation
	return hold
}

// renewView has the program's pages mapped where they were, or else goes on through a copy.
func (c *capture) renewView(u *usage) {
	if u.freed = c.space.Find(u.Base) == nil; u.freed {
		return
	}
	if view := u.own.Near(u.Base, false); len(view.Host) != len(u.Host) || &view.Host[0] != &u.Host[0] {
		c.startMirror(u)
	}
}

// ownUsage gives that of an address in the program's own pages. The driver's regions there are split
// and joined as the program gives advice, so a usage keeps its first extent, and later ones fill the gaps.
func (c *capture) ownUsage(r *vm.Region, address uint64) (*usage, *vm.Region) {
	low, high := r.Base, r.Base+r.Size
	for _, u := range c.used {
		switch {
		case address-u.Base < u.Size:
			return u, nil
		case u.Base > address:
			high = min(high, u.Base)
		default:
			low = max(low, u.Base+u.Size)
		}
	}
	return nil, r.Part(low, high-low)
}

func (c *capture) Find(address uint64) *vm.Region { return c.find(address, false) }

func (c *capture) FindWritable(address uint64) *vm.Region { return c.find(address, true) }

// find gives a region that is ReadOnly unless it is for a write, so that the capture hears of each first write.
func (c *capture) find(address uint64, write bool) *vm.Region {
	r := c.space.Find(address)
	if r == nil || write && r.ReadOnly {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	u := c.used[r]
	var own *vm.Region
	if r.OfHost() {
		u, own = c.ownUsage(r, address)
	}
	if u == nil {
		if u = (&usage{Region: r}); own != nil {
			r = own.Near(address, write)
			u.Region, u.own = r, own.Part(r.Base, r.Size)
		}
		c.used[r] = u
		if r.Base%pageSize != 0 || r.Size%pageSize != 0 {
			c.err = errors.New("it uses memory that is not in whole pages")
		}
		// Arguments do not change, and every wave reads them.
		if r.Remote != nil || c.mirrorAll || c.journal != nil && r.Shared && c.kernarg-r.Base >= r.Size {
			c.startMirror(u)
		}
	}
	if c.err != nil {
		return r
	}
	if write && u.ReadOnly && u.mirror == nil { // the program has protected its own pages
		return nil
	}
	page := int((address - u.Base) / pageSize)
	c.save(u, page)
	from, to := u.first, u.first+len(u.before)
	part := &vm.Region{ReadOnly: !write, Shared: r.Shared, Grain: r.Grain}
	switch {
	case u.mirror != nil:
		part.Remote = mirrorAt{u.mirror, from * pageSize}
	case write:
		from, to = u.allowWrites(page)
		fallthrough
	default:
		part.Host = u.bytes(from, to)
	}
	part.Base, part.Size = u.Base+uint64(from*pageSize), uint64((to-from)*pageSize)
	return part
}

// save extends the saved part of an allocation to a page. The part has no gaps,
// so that compiled code can reach it all through one window.
func (c *capture) save(u *usage, page int) {
	end := u.first + len(u.before)
	if page >= u.first && page < end {
		return
	}
	from, to := page/chunkPages*chunkPages, min((page/chunkPages+1)*chunkPages, u.pages())
	if c.whole {
		from, to = 0, u.pages()
	}
	store := func(numbers []uint64, from, to int) []uint64 {
		if u.mirror != nil {
			u.mirror.fill(from, to)
		}
		return c.file.pages(numbers, u.bytes(from, to))
	}
	switch {
	case u.before == nil:
		u.first, u.before = from, store(nil, from, to)
	case page >= end:
		u.before = store(u.before, end, to)
	default:
		// Going backwards costs a copy of the list, so it takes longer strides.
		from = max(min(from, u.first-len(u.before)/8), 0)
		u.first, u.before = from, append(store(nil, from, u.first), u.before...)
	}
}

// allowWrites notes that a page may be written, and gives pages around it that may be too.
func (u *usage) allowWrites(page int) (from, to int) {
	if u.written == nil {
		u.written = make([]bool, u.pages())
	}
	from, to = u.first, u.first+len(u.before)
	if !u.Shared && u.Size > packedSize {
		for i := from; i < to && !u.written[i]; i++ {
			u.written[i] = true
		}
		for i := to - 1; i >= from && !u.written[i]; i-- {
			u.written[i] = true
		}
		return from, to
	}
	// The host may be writing the pages nearby, and that must not be taken for the kernel's work.
	u.written[page] = true
	low, high := page, page+1
	for low > max(from, page-packedSize/pageSize) && u.written[low-1] {
		low--
	}
	for high < min(to, page+packedSize/pageSize) && u.written[high] {
		high++
	}
	return low, high
}

// startMirror has a dispatch use an allocation through a copy from now on. The space is held.
func (c *capture) startMirror(u *usage) {
	m, err := newMirror(c, u)
	if err != nil {
		c.err = err
		return
	}
	u.mirror = m
	m.fill(u.first, u.first+len(u.before))
}

// share readies an ordered dispatch for other kernels and copies to run beside it.
func (c *capture) share() {
	c.holding = nil
	defer c.Hold().Release()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mirrorAll, c.generation = true, c.generations.Add(1)
	for _, u := range c.used {
		if u.mirror == nil && !u.freed && c.err == nil {
			c.startMirror(u)
		}
	}
}

// finish saves the pages that have changed, and lists all that the dispatch used.
func (c *capture) finish() ([]allocation, error) {
	c.holding = nil
	defer c.Hold().Release()
	var all []allocation
	var end uint64
	for _, u := range slices.SortedFunc(maps.Values(c.used), func(a, b *usage) int { return cmp.Compare(a.Base, b.Base) }) {
		if u.Base < end || u.freed && u.mirror == nil && u.written != nil {
			c.err = cmp.Or(c.err, errors.New("the program freed memory while the kernel was using it"))
		}
		if end = u.Base + u.Size; c.err == nil {
			before := extent{u.Base + uint64(u.first*pageSize), listOf(u.before)}
			all = append(all, allocation{u.Base, u.Size, u.ReadOnly, u.Grain, before, c.changes(u)})
		}
		if u.mirror != nil {
			u.mirror.free()
		}
	}
	return all, c.err
}

func (c *capture) changes(u *usage) (after []extent) {
	if u.written == nil {
		return nil
	}
	next := -1
	for from, end := u.first, u.first+len(u.before); from < end; from++ {
		to := from
		for to < end && u.written[to] {
			to++
		}
		if to == from {
			continue
		}
		for i, now := range c.file.pages(nil, u.bytes(from, to)) {
			page := from + i
			if now == u.before[page-u.first] {
				continue
			}
			if page != next {
				after = append(after, extent{Address: u.Base + uint64(page*pageSize)})
			}
			after[len(after)-1].Pages.add(now)
			next = page + 1
		}
		from = to
	}
	return after
}
