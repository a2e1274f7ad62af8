package x86

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestEncodingsAgainstLLVM(t *testing.T) {
	far, near := At(R13, 0x1234).Indexed(R9, 4), At(RSP, -8)
	cases := map[string]func(*Asm){
		"add r10, qword ptr [r13 + 4*r9 + 4660]":        func(a *Asm) { a.Op(Add, Qword, R10, far) },
		"mov eax, dword ptr [r13]":                      func(a *Asm) { a.Op(Mov, Dword, RAX, At(R13, 0)) },
		"mov byte ptr [rsp - 8], sil":                   func(a *Asm) { a.Op(Store8, Dword, RSI, near) },
		"mov word ptr [r12], r9w":                       func(a *Asm) { a.Op(Store16, Dword, R9, At(R12, 0)) },
		"tzcnt r14, r8":                                 func(a *Asm) { a.Op(Tzcnt, Qword, R14, Direct(R8)) },
		"cmovl rdi, r11":                                func(a *Asm) { a.Op(Cmov(Less), Qword, RDI, Direct(R11)) },
		"cmp qword ptr [rsp - 8], -1":                   func(a *Asm) { a.Imm(Cmp, Qword, near, -1) },
		"xor r9d, 1000":                                 func(a *Asm) { a.Imm(Xor, Dword, Direct(R9), 1000) },
		"movabs r8, 4294967296":                         func(a *Asm) { a.Const(R8, 1<<32) },
		"sar r11, 7":                                    func(a *Asm) { a.ShiftImm(Sar, Qword, R11, 7) },
		"shrx rdi, r8, rcx":                             func(a *Asm) { a.ShiftBy(Shr, Qword, RDI, Direct(R8), RCX) },
		"andn ebx, r10d, esi":                           func(a *Asm) { a.AndNot(Dword, RBX, R10, Direct(RSI)) },
		"blsr rdi, rdi":                                 func(a *Asm) { a.ClearLowest(RDI) },
		"setbe dil":                                     func(a *Asm) { a.Set(BelowEqual, RDI) },
		"jmp qword ptr [rax]":                           func(a *Asm) { a.JumpThrough(At(RAX, 0)) },
		"vpaddd ymm9, ymm14, ymm2":                      func(a *Asm) { a.Vex(Vpaddd, 9, 14, Direct(2)) },
		"vmulpd ymm1, ymm2, ymm12":                      func(a *Asm) { a.Vex(Vmulps.Double(), 1, 2, Direct(12)) },
		"vfmadd231pd ymm1, ymm2, ymm3":                  func(a *Asm) { a.Vex(Vfmadd231ps.Double(), 1, 2, Direct(3)) },
		"vpsrlq ymm10, ymm3, 32":                        func(a *Asm) { a.Vex(Vpsrld.Double(), Vpsrld.Field, 10, Direct(3), 32) },
		"vroundpd ymm1, ymm8, 9":                        func(a *Asm) { a.Vex(Vroundps.Double(), 1, 0, Direct(8), 9) },
		"vblendvps ymm1, ymm2, ymm3, ymm15":             func(a *Asm) { a.Vex(Vblendvps, 1, 2, Direct(3), 15<<4) },
		"vmovups ymmword ptr [r13 + 4*r9 + 4660], ymm8": func(a *Asm) { a.Vex(VmovupsTo, 8, 0, far) },
	}
	mc := testkit.Tool(t, "llvm-mc-22", "llvm-22")
	for want, emit := range cases {
		var a Asm
		emit(&a)
		cmd := exec.Command(mc, "--disassemble", "-triple=x86_64", "--output-asm-variant=1")
		cmd.Stdin = strings.NewReader(fmt.Sprintf("% #x", a.Finish(0)))
		out, err := cmd.CombinedOutput()
		text, _, _ := strings.Cut(string(out), "#")
		if got := strings.Join(strings.Fields(text), " "); err != nil || got != want {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}
