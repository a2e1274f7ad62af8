package lower

import (
	"slices"
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/target"
)

// A factor whose elements are not plain dwords is unpacked before it is multiplied, into the context's panel.
// That is done once for all the products of a node that share it, so a wave's whole tile of M by N is one block.

// unpacking is how one factor of a shape is unpacked. It holds only the slices that the product reads.
type unpacking struct {
	ir.Packing
	// inOrder says that the elements stay in the order that they have in memory, as those that are broadcast can.
	inOrder bool
	width   int
	slices  []ir.Element // the first element of each
}

// locate gives the first element of an element's slice, and its own place in that.
func (u *unpacking) locate(e ir.Element) (first ir.Element, place int) {
	if !u.inOrder {
		return e, 0
	}
	each := max(4/u.Size, 1) // in a dword
	place = (e.Lane*each + e.Item%each) % u.width
	return ir.Element{Item: e.Item - e.Item%each, Lane: e.Lane - place/each}, place
}

// include adds the slices of some elements. Those from one dword stay together.
func (u *unpacking) include(elements []ir.Element) {
	for _, e := range elements {
		if first, _ := u.locate(e); !slices.Contains(u.slices, first) {
			u.slices = append(u.slices, first)
		}
	}
	order := func(e ir.Element) int { return e.Item*u.Size/4<<16 + e.Lane<<8 + e.Item }
	slices.SortFunc(u.slices, func(x, y ir.Element) int { return order(x) - order(y) })
}

// offset is how far an element is from the start of its unpacked factor.
func (u *unpacking) offset(e ir.Element) int32 {
	first, place := u.locate(e)
	return int32((slices.Index(u.slices, first)*u.width + place) * max(u.Size, 4))
}

func (u *unpacking) bytes() int32 { return int32(len(u.slices) * u.width * max(u.Size, 4)) }

// unpack emits the unpacking of a factor. Its entries in the list are its place in the panel, and then its vectors.
func (m *multiplier) unpack(u *unpacking, entries mem) {
	panel, vectors := m.Read(entries, 8), entries.Plus(8)
	loaded := map[mem]reg{}
	for _, e := range u.slices {
		to, from := target.At(panel, u.offset(e)), m.place(vectors, e.Item*u.Size/4, e.Lane)
		var bits [1]reg
		switch {
		case u.Size == 8 && u.inOrder:
			m.Store(target.Places{Mem: to, Offsets: m.evenly(8)}, 4, []reg{m.vectorAt(from), m.vectorAt(m.place(vectors, 2*e.Item+1, e.Lane))})
			continue
		case u.Size == 8:
			x := m.load(vectors, e)
			m.Spill(to, x[0])
			m.Spill(to.Plus(int32(4*m.width)), x[1])
			continue
		case u.inOrder:
			m.Load(target.Places{Mem: from, Offsets: m.evenly(u.Size)}, u.Size, bits[:])
		default:
			if loaded[from] == 0 {
				loaded[from] = m.vectorAt(from)
			}
			bits[0] = m.bytesOf(loaded[from], e.Item*u.Size%4, u.Size)
		}
		m.Spill(to, m.apply(u.Decode, 1<<(8*u.Size)-1, bits[0]))
	}
}

// bytesOf gives some bytes of each lane.
func (w *writer) bytesOf(x reg, first, count int) reg {
	if first > 0 {
		x = w.words(ir.Shr, x, w.splat(w.number(8*first)))
	}
	if first+count < 4 {
		x = w.words(ir.And, x, w.splat(w.number(1<<(8*count)-1)))
	}
	return x
}

// apply computes a formula for slices of I32, which have no bits outside a mask.
func (w *writer) apply(f *ir.Formula, mask uint64, arguments ...reg) reg {
	results := make([]target.Slice, len(f.Values))
	for i, v := range f.Values {
		switch {
		case v.Op == ir.Const:
			results[i] = w.Broadcast(v.Type, w.Const(v.Imm))
		case v.Op == ir.GetScalar:
			results[i][0] = arguments[v.Imm/2]
		case v.Op == ir.And && v.Args[0].Op == ir.GetScalar && v.Args[1].IsConst(mask):
			results[i] = results[v.Args[0].ID]
		default:
			var args []target.Slice
			for _, a := range v.Args {
				args = append(args, results[a.ID])
			}
			results[i] = w.Lanewise(v.Op, v.Type, v.Args[len(args)-1].Type, v.Imm, args...)
		}
	}
	return results[f.Result.ID][0]
}

// panel is what the context's panel holds, at the product that is being emitted.
type panel struct {
	of       *node
	lastUse  map[*ir.Value]int // the stage, for each argument of the node's products
	unpacked []unpacked        // by offset
}

type unpacked struct {
	how     *unpacking
	vectors []*ir.Value
	offset  int32
}

const panelBytes = int32(unsafe.Sizeof(context.Panel))

// reach drops the factors that no product needs from a stage on, and leaves room for so many bytes.
func (p *panel) reach(n *node, s *stage, room int32) {
	if p.of != n {
		*p = panel{of: n, lastUse: map[*ir.Value]int{}}
		for _, s := range n.stages {
			for i := 0; s.single != nil && s.single.Op == ir.MatMul && i < len(s.inputs); i++ {
				p.lastUse[s.inputs[i]] = s.index
			}
		}
	}
	p.unpacked = slices.DeleteFunc(p.unpacked, func(u unpacked) bool {
		return p.lastUse[u.vectors[0]] < s.index || u.offset+u.how.bytes()+room > panelBytes
	})
}

// find gives the place of a factor, and says whether it has yet to be unpacked there.
func (p *panel) find(how *unpacking, vectors []*ir.Value) (place mem, fresh bool) {
	at := slices.IndexFunc(p.unpacked, func(u unpacked) bool { return u.how == how && slices.Equal(u.vectors, vectors) })
	if fresh = at < 0; fresh {
		offset := int32(0)
		for at = 0; at < len(p.unpacked) && p.unpacked[at].offset < offset+how.bytes(); at++ {
			offset = p.unpacked[at].offset + p.unpacked[at].how.bytes()
		}
		p.unpacked = slices.Insert(p.unpacked, at, unpacked{how, vectors, offset})
	}
	return field(unsafe.Offsetof(context.Panel)).Plus(p.unpacked[at].offset), fresh
}
