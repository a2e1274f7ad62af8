// Package isa holds the encodings of the AMD GPU instruction sets as tables,
// and decodes, prints and assembles instructions from them. It also has the facts
// about each opcode (see Facts) and the features of each target (see Feature).
// What an instruction computes is in package lift.
package isa

// Arch is one instruction set. Targets with the same opcodes share an Arch.
type Arch uint8

// The instruction sets, oldest first within GCN/CDNA and then within RDNA, so
// that they can be compared.
const (
	GFX900 Arch = iota
	GFX906
	GFX908
	GFX90A
	GFX942
	GFX950
	GFX1010
	GFX1030
	GFX1100
	GFX1150
	GFX1200
	GFX1250
	numArchs
)

var archNames = [numArchs]string{
	"gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950",
	"gfx1010", "gfx1030", "gfx1100", "gfx1150", "gfx1200", "gfx1250",
}

func (a Arch) String() string { return archNames[a] }

// Archs lists every instruction set.
func Archs() []Arch {
	all := make([]Arch, numArchs)
	for i := range all {
		all[i] = Arch(i)
	}
	return all
}

// ArchNamed finds an instruction set by the name that String gives it.
func ArchNamed(name string) (Arch, bool) {
	for i, n := range archNames {
		if n == name {
			return Arch(i), true
		}
	}
	return 0, false
}

// Generation is the major version: 9, 10, 11 or 12.
func (a Arch) Generation() int {
	switch {
	case a >= GFX1200:
		return 12
	case a >= GFX1100:
		return 11
	case a >= GFX1010:
		return 10
	}
	return 9
}

// Target is what a reader must know to decode machine code: the width of a
// lane mask operand depends on the wave size.
type Target struct {
	Arch  Arch
	Lanes int // 32 or 64
}
