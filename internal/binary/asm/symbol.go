package asm

import (
	"fmt"
	"strings"
)

// value is the result of an expression: a number, or an address.
type value struct {
	n int64
	// in is the section of an address, and labels how many more have been added to make it than subtracted.
	in     *section
	labels int
}

type symbol struct {
	name             string
	section          *section // nil for a constant
	offset           int64    // from the start of the section
	size             int64
	global, function bool
	isLabel          bool
	pass             int // in which it was last defined
}

func (s *symbol) value() value {
	if s.section == nil {
		return value{n: s.offset}
	}
	return value{s.section.address + s.offset, s.section, 1}
}

func (a *assembler) symbol(name string) *symbol {
	name = strings.Trim(name, `"`)
	s := a.symbols[name]
	if s == nil {
		s = &symbol{name: name}
		a.symbols[name], a.order = s, append(a.order, s)
	}
	return s
}

func (a *assembler) define(name string, v value, isLabel bool) error {
	s := a.symbol(name)
	if s.pass == a.pass && (isLabel || s.isLabel) {
		return fmt.Errorf("%s is defined twice", name)
	}
	if s.section, s.offset, s.isLabel, s.pass = nil, v.n, isLabel, a.pass; v.labels == 1 {
		s.section, s.offset = v.in, v.n-v.in.address
	}
	return nil
}

func (a *assembler) label(name string) error { return a.define(name, a.here(), true) }

func (a *assembler) set(name, expression string) error {
	v, err := a.expression(expression)
	if err != nil {
		return err
	}
	return a.define(name, v, false)
}

// lookup gives a symbol's value, or a section's start. In the first pass one that is not yet defined is zero.
func (a *assembler) lookup(name string) (value, error) {
	a.usedSymbols = true
	switch s := a.symbols[strings.Trim(name, `"`)]; {
	case name == ".":
		return a.here(), nil
	case s != nil && s.pass > 0:
		return s.value(), nil
	case a.byName[name] != nil:
		return value{a.byName[name].address, a.byName[name], 1}, nil
	case a.pass == 1:
		return value{}, nil
	}
	return value{}, fmt.Errorf("%s is not defined", name)
}

func (a *assembler) here() value {
	return value{a.current.address + int64(len(a.current.data)), a.current, 1}
}

// addresses gives all that one pass leaves to the next: the value of each symbol, and where each section is.
func (a *assembler) addresses() map[string]int64 {
	all := make(map[string]int64, len(a.order))
	for _, s := range a.order {
		if s.pass > 0 {
			all[s.name] = s.value().n
		}
	}
	for _, s := range a.sections {
		all["\n"+s.name] = s.address
	}
	return all
}
