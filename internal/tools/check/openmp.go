package check

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
)

// GCC's OpenMP runtime puts all the arrays of one construct in one buffer, where an overrun would not be seen. So each is
// mapped before the construct by a data region of its own, which changes nothing else. LLVM's runtime is only told not to keep a pool.

func ofOpenMP(c *interpose.Call) bool { return strings.HasPrefix(c.Name, "GOMP_") }

// The kinds of a map, from GCC's gomp-constants.h. Those up to toFrom are of whole arrays that the program has named.
const toFrom, structMap, unorderedStructMap = 3, 0x1c, 0x1f

const beginData, endData = "GOMP_target_data_ext", "GOMP_target_end_data"

func (t functionTable) openMP() {
	t.def("GOMP_target_ext", func(p *process, c *interpose.Call) uint64 {
		const nowait = 1
		if c.Args[6]&nowait != 0 || c.Args[7] != 0 { // it may run later, or wait for other tasks
			return c.Forward()
		}
		defer endRegions(c, mapApart(c, c.Args[2:6]))
		return c.Forward()
	})
	t.def(beginData, func(p *process, c *interpose.Call) uint64 {
		p.regions[c.Thread] = append(p.regions[c.Thread], mapApart(c, c.Args[1:5]))
		return c.Forward()
	})
	t.def(endData, func(p *process, c *interpose.Call) uint64 {
		if stack := p.regions[c.Thread]; len(stack) > 0 {
			p.regions[c.Thread] = stack[:len(stack)-1]
			defer endRegions(c, stack[len(stack)-1])
		}
		return c.Forward()
	})
}

// mapApart begins a region for each array of a construct, and counts them. It takes the number of maps, and the arrays of their addresses, sizes and kinds.
func mapApart(c *interpose.Call, args []uint64) (regions int) {
	c.Trace()
	count, addresses, sizes, kinds := args[0], args[1], args[2], args[3]
	var arrays []uint64
	for i := uint64(0); i < count; i++ {
		switch kind := uint8(c.Word(kinds + 2*i)); {
		case kind == structMap || kind == unorderedStructMap:
			i += c.Word(sizes + 8*i) // its members
		case kind <= toFrom && c.Word(sizes+8*i) > 0:
			arrays = append(arrays, i)
		}
	}
	for _, i := range arrays {
		start, overlaps := c.Word(addresses+8*i), 0
		for _, j := range arrays {
			if other := c.Word(addresses + 8*j); start-other < c.Word(sizes+8*j) || other-start < c.Word(sizes+8*i) {
				overlaps++
			}
		}
		if overlaps == 1 {
			c.State = loneArray{c.Word(sizes + 8*i), max(8, uint64(1)<<uint8(c.Word(kinds+2*i)>>8))}
			c.Invoke(beginData, c.Args[0], 1, addresses+8*i, sizes+8*i, kinds+2*i)
			c.State = nil
			regions++
		}
	}
	return regions
}

// loneArray is the State of a call while it maps one array.
type loneArray struct{ size, alignment uint64 }

// sizeInUse is the size of an allocation by HSA, less the room that GCC's runtime adds to align an array, which it never needs.
func sizeInUse(c *interpose.Call) uint64 {
	if c.Outer != nil {
		if a, ok := c.Outer.State.(loneArray); ok && c.Args[1]-a.size < a.alignment {
			return a.size
		}
	}
	return c.Args[1]
}

func endRegions(c *interpose.Call, regions int) {
	for range regions {
		c.Invoke(endData)
	}
}
