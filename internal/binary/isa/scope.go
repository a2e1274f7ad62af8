package isa

// Scope is the waves that an access, or an instruction that controls a cache, is coherent with.
type Scope uint8

// The scopes, narrowest first.
const (
	NoScope     Scope = iota // a plain access
	GroupScope               // on gfx12, the shader engine
	DeviceScope              // or the system
)

// The bits of Inst.Cache that give a scope. They are called glc and scc before gfx942.
const sc0, sc1 = 1 << 0, 1 << 3

// Coherence is the scope that LLVM's memory model gives a load, a store or a cache control with the
// instruction's bits. It means nothing for an atomic, whose first bit asks for the old value.
func (in *Inst) Coherence() Scope {
	switch {
	case in.arch.Has(ScopeField):
		return min(Scope(in.Scope), DeviceScope)
	case in.arch.Has(ScopeBits) && in.Unit != ScalarMemory:
		if in.Cache&sc1 != 0 {
			return DeviceScope
		}
		return Scope(in.Cache & sc0)
	case in.Cache&sc0 != 0 && (in.Access != Store || in.arch.Generation() == 9): // on RDNA, stores always write through
		return DeviceScope
	}
	return NoScope
}

// SystemWide reports whether an atomic asks to be one for the host too. Only some instruction sets can say so.
func (in *Inst) SystemWide() bool {
	const system = 3
	return in.arch.Has(ScopeField) && in.Scope == system || in.arch.Has(ScopeBits) && in.Cache&sc1 != 0
}

// GroupWide reports whether an atomic says that it is one only for its own group. Only some instruction sets can say so.
func (in *Inst) GroupWide() bool {
	return in.Unit == VectorMemory && in.arch.Has(ScopeField) && in.Coherence() != DeviceScope
}

// MayBeSystemWide reports whether an atomic is SystemWide, or cannot say.
func (in *Inst) MayBeSystemWide() bool {
	return in.SystemWide() || !in.arch.Has(ScopeField) && !in.arch.Has(ScopeBits)
}

// Coherent reports whether a load asks to see other waves' stores. That is any load that has a scope, and
// also one with gfx90a's scc, which the memory model does not use.
func (in *Inst) Coherent() bool { return in.Coherence() != NoScope || in.Cache&sc1 != 0 }

// cacheControl is what an instruction does to caches.
type cacheControl uint8

const (
	noControl        cacheControl = iota
	invalidateGroup               // the cache that is private to a half of a work-group processor
	invalidateDevice              // the caches in which other groups' stores are not seen
	invalidateScope               // as far as the instruction's scope
	writeBackScope
	invalidateOuter // a cache behind the first, which is no use without one of the above
	writeBackScalar
)

var cacheControls = rules[cacheControl]{
	{invalidateGroup, "buffer_gl0_inv"},
	{invalidateDevice, "buffer_wbinvl1* buffer_gl1_inv s_dcache_inv*"},
	{invalidateScope, "buffer_inv global_inv global_wbinv"},
	{writeBackScope, "buffer_wbl2 global_wb"},
	{invalidateOuter, "buffer_invl2 s_gl1_inv"},
	{writeBackScalar, "s_dcache_wb*"},
}

// Fences reports whether the instruction controls a cache in a way that may order the wave's accesses with those of other groups.
func (in *Inst) Fences() bool {
	switch in.cache {
	case noControl, invalidateGroup:
		return false
	case invalidateScope, writeBackScope:
		return !in.arch.Has(ScopeField) || in.Coherence() == DeviceScope
	default:
		return true
	}
}

// Invalidates reports whether the wave's later plain loads see what other groups have stored.
func (in *Inst) Invalidates() bool {
	return in.cache == invalidateDevice || in.cache == invalidateScope && in.Coherence() == DeviceScope
}

// WritesBack reports whether the instruction shows the wave's earlier plain stores to the device's other
// dies. It is false on a target that does not keep stores from them.
func (in *Inst) WritesBack() bool {
	return in.cache == writeBackScope && in.arch.Has(CachePerDie) && in.Coherence() == DeviceScope
}

// MayReleaseToHost reports whether the instruction could be the fence of a release at the system's scope.
// A target that has no instruction to write back its cache only waits.
func (in *Inst) MayReleaseToHost() bool {
	return in.Fences() || in.DrainsStores() && !in.arch.Has(ScopeField) && !in.arch.Has(ScopeBits) && in.arch != GFX90A
}
