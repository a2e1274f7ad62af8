package jit

import "sync"

// Programs that run many large kernels once spend more time here than in compiled
// code. So what a loop's compilation needs is kept from one loop to the next.

type scratch struct {
	registers slab[vreg]
	sources   slab[*vreg]
	code      [2][]instruction // of one slice, and of all
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// slab gives out zeroed items that last until it is reset.
type slab[T any] struct{ items []T }

func (s *slab[T]) take(n int) []T {
	used := len(s.items)
	if used+n > cap(s.items) {
		s.items, used = make([]T, 0, 2*cap(s.items)+n), 0
	}
	s.items = s.items[:used+n]
	return s.items[used : used+n : used+n]
}

func (s *slab[T]) reset() {
	clear(s.items)
	s.items = s.items[:0]
}

func (l *loopCompiler) newVreg(r vreg) *vreg {
	p := &l.scratch.registers.take(1)[0]
	*p = r
	return p
}

func (l *loopCompiler) sources(src ...*vreg) []*vreg {
	kept := l.scratch.sources.take(len(src))
	copy(kept, src)
	return kept
}
