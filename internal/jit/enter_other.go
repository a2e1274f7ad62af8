//go:build !amd64

package jit

// Supported says whether this host can run compiled code.
func Supported() bool { return false }

func enter(*Context, *uint32) { panic("jit: nothing is compiled on this host") }
