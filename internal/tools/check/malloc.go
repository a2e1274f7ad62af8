package check

import (
	"cmp"
	"math/bits"
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/race"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
	"github.com/softwave-gpu/softwave/internal/tools/check/undefined"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file follows malloc and free in kernels, by the calls of two functions of AMD's device library.
// It asks malloc for more than the kernel did, so that blocks do not adjoin, and holds freed blocks back, so that they are not used again at once.

const (
	redZone   = 32
	heldBytes = 16 << 20
)

// allocator is where a kernel's code object has those functions.
type allocator struct{ malloc, free uint64 }

// allocatorOf gives nil if the kernel cannot call malloc or free.
func allocatorOf(k *report.Kernel) *allocator {
	if k.Object == nil {
		return nil
	}
	var a allocator
	for name, address := range map[string]*uint64{"__ockl_dm_alloc": &a.malloc, "__ockl_dm_dealloc": &a.free} {
		if s, ok := k.Object.Symbol(name); ok {
			*address = k.Base + s.Address
		}
	}
	if a == (allocator{}) {
		return nil
	}
	return &a
}

// kernelCall is a call that a kernel has made.
type kernelCall struct {
	run *run
	pc  uint64
	who *thread
}

func (c *kernelCall) place(role string) finding.Place { return c.run.place(role, c.pc, c.who) }

// block is memory from malloc. The deviceHeap's lock guards it.
type block struct {
	base, size       uint64
	allocated, freed *kernelCall
}

// buffer describes the block for a report.
func (b *block) buffer() *buffer {
	described := &buffer{base: b.base, size: b.size, space: global, places: []finding.Place{b.allocated.place("allocated")}}
	if b.freed != nil {
		described.places = append(described.places, b.freed.place("freed"))
	}
	return described
}

// deviceHeap is the blocks of a process.
type deviceHeap struct {
	mu     sync.RWMutex
	byPage map[uint64][]*block // with their red zones
	held   []*block            // those that have been freed, oldest first
	bytes  uint64              // of those
}

func (h *deviceHeap) eachPage(b *block, change func([]*block) []*block) {
	for at := b.base / page; at <= (b.base+b.size+redZone-1)/page; at++ {
		if h.byPage[at] = change(h.byPage[at]); len(h.byPage[at]) == 0 {
			delete(h.byPage, at)
		}
	}
}

// around gives the block that an address is in, or else the nearest on its page, or nil.
func (h *deviceHeap) around(address uint64) (nearest *block) {
	least := ^uint64(0)
	for _, b := range h.byPage[address/page] {
		if address-b.base < b.size {
			return b
		}
		if distance := min(b.base-address, address-b.base-b.size); distance < least {
			nearest, least = b, distance
		}
	}
	return nearest
}

// request is a wave's call of the allocator, until that returns.
type request struct {
	pc, back uint64
	lanes    uint64 // that have called malloc
	sizes    [64]uint64
	who      *thread
}

// followAllocator adds probes if the block ends in a call or a return. They may change v0 and v1, which hold the argument and the result.
func (r *rewriter) followAllocator() {
	a := r.kernel.allocator
	if a == nil || len(r.Instructions) == 0 || r.Exit.Kind != ir.Indirect && r.Exit.Kind != ir.Jump {
		return
	}
	last, target := &r.Instructions[len(r.Instructions)-1], r.Exit.Value
	if r.Exit.Kind == ir.Jump {
		target = r.Long(r.Exit.Next)
	}
	final := func(vector bool, index uint32) *ir.Value {
		return r.register(lift.Register{Vector: vector, Index: index}, r.Puts)
	}
	args := []*ir.Value{target, r.Pack(final(false, wave.Exec), final(false, wave.Exec+1)), r.Splat(final(true, 0)), r.Splat(final(true, 1))}
	switch pc, back := last.PC, last.PC+uint64(last.Size); last.Flow {
	case isa.Call:
		calls := r.Or(r.Eq(target, r.Long(a.malloc)), r.Eq(target, r.Long(a.free)))
		results := r.call(calls, 2, false, args, func(w *watcher, call engine.Call) { w.callAllocator(call, pc, back) })
		r.Puts = slices.DeleteFunc(r.Puts, func(p ir.Put) bool { return p.Vector && p.Index < 2 })
		for i, result := range results {
			r.puts = append(r.puts, ir.Put{Vector: true, Index: uint32(i), Value: r.Select(calls, result, args[2+i])})
		}
	case isa.IndirectJump:
		r.call(r.Int(1), 0, true, args, (*watcher).allocatorReturns)
	default:
	}
}

// The arguments of those probes.
const argTarget, argExec, argLow, argHigh = 1, 2, 3, 4

func pointerIn(call engine.Call, lane int) uint64 {
	return uint64(call.Argument(argLow)[lane]) | uint64(call.Argument(argHigh)[lane])<<32
}

func (w *watcher) callAllocator(call engine.Call, pc, back uint64) {
	lanes := call.Uniform(argExec) & wave.AllLanes(w.group.Lanes)
	q := &request{pc: pc, back: back, who: w.lane(lanes)}
	w.group.waves[w.wave].request = q
	var values [64]uint64
	for lane := range w.group.Lanes {
		switch value := pointerIn(call, lane); {
		case lanes>>lane&1 == 0 || value == 0 || value >= 1<<47:
			values[lane] = value
		case call.Uniform(argTarget) == w.kernel.allocator.malloc:
			q.lanes, q.sizes[lane], values[lane] = q.lanes|1<<lane, value, value+redZone
		default:
			values[lane] = w.freeBlock(value, &kernelCall{w.run, pc, w.lane(1 << lane)})
		}
	}
	for lane := range w.group.Lanes {
		call.Result(0)[lane], call.Result(1)[lane] = uint32(values[lane]), uint32(values[lane]>>32)
	}
}

// freeBlock holds a block back, and gives the address of one to free in its place, or zero.
func (w *watcher) freeBlock(address uint64, by *kernelCall) uint64 {
	h := &w.mallocs
	h.mu.Lock()
	defer h.mu.Unlock()
	b := h.around(address)
	if b != nil && b.base == address && b.freed == nil {
		b.freed, h.held, h.bytes = by, append(h.held, b), h.bytes+b.size+redZone
		if oldest := h.held[0]; h.bytes > heldBytes && oldest != b {
			h.held, h.bytes = h.held[1:], h.bytes-oldest.size-redZone
			h.eachPage(oldest, func(all []*block) []*block { return slices.DeleteFunc(all, func(x *block) bool { return x == oldest }) })
			return oldest.base
		}
		return 0
	}
	if b == nil && w.unseenBlocks.Load() {
		return address
	}
	if w.Tools[finding.UseAfterFree] {
		w.count(findingKey{kind: finding.UseAfterFree, at: w.where(by.pc).by(by.who)}, 1, func() *finding.Finding {
			f := w.finding(finding.UseAfterFree, by.pc, by.who, "gave free an address that is not from malloc")
			if f.Unit = "call"; b != nil && b.base == address {
				f.Message = w.subject() + " gave free a " + report.Count(b.size, "byte") + " buffer that is already free"
				f.Buffer, f.Related = b.buffer().at(address), b.buffer().history()
			}
			return f
		})
	}
	return 0
}

func (w *watcher) allocatorReturns(call engine.Call) {
	history := &w.group.waves[w.wave]
	q := history.request
	if q == nil || q.back != call.Uniform(argTarget) {
		return
	}
	history.request = nil
	for lanes := q.lanes; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		who := w.lane(1 << lane)
		who.callers = q.who.callers
		b := &block{base: pointerIn(call, lane), size: q.sizes[lane], allocated: &kernelCall{w.run, q.pc, who}}
		slab := w.slab(b.base)
		if slab == nil {
			continue
		}
		whole := &span.Run{At: b.base - slab.base, Size: uint32(min(b.size, slab.base+slab.size-b.base, maxRun))}
		if slab.defined != nil {
			slab.defined.Forget(whole)
		}
		if slab.races != nil && w.races != nil { // the allocator has ordered its last owner's accesses
			slab.races.Prepare(w.races)
			slab.races.Forget(whole)
		}
		w.mallocs.mu.Lock()
		w.mallocs.eachPage(b, func(all []*block) []*block { return append(all, b) })
		w.mallocs.mu.Unlock()
	}
	clear(w.recent[:]) // it may hold what stood for a slab before that was known to be one
}

