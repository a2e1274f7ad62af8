package interpose

import (
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine/amd64/x86"
)

// frame is what a stub keeps on the stack, from the stack pointer up.
type frame struct {
	Stack     [stackArguments]uint64 // the arguments that do not fit in registers
	Trace     [traceDepth]uint64     // room for return addresses
	Registers [6]uint64
	Function  uint64 // which stub was called; begun once softwave has seen that
	Result    uint64
	Target    uint64 // what to call next, or zero to return Result
	Spare     uint64
	// The caller's frame pointer, the return address and the caller's arguments follow.
}

const (
	stackArguments = 16
	traceDepth     = 48
	frameSize      = 8 * (stackArguments + traceDepth + 10)
	begun          = ^uint64(0)
	// failure is a function's result if the real one cannot be found: hipErrorUnknown.
	failure = 999
)

// relay is the x86-64 code that every stub jumps to, with its number in r11.
// It shows softwave its frame, calls what it is told to, and asks again.
func relay() []byte {
	enter := slices.Concat(
		[]byte{0x55, 0x48, 0x89, 0xe5},                                           // push rbp; mov rbp, rsp
		[]byte{0x6a, 0, 0x6a, 0},                                                 // push Spare, Target
		le.AppendUint32([]byte{0x68}, failure),                                   // push Result
		[]byte{0x41, 0x53},                                                       // push r11
		[]byte{0x41, 0x51, 0x41, 0x50, 0x51, 0x52, 0x56, 0x57},                   // push r9, r8, rcx, rdx, rsi, rdi
		le.AppendUint32([]byte{0x48, 0x81, 0xec}, 8*(stackArguments+traceDepth)), // sub rsp, those
	)
	ask := slices.Concat(
		[]byte{0xb8, 16, 0, 0, 0, 0x83, 0xcf, 0xff}, // mov eax, SYS_ioctl; or edi, -1
		le.AppendUint32([]byte{0xbe}, request),      // mov esi, request
		[]byte{0x48, 0x89, 0xe2, 0x0f, 0x05},        // mov rdx, rsp; syscall
		[]byte{0x83, 0xf8, 0xfc},                    // cmp eax, -EINTR
	)
	ask = append(ask, 0x74, byte(-len(ask)-2))                  // je ask
	ask = append(ask, 0x48, 0x8b, 0x45, 0xf0, 0x48, 0x85, 0xc0) // mov rax, Target; test rax, rax
	call := slices.Concat(
		[]byte{0x48, 0x8b, 0x7d, 0xb0, 0x48, 0x8b, 0x75, 0xb8}, // load rdi, rsi,
		[]byte{0x48, 0x8b, 0x55, 0xc0, 0x48, 0x8b, 0x4d, 0xc8}, // rdx, rcx,
		[]byte{0x4c, 0x8b, 0x45, 0xd0, 0x4c, 0x8b, 0x4d, 0xd8}, // r8 and r9
		[]byte{0xff, 0xd0, 0x48, 0x89, 0x45, 0xe8},             // call rax; mov Result, rax
		[]byte{0x48, 0x83, 0x65, 0xf0, 0},                      // and Target, 0
	)
	ask = append(ask, 0x74, byte(len(call)+2))             // je leave
	call = append(call, 0xeb, byte(-len(ask)-len(call)-2)) // jmp ask
	leave := []byte{0x48, 0x8b, 0x45, 0xe8, 0xc9, 0xc3}    // mov rax, Result; leave; ret
	return slices.Concat(enter, ask, call, leave)
}

// The variables of the preloaded library. The first are its imports.
const (
	secureGetenv = iota
	dlvsym
	realDlsym
)

// preloaded writes the library that programs get. It has a getenv that knows
// the settings and, if there are any names, a stub for each and a dlsym that gives those.
func preloaded(s *Setup, names []string) (image []byte, functions []symbol) {
	var a x86.Asm
	start := a.Here()
	a.Bytes(relay()...)
	for i, name := range names {
		functions = append(functions, symbol{name, a.Len()})
		if name == "dlsym" {
			writeDlsym(&a, start)
		}
		a.Const(x86.R11, uint64(i))
		a.Jump(start)
	}
	functions = append(functions, symbol{"getenv", a.Len()})
	writeGetenv(&a, s)
	return library(a.Finish(codeAt), len(relay()), functions, "secure_getenv", "dlvsym"), functions
}

