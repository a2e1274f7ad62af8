package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
)

// The registers of compiled code. RAX, RCX and RDX are free within a step.
const (
	contextReg = x86.R15
	waveReg    = x86.R13
	// laneReg holds the first lane of the slice that a loop is at.
	laneReg = x86.RCX
)

// valueRegs hold uniform values from step to step.
var valueRegs = []x86.Reg{x86.RBX, x86.R10, x86.R11, x86.R12, x86.R14, x86.R9, x86.R8, x86.RDI, x86.RSI}

const (
	sliceLanes = 8
	sliceBytes = 4 * sliceLanes
)

const (
	dword = x86.Dword
	qword = x86.Qword
)

var direct = x86.Direct

// layout is never allocated; it is for the offsets of Context's fields.
var layout *Context

func field(offset uintptr) x86.Operand { return x86.At(contextReg, int32(offset)) }

var (
	fuelField     = field(unsafe.Offsetof(layout.Fuel))
	polledField   = field(unsafe.Offsetof(layout.Polled))
	absentField   = field(unsafe.Offsetof(layout.Absent))
	outcomeField  = field(unsafe.Offsetof(layout.outcome))
	firstField    = field(unsafe.Offsetof(layout.first))
	endField      = field(unsafe.Offsetof(layout.end))
	resumeField   = x86.At(waveReg, 4*resumeWord)
	statusField   = x86.At(waveReg, 4*StatusWord)
	countField    = field(unsafe.Offsetof(layout.Count))
	positionField = field(unsafe.Offsetof(layout.Position))
)

// runtimeCode is the addresses of the routines and tables that all blocks share.
type runtimeCode struct {
	// These take a link in RAX, where the wave is to go on.
	unlinked, outOfFuel, yielded, gaveWay, hot, misled uintptr
	// queueEnd follows the last wave of the queue.
	queueEnd uintptr
	// indirect jumps to the address in RDX.
	indirect uintptr
	// step has the step in RAX interpreted, then jumps to RDX.
	step uintptr
	// masks holds, for each byte, a slice with the truth of its bits.
	masks uintptr
}

func (a *arena) emitRuntime() error {
	var s x86.Asm
	r := &a.runtime
	here := func() uintptr { return a.base + uintptr(s.Len()) } // this is the arena's first code
	leave := func(reason Reason) {
		s.Imm(x86.Mov, dword, field(unsafe.Offsetof(layout.reason)), int32(reason))
		s.Ret()
	}
	pause := func(reason Reason) uintptr {
		start := here()
		s.Op(x86.Store, qword, x86.RAX, resumeField)
		s.Imm(x86.Mov, dword, statusField, Runnable)
		leave(reason)
		return start
	}
	r.unlinked, r.outOfFuel, r.yielded = pause(Unlinked), pause(OutOfFuel), pause(Yielded)
	r.gaveWay, r.hot, r.misled = pause(GaveWay), pause(Hot), pause(Misled)

	finished := s.Here()
	s.Op(x86.Mov, qword, x86.RAX, countField)
	s.Op(x86.Store, qword, x86.RAX, positionField)
	leave(Finished)
	s.Align(32)
	r.queueEnd = here()
	queueEnd(&s, finished)

	lost := s.Here()
	s.Op(x86.Store, qword, x86.RDX, field(unsafe.Offsetof(layout.Target)))
	leave(Lost)
	r.indirect = here()
	known := field(unsafe.Offsetof(layout.jumps)).Indexed(x86.RAX, 4)
	s.Op(x86.Mov, dword, x86.RAX, direct(x86.RDX))
	s.Imm(x86.And, dword, direct(x86.RAX), 4*(jumpCount-1))
	s.Op(x86.Cmp, qword, x86.RDX, known)
	s.JumpIf(x86.NotEqual, lost)
	s.Op(x86.Mov, qword, x86.RAX, known.Plus(8))
	s.Op(x86.Test, qword, x86.RAX, direct(x86.RAX))
	s.JumpIf(x86.Equal, lost)
	s.Imm(x86.Sub, dword, fuelField, 1)
	s.JumpIf(x86.Sign, s.Outside(r.outOfFuel))
	s.JumpThrough(x86.At(x86.RAX, 0))

	saved := func(reg x86.Reg) x86.Operand { return field(unsafe.Offsetof(layout.saved) + 8*uintptr(reg)) }
	back := s.Here()
	for _, reg := range valueRegs {
		s.Op(x86.Mov, qword, reg, saved(reg))
	}
	s.JumpThrough(saved(x86.RDX))
	r.step = here()
	for _, reg := range append([]x86.Reg{x86.RDX}, valueRegs...) {
		s.Op(x86.Store, qword, reg, saved(reg))
	}
	s.Op(x86.Store, qword, x86.RAX, field(unsafe.Offsetof(layout.step)))
	s.Op(x86.Lea, qword, x86.RAX, x86.AtLabel(back))
	s.Op(x86.Store, qword, x86.RAX, field(unsafe.Offsetof(layout.next)))
	leave(needsStep)

	s.Align(64)
	r.masks = here()
	for bits := range uint32(1 << sliceLanes) {
		for lane := range sliceLanes {
			s.Word(-(bits >> lane & 1))
		}
	}
	_, err := a.shared.install(a, &s, "gpu_runtime")
	return err
}
