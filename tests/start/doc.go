// Package start tests the state that a wave starts with, and the hardware registers that it can read.
// Expected values come from LLVM's AMDGPUUsage, the ISA manuals, and what clang's code counts on.
package start
