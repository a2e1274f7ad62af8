package check

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file finds overruns of variables, which lie side by side. An access that has only one base
// belongs to one of them, so it is wrong if it reaches two places.

// tether ties an access to its variable. The copies that unrolling has made of an access share one.
type tether struct {
	among []*buffer // by address
	// hint is the constant part of the address. The compiler folds constant indexes into it, so it may be in a neighbour.
	hint uint64
	// line is the source, and exact says that the access has not been merged with another.
	line  string
	exact bool
	// home is nil until the access has been in a variable, and anywhere once its base has proved to be a choice.
	home atomic.Pointer[buffer]

	mu     sync.Mutex
	stride uint32 // see bases.Base
	first  *sighting
	known  bool // it has been in two places
}

var anywhere = &buffer{size: ^uint64(0)}

// tetherKey is a place in the source and the variable of its hint, or else an element of one of an instruction's accesses.
type tetherKey struct {
	source                string
	at                    uint64
	access, element, many int
}

// sighting is an access of one lane, and the variable that it was in, if any.
type sighting struct {
	stray
	pc  uint64
	who *thread
}

// amongFor lists the variables that an access may be meant for, and gives the constant part of its address.
func (k *kernel) amongFor(acc *ir.Access, in *isa.Inst) (among []*buffer, constant uint32) {
	switch base, ok := k.variables.bases[acc.PC]; {
	case !ok || acc.Limited:
	case base.Rooted && acc.Space == ir.Global:
		return k.variables.globals, base.Root
	case base.Rooted || in.Space == isa.FlatSpace:
	case acc.Space == ir.Shared:
		return k.variables.shared, base.Constant
	case acc.Space == ir.Private:
		return k.variables.localsAt(acc.PC - k.Base), base.Constant
	}
	return nil, 0
}

// tethersOf gives one for each element of the nth access of an instruction, or nil.
func (k *kernel) tethersOf(v *ir.Value, in *isa.Inst, n int) (all []*tether) {
	acc, vars := v.Aux.(*ir.Access), k.variables
	among, constant := k.amongFor(acc, in)
	if len(among) == 0 {
		return nil
	}
	frames, exact := k.Frames(acc.PC), k.Object.Exact(acc.PC-k.Base)
	own, _ := report.Own(frames)
	vars.mu.Lock()
	defer vars.mu.Unlock()
	for i, offset := range acc.Offsets {
		key, hint := tetherKey{"", acc.PC, n, i, len(acc.Offsets)}, near(among, constant)
		if in.Offset1 != 0 { // it has two addresses, which may come from two places
			hint += uint64(offset - in.Offset)
		} else if b := variableAt(among, hint, 1); b != nil && exact {
			key = tetherKey{source: fmt.Sprint(frames, v.Op), at: b.base}
		}
		t := vars.tethers[key]
		if t == nil {
			t = &tether{among: among, hint: hint, line: k.sources.Line(own), exact: exact}
			vars.tethers[key] = t
		}
		t.mu.Lock()
		t.stride = max(t.stride, vars.bases[acc.PC].Stride)
		t.mu.Unlock()
		if all = append(all, t); in.Unit == isa.ScalarMemory {
			break // it may fetch more than is used
		}
	}
	return all
}

// tieAll adds the probes of the block's tethers. They come last, because no load that follows a probe is early.
func (r *rewriter) tieAll() {
	for _, in := range r.Instructions {
		for n := 0; len(r.tethered) > 0 && r.tethered[0].Aux.(*ir.Access).PC == in.PC; n++ {
			r.tie(r.tethered[0], &in.Inst, n)
			r.tethered = r.tethered[1:]
		}
	}
}