func variableOf(a *x86.Asm, n int) x86.Operand { return x86.AtLabel(a.Outside(variable(n))) }

// unlessPrefix jumps unless the string that rsi or rdi points to begins with some text.
func unlessPrefix(a *x86.Asm, r x86.Reg, text string, otherwise x86.Label) {
	for i, c := range []byte(text) {
		a.Bytes(0x80, 0x78|byte(r), byte(i), c) // cmp byte [r+i], c
		a.JumpIf(x86.NotEqual, otherwise)
	}
}

// loadString puts the address of a C string in a register.
func loadString(a *x86.Asm, r x86.Reg, text string) {
	after := a.NewLabel()
	a.Jump(after)
	at := a.Here()
	a.Bytes(append([]byte(text), 0)...)
	a.Bind(after)
	a.Op(x86.Lea, x86.Qword, r, x86.AtLabel(at))
}

// callVariable calls the function in a variable. It keeps rdi and rsi, and aligns the stack of a function that has pushed nothing.
func callVariable(a *x86.Asm, n int, prepare func()) {
	a.Bytes(0x57, 0x56, 0x56) // push rdi, rsi, rsi
	prepare()
	a.Op(x86.Mov, x86.Qword, x86.RAX, variableOf(a, n))
	a.Bytes(0xff, 0xd0, 0x5e, 0x5e, 0x5f) // call rax; pop rsi, rsi, rdi
}

// writeGetenv answers with a forced setting, the program's own, or a default, in that order.
// The environment itself stays as it is, so a program that lists it sees nothing of softwave's.
func writeGetenv(a *x86.Asm, s *Setup) {
	answer := func(settings []string) {
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			next := a.NewLabel()
			unlessPrefix(a, x86.RDI, name+"\x00", next)
			loadString(a, x86.RAX, value)
			a.Ret()
			a.Bind(next)
		}
	}
	answer(s.Forced)
	callVariable(a, secureGetenv, func() {}) // it differs from getenv only in setuid programs, and there are none under softwave
	done := a.NewLabel()
	a.Op(x86.Test, x86.Qword, x86.RAX, x86.Direct(x86.RAX))
	a.JumpIf(x86.NotEqual, done)
	answer(s.Defaults)
	a.Bind(done)
	a.Ret()
}

// writeDlsym begins a dlsym. It goes on into its stub, with the address of the library's code as a
// third argument, only if a library is asked for a name like those of HIP, HSA and roctx. In all other cases
// it jumps to the real dlsym, which needs the return address to tell what RTLD_NEXT means.
func writeDlsym(a *x86.Asm, start x86.Label) {
	const rtldNext = -1 // RTLD_DEFAULT is zero
	ask, known, forward := a.NewLabel(), a.NewLabel(), a.NewLabel()
	a.Imm(x86.Cmp, x86.Qword, variableOf(a, realDlsym), 0)
	a.JumpIf(x86.NotEqual, known)
	// Before glibc 2.34 these functions are in libdl, which may have been loaded after this library.
	a.Imm(x86.Cmp, x86.Qword, variableOf(a, dlvsym), 0)
	a.JumpIf(x86.Equal, ask)
	callVariable(a, dlvsym, func() {
		a.Imm(x86.Mov, x86.Qword, x86.Direct(x86.RDI), rtldNext)
		loadString(a, x86.RSI, "dlsym")
		loadString(a, x86.RDX, "GLIBC_2.2.5")
	})
	a.Op(x86.Store, x86.Qword, x86.RAX, variableOf(a, realDlsym))
	a.Bind(known)
	a.Op(x86.Lea, x86.Qword, x86.RAX, x86.At(x86.RDI, -rtldNext))
	a.Imm(x86.Cmp, x86.Qword, x86.Direct(x86.RAX), -rtldNext)
	a.JumpIf(x86.BelowEqual, forward)
	for _, prefix := range []string{"hip", "hsa_", "_Z24hip", "roctx"} {
		next := a.NewLabel()
		unlessPrefix(a, x86.RSI, prefix, next)
		a.Jump(ask)
		a.Bind(next)
	}
	a.Bind(forward)
	a.JumpThrough(variableOf(a, realDlsym))
	a.Bind(ask)
	a.Op(x86.Lea, x86.Qword, x86.RDX, x86.AtLabel(start))
}
