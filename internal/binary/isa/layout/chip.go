package layout

import "slices"

// chip is the traits of an instruction set that move fields about.
type chip struct {
	name string
	gen  int
}

func (c chip) is(names ...string) bool { return slices.Contains(names, c.name) }

// unifiedRegisters reports whether memory instructions can name AGPRs.
func (c chip) unifiedRegisters() bool { return c.is("gfx90a", "gfx942", "gfx950") }

// when returns the fields, ready to be joined to others, if cond holds.
func when(cond bool, fields string) string {
	if cond {
		return " " + fields + " "
	}
	return " "
}

// since picks the choice for the chip's generation from those for 9, 10 and so
// on; the last stands for all later ones.
func (c chip) since(choices ...string) string {
	return " " + choices[min(c.gen-9, len(choices)-1)] + " "
}

// Of lists the encodings of an instruction set, given its name and generation.
// Where two match the same bits, the earlier is meant.
func Of(name string, generation int) []*Encoding {
	c := chip{name, generation}
	return slices.Concat(c.scalar(), c.vectorShort(), c.dual(), c.packed(), c.vectorLong(),
		c.lds(), c.flat(), c.buffer(), c.image(), c.graphics())
}
