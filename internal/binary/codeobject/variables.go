package codeobject

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"slices"
)

// Variable is a parameter, a variable or a member of the source.
type Variable struct {
	Name string
	// Type is, for a Reference, that of what it refers to.
	Type      dwarf.Type
	Reference bool
	Parameter bool
	Line      int // of its declaration
	// Entry tells it from others of its name.
	Entry dwarf.Offset

	// Location is a DWARF expression, or empty where the compiler gives none.
	Location []byte
	// Address, if not zero, stands for the Location of one in global memory.
	Address uint64
	// Offset is that of a member in its object, or of a Shared in LDS.
	Offset int64
	inLDS  bool // the compiler says so, but not where

	// Members are, for `this`, those of its class. A lambda's are its captures.
	Members []Variable
}

// Variables lists those in scope at an address, for each frame that Frames
// gives, but outermost first. Within a frame, inner scopes come last.
func (o *Object) Variables(address uint64) (frames [][]Variable) {
	defer func() { _ = recover() }() // debug/dwarf is not hardened against corrupt input
	o.dwarfMu.Lock()
	defer o.dwarfMu.Unlock()
	data, err := o.readDWARF()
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
				frame, frames = len(frames), append(frames, o.dropped(data, unit, e))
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

// readDWARF reads it only once. The caller holds dwarfMu.
func (o *Object) readDWARF() (*dwarf.Data, error) {
	if o.dwarf == nil && o.dwarfErr == nil {
		o.dwarf, o.dwarfErr = o.file.DWARF()
	}
	return o.dwarf, o.dwarfErr
}

// dropped lists the variables of an inlined function that one call of it has no trace of.
func (o *Object) dropped(data *dwarf.Data, unit, call *dwarf.Entry) (all []Variable) {
	function := referred(data, call, dwarf.AttrAbstractOrigin)
	if function == nil || call.Tag != dwarf.TagInlinedSubroutine {
		return nil
	}
	kept := childrenOf(data, call)
	for _, e := range childrenOf(data, function) {
		if e.Tag != dwarf.TagVariable && e.Tag != dwarf.TagFormalParameter ||
			slices.ContainsFunc(kept, func(k *dwarf.Entry) bool { return k.Val(dwarf.AttrAbstractOrigin) == e.Offset }) {
			continue
		}
		if v := o.variable(data, unit, e, 0); v.Type != nil {
			all = append(all, v)
		}
	}
	return all
}

func (o *Object) variable(data *dwarf.Data, unit, e *dwarf.Entry, address uint64) Variable {
	v := Variable{Parameter: e.Tag == dwarf.TagFormalParameter, Entry: e.Offset}
	switch location := e.AttrField(dwarf.AttrLocation); {
	case location == nil:
	case location.Class == dwarf.ClassExprLoc:
		v.Location = location.Val.([]byte)
	case location.Class == dwarf.ClassLocList:
		v.Location = o.listedLocation(unit, location.Val.(uint64), address)
	}
	if len(v.Location) > 0 && v.Location[0] == opAddressIndex {
		index, size := binary.Uvarint(v.Location[1:])
		if v.inLDS = bytes.HasPrefix(v.Location[1+size:], throughLDS); !v.inLDS {
			v.Address = binary.LittleEndian.Uint64(o.unitSection(unit, ".debug_addr", dwarf.AttrAddrBase)[8*index:])
		}
		v.Location = nil
	}
	e = cmp.Or(referred(data, e, dwarf.AttrAbstractOrigin), e)
	v.Name, _ = e.Val(dwarf.AttrName).(string)
	v.Offset, _ = e.Val(dwarf.AttrDataMemberLoc).(int64)
	line, _ := e.Val(dwarf.AttrDeclLine).(int64)
	v.Line = int(line)
	t := referred(data, e, dwarf.AttrType)
	if v.Reference = t != nil && (t.Tag == dwarf.TagReferenceType || t.Tag == dwarf.TagRvalueReferenceType); v.Reference {
		t = referred(data, t, dwarf.AttrType)
	}
	if t == nil {
		return v
	}
	if v.Type, _ = data.Type(t.Offset); v.Name == "this" && v.Parameter {
		for _, member := range childrenOf(data, classOf(data, t)) {
			if member.Tag != dwarf.TagMember || member.Val(dwarf.AttrDataMemberLoc) == nil {
				continue
			}
			if m := o.variable(data, unit, member, address); m.Type != nil {
				v.Members = append(v.Members, m)
			}
		}
	}
	return v
}

const opAddressIndex = 0xa1

// throughLDS is what follows an address that is in LDS.
var throughLDS = []byte{0x32, 0x16, 0x18}

// referred is the entry that an attribute names, or nil.
func referred(data *dwarf.Data, e *dwarf.Entry, attr dwarf.Attr) *dwarf.Entry {
	at, ok := e.Val(attr).(dwarf.Offset)
	if !ok {
		return nil
	}
	r := data.Reader()
	r.Seek(at)
	e, _ = r.Next()
	return e
}

// classOf follows the type of `this` through its pointer and its qualifiers.
func classOf(data *dwarf.Data, t *dwarf.Entry) *dwarf.Entry {
	for range 4 {
		t = cmp.Or(referred(data, t, dwarf.AttrType), t)
	}
	return t
}

func childrenOf(data *dwarf.Data, parent *dwarf.Entry) (all []*dwarf.Entry) {
	r := data.Reader()
	r.Seek(parent.Offset)
	for e, _ := r.Next(); e != nil && parent.Children; r.SkipChildren() {
		if e, _ = r.Next(); e == nil || e.Tag == 0 {
			break
		}
		all = append(all, e)
	}
	return all
}

// unitSection is a section, from where a unit's part of it starts.
func (o *Object) unitSection(unit *dwarf.Entry, name string, base dwarf.Attr) []byte {
	data, _ := o.file.Section(name).Data()
	return data[unit.Val(base).(int64):]
}

// The kinds of entry in a location list of DWARF 5 that LLVM writes.
const (
	listBaseIndex   = 1
	listIndexLength = 3
	listOffsetPair  = 4
)

// listedLocation finds the expression for an address in a unit's nth location list.
func (o *Object) listedLocation(unit *dwarf.Entry, n, address uint64) []byte {
	lists, addresses := o.unitSection(unit, ".debug_loclists", dwarf.AttrLoclistsBase), o.unitSection(unit, ".debug_addr", dwarf.AttrAddrBase)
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
