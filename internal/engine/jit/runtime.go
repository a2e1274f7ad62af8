package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// The registers of compiled code. RAX, RCX and RDX are free within a stage.
const (
	contextReg = x86.R15
	waveReg    = x86.R13
	// laneReg holds the first lane of the slice that a loop is at.
	laneReg = x86.RCX
)

// valueRegs hold uniform values from stage to stage.
var valueRegs = []x86.Reg{x86.RBX, x86.R10, x86.R11, x86.R12, x86.R14, x86.R9, x86.R8, x86.RDI, x86.RSI}

const (
	avx2Lanes = 8
	avx2Bytes = 4 * avx2Lanes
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
	resumeField   = x86.At(waveReg, 4*wave.Resume)
	statusField   = x86.At(waveReg, 4*wave.StatusWord)
	countField    = field(unsafe.Offsetof(layout.Count))
	positionField = field(unsafe.Offsetof(layout.Position))
)

// runtimeCode is the addresses of the routines and tables that all blocks share.
type runtimeCode struct {
	// pause returns to Go with each wave.Pause. It takes a link in RAX, where the wave is to go on.
	pause [wave.Pauses]uintptr
	// queueEnd follows the last wave of the queue.
	queueEnd uintptr
	// indirect jumps to the address in RDX.
	indirect uintptr
	// callout has the callout in RAX interpreted, then jumps to RDX.
	callout uintptr
	// masks holds, for each byte, a slice with each of its bits as a condition.
	masks uintptr
}

// emitRuntime emits the routines that all blocks share.
//
//	pause:    mov [wave.Resume], rax;  mov [wave.Status], Runnable;  mov [ctx.pause], why;  ret
//	indirect: look RDX up in ctx.jumps; burn fuel and jump through its link, or pause as UnknownTarget
//	callout:  save valueRegs and RDX;  mov [ctx.callout], rax;  ret;  then restore them, and jmp rdx
//
// A callout clobbers RAX, RCX, RDX and all vector and mask registers.
func (a *Arena) emitRuntime() error {
	var s x86.Asm
	r := &a.runtime
	here := func() uintptr { return a.base + uintptr(s.Len()) } // this is the arena's first code
	leave := func(why wave.Pause) {
		s.Imm(x86.Mov, dword, field(unsafe.Offsetof(layout.pause)), int32(why))
		s.Ret()
	}
	for why := range wave.Pauses {
		r.pause[why] = here()
		s.Op(x86.Store, qword, x86.RAX, resumeField)
		s.Imm(x86.Mov, dword, statusField, int32(wave.Runnable))
		leave(why)
	}

	finished := s.Here()
	s.Op(x86.Mov, qword, x86.RAX, countField)
	s.Op(x86.Store, qword, x86.RAX, positionField)
	leave(wave.QueueEnded)
	s.Align(32)
	r.queueEnd = here()
	queueEnd(&s, finished)

	unknown := s.Here()
	s.Op(x86.Store, qword, x86.RDX, field(unsafe.Offsetof(layout.Target)))
	leave(wave.UnknownTarget)
	r.indirect = here()
	known := field(unsafe.Offsetof(layout.jumps)).Indexed(x86.RAX, 4)
	s.Op(x86.Mov, dword, x86.RAX, direct(x86.RDX))
	s.Imm(x86.And, dword, direct(x86.RAX), 4*(jumpCount-1))
	s.Op(x86.Cmp, qword, x86.RDX, known)
	s.JumpIf(x86.NotEqual, unknown)
	s.Op(x86.Mov, qword, x86.RAX, known.Plus(8))
	s.Op(x86.Test, qword, x86.RAX, direct(x86.RAX))
	s.JumpIf(x86.Equal, unknown)
	s.Imm(x86.Sub, dword, fuelField, 1)
	s.JumpIf(x86.Sign, s.Outside(r.pause[wave.OutOfFuel]))
	s.JumpThrough(x86.At(x86.RAX, 0))

	saved := func(reg x86.Reg) x86.Operand { return field(unsafe.Offsetof(layout.saved) + 8*uintptr(reg)) }
	back := s.Here()
	for _, reg := range valueRegs {
		s.Op(x86.Mov, qword, reg, saved(reg))
	}
	s.JumpThrough(saved(x86.RDX))
	r.callout = here()
	for _, reg := range append([]x86.Reg{x86.RDX}, valueRegs...) {
		s.Op(x86.Store, qword, reg, saved(reg))
	}
	s.Op(x86.Store, qword, x86.RAX, field(unsafe.Offsetof(layout.callout)))
	s.Op(x86.Lea, qword, x86.RAX, x86.AtLabel(back))
	s.Op(x86.Store, qword, x86.RAX, field(unsafe.Offsetof(layout.next)))
	leave(callsOut)

	s.Align(64)
	r.masks = here()
	for bits := range uint32(1 << avx2Lanes) {
		for lane := range avx2Lanes {
			s.Word(-(bits >> lane & 1))
		}
	}
	_, err := a.shared.install(&s, "gpu_runtime")
	return err
}
