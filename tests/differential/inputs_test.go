package differential

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
)

const (
	groups, block = 8, 128
	threads       = groups * block
	stateWords    = 64
)

// numberType is a C++ type of the cases, such as u32 or f16.
type numberType string

func (n numberType) bits() int {
	bits, _ := strconv.Atoi(string(n[1:]))
	return bits
}

func (n numberType) fractionBits() int { return map[numberType]int{"f16": 10, "f32": 23, "f64": 52}[n] }

func (n numberType) edges() []uint64 {
	sign := uint64(1) << (n.bits() - 1)
	if n[0] != 'f' {
		return []uint64{0, 1, 2, 7, 31, 32, 63, 64, 255, 0x8000, 0xffffff, 0x1000001, 1 << 31, 1<<32 - 1, 1 << 32, sign - 1, sign, sign + 1, ^uint64(1), ^uint64(0)}
	}
	unit := uint64(1) << n.fractionBits()
	infinity := sign - unit
	one := infinity >> 1 &^ (unit - 1)
	positive := []uint64{0, 1, unit - 1, unit, one - unit, one, one + 1, one + unit + unit/4, infinity - 1, infinity}
	edges := []uint64{infinity | unit/2}
	for _, v := range positive {
		edges = append(edges, v, v|sign)
	}
	return edges
}

func (n numberType) random(r *rand.Rand) uint64 {
	v := r.Uint64()
	switch {
	case r.IntN(3) == 0:
		return v
	case n[0] != 'f':
		return uint64(int64(v) >> r.IntN(64))
	}
	exponentBits := n.bits() - 1 - n.fractionBits()
	exponent := uint64(1<<(exponentBits-1) - 7 + r.IntN(14)) // near one, where the functions are interesting
	return v&^((1<<exponentBits-1)<<n.fractionBits()) | exponent<<n.fractionBits()
}

// inputs gives three words a thread: first every pair of edge values, then random ones.
func (n numberType) inputs() []byte {
	r := rand.New(rand.NewPCG(uint64(n[0]), uint64(n.bits())))
	edges := n.edges()
	var data []byte
	for i := range threads {
		three := []uint64{n.random(r), n.random(r), n.random(r)}
		if i < len(edges)*len(edges) {
			three[0], three[1] = edges[i%len(edges)], edges[i/len(edges)]
			if r.IntN(2) == 0 {
				three[2] = edges[r.IntN(len(edges))]
			}
		}
		for _, v := range three {
			data = binary.LittleEndian.AppendUint64(data, v&(1<<n.bits()-1))
		}
	}
	return data
}

// agree reports whether two results are equal, are both NaN, or are finite and within ulps of each other.
func (n numberType) agree(got, want, ulps uint64) bool {
	if got == want || n[0] != 'f' {
		return got == want
	}
	sign := uint64(1) << (n.bits() - 1)
	infinity := sign - 1<<n.fractionBits()
	x, y := got&^sign, want&^sign
	if x > infinity || y > infinity {
		return x > infinity && y > infinity
	}
	if ulps > 0 && x+y <= ulps { // the library's expm1 and log1p lose the sign at zero
		return true
	}
	return got&sign == want&sign && max(x, y)-min(x, y) <= ulps
}
