package debug

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file finds what a name stands for: a variable, a register, or one of the debugger's own.

type variable struct {
	name      string
	parameter bool
	value
	// lost says that it may be in LDS, but has not been placed there.
	lost bool
}

// variables lists those of the scope's frame. In a lambda or a method, the members of `this` come first.
func (sc *scope) variables() (all []variable) {
	f, c := sc.wave.frames()[sc.frame], sc.wave.run.code
	arguments, next := sc.arguments(), 0
	for _, v := range c.variablesAt(f.site, f.inline) {
		found := sc.located(v, f)
		if v.Parameter && f.kernel {
			// A kernel's parameter is at least known as it was passed.
			if (!f.site.inBody || !found.known()) && next < len(arguments) && int64(arguments[next].Size) == found.size() {
				found = sc.argument(arguments[next], v.Type)
			}
			next++
		}
		if !found.known() {
			if again, ok := sc.recomputed(v, f); ok {
				found = again
			}
		}
		if len(v.Members) > 0 {
			object := sc.object(found)
			for _, m := range v.Members {
				all = append(all, variable{name: m.Name, value: sc.unlessReference(m, object.part(typeAsStored(m), m.Offset))})
			}
		}
		s := c.sharedFor(v)
		all = append(all, variable{v.Name, v.Parameter, sc.unlessReference(v, found), s != nil && !s.Placed})
	}
	return all
}

func typeAsStored(v codeobject.Variable) dwarf.Type {
	if v.Reference {
		return pointerTo(v.Type)
	}
	return v.Type
}

// unlessReference is what is stored for a variable, or what that refers to.
func (sc *scope) unlessReference(v codeobject.Variable, stored value) value {
	if !v.Reference {
		return stored
	}
	if target, err := sc.element(stored, 0); err == nil {
		return target
	}
	return value{typ: v.Type}
}

// object is what `this` points to. Once that has been optimised out, it is the kernel's parameter of the same class, if there is just one.
func (sc *scope) object(this value) value {
	if v, err := sc.element(this, 0); err == nil {
		return v
	}
	class, kernel := value{typ: this.pointee()}, len(sc.wave.frames())-1
	if sc.frame < kernel {
		same := slices.DeleteFunc((&scope{sc.wave, sc.lane, kernel}).variables(), func(v variable) bool { return v.plain() != class.plain() })
		if len(same) == 1 && same[0].parameter {
			return same[0].value
		}
	}
	return class
}

func inLDS(s codeobject.Shared) value {
	return value{typ: s.Type, inMemory: true, at: place{ir.Shared, uint64(s.Offset)}}
}

// static finds a __shared__ or __device__ variable by its name, with all, some or none of its namespaces.
func (sc *scope) static(name string) (v value, found bool, err error) {
	c := sc.wave.run.code
	is := func(full string) bool { return strings.HasSuffix("::"+full, "::"+strings.TrimPrefix(name, "::")) }
	if shared := slices.DeleteFunc(slices.Clone(c.shared()), func(s codeobject.Shared) bool { return !is(s.Name) }); len(shared) > 0 {
		if len(shared) > 1 || !shared[0].Placed {
			return v, true, fmt.Errorf("%s is unused, or softwave cannot tell where it is; lds[N] is word N of the group's LDS", name)
		}
		return inLDS(shared[0]), true, nil
	}
	globals := slices.DeleteFunc(slices.Clone(c.globals()), func(g codeobject.Variable) bool { return !is(g.Name) })
	if i := slices.IndexFunc(globals, func(g codeobject.Variable) bool { return g.Name == strings.TrimPrefix(name, "::") }); i >= 0 {
		globals = globals[i : i+1]
	}
	switch len(globals) {
	case 0:
		return v, false, nil
	case 1:
		return sc.located(globals[0], frame{}), true, nil
	}
	return v, true, fmt.Errorf("%s may be %s or %s", name, globals[0].Name, globals[1].Name)
}

func (sc *scope) arguments() []codeobject.Arg {
	if k := sc.wave.run.code.Metadata; k != nil {
		return slices.DeleteFunc(slices.Clone(k.Args), codeobject.Arg.Hidden)
	}
	return nil
}

func (sc *scope) argument(a codeobject.Arg, t dwarf.Type) value {
	return value{typ: t, inMemory: true, at: place{ir.Global, sc.wave.run.dispatch.Kernarg + uint64(a.Offset)}}
}

// The operations of DWARF that LLVM uses to locate a GPU's variables.
const (
	opConstU     = 0x10
	opConstS     = 0x11
	opLiteral    = 0x30 // and the next 31
	opRegister   = 0x90
	opInRegister = 0x92
	opPiece      = 0x93
	opStackValue = 0x9f
)

// throughFlat is what LLVM adds to every location, whether or not it is in memory.
var throughFlat = []byte{opLiteral + 1, 0x16, 0x18}

