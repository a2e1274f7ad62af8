package svm

import (
	"slices"
	"sort"
	"sync"

	"github.com/softwave-gpu/softwave/internal/driver/abi"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// Attributes are what the driver keeps for each page. Sets of GPUs have a bit for each.
type Attributes struct {
	Preferred, Prefetched uint32 // a GPU's ID, abi.SVMHost or abi.SVMNowhere
	Flags, Granularity    uint32
	// The GPUs in Access may take the page into their own memory, and those in InPlace use it where it is.
	Access, InPlace uint32
	// Mapped is the GPUs that have ever had either. Without XNACK, the driver does not take a mapping back.
	Mapped uint32
}

// span is some pages with the same attributes.
type span struct {
	start, end uint64
	Attributes
	region *vm.Region // nil if no GPU may use the pages
	// implied says that the program has not named the pages: a GPU has come upon them.
	implied bool
}

// Ranges says which of a process's own pages its GPUs may use, and how.
type Ranges struct {
	pages *Pages
	gpus  uint32
	// integrated says that the GPUs share the host's memory, as they would their own.
	integrated bool

	mu    sync.RWMutex
	xnack bool
	spans []span // by address
}

// NewRanges makes the ranges of a process with some GPUs, and puts them behind the other regions of its space.
func NewRanges(pages *Pages, gpus int, integrated bool) *Ranges {
	r := &Ranges{pages: pages, gpus: 1<<gpus - 1, integrated: integrated}
	pages.Space.Behind, pages.neighbours = r.find, r.neighbours
	return r
}

// XNACK says whether the GPUs may use any page, with no call before.
func (r *Ranges) XNACK() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.xnack
}

// SetXNACK changes that, while the process has no queue.
func (r *Ranges) SetXNACK(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.xnack = on
	r.spans = slices.DeleteFunc(r.spans, func(s span) bool { return s.implied })
	for i := range r.spans {
		r.spans[i].region = r.regionOf(&r.spans[i])
	}
}

func (r *Ranges) defaults() Attributes {
	a := Attributes{Preferred: abi.SVMNowhere, Prefetched: abi.SVMNowhere, Flags: abi.SVMHostAccess | abi.SVMCoherent, Granularity: 9}
	if r.xnack {
		a.Access = r.gpus
	}
	return a
}

// onHost says whether a card would leave the pages in the host's memory.
func (r *Ranges) onHost(a *Attributes) bool {
	prefetched := a.Prefetched != abi.SVMNowhere && a.Prefetched != abi.SVMHost
	followsGPU := r.xnack && a.InPlace == 0 && a.Preferred != abi.SVMHost
	return !prefetched && !followsGPU
}

// grain is the kind of memory that atomics meet.
func (r *Ranges) grain(a *Attributes) vm.Grain {
	switch {
	case a.Flags&(abi.SVMCoherent|abi.SVMExtendedCoherent) == 0:
		return vm.Coarse
	case r.integrated || !r.onHost(a):
		return vm.FineDevice
	}
	return vm.FineHost
}

func (r *Ranges) users(a *Attributes) uint32 {
	if r.xnack {
		return a.Access | a.InPlace
	}
	return a.Mapped
}

func (r *Ranges) regionOf(s *span) *vm.Region {
	users := r.users(&s.Attributes)
	if users == 0 {
		return nil
	}
	region := r.pages.Region(s.start, s.start, s.end-s.start)
	region.ReadOnly, region.Grain, region.Rights = s.Flags&abi.SVMReadOnly != 0, r.grain(&s.Attributes), new(vm.Rights)
	region.OnHost = r.onHost(&s.Attributes)
	r.pages.Space.Grant(region, users, users)
	return region
}

// after is the index of the first span that ends above an address.
func (r *Ranges) after(address uint64) int {
	return sort.Search(len(r.spans), func(i int) bool { return r.spans[i].end > address })
}

// within gives the indexes of the spans that overlap some pages.
func (r *Ranges) within(start, end uint64) (first, last int) {
	first = r.after(start)
	for last = first; last < len(r.spans) && r.spans[last].start < end; {
		last++
	}
	return first, last
}

