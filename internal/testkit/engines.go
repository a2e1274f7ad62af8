package testkit

import "golang.org/x/sys/cpu"

// Compiles says whether the CPU can run compiled code at all.
func Compiles() bool { return cpu.X86.HasAVX2 && cpu.X86.HasFMA && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 }

// Engines lists those to test: avx512 only where the CPU has it.
func Engines() []string {
	if cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512BW {
		return []string{"interp", "avx2", "avx512"}
	}
	return []string{"interp", "avx2"}
}
