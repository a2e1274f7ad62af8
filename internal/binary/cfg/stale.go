package cfg

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// On RDNA4, once the vector ALU has read a pair of SGPRs, a later write to that pair needs a wait before it is read.
// This file follows which pairs have been read. The facts are from LLVM's AMDGPUWaitSGPRHazards.

// staleRule is for a vector instruction's write of some scalar registers. A scalar instruction's read waits for all such writes.
func staleRule(kind isa.Span, counter isa.ALUCounter, cure string) rule {
	return rule{
		on: isa.ScalarReadBug, first: valuScalar, second: valu, link: readAs(isa.AnyRole, kind), states: 1, counts: nothing,
		starts: func(s *hazardSearch, op int) bool { return s.Ops[op].writes(kind) && s.writesStale(op) },
		ends: func(_, op *Instruction, _ bool) bool {
			return settlesScalars(op) || op.Drains(counter) || op.class&salu != 0 && op.reads(kind) ||
				op.class&salu != 0 && (kind == vcc && op.writes(vcc) || kind == sgprs && op.reads(temporaries))
		},
		deed: "used %s before a vector instruction's write to it had settled", cure: cure,
	}
}

// settlesScalars reports whether an instruction is issued only when all earlier writes of SGPRs are done.
func settlesScalars(op *Instruction) bool {
	return op.class&smem != 0 || op.Space == isa.BufferSpace || op.Space == isa.ImageSpace
}

// pairs gives a bit for the first pair of SGPRs of each use.
func pairs(uses []isa.Use) (bits uint64) {
	for _, u := range uses {
		if u.Meet(plainScalars).Any() {
			bits |= 1 << (u.First / 2)
		}
	}
	return bits
}

// writesStale reports whether an instruction writes a pair of SGPRs that the vector ALU may have read.
func (s *hazardSearch) writesStale(op int) bool {
	if s.vectorRead == nil {
		s.findVectorReads()
	}
	return pairs(s.Ops[op].Writes)&s.vectorRead[op] != 0
}

func (s *hazardSearch) findVectorReads() {
	s.vectorRead = make([]uint64, len(s.Ops))
	entering, work := make([]uint64, len(s.Blocks)), make([]int, len(s.Blocks))
	for n := range work {
		work[n] = len(work) - 1 - n
	}
	for _, n := range s.entries {
		if s.root == Function { // its caller may have read any
			entering[n] = ^uint64(0)
		}
	}
	for len(work) > 0 {
		n := work[len(work)-1]
		work = work[:len(work)-1]
		block, read := &s.Blocks[n], entering[n]
		for i := block.First; i < block.End && s.spend(s.Ops[i].PC); i++ {
			if op := &s.Ops[i]; op.class&valu != 0 {
				read |= pairs(op.Reads)
			} else if op.Name == "ds_nop" { // a few of them make the hardware forget
				read = 0
			}
			s.vectorRead[i] = read
		}
		for _, to := range [][]int{block.Next, block.Callees, block.Resumes} {
			for _, next := range to {
				if read&^entering[next] != 0 {
					entering[next], work = entering[next]|read, append(work, next)
				}
			}
		}
	}
}
