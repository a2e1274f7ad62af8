package asm

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/codeobject"
	"github.com/softwave-gpu/softwave/internal/isa"
)

// The sections of the file, in order.
const (
	secNote = iota + 1
	secDynsym
	secHash
	secStrings
	secRodata
	secText
	secDynamic
	secSymtab
	secSymbolNames
	secNames
	sectionCount
)

const (
	pageSize     = 4096
	segmentCount = 5
	symbolSize   = 24
)

func pack(values ...any) []byte {
	var b []byte
	for _, v := range values {
		b, _ = binary.Append(b, binary.LittleEndian, v) // all are of fixed size
	}
	return b
}

func padded(b []byte, n int) []byte { return append(b, make([]byte, -len(b)&(n-1))...) }

// link writes the shared object, and gives the sections their addresses. Each
// part's address is its offset in the file.
func (a *assembler) link() []byte {
	file := make([]byte, binary.Size(elf.Header64{})+segmentCount*binary.Size(elf.Prog64{}))
	var headers [sectionCount]elf.Section64
	names := []byte{0}
	add := func(index int, name string, kind elf.SectionType, flags elf.SectionFlag, align int, data []byte) *elf.Section64 {
		file = padded(file, align)
		h := &headers[index]
		*h = elf.Section64{
			Name: uint32(len(names)), Type: uint32(kind), Flags: uint64(flags),
			Off: uint64(len(file)), Size: uint64(len(data)), Addralign: uint64(align),
		}
		if flags&elf.SHF_ALLOC != 0 {
			h.Addr = h.Off
		}
		file, names = append(file, data...), append(append(names, name...), 0)
		return h
	}
	addSymbols := func(index int, name string, kind elf.SectionType, flags elf.SectionFlag, data []byte, locals int, strings uint32) {
		h := add(index, name, kind, flags, 8, data)
		h.Link, h.Info, h.Entsize = strings, uint32(locals), symbolSize
	}

	var note []byte
	if a.metadata != nil {
		note = padded(slices.Concat(pack(uint32(7), uint32(len(a.metadata)), uint32(32)), []byte("AMDGPU\x00\x00"), a.metadata), 4)
	}
	locals, globals, stringTable := a.symbolTables()
	count := uint32(len(globals)/symbolSize) + 1
	hash := pack(uint32(1), count, count-1, uint32(0)) // one bucket, whose chain runs down through every symbol
	for i := range count - 1 {
		hash = append(hash, pack(i)...)
	}
	add(secNote, ".note", elf.SHT_NOTE, elf.SHF_ALLOC, 4, note)
	addSymbols(secDynsym, ".dynsym", elf.SHT_DYNSYM, elf.SHF_ALLOC, append(make([]byte, symbolSize), globals...), 1, secStrings)
	add(secHash, ".hash", elf.SHT_HASH, elf.SHF_ALLOC, 4, hash).Link = secDynsym
	add(secStrings, ".dynstr", elf.SHT_STRTAB, elf.SHF_ALLOC, 1, stringTable)
	a.rodata.address = add(secRodata, ".rodata", elf.SHT_PROGBITS, elf.SHF_ALLOC, pageSize, a.rodata.data).Addr
	a.text.address = add(secText, ".text", elf.SHT_PROGBITS, elf.SHF_ALLOC|elf.SHF_EXECINSTR, pageSize, a.text.data).Addr
	file = padded(file, pageSize)
	add(secDynamic, ".dynamic", elf.SHT_DYNAMIC, elf.SHF_ALLOC|elf.SHF_WRITE, 8, pack([]elf.Dyn64{
		{Tag: int64(elf.DT_SYMTAB), Val: headers[secDynsym].Addr}, {Tag: int64(elf.DT_SYMENT), Val: symbolSize},
		{Tag: int64(elf.DT_STRTAB), Val: headers[secStrings].Addr}, {Tag: int64(elf.DT_STRSZ), Val: headers[secStrings].Size},
		{Tag: int64(elf.DT_HASH), Val: headers[secHash].Addr}, {},
	})).Link = secStrings
	addSymbols(secSymtab, ".symtab", elf.SHT_SYMTAB, 0, slices.Concat(make([]byte, symbolSize), locals, globals), len(locals)/symbolSize+1, secSymbolNames)
	add(secSymbolNames, ".strtab", elf.SHT_STRTAB, 0, 1, stringTable)
	add(secNames, ".shstrtab", elf.SHT_STRTAB, 0, 1, append(slices.Clone(names), ".shstrtab\x00"...))
	file = padded(file, 8)

	segment := func(kind elf.ProgType, flags elf.ProgFlag, start uint64, last int, align uint64) elf.Prog64 {
		size := headers[last].Off + headers[last].Size - start
		return elf.Prog64{Type: uint32(kind), Flags: uint32(flags), Off: start, Vaddr: start, Paddr: start, Filesz: size, Memsz: size, Align: align}
	}
	copy(file, pack(a.header(uint64(len(file))), [segmentCount]elf.Prog64{
		segment(elf.PT_LOAD, elf.PF_R, 0, secRodata, pageSize),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_X, headers[secText].Off, secText, pageSize),
		segment(elf.PT_LOAD, elf.PF_R|elf.PF_W, headers[secDynamic].Off, secDynamic, pageSize),
		segment(elf.PT_DYNAMIC, elf.PF_R|elf.PF_W, headers[secDynamic].Off, secDynamic, 8),
		segment(elf.PT_NOTE, elf.PF_R, headers[secNote].Off, secNote, 4),
	}))
	return append(file, pack(headers)...)
}

