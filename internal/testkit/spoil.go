package testkit

import (
	"encoding/binary"
	"iter"
	"slices"
)

// Spoiled gives copies of a good input, each with one 32-bit word at an edge of its range or slightly off.
func Spoiled(good []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := 0; at+4 <= len(good); at += 4 {
			old := binary.LittleEndian.Uint32(good[at:])
			for _, word := range []uint32{0, old + 1, old - 1, old + 4096, 1<<15 - 1, 1 << 31, 1<<32 - 4096, 1<<32 - 1} {
				spoiled := slices.Clone(good)
				if binary.LittleEndian.PutUint32(spoiled[at:], word); word != old && !yield(spoiled) {
					return
				}
			}
		}
	}
}
