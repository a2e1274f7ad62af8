package interpose

import "github.com/softwave-gpu/softwave/internal/engine/amd64/x86"

// The HSA runtime loads the libraries of HSA_TOOLS_LIB and shows them its tables
// of functions, which they may change. This file writes softwave's such library.

// slot is a place in one of those tables, from hsa_api_trace.h.
type slot struct {
	table, index int32
}

// Offsets in HsaApiTable. Every table starts with 16 bytes of version, the major one first.
const (
	coreTable, amdTable = 16, 24
	versionSize         = 16
	// The core table has had one layout up to this version of HsaApiTable. AMD's has had one since ROCm 6, in its version 2.
	newestTable, knownAMDTable = 3, 2
)

var (
	signalWait   = slot{coreTable, 44} // hsa_signal_wait_scacquire
	engineStatus = slot{amdTable, 17}  // hsa_amd_memory_copy_engine_status
)

// tableLibrary writes the library.
func tableLibrary(s *Setup) []byte {
	type replacement struct {
		slot
		code     x86.Label
		original x86.Operand
	}
	var a x86.Asm
	var replacements []replacement
	// replace starts a function, and gives the variable that will hold the runtime's own.
	replace := func(at slot) x86.Operand {
		r := replacement{at, a.Here(), variableOf(&a, len(replacements))}
		replacements = append(replacements, r)
		return r.original
	}
	writeWait(&a, replace(signalWait))
	if s.FirstEngineBusy {
		writeEngineStatus(&a, replace(engineStatus))
	}

	onLoad := a.Len()
	for _, r := range replacements {
		next, at := a.NewLabel(), x86.At(x86.RAX, versionSize+8*r.index)
		a.Imm(x86.Cmp, x86.Dword, x86.At(x86.RDI, 0), newestTable)
		a.JumpIf(x86.Above, next)
		a.Op(x86.Mov, x86.Qword, x86.RAX, x86.At(x86.RDI, r.table))
		if r.table == amdTable {
			a.Imm(x86.Cmp, x86.Dword, x86.At(x86.RAX, 0), knownAMDTable)
			a.JumpIf(x86.NotEqual, next)
		}
		a.Op(x86.Mov, x86.Qword, x86.RDX, at)
		a.Op(x86.Lea, x86.Qword, x86.RCX, x86.AtLabel(r.code))
		a.Op(x86.Cmp, x86.Qword, x86.RCX, x86.Direct(x86.RDX))
		a.JumpIf(x86.Equal, next) // the runtime has been started before
		a.Op(x86.Store, x86.Qword, x86.RDX, r.original)
		a.Op(x86.Store, x86.Qword, x86.RCX, at)
		a.Bind(next)
	}
	a.Const(x86.RAX, 1)
	a.Ret()
	return library(a.Finish(codeAt), 0, []symbol{{"OnLoad", onLoad}})
}

// writeEngineStatus reports the first copy engine as busy, unless no other is free.
// Its third argument points to the mask of free engines.
func writeEngineStatus(a *x86.Asm, original x86.Operand) {
	done, mask := a.NewLabel(), x86.At(x86.RDX, 0)
	a.Op(x86.Mov, x86.Qword, x86.RAX, original)
	a.Bytes(0x52, 0xff, 0xd0, 0x5a) // push rdx; call rax; pop rdx
	a.Op(x86.Test, x86.Dword, x86.RAX, x86.Direct(x86.RAX))
	a.JumpIf(x86.NotEqual, done)
	a.Imm(x86.Cmp, x86.Dword, mask, 1)
	a.JumpIf(x86.Equal, done)
	a.Imm(x86.And, x86.Dword, mask, ^1)
	a.Bind(done)
	a.Ret()
}
