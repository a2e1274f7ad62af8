package asm

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
)

var dataSizes = map[string]int{".byte": 1, ".short": 2, ".long": 4, ".int": 4, ".quad": 8}

func (a *assembler) directive(name, rest string) error {
	args := strings.Split(rest, ",")
	for i := range args {
		args[i] = strings.TrimSpace(args[i])
	}
	switch name {
	case ".section":
		name = strings.Trim(args[0], `"`)
		if name != ".text" && name != ".rodata" {
			return fmt.Errorf("there is no section %s; use .text or .rodata", name)
		}
		return a.directive(name, "")
	case ".text":
		a.current = &a.text
	case ".rodata":
		a.current = &a.rodata
	case ".globl", ".global", ".weak":
		a.symbol(args[0]).global = true
	case ".type", ".protected", ".hidden", ".ident", ".file", ".addrsig": // the section decides the type
	case ".set", ".equ", ".size":
		if len(args) != 2 || args[0] == "" {
			return fmt.Errorf("write %s NAME, VALUE", name)
		}
		v, err := a.evaluate(args[1])
		if err != nil || name == ".size" {
			a.symbol(args[0]).size = v
			return err
		}
		return a.define(args[0], nil, v)
	case ".p2align", ".zero":
		return a.pad(name, args[0])
	case ".byte", ".short", ".long", ".int", ".quad", ".float", ".double":
		for _, arg := range args {
			if err := a.datum(name, arg); err != nil {
				return err
			}
		}
	case ".amdgcn_target":
		_, id, _ := strings.Cut(strings.Trim(rest, `"`), "--")
		target, features, _ := strings.Cut(id, ":")
		if a.features = features; target != a.name {
			return fmt.Errorf("the source is for %q, not %s; change one or the other", target, a.name)
		}
	case ".amdhsa_code_object_version":
		if a.version, _ = strconv.Atoi(rest); a.version < 4 || a.version > 6 {
			return fmt.Errorf("cannot write code object version %s; give 4, 5 or 6", rest)
		}
	case ".amdhsa_kernel":
		return a.kernel(rest)
	case ".amdgpu_metadata":
		return a.readMetadata()
	default:
		return fmt.Errorf("there is no directive %s; docs/commands.md lists them", name)
	}
	return nil
}

func (a *assembler) pad(directive, arg string) error {
	n, err := a.evaluate(arg)
	switch {
	case err != nil:
		return err
	case directive == ".p2align" && n >= 0 && n <= 12:
		a.align(1 << n)
	case directive == ".zero" && n >= 0 && n <= maxSectionSize:
		a.current.data = append(a.current.data, make([]byte, n)...)
	default:
		return fmt.Errorf("%s %d is out of range", directive, n)
	}
	return nil
}

// align pads data with zeros, and code with s_nop.
func (a *assembler) align(n int) {
	s := a.current
	for len(s.data)%n != 0 {
		if s == &a.text && len(s.data)%4 == 0 {
			s.data = binary.LittleEndian.AppendUint32(s.data, 0xbf800000)
		} else {
			s.data = append(s.data, 0)
		}
	}
}

func (a *assembler) datum(directive, arg string) error {
	var bits uint64
	size, integer := dataSizes[directive]
	if integer {
		v, err := a.evaluate(arg)
		if err != nil {
			return err
		}
		if size < 8 && (v >= 1<<(8*size) || v < -1<<(8*size-1)) {
			return fmt.Errorf("%s does not fit in a %s", arg, directive)
		}
		bits = uint64(v)
	} else {
		x, err := strconv.ParseFloat(arg, 64)
		if err != nil {
			return fmt.Errorf("%q is not a number", arg)
		}
		if size, bits = 8, math.Float64bits(x); directive == ".float" {
			size, bits = 4, uint64(math.Float32bits(float32(x)))
		}
	}
	a.current.data = append(a.current.data, binary.LittleEndian.AppendUint64(nil, bits)[:size]...)
	return nil
}
