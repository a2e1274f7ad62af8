//go:build !amd64

package jit

// enter is never called: there is no back end for this host.
func enter(*Context) {}
