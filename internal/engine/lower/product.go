package lower

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// A matrix product is a call to a routine that is made once for its shape. The routine is given a list of places, in three parts:
//
//	the results, the addends, and for each term its two factors: their vectors, or else their places in the panel
//	for each left factor that is to be unpacked: its place in the panel, and its vectors
//	the same for the right factors

// inWave marks a place in the list that lies in the wave.
const inWave = 1 << 63

// The routine's arguments: the address of the list, and the end of each part in bytes.
var listArgument, endArguments = argument(0), [...]mem{argument(1), argument(2), argument(3)}

func (l *lowering) hasRoutine(p *ir.Product) bool { return l.compiler.tiling(p, l.lanes).tiles != nil }

// product calls the routine for a matrix product, and says whether its shape has one.
func (l *lowering) product(s *stage) bool {
	v := s.single
	p := v.Aux.(*ir.Product)
	t, terms := l.compiler.tiling(p, l.lanes), p.Terms(len(v.Args))
	room := int32(terms) * (t.factors[0].bytes() + t.factors[1].bytes())
	if t.tiles == nil || len(v.Results)+len(s.inputs) > ir.MaxProductVectors || terms*p.Depth > ir.MaxProductDepth || room > panelBytes {
		return false
	}
	var parts [len(endArguments)][]uint64
	add := func(part int, m mem) {
		place := uint64(m.Disp)
		if m.Base == target.Wave {
			place |= inWave
		}
		parts[part] = append(parts[part], place)
	}
	addVectors := func(part int, vectors []*ir.Value) {
		for _, in := range vectors {
			add(part, l.of(in).cells[0].mem)
		}
	}
	for _, r := range v.Results {
		add(0, l.resultAt(r))
	}
	addVectors(0, s.inputs[:p.Sums])
	l.panel.reach(l.node, s, room)
	for term := range slices.Chunk(s.inputs[p.Sums:], p.Left+p.Right) {
		for which, vectors := range [...][]*ir.Value{term[:p.Left], term[p.Left:]} {
			if p.Packings[which].Size == 4 {
				addVectors(0, vectors)
				continue
			}
			place, fresh := l.panel.find(&t.factors[which], vectors)
			if add(0, place); fresh {
				add(1+which, place)
				addVectors(1+which, vectors)
			}
		}
	}
	c := new(jit.Callout)
	l.callouts = append(l.callouts, c)
	l.flush(s.inputs...)
	for i, part := range parts {
		c.Vectors = append(c.Vectors, part...)
		l.Write(endArguments[i], 8, l.number(8*len(c.Vectors)))
	}
	c.Vectors = slices.Grow(c.Vectors, l.width) // the routine reads a slice at a time
	l.Write(listArgument, 8, pointer(&l.writer, &c.Vectors[0]))
	l.Call(l.routine(p, "matrix", func(w *writer) { w.multiply(p, t) }))
	l.forget(s.outputs...)
	return true
}

// tiling is how a shape is compiled. It has no tiles if it cannot be.
type tiling struct {
	tiles   []tile
	factors [2]unpacking
	lanes   int // those of its factors from here on are not read
}

// tile is one slice of the result. For each k it multiplies one element of the left factor by a slice of the right.
type tile struct {
	sum         ir.Element
	left, right []ir.Element
}

func (c *Compiler) tiling(p *ir.Product, lanes int) *tiling {
	known, ok := c.tilings.Load(p)
	if !ok {
		t := &tiling{tiles: tilesOf(p, lanes, c.Host.Lanes())}
		if t.tiles == nil {
			t.lanes = lanes
		}
		for _, tile := range t.tiles {
			for k := range p.Depth {
				t.lanes = max(t.lanes, tile.left[k].Lane+1, tile.right[k].Lane+c.Host.Lanes())
			}
		}
		for which, packing := range p.Packings {
			t.factors[which] = unpacking{Packing: packing, inOrder: which == 0, width: c.Host.Lanes()}
			for i := 0; i < len(t.tiles) && packing.Size != 4; i++ {
				t.factors[which].include([...][]ir.Element{t.tiles[i].left, t.tiles[i].right}[which])
			}
		}
		known, _ = c.tilings.LoadOrStore(p, t)
	}
	return known.(*tiling)
}

