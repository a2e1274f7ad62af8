package jit

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// One slice's instructions mostly wait for each other. So a loop does several
// slices a round, instruction by instruction, if their values fit in registers.

// dropUnneeded removes the instructions whose results nothing reads.
func (l *loopCompiler) dropUnneeded() {
	kept := len(l.code)
	for i := kept - 1; i >= 0; i-- {
		in := &l.code[i]
		if in.dst != nil && !in.dst.marked {
			continue
		}
		for _, r := range in.src {
			r.marked = true
		}
		kept--
		l.code[kept] = *in
	}
	l.scratch.code[0], l.code = l.code, l.code[kept:]
}

// number numbers the vregs of one slice's code. It gives how many there are,
// and the most registers that the computed ones need at once.
func (l *loopCompiler) number() (count int32, pressure int) {
	live := 0
	for i := len(l.code) - 1; i >= 0; i-- {
		in := &l.code[i]
		if in.dst != nil {
			live--
		}
		for _, r := range in.src {
			if r.number != 0 {
				continue
			}
			count++
			if r.number = count; r.from == computed {
				live++
			}
		}
		pressure = max(pressure, live)
	}
	return count, max(pressure, 1)
}

// ways is how many slices a round should do.
func (l *loopCompiler) ways(pressure int) int {
	spare := len(l.vregs) - 2 // the rest are for constants
	ways := min(4, l.block.Lanes/l.width)
	switch {
	case l.block.Active != nil:
		return 1 // every loop of the block must cover the same slices
	case l.unrolls:
		ways = l.block.Lanes / l.width
	}
	for ways > 1 && ways*pressure > spare {
		ways /= 2
	}
	return ways
}

// sweep emits the loop.
func (l *loopCompiler) sweep() {
	l.dropUnneeded()
	count, pressure := l.number()
	ways, all, template := l.ways(pressure), l.block.Lanes/l.width, l.code
	l.code = l.scratch.code[1][:0]
	clear(l.memory)
	if l.rolled = !l.unrolls && ways < all; l.rolled {
		l.round(template, count, 0, ways)
		l.eachRound(int32(ways*l.width), false, l.emit)
	} else {
		for first := 0; first < all; first += ways {
			l.round(template, count, first, ways)
		}
		l.emit()
	}
	l.scratch.code[1] = l.code
}

// round appends the instructions of one slice, which has so many vregs, for each of several.
func (l *loopCompiler) round(template []instruction, count int32, first, ways int) {
	twins := l.scratch.sources.take(int(count) * ways)
	twin := func(r *vreg, way int) *vreg {
		if r == nil {
			return nil
		}
		known := &twins[int(r.number-1)*ways+way]
		if *known == nil {
			*known = l.forSlice(r, first+way)
		}
		return *known
	}
	for i := range template {
		var required *vreg
		for way := range ways {
			next := template[i]
			next.slice, next.dst, next.src = uint8(first+way), twin(next.dst, way), l.sources(next.src...)
			for j, r := range next.src {
				next.src[j] = twin(r, way)
			}
			switch next.form {
			case store:
				next.address = l.sliceOf(next.address, first+way)
			case require:
				if required = l.both(required, next.src[0]); way < ways-1 {
					continue
				}
				next.src[0] = required
			}
			l.code = append(l.code, next)
		}
	}
}

func (l *loopCompiler) sliceOf(vector x86.Operand, slice int) x86.Operand {
	if l.rolled {
		vector = current(vector)
	}
	return vector.Plus(int32(4 * slice * l.width))
}

// forSlice is what stands for a vreg in one slice.
func (l *loopCompiler) forSlice(r *vreg, slice int) *vreg {
	switch {
	case r.from == computed:
		return l.newVreg(vreg{})
	case !r.varying:
		return r
	case r.read != nil:
		return l.readSlice(r.read, slice)
	case r.from == tabled && l.rolled:
		return &vreg{from: tabled, address: r.address.Plus(int32(4 * slice * l.width))}
	}
	return l.inMemory(loaded, l.sliceOf(r.address, slice))
}

// readSlice is a slice of an element of a load with a pattern.
func (l *loopCompiler) readSlice(element *ir.Value, slice int) *vreg {
	load, first := element.Args[0], slice*l.width
	a := load.Aux.(*ir.Access)
	r := &vreg{from: loaded, address: x86.At(l.held[pointerOf(load).ID].reg, fromPointer(load, first)+a.Offsets[element.Imm])}
	fetch := x86.Vmovups
	if spaced(a.Pattern[first:][:l.width], 0) {
		r.from, fetch = broadcast, x86.Vpbroadcastd
	}
	if a.Space == ir.Global {
		// Other threads may write it, so it is read just once.
		r.from = loaded
		return l.op(unary, fetch, r)
	}
	if r.from == broadcast {
		return l.inMemory(broadcast, r.address)
	}
	return r
}
