// Package codeobject reads the files that hold GPU code: ELF code objects of
// versions 3 to 6, the offload bundles that carry them, and the executables and
// libraries that carry those. Input is not trusted: an error names the field
// that is wrong.
package codeobject

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ianlancetaylor/demangle"
)

var le = binary.LittleEndian

const (
	elfHeaderSize     = 64
	programHeaderSize = 56
	sectionHeaderSize = 64
	osABIAMDHSA       = 64
	maxInflation      = 1000
	maxNameBits       = 20 // substitutions can double a name's length with each few bytes
)

// Object is one code object. Addresses are those of the file, as if it were loaded at zero.
type Object struct {
	Data    []byte
	Version int    // of the code object format
	Target  string // such as gfx90a or gfx11-generic
	// Features is the rest of the target ID, such as ":sramecc+:xnack-".
	Features string
	Kernels  []*Kernel
	Symbols  []Symbol // by address
	Segments []Segment
	Printf   []string // OpenCL's format strings

	file  *elf.File
	debug func() *Lines
	// dwarfMu guards the next two, since a dwarf.Data remembers the types that it has read.
	dwarfMu  sync.Mutex
	dwarf    *dwarf.Data
	dwarfErr error
}

// Symbol is a function or a variable that the object defines.
type Symbol struct {
	Name          string
	Address, Size uint64
	Function      bool
}

// Segment is a part of the file that is loaded. Size may exceed len(Data); the rest is zero.
type Segment struct {
	Address, Size     uint64
	Data              []byte
	Write, Executable bool
}

// Is reports whether data begins as a code object does.
func Is(data []byte) bool {
	return len(data) >= 20 && bytes.HasPrefix(data, []byte(elf.ELFMAG)) && elf.Machine(le.Uint16(data[18:])) == elf.EM_AMDGPU
}

// Demangle gives a C++ symbol as the source has it, and any other name unchanged.
func Demangle(name string) string { return demangle.Filter(name, demangle.MaxLength(maxNameBits)) }

// Parse reads a code object. The result keeps data.
func Parse(data []byte) (*Object, error) {
	if _, err := extent(data); err != nil {
		return nil, err
	}
	o := &Object{Data: data, Version: int(data[elf.EI_ABIVERSION]) + 2}
	if abi := data[elf.EI_OSABI]; abi != osABIAMDHSA {
		return nil, fmt.Errorf("EI_OSABI is %d, not that of HSA; build for amdgcn-amd-amdhsa", abi)
	}
	if o.Version < 3 || o.Version > 6 {
		return nil, fmt.Errorf("EI_ABIVERSION says code object version %d; softwave reads 3 to 6, so build with -mcode-object-version=5", o.Version)
	}
	o.Target, o.Features = targetOf(data)
	var err error
	if o.file, err = elf.NewFile(bytes.NewReader(data)); err != nil {
		return nil, fmt.Errorf("the ELF headers are corrupt: %w", err)
	}
	for _, p := range o.file.Progs {
		if p.Type != elf.PT_LOAD {
			continue
		}
		if p.Filesz > p.Memsz || p.Vaddr+p.Memsz < p.Vaddr {
			return nil, fmt.Errorf("p_memsz (%d) of the segment at %#x is impossible", p.Memsz, p.Vaddr)
		}
		o.Segments = append(o.Segments, Segment{p.Vaddr, p.Memsz, data[p.Off:][:p.Filesz], p.Flags&elf.PF_W != 0, p.Flags&elf.PF_X != 0})
	}
	if err := o.readSymbols(); err != nil {
		return nil, err
	}
	if err := o.readKernels(); err != nil {
		return nil, err
	}
	o.debug = sync.OnceValue(func() *Lines { return ReadLines(o.file) })
	return o, nil
}

