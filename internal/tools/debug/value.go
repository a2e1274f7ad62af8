package debug

import (
	"debug/dwarf"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// place is an address in one of a thread's memories.
type place struct {
	space   ir.Space
	address uint64
}

// locate sees through the flat apertures.
func locate(space ir.Space, address uint64) place {
	switch {
	case space != ir.Global:
	case address>>32 == engine.SharedAperture>>32:
		space = ir.Shared
	case address>>32 == engine.PrivateAperture>>32:
		space = ir.Private
	default:
		return place{space, address}
	}
	return place{space, uint64(uint32(address))}
}

// flat is the reverse of locate.
func (p place) flat() uint64 {
	return [...]uint64{ir.Shared: engine.SharedAperture, ir.Private: engine.PrivateAperture}[p.space] + p.address
}

// value is in memory, or else its bytes are at hand.
type value struct {
	typ      dwarf.Type
	inMemory bool
	at       place
	bytes    []byte
}

func basic(name string, size int64) dwarf.BasicType {
	return dwarf.BasicType{CommonType: dwarf.CommonType{ByteSize: size, Name: name}}
}

// The types that need no debug information.
var (
	intType      = &dwarf.IntType{BasicType: basic("int", 4)}
	longType     = &dwarf.IntType{BasicType: basic("long", 8)}
	unsignedType = &dwarf.UintType{BasicType: basic("unsigned", 4)}
	maskType     = &dwarf.UintType{BasicType: basic("unsigned long", 8)}
	floatType    = &dwarf.FloatType{BasicType: basic("float", 4)}
	doubleType   = &dwarf.FloatType{BasicType: basic("double", 8)}
)

func pointerTo(t dwarf.Type) dwarf.Type {
	return &dwarf.PtrType{CommonType: dwarf.CommonType{ByteSize: 8}, Type: t}
}

func number(t dwarf.Type, bits uint64) value { return value{typ: t, bytes: le.AppendUint64(nil, bits)} }

// plain is the value's type without its other names and qualifiers.
func (v value) plain() dwarf.Type {
	const deepest = 64 // a damaged file may have a cycle
	t := v.typ
	for range deepest {
		switch named := t.(type) {
		case *dwarf.TypedefType:
			t = named.Type
		case *dwarf.QualType:
			t = named.Type
		}
	}
	return t
}

// known says that the compiler has kept the value.
func (v value) known() bool { return v.inMemory || len(v.bytes) > 0 }

func (v value) size() int64 { return max(v.plain().Size(), 0) }

// pointee is the type of a pointer's or an array's elements, or nil.
func (v value) pointee() dwarf.Type {
	switch t := v.plain().(type) {
	case *dwarf.PtrType:
		return t.Type
	case *dwarf.ArrayType:
		return t.Type
	}
	return nil
}

// part is a member or an element.
func (v value) part(t dwarf.Type, offset int64) value {
	if v.typ = t; v.inMemory {
		v.at.address += uint64(offset)
	} else if offset < 0 || offset > int64(len(v.bytes)) {
		v.bytes = nil
	} else {
		v.bytes = v.bytes[offset:]
	}
	return v
}

// scope is a thread, and the frame whose variables are meant.
type scope struct {
	wave        *wavefront
	lane, frame int
}

var errNoLocation = errors.New("optimized out")

func (sc *scope) read(at place, p []byte) error {
	g := sc.wave.group
	if at.space == ir.Global {
		if sc.wave.run.dispatch.Space.Transfer(at.address, p, false) != nil {
			return fmt.Errorf("the dispatch has no memory at %#x", at.address)
		}
		return nil
	}
	for i := range uint64(len(p)) {
		from, index := g.Shared, at.address+i
		if at.space == ir.Private {
			each := len(g.Private) / len(g.Waves)
			from, index = g.Private[sc.wave.number*each:][:each], index&^3*uint64(g.Lanes)+uint64(4*sc.lane)+index%4
		}
		if index >= uint64(len(from)) {
			return fmt.Errorf("offset %d is past the end of its memory", at.address)
		}
		p[i] = from[index]
	}
	return nil
}

// scalar is a value as a number. If it is no float, its bits are extended to 64.
type scalar struct {
	bits    uint64
	float   float64
	isFloat bool
}

func (sc *scope) scalar(v value) (n scalar, err error) {
	if _, isArray := v.plain().(*dwarf.ArrayType); isArray && v.inMemory {
		return scalar{bits: v.at.flat()}, nil
	}
	var word [8]byte
	size := v.size()
	switch {
	case size == 0 || size > 8:
		return n, fmt.Errorf("a %s is not a number", v.typ)
	case v.inMemory:
		err = sc.read(v.at, word[:size])
	case copy(word[:size], v.bytes) < int(size):
		err = errNoLocation
	}
	n.bits = le.Uint64(word[:])
	switch t := v.plain().(type) {
	case *dwarf.IntType, *dwarf.CharType, *dwarf.EnumType:
		n.bits = uint64(int64(n.bits<<(64-8*size)) >> (64 - 8*size))
	case *dwarf.FloatType:
		format := map[int64]*softfloat.Format{2: softfloat.F16, 4: softfloat.F32, 8: softfloat.F64}[size]
		if strings.Contains(t.Name, "bf16") {
			format = softfloat.BF16
		}
		if format != nil {
			n.isFloat, n.float = true, format.Value(n.bits)
		}
	}
	if !n.isFloat {
		n.float = float64(int64(n.bits))
	}
	return n, err
}

// mostShown bounds the numbers that one value prints.
const mostShown = 200

// show prints a value. The format is gdb's letter x, d, u or f, or zero for its type's own.
func (sc *scope) show(v value, format byte) string {
	left := mostShown
	return sc.showSome(v, format, &left)
}

func (sc *scope) showSome(v value, format byte, left *int) string {
	var parts []string
	if *left--; *left < 0 {
		return "..."
	}
	if !v.known() {
		return "<" + errNoLocation.Error() + ">"
	}
	switch t := v.plain().(type) {
	case *dwarf.StructType:
		for _, f := range t.Field {
			parts = append(parts, f.Name+" = "+sc.showSome(v.part(f.Type, f.ByteOffset), format, left))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case *dwarf.ArrayType:
		for i := int64(0); i < t.Count && *left >= 0; i++ {
			parts = append(parts, sc.showSome(v.part(t.Type, i*t.Type.Size()), format, left))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	n, err := sc.scalar(v)
	if err != nil {
		return "<" + err.Error() + ">"
	}
	unsigned := n.bits & (math.MaxUint64 >> (64 - 8*v.size()))
	switch v.plain().(type) {
	case *dwarf.PtrType:
		format = 'x'
	case *dwarf.BoolType:
		return strconv.FormatBool(n.bits != 0)
	}
	switch {
	case format == 'x':
		return fmt.Sprintf("%#x", unsigned)
	case format == 'u':
		return strconv.FormatUint(unsigned, 10)
	case format == 'f' && !n.isFloat && v.size() == 4:
		return fmt.Sprint(math.Float32frombits(uint32(n.bits)))
	case n.isFloat && v.size() < 8:
		return fmt.Sprint(float32(n.float))
	case n.isFloat:
		return fmt.Sprint(n.float)
	}
	if _, isUnsigned := v.plain().(*dwarf.UintType); isUnsigned && format != 'd' {
		return strconv.FormatUint(unsigned, 10)
	}
	return strconv.FormatInt(int64(n.bits), 10)
}
