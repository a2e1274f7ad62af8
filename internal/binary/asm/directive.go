package asm

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

func (a *assembler) directive(name, rest string) error {
	args := splitList(rest)
	switch name {
	case ".section":
		return a.enter(args)
	case ".text", ".rodata", ".data", ".bss":
		return a.enter([]string{name})
	case ".globl", ".global", ".weak":
		a.symbol(args[0]).global = true
	case ".type":
		a.symbol(args[0]).function = args[len(args)-1] == "@function"
	case ".protected", ".hidden", ".internal", ".local", ".ident", ".addrsig", ".addrsig_sym": // these matter only to a linker
	case ".set", ".equ", ".size":
		if len(args) != 2 || args[0] == "" {
			return fmt.Errorf("write %s NAME, VALUE", name)
		} else if name != ".size" {
			return a.set(args[0], args[1])
		}
		size, err := a.evaluate(args[1])
		a.symbol(args[0]).size = size
		return err
	case ".comm", ".lcomm":
		return a.common(args[0], args[1:])
	case ".p2align", ".p2alignl", ".zero", ".space", ".fill":
		return a.pad(name, args)
	case ".byte", ".short", ".2byte", ".long", ".int", ".4byte", ".quad", ".8byte", ".float", ".double", ".uleb128", ".sleb128", ".ascii", ".asciz", ".string":
		for _, arg := range args {
			if err := a.datum(name, arg); err != nil {
				return err
			}
		}
	case ".file":
		return a.table.file(rest)
	case ".loc":
		return a.table.locate(rest)
	case ".amdgcn_target":
		return a.setTarget(strings.Trim(rest, `"`))
	case ".amdhsa_code_object_version":
		if a.version, _ = strconv.Atoi(rest); a.version < 4 || a.version > 6 {
			return fmt.Errorf("cannot write code object version %s; give 4, 5 or 6", rest)
		}
	case ".amdhsa_kernel":
		return a.kernel(rest)
	case ".amdgpu_metadata":
		return a.readMetadata()
	default:
		if !strings.HasPrefix(name, ".cfi_") { // nothing here unwinds a stack
			return fmt.Errorf("there is no directive %s; docs/commands.md lists them", name)
		}
	}
	return nil
}

func (a *assembler) setTarget(triple string) error {
	_, id, _ := strings.Cut(triple, "--")
	target, features := isa.SplitID(id)
	if target != a.name || a.features != "" && features != a.features {
		return fmt.Errorf("the source is for %q, not %s; change one or the other", id, a.name+a.features)
	}
	a.features = features
	return isa.CheckFeatures(a.target.Arch, features)
}

// numbers evaluates a directive's arguments. Those that are left out keep the values given.
func (a *assembler) numbers(args []string, values ...int64) (_ []int64, err error) {
	if len(args) == 0 || len(args) > len(values) {
		return nil, fmt.Errorf("it takes from 1 to %d numbers", len(values))
	}
	for i, arg := range args {
		if values[i], err = a.evaluate(arg); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (a *assembler) pad(directive string, args []string) error {
	defaults := []int64{0, 0}
	if directive == ".fill" {
		defaults = []int64{0, 1, 0}
	}
	n, err := a.numbers(args, defaults...)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", directive, err)
	case directive == ".fill":
		return a.fill(n[0], n[1], n[2])
	case !strings.HasPrefix(directive, ".p2align"):
		return a.fill(n[0], 1, n[1])
	case n[0] < 0 || n[0] > 16:
		return fmt.Errorf("%s %d is out of range", directive, n[0])
	case directive == ".p2alignl":
		a.align(1<<n[0], uint32(n[1]))
	case len(args) == 1 && a.current.kind == code:
		a.align(1<<n[0], sNop)
	default:
		a.align(1<<n[0], uint32(uint8(n[1]))*0x01010101)
	}
	return nil
}

// common defines a variable that starts at zero, from its size and alignment.
func (a *assembler) common(name string, args []string) error {
	n, err := a.numbers(args, 0, 1)
	if err != nil {
		return err
	}
	if n[1] > 1<<16 || bits.OnesCount64(uint64(n[1])) != 1 {
		return fmt.Errorf("an alignment of %d is not a power of two up to 65536", n[1])
	}
	defer func(s *section) { a.current = s }(a.current)
	a.current = a.section(".bss", zeros)
	a.align(int(n[1]), 0)
	a.symbol(name).size = n[0]
	if err := a.label(name); err != nil {
		return err
	}
	return a.fill(n[0], 1, 0)
}
