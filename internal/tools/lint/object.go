package lint

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// object is a code object that is being checked.
//
// Each kernel is checked with the functions that it calls by name. A call through a pointer may go to any function of the object,
// so those are checked on their own too, and must keep LLVM's convention: they wait for all loads when they begin and before they return.
type object struct {
	*Linter
	*codeobject.Object
	path, id string
	arch     isa.Arch

	routines []routine // by address
	ends     map[uint64]bool
	// reached holds the entries of the functions that have been checked within a caller.
	reached map[uint64]bool
	// indirect says that some call goes through a pointer, and conventional that every function begins with a wait for all loads.
	indirect, conventional bool
	// named reports whether there are functions, and every one has a symbol.
	named func() bool
	said  map[placed]bool
	// budget is how many more instructions may be looked at. Kernels that share code look at it again.
	budget int
}

// routine is a kernel or a function.
type routine struct {
	name        string // mangled
	entry, size uint64
	kernel      *codeobject.Kernel
	checked     bool // on its own
}

// opsPerByte bounds the work for a code object by its size.
const opsPerByte = 100

func (o *object) lint() {
	o.findRoutines()
	o.budget = opsPerByte * len(o.Data)
	functions := slices.DeleteFunc(slices.Clone(o.routines), func(r routine) bool { return r.kernel != nil })
	usual := o.code(o.arch.WaveSizes()[0])
	o.conventional = !slices.ContainsFunc(functions, func(f routine) bool { return !usual.WaitsAtOnce(f.entry) })
	o.named = sync.OnceValue(func() bool { return len(functions) > 0 && o.onlyPaddingBetween(usual.Target) })
	for i := range o.routines {
		if r := &o.routines[i]; r.kernel != nil {
			if !slices.Contains(o.arch.WaveSizes(), r.kernel.WaveSize) && len(o.arch.WaveSizes()) > 1 {
				o.unchecked(r, r.entry, "has a wave size that its target lacks")
				continue
			}
			usual = o.code(r.kernel.WaveSize)
			o.check(r, usual, cfg.Kernel)
			o.kernels++
		}
	}
	// A function has no wave size of its own, and takes the kernels'. The first round may find the first call through a pointer.
	for range 2 {
		for i := range functions {
			if f := &functions[i]; !f.checked && (!o.reached[f.entry] || o.indirect) {
				o.check(f, usual, cfg.Function)
				f.checked = true
			}
		}
	}
}

func (o *object) findRoutines() {
	o.ends, o.reached = map[uint64]bool{}, map[uint64]bool{}
	for _, k := range o.Kernels {
		o.routines = append(o.routines, routine{name: k.Name, entry: k.Entry, size: k.CodeSize, kernel: k})
	}
	for _, s := range o.Symbols {
		if s.Function {
			o.routines = append(o.routines, routine{name: s.Name, entry: s.Address, size: s.Size})
		}
	}
	slices.SortStableFunc(o.routines, func(a, b routine) int { return cmp.Compare(a.entry, b.entry) })
	o.routines = slices.CompactFunc(o.routines, func(a, b routine) bool { return a.entry == b.entry && (a.kernel == nil || b.kernel == nil) })
	for _, r := range o.routines {
		if r.size > 0 {
			o.ends[r.entry+r.size] = true
		}
	}
}

// onlyPaddingBetween reports whether all the code is in routines. It is not in an object that has been stripped.
func (o *object) onlyPaddingBetween(target isa.Target) bool {
	start, text := o.Text()
	at := start
	for _, r := range append(slices.Clip(o.routines), routine{entry: start + uint64(len(text))}) {
		for ; at < r.entry && at-start+4 <= uint64(len(text)); at += 4 {
			word := text[at-start:][:4]
			if in, _ := isa.Decode(target, word); in.Name != "s_nop" && in.Name != "s_code_end" && binary.LittleEndian.Uint32(word) != 0 {
				return false
			}
		}
		at = max(at, r.entry+r.size)
	}
	return true
}

func (o *object) code(lanes int) cfg.Code {
	if sizes := o.arch.WaveSizes(); len(sizes) == 1 {
		lanes = sizes[0]
	}
	return cfg.Code{Decoder: o.decoder(isa.Target{Arch: o.arch, Lanes: lanes}), Fetch: o.BytesAt, Ends: o.ends}
}

// entries gives the addresses at which a routine may begin.
func (o *object) entries(r *routine) []uint64 {
	if r.kernel != nil {
		var d amdhsa.Descriptor
		copy(d[:], o.BytesAt(r.kernel.Descriptor))
		if _, _, skip := d.Preload(o.arch); skip != 0 {
			return []uint64{r.entry, r.entry + skip}
		}
	}
	return []uint64{r.entry}
}

func (o *object) check(r *routine, code cfg.Code, root cfg.Root) {
	if o.budget < 0 {
		o.uncheckedWhole("the kernels for "+o.id+" share too much code to be followed", "")
		return
	}
	g := code.Build(root, o.entries(r)...)
	o.budget -= len(g.Ops)
	for n, block := range g.Blocks {
		if block.Callers != nil {
			o.reached[g.Ops[block.First].PC] = true
		}
		if last := g.Last(n); block.Open && last.Flow == isa.Call {
			if o.indirect = true; !o.named() {
				o.unchecked(r, last.PC, "calls through a pointer, and symbols do not say where all the functions are")
			}
		}
	}
	for _, op := range g.Ops {
		if op.PC >= r.entry && (r.size == 0 || op.PC-r.entry < r.size) {
			o.bytes += uint64(op.Size)
		}
	}
	if i := slices.IndexFunc(g.Ops, func(op cfg.Op) bool { return op.Is(isa.MovesTensor) }); i >= 0 {
		o.unchecked(r, g.Ops[i].PC, "moves tensors, and which of them a wait must cover is known only in a run")
	}
	o.describe(r, g, g.MissingWaits(), g.Hazards(cfg.Conditions{XNACK: !strings.Contains(o.Features, "xnack-"), Cautious: !o.Lenient}))
}

// routineAt finds the routine that holds an address, which was reached from another.
func (o *object) routineAt(pc uint64, from *routine) *routine {
	i, exact := slices.BinarySearchFunc(o.routines, pc, func(r routine, pc uint64) int { return cmp.Compare(r.entry, pc) })
	if !exact {
		i--
	}
	if i < 0 || o.routines[i].entry == from.entry {
		return from
	}
	return &o.routines[i]
}
