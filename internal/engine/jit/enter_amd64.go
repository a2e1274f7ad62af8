package jit

// enter jumps to c.Next, and returns when compiled code leaves.
//
//go:noescape
func enter(c *Context)
