package interpose

import "slices"

// frame is what a stub keeps on the stack, from the stack pointer up.
type frame struct {
	Stack     [stackArguments]uint64 // the arguments that do not fit in registers
	Registers [6]uint64
	Function  uint64 // which stub was called; begun once softwave has seen that
	Result    uint64
	Target    uint64 // what to call next, or zero to return Result
	Spare     uint64
	// The caller's frame pointer, the return address and the caller's arguments follow.
}

const (
	stackArguments = 16
	frameSize      = 8 * (stackArguments + 10)
	begun          = ^uint64(0)
	// failure is a function's result if the real one cannot be found: hipErrorUnknown.
	failure = 999
)

// relay is the x86-64 code that every stub jumps to, with its number in r11. It
// shows softwave its frame, calls what it is told to, and asks again.
func relay() []byte {
	enter := slices.Concat(
		[]byte{0x55, 0x48, 0x89, 0xe5},                         // push rbp; mov rbp, rsp
		[]byte{0x6a, 0, 0x6a, 0},                               // push Spare, Target
		le.AppendUint32([]byte{0x68}, failure),                 // push Result
		[]byte{0x41, 0x53},                                     // push r11
		[]byte{0x41, 0x51, 0x41, 0x50, 0x51, 0x52, 0x56, 0x57}, // push r9, r8, rcx, rdx, rsi, rdi
		[]byte{0x48, 0x83, 0xc4, 0x80},                         // add rsp, -128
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

// stubs makes a library with a stub for each name.
func stubs(names []string) []byte {
	code := relay()
	var symbols []symbol
	for i, name := range names {
		symbols = append(symbols, symbol{name, len(code)})
		code = le.AppendUint32(append(code, 0x41, 0xbb), uint32(i))      // mov r11d, i
		code = le.AppendUint32(append(code, 0xe9), uint32(-len(code)-5)) // jmp relay
	}
	return library(code, symbols)
}
