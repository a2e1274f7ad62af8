package codeobject

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// This file lays out the ELF file of an edit, with its tables of symbols.

// section is one of the new file's.
type section struct {
	elf.Section64
	name  string
	index int
	data  []byte
	stays bool // its contents are in one of the old segments
}

// segment is one that the new file loads.
type segment struct {
	address, size, offset uint64
	flags                 elf.ProgFlag
	data                  []byte
	first                 bool // it begins with the file's header
}

const symbolSize = 24

func pack(v any) []byte {
	data, _ := binary.Append(nil, le, v) // all are of fixed size
	return data
}

// HashTable is an ELF one for so many symbols, the null one included. It has one bucket, whose chain runs down through them all.
func HashTable(count uint32) []byte {
	words := []uint32{1, count, count - 1, 0}
	for i := range count - 1 {
		words = append(words, i)
	}
	return pack(words)
}

// moved gives a symbol as the new file has it, unless it has gone.
func (e *editor) moved(s elf.Symbol) (elf.Symbol, bool) {
	if s.Section == elf.SHN_UNDEF || s.Section >= elf.SHN_LORESERVE {
		return s, true
	}
	in := e.became[s.Section]
	if in == nil || e.dropped[s.Name] {
		return s, false
	}
	if s.Section = elf.SectionIndex(in.index); in.stays {
		return s, true
	}
	low, high, ok := e.Move(s.Value, s.Value+s.Size)
	s.Value, s.Size = low, high-low
	return s, ok
}

// table adds a table of symbols and that of their names. It gives the new index of each symbol, which is zero if that has gone.
func (e *editor) table(name, names string, kind elf.SectionType, flags elf.SectionFlag, old []elf.Symbol) (symbols, strings *section, index []uint32) {
	symbols, strings = e.add(name, kind, flags, 8, make([]byte, symbolSize)), e.add(names, elf.SHT_STRTAB, flags, 1, []byte{0})
	symbols.Link, symbols.Info, symbols.Entsize = uint32(strings.index), 1, symbolSize
	add := func(s elf.Symbol) uint32 {
		symbols.data = append(symbols.data, pack(elf.Sym64{Name: uint32(len(strings.data)), Info: s.Info, Other: s.Other, Shndx: uint16(s.Section), Value: s.Value, Size: s.Size})...)
		strings.data = append(append(strings.data, s.Name...), 0)
		count := uint32(len(symbols.data) / symbolSize)
		if elf.ST_BIND(s.Info) == elf.STB_LOCAL {
			symbols.Info = count
		}
		return count - 1
	}
	index = make([]uint32, len(old)+1)
	for i, s := range old {
		if s, stays := e.moved(s); stays {
			index[i+1] = add(s)
		}
	}
	if v := e.variable; v != nil {
		add(elf.Symbol{Name: e.Variable.Name, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT), Other: byte(elf.STV_PROTECTED), Section: elf.SectionIndex(v.index), Value: v.Addr, Size: v.Size})
	}
	return symbols, strings, index
}

// writeSymbols makes both tables, gives the new loaded sections their addresses, and mends what refers to those.
func (e *editor) writeSymbols() error {
	dynamic, err := e.file.DynamicSymbols()
	if err != nil {
		return fmt.Errorf("the dynamic symbol table is corrupt: %w", err)
	}
	symbols, strings, index := e.table(".dynsym", ".dynstr", elf.SHT_DYNSYM, elf.SHF_ALLOC, dynamic)
	hash := e.add(".hash", elf.SHT_HASH, elf.SHF_ALLOC, 4, HashTable(uint32(len(symbols.data)/symbolSize)))
	hash.Link, hash.Entsize = uint32(symbols.index), 4
	if all, err := e.file.Symbols(); err == nil {
		e.table(".symtab", ".strtab", elf.SHT_SYMTAB, 0, all)
	}
	e.load()
	for _, s := range e.sections {
		switch elf.SectionType(s.Type) {
		case elf.SHT_RELA:
			s.Link = uint32(symbols.index)
		case elf.SHT_DYNAMIC:
			s.Link = uint32(strings.index)
			relink(e.loaded(s.Addr, s.Size), map[elf.DynTag]uint64{elf.DT_SYMTAB: symbols.Addr, elf.DT_STRTAB: strings.Addr, elf.DT_STRSZ: uint64(len(strings.data)), elf.DT_HASH: hash.Addr})
		}
	}
	return e.eachRelocation(func(address uint64, symbol uint32, target uint64, defined bool) error {
		rela := e.loaded(address, relaSize)
		if rela == nil {
			return errors.New("its relocations are outside the loaded segments")
		}
		if le.PutUint32(rela[12:], index[symbol]); !defined || !e.IsCode(target) {
			return nil
		}
		moved, _, _ := e.Move(target, target)
		if n := index[symbol]; n != 0 {
			moved -= le.Uint64(symbols.data[n*symbolSize+8:])
		}
		le.PutUint64(rela[16:], moved)
		return nil
	})
}