// slab gives the mapping from which malloc has taken an address, or nil.
func (p *process) slab(address uint64) *buffer {
	r := p.space.Find(address)
	if r == nil {
		return nil
	}
	p.heap.mu.Lock()
	defer p.heap.mu.Unlock()
	if b := p.heap.others[r]; b != nil && b.slab {
		return b
	}
	b := &buffer{base: r.Base, size: r.Size, space: global, bytes: r.Host, slab: true}
	if p.races {
		b.races = p.detector.NewShadow(r.Size)
	}
	if p.undefined {
		b.defined = undefined.NewMemory(r.Size)
		b.defined.Fill(&span.Run{Size: uint32(min(r.Size, maxRun))})
	}
	p.heap.others[r] = b
	return b
}

// checkBlocks looks at the part of an access that is in a slab.
func (w *watcher) checkBlocks(site *race.Site, p *part) {
	if !w.bounds || w.builtin() || w.allocating() {
		return
	}
	w.mallocs.mu.RLock()
	defer w.mallocs.mu.RUnlock()
	for i := range p.runs {
		run := &p.runs[i]
		for lanes := run.Lanes; lanes != 0; lanes &= lanes - 1 {
			lane := bits.TrailingZeros64(lanes)
			s := stray{kind: finding.OutOfBounds, address: p.base + run.Of(lane), size: uint64(cmp.Or(run.Stride, run.Size))}
			b := w.mallocs.around(s.address)
			switch s.write = site.Kind != race.Load; {
			case b == nil && w.unseenBlocks.Load():
				continue
			case b == nil:
				s.why = "which is in the heap, but in no buffer from malloc"
			case s.address-b.base < b.size && b.freed != nil:
				s.kind = finding.UseAfterFree
			case s.address-b.base < b.size && (s.address+s.size <= b.base+b.size || s.size == 4 && (site.Opens || site.Kind == race.Update)):
				continue
			}
			if b != nil {
				s.buffer = b.buffer()
			}
			w.reportStray(s, site.PC, w.lane(1<<lane), 1)
		}
	}
}

// allocating says whether the running wave is in the allocator, which may use all of a slab.
func (w *watcher) allocating() bool { return w.group.waves[w.wave].request != nil }

// reportLeakedBlocks is reportLeaks for the memory from malloc.
func (p *process) reportLeakedBlocks(totals map[*finding.Finding]uint64) {
	byCall := map[instruction]*finding.Finding{}
	for at, blocks := range p.mallocs.byPage {
		for _, b := range blocks {
			if b.freed != nil || b.base/page != at {
				continue
			}
			call := b.allocated
			key := call.run.where(call.pc).by(call.who)
			if byCall[key] == nil {
				f := call.run.finding(finding.Leak, call.pc, nil, "")
				f.At.Frames, f.Buffer, f.Unit = call.place("").Frames, b.buffer().at(b.base), "buffer"
				byCall[key] = p.found.Add(f)
			}
			addLeak(totals, byCall[key], b.size, "malloc in "+call.run.subject())
		}
	}
}
