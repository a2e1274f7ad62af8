package lower

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// A matrix product is a call to a routine that is made once for its shape. Its callout lists
// the vectors: the results, then the arguments.

func (l *lowering) hasRoutine(p *ir.Product) bool { return l.compiler.tiles(p, l.lanes) != nil }

// product calls the routine for a matrix product, and says whether its shape has one.
func (l *lowering) product(s *stage) bool {
	v := s.single
	p := v.Aux.(*ir.Product)
	if !l.hasRoutine(p) || len(v.Results)+len(s.inputs) > ir.MaxProductVectors {
		return false
	}
	c := new(jit.Callout)
	l.callouts = append(l.callouts, c)
	for _, r := range v.Results {
		c.Vectors = append(c.Vectors, vectorOf(l.resultAt(r)))
	}
	for _, in := range s.inputs {
		c.Vectors = append(c.Vectors, vectorOf(l.of(in).cells[0].mem))
	}
	l.flush(s.inputs...)
	l.name(c)
	tiles := l.compiler.tiles(p, l.lanes)
	l.Call(l.routine(p, "matrix", func(w *writer) { w.multiply(p, slices.Clone(tiles)) }))
	l.forget(s.outputs...)
	return true
}

// tile is one slice of the result. For each k it multiplies one element of the left factor by a slice of the right.
type tile struct {
	sum         ir.Element
	left, right []ir.Element
}

// tiles lists the slices of a product's result, if each has that form.
func (c *Compiler) tiles(p *ir.Product, lanes int) []tile {
	known, ok := c.tilings.Load(p)
	if !ok {
		known, _ = c.tilings.LoadOrStore(p, tilesOf(p, lanes, c.Host.Lanes()))
	}
	return known.([]tile)
}

func tilesOf(p *ir.Product, lanes, width int) (all []tile) {
	for vector := range p.Sums {
		for first := 0; first < lanes; first += width {
			t := tile{sum: ir.Element{Vector: vector, Lane: first}}
			for k := range p.Depth {
				left, right := p.Factors(t.sum, k)
				for i := 1; i < width; i++ {
					a, b := p.Factors(ir.Element{Vector: vector, Lane: first + i}, k)
					if a != left || b != (ir.Element{Vector: right.Vector, Lane: right.Lane + i}) {
						return nil
					}
				}
				t.left, t.right = append(t.left, left), append(t.right, right)
			}
			all = append(all, t)
		}
	}
	return all
}

// takeBlock removes from the tiles some whose sums can stay in registers
// together: rows that share a left factor, in two columns that share a right one.
func takeBlock(rest []tile, maxSums int) (rows [][]tile, left []tile) {
	var column []tile
	for _, t := range rest {
		if slices.Equal(t.right, rest[0].right) {
			column = append(column, t)
		}
	}
	take := func(left, right []ir.Element) (found []tile) {
		i := slices.IndexFunc(rest, func(t tile) bool { return slices.Equal(t.left, left) && (right == nil || slices.Equal(t.right, right)) })
		if i >= 0 {
			found = []tile{rest[i]}
			rest = slices.Delete(rest, i, i+1)
		}
		return found
	}
	var second []ir.Element
	blocks := (2*len(column) + maxSums - 1) / maxSums
	for i, t := range column[:(len(column)+blocks-1)/blocks] {
		row := take(t.left, t.right)
		if row == nil { // it was the twin of an earlier one, and has gone with that
			continue
		}
		if i == 0 || second != nil {
			row = append(row, take(t.left, second)...)
		}
		if i == 0 && len(row) == 2 {
			second = row[1].right
		}
		rows = append(rows, row)
	}
	return rows, rest
}

// multiply writes a shape's routine.
//
//	find the address of each vector
//	for each block of the result:
//	    load the sums
//	    for each term and k:  load the right factors;  for each row: broadcast the left factor;  multiply and add
//	    store the sums
func (w *writer) multiply(p *ir.Product, rest []tile) {
	list, at := field(unsafe.Offsetof(context.Vectors)), w.variable(w.Const(0))
	named := w.calloutField(unsafe.Offsetof(jit.Callout{}.Vectors))
	end := w.shifted(w.calloutField(unsafe.Offsetof(jit.Callout{}.Vectors)+8), 3) // a slice's length follows its address
	w.loop(func() target.Condition {
		w.Write(list.Indexed(at, 1), 8, w.vectorNamed(target.At(named, 0).Indexed(at, 2)))
		w.Assign(at, w.long(ir.Add, at, w.Const(8)))
		return holds(ir.LtS, at, end)
	})
	for len(rest) > 0 {
		var rows [][]tile
		rows, rest = takeBlock(rest, w.registers-4)
		var addresses map[mem]reg
		place := func(list mem, e ir.Element) mem {
			entry := list.Plus(int32(8 * e.Vector))
			if addresses[entry] == 0 {
				addresses[entry] = w.Read(entry, 8)
			}
			return target.At(addresses[entry], int32(4*e.Lane))
		}
		sums := make([][2]reg, len(rows))
		eachSum := func(visit func(sum *reg, t tile)) {
			addresses = map[mem]reg{}
			for i, row := range rows {
				for j, t := range row {
					visit(&sums[i][j], t)
				}
			}
		}
		eachSum(func(sum *reg, t tile) {
			*sum = w.VectorVariable(mem{})
			w.Assign(*sum, w.vectorAt(place(list.Plus(int32(8*p.Sums)), t.sum)))
		})
		w.Assign(at, w.number(16*p.Sums))
		w.loop(func() target.Condition {
			addresses = map[mem]reg{}
			term := list.Indexed(at, 1)
			for k := range p.Depth {
				var right [2]reg
				for j, t := range rows[0] {
					right[j] = w.vectorAt(place(term.Plus(int32(8*p.Left)), t.right[k]))
				}
				for i, row := range rows {
					var left [1]reg
					w.Load(target.Places{Mem: place(term, row[0].left[k]), Offsets: w.evenly(0)}, 4, left[:])
					for j := range row {
						if sum := sums[i][j]; p.Integer {
							w.Assign(sum, w.words(ir.Add, sum, w.words(ir.DotHalves, left[0], right[j])))
						} else {
							w.Assign(sum, w.words(ir.FMA, left[0], right[j], sum))
						}
					}
				}
			}
			w.Assign(at, w.long(ir.Add, at, w.number(8*(p.Left+p.Right))))
			return holds(ir.LtS, at, end)
		})
		eachSum(func(sum *reg, t tile) { w.Spill(place(list, t.sum), *sum) })
	}
	w.Return()
}
