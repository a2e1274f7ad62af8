package jit

import "github.com/softwave-gpu/softwave/internal/ir"

const (
	sliceLanes = 8
	maxSpills  = 256
)

// Unit is code that is freed together.
type Unit struct{}

// Linker gives the links that a block jumps to.
type Linker struct {
	To        func(pc uint64) *Link
	Otherwise *Link
}

// Compile compiles a block.
func (u *Unit) Compile(*ir.Block, *Link, Linker) error { return nil }

// Free frees the code.
func (u *Unit) Free() {}
