package asm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// maxSize bounds the sections together.
const maxSize = 256 << 20

// sectionKind says where a section of the source goes in the file.
type sectionKind int

const (
	constants sectionKind = iota // in .rodata
	code                         // in .text
	variables                    // in .data
	zeros                        // in .bss
	debugging                    // in a section of its own, which is not loaded
	dropped                      // nowhere: remarks, and notes for a linker
)

type section struct {
	name    string
	kind    sectionKind
	align   int
	address int64 // as the last pass left it
	data    []byte
}

// relocation is a place that holds an address, to which the loader must add the code object's base.
type relocation struct{ at, to int64 }

func (a *assembler) section(name string, kind sectionKind) *section {
	if a.byName[name] == nil {
		a.byName[name] = &section{name: name, kind: kind, align: 1}
		a.sections = append(a.sections, a.byName[name])
	}
	return a.byName[name]
}

// enter is the directive .section. A section's kind follows from its flags, or else from its name.
func (a *assembler) enter(args []string) error {
	name, flags := strings.Trim(args[0], `"`), ""
	if len(args) > 1 && strings.HasPrefix(args[1], `"`) {
		flags = args[1]
	}
	named := func(stem string) bool { return name == stem || strings.HasPrefix(name, stem+".") }
	kind := dropped
	switch {
	case named(".text"), strings.Contains(flags, "x"):
		kind = code
	case named(".bss"), slices.Contains(args, "@nobits"):
		kind = zeros
	case named(".data"), strings.Contains(flags, "w"):
		kind = variables
	case named(".rodata"), strings.Contains(flags, "a"):
		kind = constants
	case strings.HasPrefix(name, ".debug_"):
		kind = debugging
	case flags == "" && !named(".AMDGPU"):
		return fmt.Errorf(`there is no section %s; use .text, .rodata, .data or .bss, or give its flags, as in "a"`, name)
	}
	a.current = a.section(name, kind)
	return nil
}

func (a *assembler) hasCode() bool {
	return slices.ContainsFunc(a.sections, func(s *section) bool { return s.kind == code && len(s.data) > 0 })
}

// emit adds bytes to the current section.
func (a *assembler) emit(data ...byte) {
	a.current.data, a.size = append(a.current.data, data...), a.size+len(data)
}

func (a *assembler) emitNumber(n int64, size int) {
	a.emit(binary.LittleEndian.AppendUint64(nil, uint64(n))[:size]...)
}

// emitValue adds an integer or an address.
func (a *assembler) emitValue(v value, size int) error {
	at, loaded := a.here().n, a.current.kind < debugging
	a.emitNumber(v.n, size)
	switch {
	case a.current.kind == zeros && v != value{}:
		return fmt.Errorf("%s holds only zeros; put this in .data", a.current.name)
	case loaded && v.labels == 1 && size == 8:
		a.relocations = append(a.relocations, relocation{at, v.n})
	case loaded && v.labels != 0:
		return errors.New("an address needs a .quad, as it is known only when the code is loaded")
	case size < 8 && (v.n >= 1<<(8*size) || v.n < -1<<(8*size-1)):
		return fmt.Errorf("%d does not fit in %d bits", v.n, 8*size)
	}
	return nil
}

// fill adds so many copies of a number.
func (a *assembler) fill(count, size, n int64) error {
	if count < 0 || size < 0 || size > 8 || count > maxSize || count*size > maxSize {
		return fmt.Errorf("%d times %d bytes is out of range", count, size)
	}
	a.emit(slices.Repeat(binary.LittleEndian.AppendUint64(nil, uint64(n))[:size], int(count))...)
	return nil
}

const sNop = 0xbf800000

// align pads to a multiple of n bytes: with zeros up to a whole word, and then with a word.
func (a *assembler) align(n int, word uint32) {
	s := a.current
	for s.align = max(s.align, n); len(s.data)%n != 0; {
		if len(s.data)%4 == 0 {
			a.emitNumber(int64(word), 4)
		} else {
			a.emit(0)
		}
	}
}

var integerSizes = map[string]int{
	".byte": 1, ".short": 2, ".2byte": 2, ".long": 4, ".int": 4, ".4byte": 4, ".quad": 8, ".8byte": 8,
}

// datum adds one item of a directive that lists data.
func (a *assembler) datum(directive, text string) error {
	switch directive {
	case ".ascii", ".asciz", ".string":
		s, err := unquote(text)
		if a.emit([]byte(s)...); directive != ".ascii" {
			a.emit(0)
		}
		return err
	case ".float", ".double":
		x, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("%q is not a number", text)
		} else if directive == ".float" {
			return a.emitValue(value{n: int64(math.Float32bits(float32(x)))}, 4)
		}
		return a.emitValue(value{n: int64(math.Float64bits(x))}, 8)
	}
	v, err := a.expression(text)
	switch {
	case err != nil:
		return err
	case directive == ".uleb128":
		a.emit(binary.AppendUvarint(nil, uint64(v.n))...)
	case directive == ".sleb128":
		a.emit(appendSigned(nil, v.n)...)
	default:
		return a.emitValue(v, integerSizes[directive])
	}
	return nil
}

// appendSigned appends DWARF's signed LEB128, which is not Go's varint.
func appendSigned(b []byte, n int64) []byte {
	for ; n >= 64 || n < -64; n >>= 7 {
		b = append(b, byte(n)|0x80)
	}
	return append(b, byte(n)&0x7f)
}

// unquote reads a string. Its escapes are Go's, which has all that LLVM writes.
func unquote(text string) (string, error) {
	s, err := strconv.Unquote(text)
	if err != nil || text[0] != '"' {
		return "", fmt.Errorf("%.40s is not a string; write it between double quotes, with three digits in an octal escape", text)
	}
	return s, nil
}
