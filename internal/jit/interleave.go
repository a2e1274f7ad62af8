package jit

import "slices"

// One slice's instructions mostly wait for each other. So a loop does several
// slices a round, instruction by instruction, if their values fit in registers.

// perSlice says that a vreg differs from one slice to the next.
func (r *vreg) perSlice() bool { return r.from == computed || r.from == tabled || r.address.Scale != 0 }

// dropUnneeded removes the instructions whose results nothing reads.
func (l *loopCompiler) dropUnneeded() {
	read, kept := map[*vreg]bool{}, len(l.code)
	for _, in := range slices.Backward(l.code) {
		if in.dst != nil && !read[in.dst] {
			continue
		}
		for _, r := range in.src {
			read[r] = true
		}
		kept--
		l.code[kept] = in
	}
	l.code = l.code[kept:]
}

// pressure is the most registers that one slice's computed values need at once.
func (l *loopCompiler) pressure() int {
	live, most := map[*vreg]bool{}, 1
	for _, in := range slices.Backward(l.code) {
		delete(live, in.dst)
		for _, r := range in.src {
			if r.from == computed {
				live[r] = true
			}
		}
		most = max(most, len(live))
	}
	return most
}

// interleave rewrites the loop to do several slices a round, and says how many.
func (l *loopCompiler) interleave() int {
	const spare = 12 // registers; the rest are for constants
	ways := 4
	if l.block.Active != nil {
		ways = 1 // every loop of the block must cover the same slices
	}
	for pressure := l.pressure(); ways > 1 && ways*pressure > spare; {
		ways /= 2
	}
	twins := map[*vreg][]*vreg{}
	twin := func(r *vreg, way int) *vreg {
		if r == nil || way == 0 || !r.perSlice() {
			return r
		}
		if twins[r] == nil {
			twins[r] = make([]*vreg, ways)
		}
		if twins[r][way] == nil {
			t := &vreg{from: r.from, address: r.address.Plus(int32(way * sliceBytes))}
			if twins[r][way] = t; r.from == loaded {
				l.memory[t.address] = t
			}
		}
		return twins[r][way]
	}
	code := make([]instruction, 0, ways*len(l.code))
	for _, in := range l.code {
		for way := range ways {
			next := in
			next.way, next.dst, next.src = uint8(way), twin(in.dst, way), make([]*vreg, len(in.src))
			for i, r := range in.src {
				next.src[i] = twin(r, way)
			}
			if in.form == store {
				next.address = in.address.Plus(int32(way * sliceBytes))
			}
			code = append(code, next)
		}
	}
	l.code = code
	return ways
}

// sweep emits the loop.
func (l *loopCompiler) sweep() {
	l.dropUnneeded()
	l.eachRound(l.interleave(), false, l.emit)
}