func (r *rewriter) tie(v *ir.Value, in *isa.Inst, n int) {
	acc := v.Aux.(*ir.Access)
	tethers, size := r.kernel.tethersOf(v, in, n), uint64(acc.Size)
	if !slices.ContainsFunc(tethers, func(t *tether) bool { return t.home.Load() != anywhere }) {
		return
	}
	if in.Unit == isa.ScalarMemory {
		size = 1 // it fetches a whole word for the sake of any byte of it
	}
	address := r.Add(r.Lo(v.Args[ir.ArgBase]), r.Shl(v.Args[ir.ArgLow], r.Int(uint32(acc.Shift))))
	if acc.Pattern != nil {
		address = r.Add(r.Lo(ir.Anchor(v)), r.Table(func(lane int) uint32 { return uint32(acc.Pattern[lane]) }))
	}
	away := r.awayFromHome(v, address, tethers, size)
	if away.IsConst(0) {
		return
	}
	r.call(away, 0, false, []*ir.Value{address}, func(w *watcher, call engine.Call) {
		addresses := call.Argument(1)
		for i, t := range tethers {
			for lanes := call.Uniform(0) & wave.AllLanes(w.group.Lanes); lanes != 0; lanes &= lanes - 1 {
				at := near(t.among, addresses[min(bits.TrailingZeros64(lanes), len(addresses)-1)]+uint32(acc.Offsets[i]))
				if home := t.home.Load(); home == nil || !home.holds(at) || !home.holds(at+size-1) {
					s := stray{kind: finding.OutOfBounds, address: at, size: uint64(acc.Size), write: v.Op != ir.Load, buffer: variableAt(t.among, at, size)}
					w.leave(t, sighting{s, acc.PC, w.lane(lanes)})
				}
			}
		}
	})
}

// awayFromHome gives the lanes of an access that may be outside the variables in which it has been so far.
func (r *rewriter) awayFromHome(v, address *ir.Value, tethers []*tether, size uint64) *ir.Value {
	acc, mask := v.Aux.(*ir.Access), v.Args[ir.ArgMask]
	low, high := int64(0), int64(1<<62)
	for i, t := range tethers {
		if home := t.home.Load(); home == nil {
			return mask
		} else if home != anywhere {
			start := int64(home.base) - int64(acc.Offsets[i])
			low, high = max(low, start), min(high, start+int64(home.size-size))
		}
	}
	if acc.Pattern != nil {
		address, low, high = r.Lo(ir.Anchor(v)), low-int64(slices.Min(acc.Pattern)), high-int64(slices.Max(acc.Pattern))
	}
	within := r.LeU(r.Sub(address, r.Int(uint32(low))), r.Int(uint32(high-low)))
	switch {
	case low > high:
		return mask
	case within.Uniform:
		return r.Select(within, r.Long(0), mask)
	}
	return r.AndNot(mask, r.Ballot(within))
}

// leave is for an access that is not in its home.
func (w *watcher) leave(t *tether, now sighting) {
	if b := w.local(t.among[0].base); b != nil && !b.holds(now.address) {
		return // Inspect reports that
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	strays := []sighting{now}
	if !t.known {
		if t.first == nil {
			t.first, strays = &now, nil
		}
		strays = append(strays, *t.first)
		meant := t.meant(t.first, &now)
		t.known = meant != nil
		t.home.Store(cmp.Or(meant, t.first.buffer))
	}
	for _, s := range strays {
		if home := t.home.Load(); t.known && home != anywhere && s.buffer != home {
			s.buffer = home
			w.reportStray(s.stray, s.pc, s.who, 1)
		}
	}
}

// meant gives the variable that an access belongs to, if two sightings show that it has left that. Otherwise it gives nil.
func (t *tether) meant(first, now *sighting) *buffer {
	const short = 16 // a hint so near a variable is more likely that one's than its neighbour's
	own, next := variableAt(t.among, t.hint, 1), variableAt(t.among, t.hint+short, 1)
	if own != nil && own.base == t.hint {
		if next = own; now.buffer != own && t.exact && own.namedIn(t.line) && (now.buffer == nil || !now.buffer.namedIn(t.line)) && own.space == global {
			return own
		}
	}
	if first.buffer == now.buffer {
		return nil
	}
	meant := cmp.Or(first.buffer, now.buffer)
	for _, b := range []*buffer{own, next} {
		if b != nil && (b == first.buffer || b == now.buffer) {
			meant = b
		}
	}
	if meant.space == global || first.buffer == nil || now.buffer == nil {
		return meant
	}
	// The compiler knows where these are, so it may have made a choice between them into an index, or into nothing at all.
	distance := max(first.buffer.base, now.buffer.base) - min(first.buffer.base, now.buffer.base)
	if 2*uint64(t.stride) > distance || !t.exact || strings.Contains(t.line, "?") && first.buffer.namedIn(t.line) && now.buffer.namedIn(t.line) {
		return anywhere
	}
	return meant
}
