package jit

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/jit/x86"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the code that goes from one wave to the next, and from one group to the next.

// Repeat lets compiled code start further groups in the memory of one that has
// ended. They must differ from it only in one number, which goes up by one.
// The queue must hold all the group's waves.
type Repeat struct {
	Left uint32 // how many may yet be started
	// ID is the number, as the last group had it. It goes in the wave's words at the byte offset At.
	ID uint32
	At uint64
	// Images holds the state that each wave starts with: Head bytes for the
	// start of its scalar file, and Tail bytes from TailWord on.
	Images     []uint32
	Head, Tail uint64 // multiples of HeadUnit and TailUnit words
}

// The layout of Repeat.Images.
const (
	HeadUnit = 8
	TailUnit = 32
	TailWord = 112
)

var queueField = field(unsafe.Offsetof(layout.Waves))

// nextWave goes on with the next wave of the queue, if there is one. It clobbers RAX, and changes the wave.
//
//	mov rax, [ctx.Position];  add rax, 1;  cmp rax, [ctx.Count];  jae atEnd;  enterWave
func nextWave(a *x86.Asm, atEnd x86.Label) {
	a.Op(x86.Mov, qword, x86.RAX, positionField)
	a.Imm(x86.Add, qword, direct(x86.RAX), 1)
	a.Op(x86.Cmp, qword, x86.RAX, countField)
	a.JumpIf(x86.AboveEqual, atEnd)
	enterWave(a)
}

// enterWave goes on with the wave at the position in RAX.
//
//	mov [ctx.Position], rax;  mov wave, [ctx.Waves + 24*rax];  mov rax, [wave.Resume];  jmp [rax]
func enterWave(a *x86.Asm) {
	a.Op(x86.Store, qword, x86.RAX, positionField)
	a.Op(x86.Lea, qword, x86.RAX, x86.At(x86.RAX, 0).Indexed(x86.RAX, 2)) // a slice is three words
	a.Op(x86.Mov, qword, waveReg, queueField.Indexed(x86.RAX, 8))
	a.Op(x86.Mov, qword, x86.RAX, resumeField)
	a.JumpThrough(x86.At(x86.RAX, 0))
}

// queueEnd follows the last wave of the queue. It may clobber any register.
//
//	if [ctx.Absent] == 0:                       all wait at the barrier, so start again with the first
//	if [ctx.Repeat.Left] > 0 and all have ended: copy the images over the waves, set the group's ID, and start again
//	else:                                       jmp finished
func queueEnd(a *x86.Asm, finished x86.Label) {
	repeat := func(offset uintptr) x86.Operand { return field(unsafe.Offsetof(layout.Repeat) + offset) }
	left, id := repeat(unsafe.Offsetof(Repeat{}.Left)), repeat(unsafe.Offsetof(Repeat{}.ID))
	eachWave := func(body func()) {
		a.Op(x86.Lea, qword, x86.RBX, queueField)
		a.Op(x86.Mov, qword, x86.R8, countField)
		top := a.Here()
		a.Op(x86.Mov, qword, waveReg, x86.At(x86.RBX, 0))
		body()
		a.Imm(x86.Add, qword, direct(x86.RBX), int32(unsafe.Sizeof(layout.Waves[0])))
		a.Imm(x86.Sub, qword, direct(x86.R8), 1)
		a.JumpIf(x86.NotEqual, top)
	}
	// copyImage copies from RSI on, which it moves past what it has copied.
	copyImage := func(size x86.Operand, unit, word int32) {
		a.Const(x86.RCX, 0)
		top := a.Here()
		for at := int32(0); at < 4*unit; at += avx2Bytes {
			a.Vex(x86.Vmovups, 0, 0, x86.At(x86.RSI, at).Indexed(x86.RCX, 1))
			a.Vex(x86.VmovupsTo, 0, 0, x86.At(waveReg, 4*word+at).Indexed(x86.RCX, 1))
		}
		a.Imm(x86.Add, qword, direct(x86.RCX), 4*unit)
		a.Op(x86.Cmp, qword, x86.RCX, size)
		a.JumpIf(x86.Below, top)
		a.Op(x86.Add, qword, x86.RSI, direct(x86.RCX))
	}

	notTogether := a.NewLabel()
	a.Imm(x86.Cmp, qword, absentField, 0)
	a.JumpIf(x86.NotEqual, notTogether)
	again := a.Here()
	a.Op(x86.Mov, qword, x86.RAX, countField)
	a.Op(x86.Store, qword, x86.RAX, absentField)
	a.Const(x86.RAX, 0)
	enterWave(a)

	a.Bind(notTogether)
	a.Imm(x86.Cmp, dword, left, 0)
	a.JumpIf(x86.Equal, finished)
	eachWave(func() {
		a.Imm(x86.Cmp, dword, statusField, int32(wave.Ended))
		a.JumpIf(x86.NotEqual, finished)
	})
	a.Imm(x86.Sub, dword, left, 1)
	a.Imm(x86.Add, dword, id, 1)
	a.Op(x86.Mov, dword, x86.RAX, id)
	a.Op(x86.Mov, qword, x86.RSI, repeat(unsafe.Offsetof(Repeat{}.Images)))
	a.Op(x86.Mov, qword, x86.R9, repeat(unsafe.Offsetof(Repeat{}.At)))
	eachWave(func() {
		copyImage(repeat(unsafe.Offsetof(Repeat{}.Head)), HeadUnit, 0)
		copyImage(repeat(unsafe.Offsetof(Repeat{}.Tail)), TailUnit, TailWord)
		a.Op(x86.Store, dword, x86.RAX, x86.At(waveReg, 0).Indexed(x86.R9, 1))
	})
	a.Jump(again)
}