// symbolTables lists the labels, but for those named .L, which are private to the file.
func (a *assembler) symbolTables() (locals, globals, names []byte) {
	names = []byte{0}
	for _, s := range a.order {
		if s.section == nil || strings.HasPrefix(s.name, ".L") {
			continue
		}
		kind, index, binding, table := elf.STT_OBJECT, secRodata, elf.STB_LOCAL, &locals
		if s.global {
			binding, table = elf.STB_GLOBAL, &globals
		}
		if s.section == &a.text {
			if kind, index = elf.STT_NOTYPE, secText; s.global || s.size > 0 {
				kind = elf.STT_FUNC
			}
		}
		*table = append(*table, pack(elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(binding, kind), Shndx: uint16(index), Value: uint64(s.address()), Size: uint64(s.size),
		})...)
		names = append(append(names, s.name...), 0)
	}
	return locals, globals, names
}

func (a *assembler) header(sections uint64) elf.Header64 {
	machine, _ := codeobject.Machine(a.name)
	flags := uint32(machine)
	arch := a.target.Arch
	for _, f := range []struct {
		name  string
		shift int
		has   bool
	}{{"xnack", 8, arch <= isa.GFX1010 || arch == isa.GFX1250}, {"sramecc", 10, arch >= isa.GFX906 && arch <= isa.GFX950 || arch == isa.GFX1250}} {
		switch {
		case strings.Contains(a.features, f.name+"+"):
			flags |= 3 << f.shift
		case strings.Contains(a.features, f.name+"-"):
			flags |= 2 << f.shift
		case f.has:
			flags |= 1 << f.shift // either way
		}
	}
	if strings.HasSuffix(a.name, "-generic") {
		flags |= 1 << 24 // the generic target's version
	}
	const osABIAMDHSA = 64
	return elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), 1, osABIAMDHSA, byte(a.version - 2)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(elf.EM_AMDGPU), Version: 1, Flags: flags,
		Ehsize: 64, Phoff: 64, Phentsize: 56, Phnum: segmentCount, Shoff: sections, Shentsize: 64, Shnum: sectionCount, Shstrndx: secNames,
	}
}