// relink gives the entries of a dynamic section new values. Those that name a string or another hash table go.
func relink(dynamic []byte, values map[elf.DynTag]uint64) {
	var kept []byte
	seen := map[elf.DynTag]bool{elf.DT_SONAME: true, elf.DT_NEEDED: true, elf.DT_RUNPATH: true, elf.DT_RPATH: true}
	for entry := range slices.Chunk(dynamic[:len(dynamic)&^15], 16) {
		tag, value := elf.DynTag(le.Uint64(entry)), le.Uint64(entry[8:])
		if tag == elf.DT_GNU_HASH {
			tag = elf.DT_HASH
		}
		if changed, ok := values[tag]; ok {
			value = changed
		}
		if !seen[tag] {
			seen[tag], kept = true, append(kept, pack(elf.Dyn64{Tag: int64(tag), Val: value})...)
		}
	}
	clear(dynamic[copy(dynamic, kept):])
}

// load makes the segments of the new sections.
func (e *editor) load() {
	if v := e.variable; v != nil {
		e.loads = append(e.loads, &segment{address: v.Addr, size: v.Size, flags: elf.PF_R | elf.PF_W})
	}
	text := &segment{address: e.TextAddress, size: uint64(len(e.Edit.Text)), flags: elf.PF_R | elf.PF_X, data: e.Edit.Text}
	tables := &segment{address: alignUp(text.address+text.size, pageSize), flags: elf.PF_R}
	for _, s := range e.sections[1:] {
		if s.Flags&uint64(elf.SHF_ALLOC) != 0 && !s.stays && s != e.variable {
			tables.data = pad(tables.data, s.Addralign)
			s.Addr, tables.data = tables.address+uint64(len(tables.data)), append(tables.data, s.data...)
		}
	}
	tables.size = uint64(len(tables.data))
	e.loads = append(e.loads, text, tables)
}

func (e *editor) write() []byte {
	file := make([]byte, elfHeaderSize)
	var programs []elf.Prog64
	for i, s := range e.loads {
		if i == 0 && s.first && len(s.data) >= elfHeaderSize {
			file = nil
		}
		file = append(file, make([]byte, (s.address-uint64(len(file)))%pageSize)...)
		s.offset, file = uint64(len(file)), append(file, s.data...)
		programs = append(programs, elf.Prog64{
			Type: uint32(elf.PT_LOAD), Flags: uint32(s.flags), Off: s.offset, Vaddr: s.address, Paddr: s.address, Filesz: uint64(len(s.data)), Memsz: s.size, Align: pageSize,
		})
	}
	names := e.add(".shstrtab", elf.SHT_STRTAB, 0, 1, []byte{0})
	for _, s := range e.sections {
		s.Name, names.data = uint32(len(names.data)), append(append(names.data, s.name...), 0)
	}
	headers := []elf.Section64{{}}
	for _, s := range e.sections {
		if s.data != nil {
			s.Size = uint64(len(s.data))
		}
		if s.Flags&uint64(elf.SHF_ALLOC) == 0 {
			file = pad(file, s.Addralign)
			s.Off, file = uint64(len(file)), append(file, s.data...)
		} else {
			s.Off = e.offsetOf(s.Addr)
		}
		if kind, ok := map[elf.SectionType]elf.ProgType{elf.SHT_NOTE: elf.PT_NOTE, elf.SHT_DYNAMIC: elf.PT_DYNAMIC}[elf.SectionType(s.Type)]; ok {
			programs = append(programs, elf.Prog64{Type: uint32(kind), Flags: uint32(elf.PF_R), Off: s.Off, Vaddr: s.Addr, Paddr: s.Addr, Filesz: s.Size, Memsz: s.Size, Align: s.Addralign})
		}
		headers = append(headers, s.Section64)
	}
	file = pad(file, 8)
	copy(file, pack(elf.Header64{
		Ident: [16]byte(e.Data), Type: uint16(elf.ET_DYN), Machine: uint16(elf.EM_AMDGPU), Version: 1, Flags: Flags(e.Edit.Target, e.Edit.Features, e.Version), Ehsize: elfHeaderSize,
		Phoff: uint64(len(file)), Phentsize: programHeaderSize, Phnum: uint16(len(programs)),
		Shoff: uint64(len(file) + programHeaderSize*len(programs)), Shentsize: sectionHeaderSize, Shnum: uint16(len(headers)), Shstrndx: uint16(names.index),
	}))
	return slices.Concat(file, pack(programs), pack(headers))
}

func (e *editor) offsetOf(address uint64) uint64 {
	for _, s := range slices.Backward(e.loads) {
		if address >= s.address {
			return s.offset + min(address-s.address, uint64(len(s.data)))
		}
	}
	return 0
}