// located follows a variable's location. If it cannot, the value has no bytes.
func (sc *scope) located(v codeobject.Variable, f frame) value {
	c := sc.wave.run.code
	if v.Type = typeAsStored(v); v.Address != 0 {
		return value{typ: v.Type, inMemory: true, at: place{ir.Global, c.Base + v.Address}}
	}
	if s := c.sharedFor(v); s != nil && s.Placed {
		return inLDS(*s)
	}
	unknown, rest := value{typ: v.Type}, v.Location
	operand := func(signed bool) uint64 {
		x, size := binary.Uvarint(rest)
		if size = max(size, 0); signed && size > 0 && size < 10 && rest[size-1]&0x40 != 0 {
			x |= ^uint64(0) << (7 * size)
		}
		rest = rest[size:]
		return x
	}
	var pieces, piece []byte
	for len(rest) > 0 {
		op := rest[0]
		switch rest = rest[1:]; {
		case op == codeobject.OpFromFrame:
			base := uint64(f.base)
			if !c.target.Arch.Has(isa.ArchitectedScratch) {
				base /= uint64(sc.wave.group.Lanes) // there it counts the whole wave's bytes
			}
			at := place{ir.Private, base + operand(true)}
			if len(pieces) > 0 || len(bytes.TrimPrefix(rest, throughFlat)) > 0 {
				return unknown
			}
			return value{typ: v.Type, inMemory: true, at: at}
		case op == opRegister, op == opInRegister:
			word, ok := sc.numbered(operand(false))
			if !ok || !f.current || op == opInRegister && operand(true) != 0 {
				return unknown
			}
			piece = le.AppendUint32(nil, word)
		case op == opConstU, op == opConstS:
			piece = le.AppendUint64(nil, operand(op == opConstS))
		case op >= opLiteral && op < opLiteral+32:
			piece = le.AppendUint64(nil, uint64(op-opLiteral))
		case op == opPiece:
			size := operand(false)
			if size > uint64(len(piece)) {
				return value{typ: v.Type, bytes: pieces}
			}
			pieces, piece = append(pieces, piece[:size]...), nil
		case op != opStackValue:
			return unknown
		}
		rest = bytes.TrimPrefix(rest, throughFlat)
	}
	return value{typ: v.Type, bytes: append(pieces, piece...)}
}

// numbered reads a register by its number in DWARF.
func (sc *scope) numbered(n uint64) (uint32, bool) {
	switch {
	case n >= 32 && n < 96:
		return sc.wave.words()[n-32], true
	case n >= 1088 && n < 1130:
		return sc.wave.words()[n-1024], true
	case n >= 1536 && n < 1792, n >= 2560 && n < 2816:
		return sc.wave.vector(int(n%256), sc.lane)
	}
	return 0, false
}

// register reads one by the name that follows its $.
func (sc *scope) register(name string) (value, error) {
	w := sc.wave
	words := w.words()
	n, err := strconv.Atoi(name[min(1, len(name)):])
	switch {
	case name == "pc":
		return number(pointerTo(unsignedType), w.here().pc), nil
	case name == "exec":
		return number(maskType, w.exec()), nil
	case name == "vcc":
		return number(maskType, words.Scalars().VCC&wave.AllLanes(w.group.Lanes)), nil
	case name == "scc":
		return number(unsignedType, uint64(words[wave.SCC]&1)), nil
	case name == "m0":
		return number(unsignedType, uint64(words[wave.M0])), nil
	case err == nil && name[0] == 's' && n >= 0 && n < wave.VCC:
		return number(intType, uint64(words[n])), nil
	case err == nil && name[0] == 'v':
		if word, ok := w.vector(n, sc.lane); ok {
			return number(intType, uint64(word)), nil
		}
	}
	if i, err := strconv.Atoi(strings.TrimPrefix(name, "arg")); err == nil && i >= 1 && i <= len(sc.arguments()) {
		a := sc.arguments()[i-1]
		if a.Kind == "global_buffer" {
			return sc.argument(a, pointerTo(intType)), nil
		}
		return sc.argument(a, &dwarf.IntType{BasicType: basic("int", int64(a.Size))}), nil
	}
	return value{}, fmt.Errorf("the wave has no $%s; it has $v0, $s0 and so on, $exec, $vcc, $scc, $m0, $pc and $arg1", name)
}

var tripleType = &dwarf.StructType{CommonType: dwarf.CommonType{ByteSize: 12}, Kind: "struct", StructName: "dim3", Field: []*dwarf.StructField{
	{Name: "x", Type: unsignedType}, {Name: "y", Type: unsignedType, ByteOffset: 4}, {Name: "z", Type: unsignedType, ByteOffset: 8},
}}

func triple(v [3]uint32) value {
	return value{typ: tripleType, bytes: le.AppendUint32(le.AppendUint32(le.AppendUint32(nil, v[0]), v[1]), v[2])}
}

func (sc *scope) name(name string) (value, error) {
	if register, ok := strings.CutPrefix(name, "$"); ok {
		return sc.register(register)
	}
	w := sc.wave
	switch name {
	case "threadIdx":
		return triple(w.place(sc.lane).Thread), nil
	case "blockIdx":
		return triple(w.group.ID), nil
	case "blockDim":
		return triple(w.group.Size), nil
	}
	for _, v := range slices.Backward(sc.variables()) {
		if v.name == name && !v.lost {
			return v.value, nil
		}
	}
	if v, found, err := sc.static(name); found {
		return v, err
	}
	if name == "lds" || name == "dynamic_lds" && w.run.code.Metadata != nil {
		var first uint32
		if name != "lds" {
			first = min(w.run.code.Metadata.GroupSize, w.run.dispatch.GroupSize)
		}
		words := &dwarf.ArrayType{Type: intType, Count: int64(w.run.dispatch.GroupSize-first) / 4}
		return value{typ: words, inMemory: true, at: place{ir.Shared, uint64(first)}}, nil
	}
	own := map[string]uint64{"group": w.id.group, "wave": uint64(w.number), "lane": uint64(sc.lane), "thread": uint64(w.number*w.group.Lanes + sc.lane)}
	if n, ok := own[name]; ok {
		return number(longType, n), nil
	}
	return value{}, fmt.Errorf("there is no %s here; info locals lists the variables, which need -g", name)
}
