package codeobject

import (
	"bytes"
	"debug/dwarf"
	"encoding/binary"
)

// Local is a variable that is wholly in its function's frame, at its Offset.
type Local struct {
	Variable
	Ranges [][2]uint64 // the code in which it is in scope
}

// LocalsOf lists those of a function, and of the calls that are inlined in it.
func (o *Object) LocalsOf(function Symbol) (all []Local) {
	defer func() { _ = recover() }() // debug/dwarf is not hardened against corrupt input
	o.dwarfMu.Lock()
	defer o.dwarfMu.Unlock()
	data, err := o.readDWARF()
	if err != nil {
		return nil
	}
	eachOutsideFunctions(data, func(unit, top *dwarf.Entry, _ string) {
		if low, _ := top.Val(dwarf.AttrLowpc).(uint64); top.Tag != dwarf.TagSubprogram || low != function.Address || !top.Children {
			return
		}
		r := data.Reader()
		r.Seek(top.Offset)
		var open []*dwarf.Entry
		for e, _ := r.Next(); e != nil; e, _ = r.Next() {
			if offset, ok := inFrame(e); ok {
				if v := o.variable(data, unit, e, 0); v.Type != nil && !v.Reference {
					ranges, _ := data.Ranges(open[len(open)-1])
					v.Offset = offset
					all = append(all, Local{v, ranges})
				}
			}
			if e.Children {
				open = append(open, e)
			} else if e.Tag == 0 {
				if open = open[:len(open)-1]; len(open) == 0 {
					return
				}
			}
		}
	})
	return all
}

// OpFromFrame is DWARF's operation for an offset from the frame pointer.
const OpFromFrame = 0x91

func inFrame(e *dwarf.Entry) (offset int64, ok bool) {
	location, _ := e.Val(dwarf.AttrLocation).([]byte)
	if len(location) < 2 || location[0] != OpFromFrame {
		return 0, false
	}
	x, size := binary.Uvarint(location[1:]) // stacks grow upwards, so it is not negative
	rest := location[1+max(size, 0):]
	return int64(x), size > 0 && (len(rest) == 0 || len(rest) == len(throughLDS) && bytes.HasSuffix(rest, throughLDS[1:]))
}
