package codeobject

import (
	"debug/dwarf"
	"strings"
)

// eachOutsideFunctions visits the entries of every unit and namespace. The prefix is their namespaces, as in "a::b::".
func eachOutsideFunctions(data *dwarf.Data, visit func(unit, e *dwarf.Entry, prefix string)) {
	var unit *dwarf.Entry
	var open []string // for the unit and each namespace in it
	for r := data.Reader(); ; {
		e, err := r.Next()
		switch {
		case e == nil || err != nil || e.Tag == 0 && len(open) == 0:
			return
		case e.Tag == 0:
			open = open[:len(open)-1]
		case e.Tag == dwarf.TagCompileUnit && e.Children:
			unit, open = e, []string{""}
		case e.Tag == dwarf.TagNamespace && e.Children:
			name, _ := e.Val(dwarf.AttrName).(string)
			open = append(open, strings.TrimPrefix(name+"::", "::"))
		default:
			visit(unit, e, strings.Join(open, ""))
			r.SkipChildren()
		}
	}
}

// Globals lists the variables outside functions that are in global memory, such as __device__ ones. Their names have their namespaces.
func (o *Object) Globals() (all []Variable) {
	defer func() { _ = recover() }() // debug/dwarf is not hardened against corrupt input
	o.dwarfMu.Lock()
	defer o.dwarfMu.Unlock()
	data, err := o.readDWARF()
	if err != nil {
		return nil
	}
	eachOutsideFunctions(data, func(unit, e *dwarf.Entry, prefix string) {
		if e.Tag != dwarf.TagVariable {
			return
		}
		if v := o.variable(data, unit, e, 0); v.Type != nil && v.Address != 0 {
			v.Name = prefix + v.Name
			all = append(all, v)
		}
	})
	return all
}
