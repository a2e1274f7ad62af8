//go:build !amd64

package jit

// supported says whether this host can run compiled code.
func supported() bool { return false }

func supportedWide() bool { return false }

func enter(*Context, *uint32) { panic("jit: nothing is compiled on this host") }
