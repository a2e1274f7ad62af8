package opt

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file follows the masks that have every lane. A register that is live only outside such a mask is dead,
// so the stitcher gives it no phi and does not write it. Such are the operands of matrix instructions, before they are loaded.

// loopMask is a mask, by its first word, at the top of a loop.
type loopMask struct {
	header *vertex
	word   uint32
}

// full says whether a mask is known to have every lane.
func (s *stitcher) full(st state, word uint32) bool {
	for i := range uint32(s.Lanes / 32) {
		slot, known := s.slot[register{index: word + i}]
		if !known || st == nil || st[slot] == nil || !st[slot].IsConst(ir.I32.Ones()) {
			return false
		}
	}
	return true
}

// requireFull checks at the entry that EXEC is full, if it was and that is of use. A guard would be too late for the phis of a loop.
func (s *stitcher) requireFull(root *vertex, e *edge) {
	exec, t := register{index: wave.Exec}, ir.Type(s.Lanes/32)
	_, low := s.slot[exec]
	_, high := s.slot[register{index: wave.Exec + uint32(t) - 1}]
	if !low || !high || root.Mask != s.AllLanes() || root.Active != nil || root.next[otherwise] != nil || !s.live[root.PC].Outside(wave.Exec) || s.Doubted(root.PC, ir.Version) {
		return
	}
	s.PC, s.Guess = root.PC, ir.Version
	s.Require(s.Eq(s.read(e.state, exec, t), s.Const(t, s.AllLanes())))
	s.write(e.state, exec, s.Const(t, s.AllLanes()))
}

// keepFull takes the masks that are full before a loop, and that matter, out of the registers which it is said to write. It lists them.
func (s *stitcher) keepFull(header *vertex, before state, written map[register]bool) (words []uint32) {
	for _, r := range s.list {
		if !r.vector && s.live[header.PC].Outside(r.index) && s.full(before, r.index) && !s.narrowed[loopMask{header, r.index}] {
			words = append(words, r.index)
			for i := range uint32(s.Lanes / 32) {
				delete(written, register{index: r.index + i})
			}
		}
	}
	return words
}

// confirmFull notes those that are not full on a way back to the top. The region must then be stitched again.
func (s *stitcher) confirmFull(header *vertex, st state) {
	for _, word := range s.loops[header].full {
		if !s.full(st, word) {
			s.narrowed[loopMask{header, word}] = true
		}
	}
}
