package tensor

import (
	"encoding/binary"
	"testing"
)

// seed is an enabled descriptor of 4-byte elements, with further fields.
func seed(values map[field]uint64) []byte {
	data := make([]byte, 4*len(Descriptor{}))
	values[count], values[elementLog] = 1, 2
	for f, value := range values {
		for bit := range f.width {
			data[(f.offset+bit)/8] |= byte(value>>bit&1) << ((f.offset + bit) % 8)
		}
	}
	return data
}

// Any descriptor is refused or followed, and each element of a wide piece goes where it would go alone.
func FuzzDescriptor(f *testing.F) {
	f.Add(seed(map[field]uint64{tiles[0]: 8, extents[0]: 4, tiles[1]: 3, extents[1]: 2, strides[1]: 20}), true)
	f.Add(seed(map[field]uint64{tiles[0]: 16, extents[0]: 16, pads: 1, intervalLog: 1, padding: 2}), true)
	f.Add(seed(map[field]uint64{tiles[0]: 4, extents[0]: 8, tiles[1]: 2, extents[1]: 9, strides[1]: 8, gathers: 1, {group2, 16}: 5}), false)
	f.Add(seed(map[field]uint64{tiles[0]: 4, extents[0]: 8, tiles[1]: 2, extents[1]: 9, strides[1]: 8, iterates: 1, tiles[iteration]: 2, strides[iteration]: 16}), false)
	f.Fuzz(func(t *testing.T, data []byte, loads bool) {
		var d Descriptor
		if _, err := binary.Decode(data, binary.LittleEndian, &d); err != nil {
			return
		}
		piece, _ := Shape(func(word, mask uint32) uint32 { return d[group1/32+word] & mask })
		element := 1 << d.get(elementLog)
		wide, err := d.Plan(loads, piece)
		if err != nil {
			return
		}
		run := uint32(piece / element)
		narrow, err := d.Plan(loads, element)
		if err != nil || narrow.Pieces != wide.Pieces*run {
			t.Fatalf("%d pieces of %d bytes, but %d elements of %d: %v", wide.Pieces, piece, narrow.Pieces, element, err)
		}
		for n := uint32(0); n < wide.Pieces; n += 1 + wide.Pieces/64 {
			global, shared, inside := wide.Locate(n)
			for i := range run {
				offset := i * uint32(element)
				g, s, in := narrow.Locate(n*run + i)
				if g != global+uint64(offset) || s != min(shared+offset, beyondLDS) || in != inside {
					t.Fatalf("piece %d is at %#x and %#x (%v), but its element %d at %#x and %#x (%v)", n, global, shared, inside, i, g, s, in)
				}
			}
		}
	})
}
