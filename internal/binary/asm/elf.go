package asm

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// The sections that every file has, in order. Those of debug information follow.
const (
	secNote = iota + 1
	secDynsym
	secHash
	secStrings
	secRelocations
	secRodata
	secText
	secDynamic
	secData
	secBSS
	secSymtab
	secSymbolNames
)

// outputs gives the section of the file that holds each kind of the source's that is loaded.
var outputs = map[sectionKind]uint16{constants: secRodata, code: secText, variables: secData, zeros: secBSS}

const (
	pageSize     = 4096
	segmentCount = 5
	entrySize    = 24 // of a symbol, and of a relocation
)

func pack(values ...any) []byte {
	var b []byte
	for _, v := range values {
		b, _ = binary.Append(b, binary.LittleEndian, v) // all are of fixed size
	}
	return b
}

func padded(b []byte, n int) []byte { return append(b, make([]byte, -len(b)&(n-1))...) }

// elfFile is a file being written. A loaded section's address is its offset in the file.
type elfFile struct {
	data    []byte
	headers []elf.Section64
	names   []byte
}

// add appends a section, and gives its header, which can be changed until the next call.
func (f *elfFile) add(name string, kind elf.SectionType, flags elf.SectionFlag, align int, data []byte) *elf.Section64 {
	f.data = padded(f.data, align)
	h := elf.Section64{
		Name: uint32(len(f.names)), Type: uint32(kind), Flags: uint64(flags),
		Off: uint64(len(f.data)), Size: uint64(len(data)), Addralign: uint64(align),
	}
	if flags&elf.SHF_ALLOC != 0 {
		h.Addr = h.Off
	}
	if kind != elf.SHT_NOBITS {
		f.data = append(f.data, data...)
	}
	f.headers, f.names = append(f.headers, h), append(append(f.names, name...), 0)
	return &f.headers[len(f.headers)-1]
}

func (f *elfFile) addTable(name string, kind elf.SectionType, flags elf.SectionFlag, data []byte, link uint32, info int) {
	h := f.add(name, kind, flags, 8, data)
	h.Link, h.Info, h.Entsize = link, uint32(info), entrySize
}

// addJoined appends the source's sections of one kind as one, and gives them their addresses.
func (f *elfFile) addJoined(name string, kind elf.SectionType, flags elf.SectionFlag, align int, all []*section, of sectionKind) {
	var data []byte
	parts := slices.DeleteFunc(slices.Clone(all), func(s *section) bool { return s.kind != of })
	for _, s := range parts {
		data, align = padded(data, s.align), max(align, s.align)
		s.address, data = int64(len(data)), append(data, s.data...)
	}
	start := f.add(name, kind, elf.SHF_ALLOC|flags, align, data).Addr
	for _, s := range parts {
		s.address += int64(start)
	}
}

