package codeobject

import (
	"bytes"
	"encoding/binary"
	"math"
)

// plausibleLineHeader says that a line table claims no more directories and files than it has bytes.
// debug/dwarf takes memory for those of DWARF 5 before it reads any.
func plausibleLineHeader(table []byte) bool {
	const formString, formStrp, formLineStrp = 0x08, 0x0e, 0x1f
	r, offsetSize := bytes.NewBuffer(table), 4
	next := func(n int) []byte { return append(bytes.Clone(r.Next(n)), make([]byte, 4)...) } // zeros follow the end
	number := func() uint64 {
		n, err := binary.ReadUvarint(r)
		if err != nil {
			return math.MaxUint64
		}
		return n
	}
	formats := func() (forms []uint64) {
		for range next(1)[0] {
			number() // what it describes
			forms = append(forms, number())
		}
		return forms
	}
	if binary.LittleEndian.Uint32(next(4)) == math.MaxUint32 {
		offsetSize = len(r.Next(8))
	}
	if binary.LittleEndian.Uint16(next(2)) < 5 {
		return true
	}
	r.Next(2 + offsetSize + 5)          // up to the first special opcode
	r.Next(max(int(next(1)[0]), 1) - 1) // the lengths of those before it
	forms, directories := formats(), number()
	if directories > uint64(r.Len()) || len(forms) != 1 {
		return false
	}
	for range directories {
		switch forms[0] {
		case formString:
			_, _ = r.ReadBytes(0) // at the end, the count of files cannot be read
		case formStrp, formLineStrp:
			r.Next(offsetSize)
		default:
			return false
		}
	}
	formats()
	return number() <= uint64(r.Len())
}
