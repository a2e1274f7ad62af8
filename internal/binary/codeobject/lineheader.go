package codeobject

import (
	"bytes"
	"encoding/binary"
	"math"
	"path"
)

// This file reads the names of files in a DWARF 5 line table, for two reasons. debug/dwarf joins each name to its
// folder, even one that is absolute. It also takes memory for as many names as a header claims, before it reads any.

// lineSections is the sections that a line table's header draws on.
type lineSections struct{ tables, strings, lineStrings []byte }

type headerReader struct {
	*lineSections
	rest       []byte
	offsetSize int
	damaged    bool
}

func (r *headerReader) take(n uint64) []byte {
	if r.damaged = r.damaged || n > uint64(len(r.rest)); r.damaged {
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *headerReader) fixed(size int) uint64 {
	var word [8]byte
	copy(word[:], r.take(uint64(size)))
	return le.Uint64(word[:])
}

func (r *headerReader) number() uint64 {
	x, size := binary.Uvarint(r.rest)
	r.damaged = r.damaged || size <= 0
	r.take(uint64(size))
	return x
}

func stringAt(section []byte, offset uint64) []byte {
	text, _, _ := bytes.Cut(section[min(offset, uint64(len(section))):], []byte{0})
	return text
}

// field reads one field of an entry, which is text or a number.
func (r *headerReader) field(form uint64) (text []byte, number uint64) {
	const formString, formBlock, formStrp, formNumber, formLineStrp = 0x08, 0x09, 0x0e, 0x0f, 0x1f
	switch form {
	case formString:
		text = stringAt(r.rest, 0)
		r.take(uint64(len(text) + 1))
	case formStrp:
		text = stringAt(r.strings, r.fixed(r.offsetSize))
	case formLineStrp:
		text = stringAt(r.lineStrings, r.fixed(r.offsetSize))
	case formBlock:
		r.take(r.number())
	case formNumber:
		number = r.number()
	default:
		size := map[uint64]int{0x0b: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1e: 16}[form] // DW_FORM_data1 and so on
		r.damaged, number = r.damaged || size == 0, r.fixed(size)
	}
	return text, number
}

// paths reads a list of folders or files. A relative one is joined to its entry in folders.
func (r *headerReader) paths(folders []string) (all []string) {
	const contentPath, contentFolder, longestPath = 1, 2, 4096
	var formats [][2]uint64
	for range r.fixed(1) {
		formats = append(formats, [2]uint64{r.number(), r.number()})
	}
	count := r.number()
	for r.damaged = r.damaged || count > 0 && len(formats) == 0; count > 0 && !r.damaged; count-- {
		var name, folder string
		for _, format := range formats {
			switch text, number := r.field(format[1]); {
			case format[0] == contentPath:
				name = string(text[:min(len(text), longestPath)])
			case format[0] == contentFolder && number < uint64(len(folders)):
				folder = folders[number]
			}
		}
		all = append(all, inFolder(folder, name))
	}
	return all
}

// inFolder is the path that a name stands for in a folder.
func inFolder(folder, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(folder, name)
}

// fileNames lists the files of the line table at an offset. It gives none for a table older than
// DWARF 5, which debug/dwarf reads rightly, and false for one that is damaged.
func (s *lineSections) fileNames(offset int64) (names []string, ok bool) {
	r := headerReader{lineSections: s, rest: s.tables, offsetSize: 4}
	if r.take(uint64(offset)); r.fixed(4) == math.MaxUint32 {
		r.offsetSize = len(r.take(8))
	}
	if r.fixed(2) < 5 {
		return nil, !r.damaged
	}
	r.take(uint64(2 + r.offsetSize + 5)) // up to the first special opcode
	r.take(max(r.fixed(1), 1) - 1)       // the lengths of those before it
	folders := r.paths(nil)
	for i := 1; i < len(folders); i++ { // the first is where the compiler ran
		folders[i] = inFolder(folders[0], folders[i])
	}
	names = r.paths(folders)
	return names, !r.damaged
}
