package codeobject

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// LLVM's DWARF gives the names and types of __shared__ variables, but not where they are. This file works that out by laying them out as
// LLVM does. It believes a layout only if that has the size which the kernel asks for, and no other choice of the variables has.

// Shared is a variable that is, or may be, in LDS.
type Shared struct {
	Variable
	// Placed says that it is there, at its Offset.
	Placed bool

	size, alignment int64
	// symbol puts those of one size and alignment in order. It is empty for LLVM 15, which keeps the order of the source.
	symbol string
	// own says that it is a static variable of the kernel, or of a function that has been inlined there.
	own bool
}

// These bound the variables that are laid out, and those of which every choice is tried.
const mostShared, mostDoubtful = 64, 12

// SharedOf lists the __shared__ variables that a kernel may have.
func (o *Object) SharedOf(k *Kernel) (all []Shared) {
	defer func() { _ = recover() }() // debug/dwarf is not hardened against corrupt input
	o.dwarfMu.Lock()
	defer o.dwarfMu.Unlock()
	data, err := o.readDWARF()
	code, found := o.Symbol(k.Name)
	if err != nil || !found {
		return nil
	}
	eachOutsideFunctions(data, func(unit, e *dwarf.Entry, prefix string) {
		if e.Tag == dwarf.TagVariable {
			name, _ := e.Val(dwarf.AttrName).(string)
			linkage, _ := e.Val(dwarf.AttrLinkageName).(string)
			if s, ok := o.shared(data, unit, e, cmp.Or(linkage, name)); ok {
				s.Name = prefix + s.Name
				all = append(all, s)
			}
		} else if low, _ := e.Val(dwarf.AttrLowpc).(uint64); e.Tag == dwarf.TagSubprogram && low == code.Address {
			for _, function := range withInlined(data, e) {
				all = append(all, o.staticsOf(data, unit, function)...)
			}
		} else if e.Tag == dwarf.TagSubprogram && len(e.Field) == 0 { // where LLVM 15 puts those of an inlined function
			all = append(all, o.staticsOf(data, unit, e)...)
		}
	})
	slices.SortFunc(all, func(a, b Shared) int {
		return cmp.Or(cmp.Compare(b.alignment, a.alignment), cmp.Compare(b.size, a.size), cmp.Compare(a.symbol, b.symbol), cmp.Compare(a.Entry, b.Entry))
	})
	chosen := choose(all, int64(k.GroupSize))
	// What a called function uses goes first, and nothing says which that is.
	if len(chosen) > 1 && o.hasCalledFunctions() && slices.ContainsFunc(chosen, func(s *Shared) bool { return !s.own }) {
		return all
	}
	layOut(chosen)
	for _, s := range chosen {
		s.Placed = true
	}
	return all
}

func (o *Object) hasCalledFunctions() bool {
	return slices.ContainsFunc(o.Symbols, func(s Symbol) bool {
		return s.Function && !slices.ContainsFunc(o.Kernels, func(k *Kernel) bool { return k.Name == s.Name })
	})
}

// withInlined lists a function, and those that are inlined in it.
func withInlined(data *dwarf.Data, function *dwarf.Entry) []*dwarf.Entry {
	all, seen := []*dwarf.Entry{function}, map[dwarf.Offset]bool{}
	for open := all[:1:1]; len(open) > 0; open = open[1:] {
		for _, e := range childrenOf(data, open[0]) {
			if e.Tag == dwarf.TagLexDwarfBlock || e.Tag == dwarf.TagInlinedSubroutine {
				open = append(open, e)
			}
			if origin := referred(data, e, dwarf.AttrAbstractOrigin); e.Tag == dwarf.TagInlinedSubroutine && origin != nil && !seen[origin.Offset] {
				all, seen[origin.Offset] = append(all, origin), true
			}
		}
	}
	return all
}

// staticsOf lists those of a function. They come before its parameters; if it has none, they look like locals that have been optimised out.
func (o *Object) staticsOf(data *dwarf.Data, unit, function *dwarf.Entry) (all []Shared) {
	scope := functionName(data, function)
	if mangled, ok := strings.CutPrefix(scope, "_Z"); ok {
		scope = mangled
	} else {
		scope = fmt.Sprint(len(scope), scope)
	}
	for _, e := range childrenOf(data, function) {
		if e.Tag == dwarf.TagFormalParameter {
			for i := range all {
				all[i].own = true
			}
			break
		}
		name, _ := e.Val(dwarf.AttrName).(string)
		if s, ok := o.shared(data, unit, e, fmt.Sprintf("_ZZ%sE%d%s", scope, len(name), name)); ok {
			all = append(all, s)
		}
	}
	return all
}

// shared reads an entry, if that is of a variable which is not known to be elsewhere.
func (o *Object) shared(data *dwarf.Data, unit, e *dwarf.Entry, symbol string) (s Shared, ok bool) {
	if e.Tag != dwarf.TagVariable || e.Val(dwarf.AttrDeclaration) != nil || e.Val(dwarf.AttrConstValue) != nil {
		return s, false
	}
	s.Variable = o.variable(data, unit, e, 0)
	if s.Name == "" || s.Type == nil || s.Type.Size() <= 0 || s.Reference || e.Val(dwarf.AttrLocation) != nil && !s.inLDS {
		return s, false
	}
	if t, ok := s.Type.(*dwarf.QualType); ok && t.Qual == "const" {
		return s, false
	}
	if !s.inLDS {
		s.symbol = symbol
	}
	// LLVM raises the alignment to that of the widest access that the variable has room for.
	const widest = 16
	asked, _ := e.Val(dwarf.AttrAlignment).(int64)
	s.size = s.Type.Size()
	s.alignment = max(asked, min(int64(1)<<bits.Len64(uint64(s.size-1)), widest))
	return s, true
}

// choose picks the variables that fill some bytes. It tries those of a function together first, since few are unused.
func choose(all []Shared, bytes int64) []*Shared {
	for _, keepOwn := range []bool{true, false} {
		var sure, doubtful []int
		for i, s := range all {
			if s.own && keepOwn {
				sure = append(sure, i)
			} else {
				doubtful = append(doubtful, i)
			}
		}
		var fits [][]*Shared
		for choice := 0; len(all) <= mostShared && len(doubtful) <= mostDoubtful && choice < 1<<len(doubtful); choice++ {
			var some []*Shared
			for i := range all {
				if n := slices.Index(doubtful, i); slices.Contains(sure, i) || choice>>n&1 != 0 {
					some = append(some, &all[i])
				}
			}
			// The size is rounded up for dynamic LDS, to its alignment.
			if end := layOut(some); bytes == end || bytes > end && bytes-end < min(bytes&-bytes, 16) {
				fits = append(fits, some)
			}
		}
		if len(fits) == 1 {
			return fits[0]
		} else if len(fits) > 1 {
			break
		}
	}
	return nil
}

// layOut gives offsets to variables that are in order. Each time it takes the first of those that need the least padding.
func layOut(variables []*Shared) (end int64) {
	padding := func(s *Shared) int64 { return -end & (s.alignment - 1) }
	for left := slices.Clone(variables); len(left) > 0; {
		next := slices.MinFunc(left, func(a, b *Shared) int { return cmp.Compare(padding(a), padding(b)) })
		next.Offset = end + padding(next)
		end, left = next.Offset+next.size, slices.DeleteFunc(left, func(s *Shared) bool { return s == next })
	}
	return end
}
