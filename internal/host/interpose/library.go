package interpose

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
)

var le = binary.LittleEndian

// symbolHash is the hash function of the System V ABI.
func symbolHash(name string) (h uint32) {
	for _, c := range []byte(name) {
		h = h<<4 + uint32(c)
		h = (h ^ h>>24&0xf0) & 0x0fffffff
	}
	return h
}

// symbol is a function, and where it starts in a library's code.
type symbol struct {
	name string
	at   int
}

// Where a library has its code, and where the same bytes are mapped again for writing.
const codeAt, writableAt = 512, 1 << 20

// variable is the address of one of a library's few writable words. They start at zero.
func variable(n int) uintptr { return writableAt + codeAt - 8*uintptr(n+1) }

// library makes a shared library, which needs no other. The dynamic loader puts
// the address of the nth import, if the program has that function, in variable n.
// The first framed bytes of the code keep a frame pointer, and a backtrace can pass through the calls that they make.
func library(code []byte, framed int, functions []symbol, imports ...string) []byte {
	const (
		page, buckets, relocationSize       = 4096, 1021, 24
		headerSize, symbolSize, segmentSize = 64, 24, 56
	)
	file := bytes.NewBuffer(make([]byte, codeAt))
	put := func(data any) (at uint64) {
		file.Write(make([]byte, -file.Len()&7))
		at = uint64(file.Len())
		_ = binary.Write(file, le, data) // every type here has a fixed size
		return at
	}
	put(code)
	unwinding := unwindTable(codeAt-int32(file.Len()+-file.Len()&7), framed)
	unwindAt := put(unwinding)
	symbols, text := make([]elf.Sym64, 1), []byte{0}
	table := append([]uint32{buckets, uint32(len(functions) + len(imports) + 1)}, make([]uint32, buckets+1)...)
	for i, f := range functions {
		symbols = append(symbols, elf.Sym64{Name: uint32(len(text)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_FUNC), Shndx: 1, Value: uint64(codeAt + f.at)})
		text = append(append(text, f.name...), 0)
		bucket := 2 + symbolHash(f.name)%buckets
		table = append(table, table[bucket])
		table[bucket] = uint32(i + 1)
	}
	var relocations []elf.Rela64
	for i, name := range imports {
		relocations = append(relocations, elf.Rela64{Off: uint64(variable(i)), Info: elf.R_INFO(uint32(len(symbols)), uint32(elf.R_X86_64_GLOB_DAT))})
		symbols = append(symbols, elf.Sym64{Name: uint32(len(text)), Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_FUNC)})
		text, table = append(append(text, name...), 0), append(table, 0)
	}
	dynamicAt := put([]elf.Dyn64{
		{Tag: int64(elf.DT_RELA), Val: put(relocations)}, {Tag: int64(elf.DT_RELAENT), Val: relocationSize},
		{Tag: int64(elf.DT_RELASZ), Val: relocationSize * uint64(len(relocations))},
		{Tag: int64(elf.DT_HASH), Val: put(table)}, {Tag: int64(elf.DT_SYMTAB), Val: put(symbols)}, {Tag: int64(elf.DT_SYMENT), Val: symbolSize},
		{Tag: int64(elf.DT_STRTAB), Val: put(text)}, {Tag: int64(elf.DT_STRSZ), Val: uint64(len(text))}, {},
	})
	image := file.Bytes()
	size := uint64(len(image))
	// The loader writes to the dynamic section, so the file is mapped again, after the code.
	const writable = uint32(elf.PF_R | elf.PF_W)
	segments := []elf.Prog64{
		{Flags: uint32(elf.PF_R | elf.PF_X), Filesz: size, Memsz: size}, {Flags: writable, Vaddr: writableAt, Filesz: size, Memsz: size},
		{Flags: writable, Off: dynamicAt, Vaddr: writableAt + dynamicAt, Filesz: size - dynamicAt, Memsz: size - dynamicAt}, {Flags: writable},
		{Flags: uint32(elf.PF_R), Off: unwindAt, Vaddr: unwindAt, Filesz: uint64(len(unwinding)), Memsz: uint64(len(unwinding))},
	}
	for i, kind := range []elf.ProgType{elf.PT_LOAD, elf.PT_LOAD, elf.PT_DYNAMIC, elf.PT_GNU_STACK, elf.PT_GNU_EH_FRAME} {
		segments[i].Type, segments[i].Align = uint32(kind), page
	}
	header := elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_DYN), Machine: uint16(elf.EM_X86_64), Version: uint32(elf.EV_CURRENT),
		Phoff: headerSize, Ehsize: headerSize, Phentsize: segmentSize, Phnum: uint16(len(segments)),
	}
	_, _ = binary.Encode(image, le, header)
	_, _ = binary.Encode(image[headerSize:], le, segments)
	return image
}

// unwindTable is an .eh_frame_hdr with no index, and then its .eh_frame. That describes some code, which begins at a distance from the table.
func unwindTable(distance int32, size int) []byte {
	const relative, omitted, cieAt, fdeAt = 0x1b, 0xff, 8, 32
	table := le.AppendUint32([]byte{1, relative, omitted, omitted}, cieAt-4)
	table = append(le.AppendUint64(table, fdeAt-cieAt-4), 1, 'z', 'R', 0, 1, 0x78, 16, 1, relative, // words are 8 bytes, and register 16 is the return address
		0x0c, 6, 16, 0x90, 1, 0x86, 2) // the frame is at rbp+16, with the return address and rbp below it
	for _, word := range []int32{20, fdeAt + 4 - cieAt, distance - (fdeAt + 8), int32(size), 0, 0, 0} {
		table = le.AppendUint32(table, uint32(word))
	}
	return table
}
