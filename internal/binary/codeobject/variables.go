package codeobject

import (
	"debug/dwarf"
	"encoding/binary"
	"slices"
)

// Variable is a parameter or a local variable of the source.
type Variable struct {
	Name string
	Type dwarf.Type
	// Location is a DWARF expression, or empty where the compiler gives none.
	Location  []byte
	Parameter bool
}

// Variables lists those in scope at an address, for each frame that Frames
// gives, but outermost first. Within a frame, inner scopes come last.
func (o *Object) Variables(address uint64) (frames [][]Variable) {
	defer func() { _ = recover() }() // debug/dwarf is not hardened against corrupt input
	data, err := o.file.DWARF()
	if err != nil {
		return nil
	}
	r := data.Reader()
	unit, err := r.SeekPC(address)
	if err != nil {
		return nil
	}
	var open []int // for each entry that is being read, its frame; -1 outside any
	for {
		e, err := r.Next()
		if e == nil || err != nil || e.Tag == 0 && (len(open) == 0 || len(open) == 1 && open[0] >= 0) {
			return frames
		}
		frame := -1
		if len(open) > 0 {
			frame = open[len(open)-1]
		}
		enters := e.Tag == dwarf.TagNamespace
		switch e.Tag {
		case 0:
			open = open[:len(open)-1]
		case dwarf.TagSubprogram, dwarf.TagInlinedSubroutine, dwarf.TagLexDwarfBlock:
			ranges, _ := data.Ranges(e)
			enters = slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
			if enters && e.Tag != dwarf.TagLexDwarfBlock {
				frame, frames = len(frames), append(frames, nil)
			}
		case dwarf.TagVariable, dwarf.TagFormalParameter:
			if v := o.variable(data, unit, e, address); frame >= 0 && v.Type != nil {
				frames[frame] = append(frames[frame], v)
			}
		}
		if enters && e.Children {
			open = append(open, frame)
		} else {
			r.SkipChildren()
		}
	}
}

func (o *Object) variable(data *dwarf.Data, unit, e *dwarf.Entry, address uint64) Variable {
	v := Variable{Parameter: e.Tag == dwarf.TagFormalParameter}
	switch location := e.AttrField(dwarf.AttrLocation); {
	case location == nil:
	case location.Class == dwarf.ClassExprLoc:
		v.Location = location.Val.([]byte)
	case location.Class == dwarf.ClassLocList:
		v.Location = o.listedLocation(unit, location.Val.(uint64), address)
	}
	if origin, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok {
		r := data.Reader()
		r.Seek(origin)
		e, _ = r.Next()
	}
	v.Name, _ = e.Val(dwarf.AttrName).(string)
	if t, ok := e.Val(dwarf.AttrType).(dwarf.Offset); ok {
		v.Type, _ = data.Type(t)
	}
	return v
}

// The kinds of entry in a location list of DWARF 5 that LLVM writes.
const (
	listBaseIndex   = 1
	listIndexLength = 3
	listOffsetPair  = 4
)

// listedLocation finds the expression for an address in a unit's nth location list.
func (o *Object) listedLocation(unit *dwarf.Entry, n, address uint64) []byte {
	section := func(name string, base dwarf.Attr) []byte {
		data, _ := o.file.Section(name).Data()
		return data[unit.Val(base).(int64):]
	}
	lists, addresses := section(".debug_loclists", dwarf.AttrLoclistsBase), section(".debug_addr", dwarf.AttrAddrBase)
	rest := lists[binary.LittleEndian.Uint32(lists[4*n:]):]
	number := func() uint64 {
		x, size := binary.Uvarint(rest)
		rest = rest[size:]
		return x
	}
	base, _ := unit.Val(dwarf.AttrLowpc).(uint64)
	for {
		var low, high uint64
		switch number() {
		case listBaseIndex:
			base = binary.LittleEndian.Uint64(addresses[8*number():])
			continue
		case listIndexLength:
			low = binary.LittleEndian.Uint64(addresses[8*number():])
			high = low + number()
		case listOffsetPair:
			low = base + number()
			high = base + number()
		default:
			return nil
		}
		size := number()
		if low <= address && address < high {
			return rest[:size]
		}
		rest = rest[size:]
	}
}
