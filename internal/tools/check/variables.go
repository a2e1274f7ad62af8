package check

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/check/bases"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// variables is what a kernel's symbols and DWARF say of its __device__, __shared__ and local ones. Each is a buffer, at its flat address.
type variables struct {
	bases           map[uint64]bases.Base
	globals, shared []*buffer
	locals          []codeobject.Local

	mu      sync.Mutex
	tethers map[tetherKey]*tether
}

// variablesOf gives nil if the kernel has no access that could be checked.
func (p *process) variablesOf(k *kernel) *variables {
	if k.Object == nil {
		return nil
	}
	v := &variables{globals: p.globalsOf(k.Kernel), shared: sharedOf(k.Kernel), tethers: map[tetherKey]*tether{}}
	code, _ := k.Object.Symbol(k.Metadata.Name)
	if k.Metadata.PrivateSize > 0 {
		v.locals = k.Object.LocalsOf(code)
	}
	local := len(v.locals) > 0
	if len(v.globals) == 0 && len(v.shared) == 0 && !local {
		return nil
	}
	g := k.buildGraph()
	if k.hazards != nil {
		k.hazards.add(k, g)
	}
	if len(v.shared) == 0 && !local && !slices.ContainsFunc(g.Ops, func(op cfg.Op) bool { return op.Is(isa.UsesPC) }) {
		return nil
	}
	if v.bases = bases.Find(g, k.Base+code.Address); len(v.bases) == 0 {
		return nil
	}
	return v
}

// loadedObject is a code object at an address.
type loadedObject struct {
	*codeobject.Object
	base uint64
}

// globalsOf remembers those of the last code object, since kernels mostly come from the same one. It needs p.mu.
func (p *process) globalsOf(k *report.Kernel) []*buffer {
	if loaded := (loadedObject{k.Object, k.Base}); loaded != p.globalsAt {
		p.globalsAt, p.globals = loaded, globalsOf(k)
	}
	return p.globals
}

func globalsOf(k *report.Kernel) (all []*buffer) {
	const smallestArray = 8
	for _, s := range k.Object.Symbols {
		if !s.Function && s.Size > 0 && !strings.HasSuffix(s.Name, ".kd") {
			all = append(all, &buffer{base: k.Base + s.Address, size: s.Size, space: global, name: s.Name})
		}
	}
	if !slices.ContainsFunc(all, func(b *buffer) bool { return b.size >= smallestArray }) {
		return nil
	}
	return all
}

func sharedOf(k *report.Kernel) (all []*buffer) {
	if k.Metadata.GroupSize == 0 {
		return nil
	}
	for _, s := range k.Object.SharedOf(k.Metadata) {
		if s.Placed {
			all = append(all, &buffer{base: engine.SharedAperture + uint64(s.Offset), size: uint64(s.Type.Size()), space: lds, name: s.Name})
		}
	}
	slices.SortFunc(all, func(a, b *buffer) int { return cmp.Compare(a.base, b.base) })
	if dynamic := slices.ContainsFunc(k.Metadata.Args, func(a codeobject.Arg) bool { return a.Kind == "hidden_dynamic_lds_size" }); len(all) == 1 && !dynamic {
		return nil // its end is that of the LDS
	}
	return all
}

// localsAt lists those that are in scope at an address of the code object.
func (v *variables) localsAt(address uint64) (all []*buffer) {
	for _, l := range v.locals {
		if l.Type.Size() > 0 && slices.ContainsFunc(l.Ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			all = append(all, &buffer{base: engine.PrivateAperture + uint64(l.Offset), size: uint64(l.Type.Size()), space: scratch, name: l.Name})
		}
	}
	slices.SortFunc(all, func(a, b *buffer) int { return cmp.Compare(a.base, b.base) })
	return all
}

// variableAt gives the one that holds some bytes, or nil.
func variableAt(among []*buffer, address, size uint64) *buffer {
	i, _ := slices.BinarySearchFunc(among, address+1, func(b *buffer, at uint64) int { return cmp.Compare(b.base, at) })
	if i > 0 && among[i-1].holds(address+size-1) {
		return among[i-1]
	}
	return nil
}

// near makes a whole address of a low dword.
func near(among []*buffer, low uint32) uint64 {
	return among[0].base + uint64(int32(low-uint32(among[0].base)))
}

// namedIn says whether a line of source has a variable's own name, without its scope and its template arguments.
func (b *buffer) namedIn(line string) bool {
	words := func(s string) []string {
		return strings.FieldsFunc(s, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	}
	name := codeobject.Demangle(b.name)
	own := words(name[strings.LastIndex(name, ":")+1:])
	return len(own) > 0 && slices.Contains(words(line), own[0])
}
