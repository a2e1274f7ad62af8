//go:build !amd64

package jit

// supported says whether this host can run compiled code.
func supportsAVX2() bool { return false }

func supportsAVX512() bool { return false }

func enter(*Context, *uint32) { panic("jit: nothing is compiled on this host") }
