package jit

import "golang.org/x/sys/cpu"

// supportsAVX2 says whether this host can run compiled code.
func supportsAVX2() bool {
	return cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2
}

func supportsAVX512() bool { return cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512BW }

// enter jumps to c.next, and returns when compiled code leaves.
//
//go:noescape
func enter(c *Context, wave *uint32)
