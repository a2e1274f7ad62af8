package bases

import "math"

// value is what is known of the low dword of a register: a constant, plus terms that the code computes.
type value struct {
	constant uint32
	// stride is the largest step by which one of the terms changes. It is zero if there is none.
	stride uint32
	// root is, if rooted, the address in the code object that the value was first made from.
	root   uint32
	rooted bool
	// from is the program counter that it was made from. Roots of two variables may be equal, since they include constant indexes.
	from uint32
	// pc says that it is the program counter, to which the distance to a root is yet to be added.
	pc bool
	// choice says that it may be one of several pointers. Scaling shows that it is an index after all.
	choice bool
	// looped says that it has been widened at the head of a loop.
	looped bool
	// depth is how many branches on EXEC were open when a vector register was written. If mask is set, a scalar register holds the EXEC of that depth.
	depth uint8
	mask  bool
}

var (
	index   = value{stride: 1}
	unknown = value{stride: 1, choice: true}
)

func (v value) fixed() bool { return v.stride == 0 && !v.rooted && !v.pc }

func sum(a, b value) value {
	if b.rooted || b.pc {
		a, b = b, a
	}
	s := value{constant: a.constant + b.constant, stride: max(a.stride, b.stride)}
	switch {
	case b.rooted || b.pc, a.pc && !b.fixed():
		return unknown
	case a.pc:
		s.root, s.rooted, s.from = s.constant, true, a.constant
	case a.rooted:
		s.root, s.rooted, s.from = a.root, true, a.from
	default:
		s.choice = a.choice || b.choice
	}
	return s
}

func difference(a, b value) value {
	if b.rooted || b.pc {
		return index
	}
	b.constant = -b.constant
	return sum(a, b)
}

func product(a, b value) value {
	if a.fixed() {
		a, b = b, a
	}
	times := func(x, y uint32) uint32 { return uint32(min(uint64(x)*uint64(y), math.MaxUint32)) }
	switch {
	case a.rooted || a.pc || b.rooted || b.pc:
		return unknown
	case !b.fixed():
		return value{stride: times(a.stride, b.stride)}
	case b.constant == 1:
		return a
	}
	return value{constant: a.constant * b.constant, stride: times(a.stride, min(b.constant, -b.constant))}
}

func shifted(a, by value) value {
	if !by.fixed() {
		return index
	}
	return product(a, value{constant: 1 << (by.constant & 31)})
}

// masked is a bitwise and.
func masked(a, b value) value {
	if a.fixed() {
		a, b = b, a
	}
	switch {
	case a.fixed():
		return value{constant: a.constant & b.constant}
	case !b.fixed() || a.rooted || a.pc:
		return unknown
	}
	return value{stride: max(a.stride, b.constant&-b.constant), choice: a.choice}
}

// either is one of two values. Two that differ by a constant are taken for different pointers.
func either(a, b value) value {
	if a == b {
		return a
	}
	if a.rooted != b.rooted || a.root != b.root || a.from != b.from || a.pc || b.pc {
		return unknown
	}
	v := a
	v.stride, v.depth, v.mask = max(a.stride, b.stride, distance(a, b)), max(a.depth, b.depth), false
	v.choice = !a.rooted && (a.choice || b.choice || a.constant != b.constant)
	return v
}

func distance(a, b value) uint32 { return min(a.constant-b.constant, b.constant-a.constant) }

// widened is the value at the head of a loop, given that with which it is entered, that with which it comes round, and the last answer.
// A pointer that moves by a constant has a term with that step. Only the first round counts, so that doubling does not make the step grow for ever.
func widened(entry, round, last value) value {
	if entry == round && !last.looped {
		return entry
	}
	v := either(entry, round)
	if v.rooted == entry.rooted && entry.rooted == round.rooted && !entry.pc {
		v.choice = entry.choice || round.choice
	}
	if v.looped = true; last.looped {
		v.stride, v.choice = max(last.stride, entry.stride), v.choice || last.choice
	}
	return v
}