// tilesOf lists the slices of a product's result, if each has that form.
func tilesOf(p *ir.Product, lanes, width int) (all []tile) {
	for item := range p.Sums / int(p.Type()) {
		for first := 0; first < lanes; first += width {
			t := tile{sum: ir.Element{Item: item, Lane: first}}
			for k := range p.Depth {
				left, right := p.Factors(t.sum, k)
				for i := 1; i < width; i++ {
					a, b := p.Factors(ir.Element{Item: item, Lane: first + i}, k)
					if a != left || b != (ir.Element{Item: right.Item, Lane: right.Lane + i}) {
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
// together: rows that share a left factor, in one or two columns that share a right one.
func takeBlock(rest []tile, maxSums, columns int) (rows [][]tile, left []tile) {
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
	maxRows := maxSums
	if slices.ContainsFunc(rest[1:], func(t tile) bool { return slices.Equal(t.left, rest[0].left) }) {
		maxRows /= columns
	}
	blocks := (len(column) + maxRows - 1) / maxRows
	for i, t := range column[:(len(column)+blocks-1)/blocks] {
		row := take(t.left, t.right)
		if row == nil { // it was the twin of an earlier one, and has gone with that
			continue
		}
		if i == 0 && columns == 2 || second != nil {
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
//	find the address of each place;  unpack the new factors
//	for each block of the result:
//	    load the sums
//	    for each term and k:  load the right factors;  for each row: broadcast the left factor;  multiply and add
//	    store the sums
func (w *writer) multiply(p *ir.Product, t *tiling) {
	m := multiplier{writer: w, Product: p, factors: &t.factors, at: w.variable(w.Const(0))}
	m.findAddresses()
	for which, vectors := range [...]int{p.Left, p.Right} {
		if p.Packings[which].Size == 4 {
			continue
		}
		done := w.NewLabel()
		w.Assign(m.at, w.Read(endArguments[which], 8))
		w.JumpIf(holds(ir.Eq, m.at, w.Read(endArguments[1+which], 8)), done)
		m.walk(1+vectors, endArguments[1+which], func(entries mem) { m.unpack(&t.factors[which], entries) })
		w.Bind(done)
	}
	for rest := slices.Clone(t.tiles); len(rest) > 0; {
		var rows [][]tile
		if p.Unit != nil { // which needs the registers for itself
			rows, rest = [][]tile{rest[:1]}, rest[1:]
		} else {
			rows, rest = takeBlock(rest, (w.registers-4)/int(p.Type()), 2/int(p.Type()))
		}
		m.block(rows)
	}
	w.Return()
}

// multiplier is a routine that is being written.
type multiplier struct {
	*writer
	*ir.Product
	factors   *[2]unpacking
	at        reg         // an offset in the list
	addresses map[mem]reg // the entries of the list that have been read
}

var addressList = field(unsafe.Offsetof(context.Vectors))

// walk emits a loop over the list from m.at up to an end, by so many entries.
func (m *multiplier) walk(entries int, end mem, body func(entries mem)) {
	m.loop(func() target.Condition {
		m.addresses = map[mem]reg{}
		body(addressList.Indexed(m.at, 1))
		m.Advance(m.at, int32(8*entries))
		return holds(ir.LtS, m.at, m.Read(end, 8))
	})
}

// findAddresses turns the places of the list into addresses.
func (m *multiplier) findAddresses() {
	long := func(op ir.Op, x, y target.Slice) target.Slice { return m.Lanewise(op, ir.I64, ir.I64, 0, x, y) }
	places, base := m.Read(listArgument, 8), m.Broadcast(ir.I64, m.Copy(target.Context))
	toWave := m.Broadcast(ir.I64, m.long(ir.Xor, m.long(ir.Sub, target.Wave, target.Context), m.Const(inWave)))
	m.walk(m.width, endArguments[2], func(to mem) {
		from, second := target.At(places, 0).Indexed(m.at, 1), int32(4*m.width)
		x := target.Slice{m.vectorAt(from), m.vectorAt(from.Plus(second))}
		marked := m.Lanewise(ir.Sar, ir.I64, ir.I32, 0, x, m.Broadcast(ir.I32, m.Const(63)))
		x = long(ir.Add, long(ir.Add, x, base), long(ir.And, marked, toWave))
		m.Spill(to, x[0])
		m.Spill(to.Plus(second), x[1])
	})
}

// place is that of a lane in one of the vectors that are listed from an entry on.
func (m *multiplier) place(entries mem, vector, lane int) mem {
	entry := entries.Plus(int32(8 * vector))
	if m.addresses[entry] == 0 {
		m.addresses[entry] = m.Read(entry, 8)
	}
	return target.At(m.addresses[entry], int32(4*lane))
}

// load gives the slice that starts at an element, in vectors that hold the type of the sums.
func (m *multiplier) load(entries mem, e ir.Element) target.Slice {
	dword := func(i int) target.Slice {
		return target.Slice{m.vectorAt(m.place(entries, e.Item*int(m.Type())+i, e.Lane))}
	}
	if m.Type() == ir.I32 {
		return dword(0)
	}
	return m.Lanewise(ir.Pack, ir.I64, ir.I32, 0, dword(0), dword(1))
}

// entries is how many a term has for one of its factors.
func (m *multiplier) entries(which int) int {
	if m.Packings[which].Size == 4 {
		return [...]int{m.Left, m.Right}[which]
	}
	return 1
}

// factor is the place of an element of a term's factor.
func (m *multiplier) factor(term mem, which int, e ir.Element) mem {
	first := which * m.entries(0)
	if m.Packings[which].Size == 4 {
		return m.place(term, first+e.Item, e.Lane)
	}
	return m.place(term, first, 0).Plus(m.factors[which].offset(e))
}

// left gives an element of a term's left factor in each lane. For f64, target.Lane is that factor's offset in the context.
func (m *multiplier) left(term mem, e ir.Element) (x target.Slice) {
	if m.Type() == ir.I64 {
		return m.Repeated(ir.I64, field(0).Indexed(target.Lane, 1).Plus(m.factors[0].offset(e)))
	}
	m.Load(target.Places{Mem: m.factor(term, 0, e), Offsets: m.evenly(0)}, 4, x[:1])
	return x
}

// right gives a slice of a term's right factor.
func (m *multiplier) right(term mem, e ir.Element) (x target.Slice) {
	for i := range int(m.Type()) {
		x[i] = m.vectorAt(m.factor(term, 1, e).Plus(int32(4 * m.width * i)))
	}
	return x
}

func (m *multiplier) store(e ir.Element, x target.Slice) {
	if m.Type() == ir.I64 {
		x = target.Slice{m.Lanewise(ir.Lo, ir.I32, ir.I64, 0, x)[0], m.Lanewise(ir.Hi, ir.I32, ir.I64, 0, x)[0]}
	}
	for dword, r := range x[:m.Type()] {
		m.Spill(m.place(addressList, e.Item*int(m.Type())+dword, e.Lane), r)
	}
}

// addProduct adds to the variables of a sum.
func (m *multiplier) addProduct(sum, left, right target.Slice) {
	if m.Integer {
		m.Assign(sum[0], m.words(ir.Add, sum[0], m.words(ir.DotHalves, left[0], right[0])))
		return
	}
	for i, r := range m.Lanewise(ir.FMA, m.Type(), m.Type(), 0, right, left, sum) {
		if r != 0 {
			m.Assign(sum[i], r)
		}
	}
}

// addByUnit adds all of a term's products to the variable of a tile's sum.
func (m *multiplier) addByUnit(sum reg, term mem, t tile) {
	for first := 0; first < m.Depth; first += m.Together {
		var left, right []reg
		for k := first; k < first+m.Together; k++ {
			left, right = append(left, m.left(term, t.left[k])[0]), append(right, m.right(term, t.right[k])[0])
		}
		m.Assign(sum, m.apply(m.Unit, ir.I32.Ones(), slices.Concat(left, right, []reg{m.Copy(sum)})...))
	}
}

func (m *multiplier) block(rows [][]tile) {
	sums := make([][2]target.Slice, len(rows))
	eachSum := func(visit func(sum *target.Slice, t tile)) {
		m.addresses = map[mem]reg{}
		for i, row := range rows {
			for j, t := range row {
				visit(&sums[i][j], t)
			}
		}
	}
	eachSum(func(sum *target.Slice, t tile) {
		addend := m.load(addressList.Plus(int32(8*m.Sums)), t.sum)
		for i, r := range addend[:m.Type()] {
			sum[i] = m.VectorVariable(mem{})
			m.Assign(sum[i], r)
		}
	})
	m.Assign(m.at, m.number(16*m.Sums))
	m.walk(m.entries(0)+m.entries(1), endArguments[0], func(term mem) {
		if m.Unit != nil {
			m.addByUnit(sums[0][0][0], term, rows[0][0])
			return
		}
		if m.Type() == ir.I64 {
			m.Assign(target.Lane, m.long(ir.Sub, m.Read(term, 8), target.Context))
		}
		for k := range m.Depth {
			var right [2]target.Slice
			for j, t := range rows[0] {
				right[j] = m.right(term, t.right[k])
			}
			for i, row := range rows {
				left := m.left(term, row[0].left[k])
				for j := range row {
					m.addProduct(sums[i][j], left, right[j])
				}
			}
		}
	})
	eachSum(func(sum *target.Slice, t tile) { m.store(t.sum, *sum) })
}