// link writes the shared object, and gives the sections their addresses. The file is right if those are as before.
func (a *assembler) link() []byte {
	f := elfFile{data: make([]byte, binary.Size(elf.Header64{})+segmentCount*binary.Size(elf.Prog64{})), headers: []elf.Section64{{}}, names: []byte{0}}
	var note, relocations []byte
	if a.metadata != nil {
		note = padded(slices.Concat(pack(uint32(7), uint32(len(a.metadata)), uint32(32)), []byte("AMDGPU\x00\x00"), a.metadata), 4)
	}
	const relative64 = 13
	for _, r := range a.relocations {
		relocations = append(relocations, pack(elf.Rela64{Off: uint64(r.at), Info: relative64, Addend: r.to})...)
	}
	locals, globals, stringTable := a.symbolTables()
	f.add(".note", elf.SHT_NOTE, elf.SHF_ALLOC, 4, note)
	f.addTable(".dynsym", elf.SHT_DYNSYM, elf.SHF_ALLOC, append(make([]byte, entrySize), globals...), secStrings, 1)
	f.add(".hash", elf.SHT_HASH, elf.SHF_ALLOC, 4, codeobject.HashTable(uint32(len(globals)/entrySize)+1)).Link = secDynsym
	f.add(".dynstr", elf.SHT_STRTAB, elf.SHF_ALLOC, 1, stringTable)
	f.addTable(".rela.dyn", elf.SHT_RELA, elf.SHF_ALLOC, relocations, secDynsym, 0)
	f.addJoined(".rodata", elf.SHT_PROGBITS, 0, pageSize, a.sections, constants)
	f.addJoined(".text", elf.SHT_PROGBITS, elf.SHF_EXECINSTR, pageSize, a.sections, code)
	f.data = padded(f.data, pageSize)
	h := f.headers
	f.add(".dynamic", elf.SHT_DYNAMIC, elf.SHF_ALLOC|elf.SHF_WRITE, 8, pack([]elf.Dyn64{
		{Tag: int64(elf.DT_SYMTAB), Val: h[secDynsym].Addr}, {Tag: int64(elf.DT_SYMENT), Val: entrySize},
		{Tag: int64(elf.DT_STRTAB), Val: h[secStrings].Addr}, {Tag: int64(elf.DT_STRSZ), Val: h[secStrings].Size},
		{Tag: int64(elf.DT_RELA), Val: h[secRelocations].Addr}, {Tag: int64(elf.DT_RELASZ), Val: h[secRelocations].Size},
		{Tag: int64(elf.DT_RELAENT), Val: entrySize}, {Tag: int64(elf.DT_HASH), Val: h[secHash].Addr}, {},
	})).Link = secStrings
	f.addJoined(".data", elf.SHT_PROGBITS, elf.SHF_WRITE, 16, a.sections, variables)
	f.addJoined(".bss", elf.SHT_NOBITS, elf.SHF_WRITE, 16, a.sections, zeros)
	f.addTable(".symtab", elf.SHT_SYMTAB, 0, slices.Concat(make([]byte, entrySize), locals, globals), secSymbolNames, len(locals)/entrySize+1)
	f.add(".strtab", elf.SHT_STRTAB, 0, 1, stringTable)
	for _, s := range a.sections {
		if s.kind == debugging {
			f.add(s.name, elf.SHT_PROGBITS, 0, 1, s.data)
		}
	}
	f.add(".shstrtab", elf.SHT_STRTAB, 0, 1, append(slices.Clone(f.names), ".shstrtab\x00"...))
	f.data = padded(f.data, 8)
	copy(f.data, pack(a.header(uint64(len(f.data)), len(f.headers)), f.segments()))
	return append(f.data, pack(f.headers)...)
}

func (f *elfFile) segments() [segmentCount]elf.Prog64 {
	h := f.headers
	segment := func(kind elf.ProgType, flags elf.ProgFlag, first, last int, align uint64) elf.Prog64 {
		start := h[first].Off
		size := h[last].Off + h[last].Size - start
		p := elf.Prog64{Type: uint32(kind), Flags: uint32(flags), Off: start, Vaddr: start, Paddr: start, Filesz: size, Memsz: size, Align: align}
		if last == secBSS {
			p.Filesz -= h[last].Size
		}
		return p
	}
	return [...]elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R, 0, secRodata, pageSize),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, secText, secText, pageSize),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_W, secDynamic, secBSS, pageSize),
		segment(elf.PT_DYNAMIC, elf.PF_R|elf.PF_W, secDynamic, secDynamic, 8),
		segment(elf.PT_NOTE, elf.PF_R, secNote, secNote, 4),
	}
}

// symbolTables lists the labels of what is loaded, but for those named .L, which are private to the file.
func (a *assembler) symbolTables() (locals, globals, names []byte) {
	names = []byte{0}
	for _, s := range a.order {
		if s.section == nil || s.section.kind >= debugging || strings.HasPrefix(s.name, ".L") {
			continue
		}
		kind, binding, table := elf.STT_OBJECT, elf.STB_LOCAL, &locals
		if s.global {
			binding, table = elf.STB_GLOBAL, &globals
		}
		if s.section.kind == code {
			if kind = elf.STT_NOTYPE; s.function || s.global || s.size > 0 {
				kind = elf.STT_FUNC
			}
		}
		*table = append(*table, pack(elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(binding, kind), Shndx: outputs[s.section.kind], Value: uint64(s.value().n), Size: uint64(s.size),
		})...)
		names = append(append(names, s.name...), 0)
	}
	return locals, globals, names
}

func (a *assembler) header(sectionsAt uint64, sections int) elf.Header64 {
	const osABIAMDHSA = 64
	return elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1, osABIAMDHSA, byte(a.version - 2)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(elf.EM_AMDGPU), Version: 1, Flags: codeobject.Flags(a.name, a.features, a.version), Ehsize: 64,
		Phoff: 64, Phentsize: 56, Phnum: segmentCount, Shoff: sectionsAt, Shentsize: 64, Shnum: uint16(sections), Shstrndx: uint16(sections - 1),
	}
}
