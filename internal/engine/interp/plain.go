package interp

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// piece is a range of addresses that is plain host memory.
type piece struct {
	base    uint64
	bytes   []byte
	private bool // the bytes are all lanes', a dword of each in turn
}

// pieceAt is the piece that an address may be in. It is empty if there is none.
func (m *Machine) pieceAt(space ir.Space, address uint64, write bool) piece {
	switch high := uint32(address >> 32); {
	case space == ir.Shared:
		return piece{bytes: m.Shared}
	case space == ir.Private:
		return piece{bytes: m.Private, private: true}
	case high == m.SharedWindow:
		return piece{base: address >> 32 << 32, bytes: m.Shared}
	case high == m.PrivateWindow:
		return piece{base: address >> 32 << 32, bytes: m.Private, private: true}
	}
	r := m.Region(address)
	if r != nil && write {
		r = m.Writable(r, address)
	}
	if r == nil || write && r.ReadOnly {
		return piece{}
	}
	return piece{base: r.Base, bytes: r.Host}
}

// plainLanes does a load or a store, lowest lane first, for as long as each
// lane lies wholly in a piece or past the limit. It gives the lanes that are left.
func (m *Machine) plainLanes(acc *ir.Access, at *addresses, lanes uint64, data, out [][]uint32) uint64 {
	low, high := acc.Span()
	span, size, store := uint64(high-low), acc.Size, len(data) > 0
	var p piece
	var room uint64 // how many places in p a lane can start at
	for ; lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		if offset := int64(at.low.at(lane)); acc.Limited && offset+int64(high) > int64(at.limit) {
			if offset+int64(low) < int64(at.limit) {
				break
			}
			for _, vector := range out {
				vector[lane] = 0
			}
			continue
		}
		address := at.at(lane) + uint64(low)
		if address-p.base >= room {
			p = m.pieceAt(acc.Space, address, store)
			if room = uint64(len(p.bytes)); p.private {
				room /= uint64(m.Lanes)
			}
			if room -= min(room, span-1); address-p.base >= room {
				break
			}
		}
		first, stride := address-p.base, 1
		if p.private {
			if first%4 != 0 || size != 4 && len(acc.Offsets) > 1 {
				break
			}
			first, stride = first*uint64(m.Lanes)+uint64(4*lane), m.Lanes
		}
		if acc.Indivisible && !p.private {
			moveIndivisible(p.bytes[first:][:span], lane, data, out)
			continue
		}
		for i, offset := range acc.Offsets {
			if element := p.bytes[int(first)+int(offset-low)*stride:][:size]; store {
				write(element, uint64(data[i][lane]))
			} else {
				out[i][lane] = uint32(read(element))
			}
		}
	}
	return lanes
}

// moveIndivisible stores a lane's data in p, or if it has none loads its results from there, in one access.
func moveIndivisible(p []byte, lane int, data, out [][]uint32) {
	var words [4]uint32
	for i, vector := range data {
		words[i] = vector[lane]
	}
	exchange(p, &words, len(data) > 0)
	for i, vector := range out {
		vector[lane] = words[i]
	}
}
