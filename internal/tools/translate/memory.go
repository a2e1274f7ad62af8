package translate

import (
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file translates loads, stores and atomics.
//
// A wait counts instructions, so each that raises a counter is replaced by at least one that does.

func (t *step) memory() {
	if t.GDS && !strings.HasPrefix(t.Name, "ds_gws_") && t.from.Has(isa.UnifiedRegisters) != t.to.Has(isa.UnifiedRegisters) {
		t.Refuse("%s has no GDS", t.target)
	}
	if t.from == isa.GFX1030 && strings.Contains(t.Name, "_format_") {
		t.Refuse("%s numbers the formats of buffers otherwise", t.target)
	}
	if t.Update == isa.Count && t.Unit == isa.DataShare && t.Addr.Kind == isa.None && t.to.Generation() == 12 {
		t.Refuse("%s does not add M0 to its address", t.target)
	}
	if t.own && t.Unit != isa.VectorMemory && t.Cache == 0 && t.Keep() {
		return
	}
	x := t.renamed(t.Inst)
	if t.Unit != isa.DataShare {
		t.setCacheBits(x)
	}
	switch {
	case t.Update == isa.CompareSwap && t.Unit == isa.DataShare && t.from.Generation() < 11 && t.to.Generation() >= 11:
		last := x.Operands[len(x.Operands)-2:] // the value to store now comes first
		last[0], last[1] = last[1], last[0]
	case t.Space == isa.ScratchSpace && t.Unit == isa.VectorMemory && !t.to.Has(isa.ArchitectedScratch):
		t.oneScratchAddress(x)
	case t.Space == isa.BufferSpace && t.Unit == isa.VectorMemory && t.to.Generation() == 12 && t.SOffset.Kind >= isa.InlineInt:
		offset := isa.Operand{Kind: isa.Null, Dwords: 1} // it takes no constant there
		if t.SOffset.Value != 0 {
			offset = t.SGPRs(1)
			t.Emit("s_mov_b32 %v, %v", offset, t.SOffset)
		}
		x.Operands[len(x.Operands)-1] = wordOf(offset)
	}
	// Where only the cache does them, atomics on floats are dropped in fine-grained memory.
	dropped := t.Unit == isa.VectorMemory && t.to.Has(isa.CachedFloatAtomics) && !t.from.Has(isa.CachedFloatAtomics)
	var update []string
	if t.Access == isa.Atomic {
		update = floatUpdate.FindStringSubmatch(x.Name)
	}
	switch {
	case update != nil && (dropped || t.Try(x.String()) != nil):
		t.exchangeUntilDone(x, update[1], update[2])
	case update != nil:
	case !t.LDS:
		t.write(x.String())
	case t.Try(x.String()) != nil:
		t.loadThroughRegisters(x)
	}
}

// oneScratchAddress gives a scratch access either a vector address or a scalar one, where the target has no form with both or neither.
func (t *step) oneScratchAddress(x *isa.Text) {
	vector, scalar := len(x.Operands)-2, len(x.Operands)-1
	if t.Access == isa.Store {
		vector = 0
	}
	switch hasVector, hasScalar := t.Addr.Kind != isa.None, t.Base.Kind != isa.None && t.Base.Kind != isa.Null; {
	case hasVector && hasScalar:
		sum := t.VGPRs(1)
		t.Emit("v_add_u32 %v, %v, %v", sum, t.Base, t.Addr)
		x.Operands[vector], x.Operands[scalar] = wordOf(sum), isa.Word{Text: "off"}
	case !hasVector && !hasScalar:
		zero := t.SGPRs(1)
		t.Emit("s_mov_b32 %v, 0", zero)
		x.Operands[scalar] = wordOf(zero)
	}
}

// loadThroughRegisters expands a load to LDS, which puts each lane's data after M0 and the instruction's offset.
func (t *step) loadThroughRegisters(x *isa.Text) {
	if t.Access != isa.Load || t.from.Generation() != 9 {
		t.write(x.String())
		return
	}
	dwords, shift := 1, 2
	if _, n, wide := strings.Cut(t.Name, "dwordx"); wide {
		dwords, shift = int(n[0]-'0'), 4
	}
	data, address := t.VGPRs(dwords), t.laneNumber()
	if modifier(x, "lds"); t.Dst.Kind != isa.None {
		x.Operands = x.Operands[1:]
	}
	x.Name, x.Operands = strings.Replace(x.Name, "_lds_", "_", 1), append([]isa.Word{wordOf(data)}, x.Operands...)
	t.write(x.String())
	base := t.VGPRs(1)
	t.Emit("v_bfe_u32 %v, m0, 0, 18", base)
	t.Emit("v_lshl_add_u32 %[1]v, %[1]v, %d, %v", address, shift, base)
	t.Emit("v_add_u32 %[1]v, %d, %[1]v", address, t.Offset)
	for i := range dwords { // a wider store would have to be aligned
		t.Emit("ds_write_b32 %v, %v offset:%d", address, part(data, i, 1), 4*i)
	}
	t.Emit("s_waitcnt lgkmcnt(0)")
}

// setCacheBits says in the target's way how far an access must be seen.
//
// The older targets do not mark the stores that another group will read, nor say that an atomic is for the host. So those become as wide as any.
func (t *step) setCacheBits(x *isa.Text) {
	if t.Unit == isa.ScalarMemory && t.to.Generation() == 9 || t.from.Has(isa.ScopeBits) && t.to.Has(isa.ScopeBits) {
		return
	}
	streams := modifier(x, "slc", "nt")
	modifier(x, "glc", "dlc", "scc", "sc0", "sc1")
	add := func(wanted bool, format string, args ...any) {
		if wanted {
			x.Modifiers = append(x.Modifiers, strings.Fields(fmt.Sprintf(format, args...))...)
		}
	}
	atomic, coherent := t.Access == isa.Atomic, t.Access == isa.Load && t.Coherent()
	wide := coherent || t.Access != isa.Load && t.Access != isa.NoAccess && t.Space != isa.ScratchSpace
	switch {
	case t.to.Has(isa.ScopeField):
		add(t.Returns(), "th:TH_ATOMIC_RETURN")
		add(streams && !atomic, "th:TH_%s_NT", map[bool]string{true: "LOAD", false: "STORE"}[t.Access == isa.Load])
		add(wide, "scope:SCOPE_SYS")
	case t.to.Has(isa.ScopeBits):
		add(t.Returns() || wide && !atomic, "sc0")
		add(streams, "nt")
		add(wide, "sc1")
	default:
		add(t.Returns() || coherent, "glc")
		add(streams, "slc")
	}
}

func init() {
	emits := func(lines ...string) func(*step) {
		return func(t *step) {
			for _, line := range lines {
				t.Emit("%s", line)
			}
		}
	}
	expansions = append(expansions,
		expansion{"buffer_(wbinvl1|wbinvl1_vol|invl2|inv|wbl2)", always, (*step).controlCaches},
		expansion{"buffer_gl0_inv", nil, emits("global_inv scope:SCOPE_SE")},
		expansion{"buffer_gl1_inv", nil, emits("global_inv scope:SCOPE_SYS")},
	)
}

// controlCaches translates CDNA's write-backs and invalidations. gfx908 has one for every scope, and no write-back.
func (t *step) controlCaches() {
	const system = 1<<3 | 1 // sc1 and sc0
	writesBack := t.Name == "buffer_wbl2"
	forHost := t.from == isa.GFX908 || t.Name == "buffer_invl2" || t.Cache&system == system
	switch {
	case t.from.Has(isa.ScopeBits) && t.to.Has(isa.ScopeBits):
		t.plain()
	case t.to.Has(isa.ScopeBits) && writesBack:
		t.Emit("buffer_wbl2 sc0 sc1")
	case t.to.Has(isa.ScopeBits) && forHost:
		t.Emit("buffer_inv sc0 sc1")
	case t.to.Has(isa.ScopeBits):
		t.Emit("buffer_inv sc1")
	case t.to == isa.GFX90A && writesBack:
		t.Emit("buffer_wbl2")
	case t.to == isa.GFX90A && forHost:
		t.Emit("buffer_invl2")
		fallthrough
	default:
		t.Emit("buffer_wbinvl1_vol")
	}
}