// find implements vm.Space's Behind.
func (r *Ranges) find(address uint64) *vm.Region {
	r.mu.RLock()
	if i := r.after(address); i < len(r.spans) && r.spans[i].start <= address {
		defer r.mu.RUnlock()
		return r.spans[i].region
	}
	xnack := r.xnack
	r.mu.RUnlock()
	if !xnack {
		return nil
	}
	m, ok := (&supervisor.Layout{PID: r.pages.PID}).At(address)
	if !ok || m.Protection == 0 || r.pages.isDevice(m) {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s, i := span{start: m.Start, end: m.End, Attributes: r.defaults(), implied: true}, r.after(address)
	if i > 0 {
		s.start = max(s.start, r.spans[i-1].end)
	}
	if i < len(r.spans) {
		if s.end = min(s.end, r.spans[i].start); s.end <= address { // another thread has been first
			return r.spans[i].region
		}
	}
	if m.Name == "[heap]" || m.Name == "[stack]" {
		s.Preferred = abi.SVMHost
	}
	s.region = r.regionOf(&s)
	r.spans = slices.Insert(r.spans, i, s)
	return s.region
}

// neighbours widens some pages by the spans that adjoin them, within two limits.
func (r *Ranges) neighbours(start, end, low, high uint64) (uint64, uint64) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for i := r.after(end); end < high && i < len(r.spans) && r.spans[i].start <= end; i++ {
		end = min(r.spans[i].end, high)
	}
	for i := r.after(start - 1); start > low && i >= 0 && i < len(r.spans) && r.spans[i].start < start && r.spans[i].end >= start; i-- {
		start = max(r.spans[i].start, low)
	}
	return start, end
}

// Get lists the attributes that some pages have. Like Linux, it counts pages that have none only if all are so.
func (r *Ranges) Get(start, end uint64) (all []Attributes) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	first, last := r.within(start, end)
	for _, s := range r.spans[first:last] {
		all = append(all, s.Attributes)
	}
	if all == nil {
		all = append(all, r.defaults())
	}
	return all
}

// Set changes the attributes of some pages. It says whether it has withdrawn a region, which is in use until the space has been settled.
func (r *Ranges) Set(start, end uint64, change func(*Attributes)) (withdrawn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first, last := r.within(start, end)
	var spans []span
	add := func(from, to uint64, s span) {
		if n := len(spans) - 1; n >= 0 && spans[n].Attributes == s.Attributes && spans[n].implied == s.implied && from < to {
			spans[n].end = to
		} else if s.start, s.end = from, to; from < to {
			spans = append(spans, s)
		}
	}
	changed := func(s span) span {
		change(&s.Attributes)
		s.Mapped, s.implied = s.Mapped|s.Access|s.InPlace, false
		return s
	}
	at, fresh := start, changed(span{Attributes: r.defaults()})
	for _, s := range r.spans[first:last] {
		add(s.start, start, s)
		add(at, s.start, fresh)
		at = min(s.end, end)
		add(max(s.start, start), at, changed(s))
		add(end, s.end, s)
	}
	add(at, end, fresh)
	return r.replace(first, last, spans)
}

// Remove forgets some pages, and says what Set does.
func (r *Ranges) Remove(start, end uint64) (withdrawn bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first, last := r.within(start, end)
	if first == last {
		return false
	}
	below, above := r.spans[first], r.spans[last-1]
	below.end, above.start = start, end
	return r.replace(first, last, slices.DeleteFunc([]span{below, above}, func(s span) bool { return s.start >= s.end }))
}

// replace puts spans in the place of others. One that kernels could not tell from an old one keeps its region, by which tools know it.
func (r *Ranges) replace(first, last int, spans []span) (withdrawn bool) {
	old, kept := r.spans[first:last], 0
	for i := range spans {
		s := &spans[i]
		s.region = r.regionOf(s)
		if j := r.after(s.start); s.region != nil && j < last && r.alike(&r.spans[j], s) {
			s.region = r.spans[j].region
			kept++
		}
	}
	for _, s := range old {
		if s.region != nil {
			kept--
		}
	}
	r.spans = slices.Replace(r.spans, first, last, spans...)
	if kept < 0 {
		r.pages.Space.Withdraw()
	}
	return kept < 0
}

func (r *Ranges) alike(old, s *span) bool {
	return old.start == s.start && old.end == s.end && r.users(&old.Attributes) == r.users(&s.Attributes) &&
		old.region.Grain == s.region.Grain && old.region.OnHost == s.region.OnHost && old.region.ReadOnly == s.region.ReadOnly
}