// extent checks that all that the ELF headers point to lies in data, and gives the size of the file.
func extent(data []byte) (size uint64, err error) {
	switch {
	case !bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return 0, errors.New("not a code object: it does not begin with the ELF magic number")
	case len(data) < elfHeaderSize:
		return 0, fmt.Errorf("the ELF header is truncated: %d bytes of %d", len(data), elfHeaderSize)
	case !Is(data):
		return 0, fmt.Errorf("not a code object: e_machine is %v", elf.Machine(le.Uint16(data[18:])))
	case elf.Class(data[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(data[elf.EI_DATA]) != elf.ELFDATA2LSB:
		return 0, errors.New("EI_CLASS and EI_DATA must say 64-bit and little-endian")
	}
	size = elfHeaderSize
	part := func(field string, offset, length uint64) []byte {
		if err == nil && !within(offset, length, len(data)) {
			err = fmt.Errorf("%s points to %d bytes at offset %d, but the file has only %d: it is truncated or corrupt", field, length, offset, len(data))
		}
		if err != nil {
			return nil
		}
		size = max(size, offset+length)
		return data[offset:][:length]
	}
	programs, sections := uint64(le.Uint16(data[56:])), uint64(le.Uint16(data[60:]))
	if programs > 0 && le.Uint16(data[54:]) != programHeaderSize || sections > 0 && le.Uint16(data[58:]) != sectionHeaderSize {
		return 0, errors.New("e_phentsize or e_shentsize is not that of 64-bit ELF")
	}
	for h := range slices.Chunk(part("e_phoff", le.Uint64(data[32:]), programs*programHeaderSize), programHeaderSize) {
		part("a segment's p_offset", le.Uint64(h[8:]), le.Uint64(h[32:]))
	}
	for h := range slices.Chunk(part("e_shoff", le.Uint64(data[40:]), sections*sectionHeaderSize), sectionHeaderSize) {
		if elf.SectionType(le.Uint32(h[4:])) != elf.SHT_NOBITS {
			section := part("a section's sh_offset", le.Uint64(h[24:]), le.Uint64(h[32:]))
			if elf.SectionFlag(le.Uint64(h[8:]))&elf.SHF_COMPRESSED != 0 && len(section) >= 16 && le.Uint64(section[8:]) > maxInflation*uint64(len(data)) {
				return 0, fmt.Errorf("ch_size of a compressed section is %d, over %d times the file's size: it is corrupt", le.Uint64(section[8:]), maxInflation)
			}
		}
	}
	return size, err
}

func within(offset, length uint64, size int) bool {
	return offset <= uint64(size) && length <= uint64(size)-offset
}

func (o *Object) readSymbols() error {
	symbols, err := o.file.Symbols()
	if errors.Is(err, elf.ErrNoSymbols) {
		symbols, err = o.file.DynamicSymbols()
	}
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return fmt.Errorf("the symbol table is corrupt: %w", err)
	}
	for _, s := range symbols {
		kind := elf.ST_TYPE(s.Info)
		if s.Section != elf.SHN_UNDEF && s.Section != elf.SHN_ABS && s.Name != "" && kind <= elf.STT_FUNC {
			o.Symbols = append(o.Symbols, Symbol{s.Name, s.Value, s.Size, kind == elf.STT_FUNC})
		}
	}
	slices.SortStableFunc(o.Symbols, func(a, b Symbol) int { return cmp.Compare(a.Address, b.Address) })
	return nil
}

// Symbol finds a symbol by name.
func (o *Object) Symbol(name string) (Symbol, bool) {
	for _, s := range o.Symbols {
		if s.Name == name {
			return s, true
		}
	}
	return Symbol{}, false
}

// FunctionAt finds the function that holds an address. One with no size reaches to the next.
func (o *Object) FunctionAt(address uint64) (Symbol, bool) {
	for _, s := range slices.Backward(o.Symbols) {
		if s.Function && s.Address <= address {
			return s, s.Size == 0 || address-s.Address < s.Size
		}
	}
	return Symbol{}, false
}

// BytesAt gives the file's bytes from an address to the end of its segment, or nil.
func (o *Object) BytesAt(address uint64) []byte {
	for _, s := range o.Segments {
		if address >= s.Address && address-s.Address < uint64(len(s.Data)) {
			return s.Data[address-s.Address:]
		}
	}
	return nil
}

// Text gives the .text section and its address.
func (o *Object) Text() (address uint64, code []byte) {
	if s := o.file.Section(".text"); s != nil && s.Type == elf.SHT_PROGBITS {
		return s.Addr, o.contents(s)
	}
	return 0, nil
}

func (o *Object) contents(s *elf.Section) []byte {
	if !within(s.Offset, s.FileSize, len(o.Data)) {
		return nil
	}
	return o.Data[s.Offset:][:s.FileSize]
}
