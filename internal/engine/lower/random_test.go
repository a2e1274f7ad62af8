package lower

import (
	"math"
	"math/bits"
	"math/rand/v2"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

const (
	testScalars = 16
	testVectors = 12
	testBase    = 0x7_ffff_f000 // so that the allocation spans a 4 GiB boundary
	testSize    = 0x8000
	testPrivate = 64 // bytes a lane
)

var edges = []uint32{
	0, 1, 2, 31, 32, 33, 63, 64, 0xffff, 0x7c00, 0x7d00, 0x7fffffff, 0x80000000, 0xffffffff, 0x007fffff, 0x00800000,
	0x3f800000, 0xbf000000, 0x4f000000, 0x477ff000, 0x33000000, 0x7f800000, 0xff800000, 0x7fc00001, 0x7f800001, 0x7ff00000, 0x41e00000,
}

func randomWord(r *rand.Rand) uint32 {
	switch r.IntN(3) {
	case 0:
		return edges[r.IntN(len(edges))]
	case 1:
		return math.Float32bits(float32(r.NormFloat64() * 100))
	}
	return r.Uint32()
}

// generator makes a random block. Half of them are shaped as the lifter shapes
// one that runs under a partial mask.
type generator struct {
	*ir.Builder
	r      *rand.Rand
	values []*ir.Value
	mask   *ir.Value
	sparse bool
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (g *generator) word() *ir.Value {
	switch g.r.IntN(12) {
	case 0:
		return g.Int(randomWord(g.r))
	case 1, 2:
		return g.GetScalar(g.r.Uint32N(testScalars))
	case 3, 4:
		return g.GetVector(g.r.Uint32N(testVectors))
	}
	return g.values[len(g.values)-1-int(g.r.Uint32N(40))%len(g.values)]
}

func (g *generator) uniform() *ir.Value {
	for {
		if v := g.word(); v.Uniform {
			return v
		}
	}
}

func (g *generator) keep(values ...*ir.Value) {
	for _, v := range values {
		if v.Type == ir.I64 {
			g.values = append(g.values, g.Lo(v), g.Hi(v))
		} else {
			g.values = append(g.values, v)
		}
	}
}

func (g *generator) arithmetic() {
	r, word, long := g.r, pick(g.r, g.word, g.word, g.uniform), g.r.IntN(3) == 0
	arg := func() *ir.Value {
		if long {
			return g.Pack(word(), word())
		}
		return word()
	}
	x, y := arg(), arg()
	switch r.IntN(10) {
	case 0, 1:
		g.keep(pick(r, g.Add, g.Sub, g.Mul, g.And, g.Or, g.Xor, g.AndNot, g.Eq, g.LtS, g.LeU)(x, y))
	case 2:
		g.keep(pick(r, g.Shl, g.Shr, g.Sar)(x, word()))
	case 3:
		g.keep(pick(r, g.MinU, g.MaxU, g.MinS, g.MaxS, g.MulWideU, g.MulWideS)(word(), word()))
	case 4:
		g.keep(g.Select(g.FCmp(ir.Relation(r.IntN(16)), x, y), arg(), arg()))
	case 5:
		g.keep(g.Arithmetic(pick(r, ir.FAdd, ir.FSub, ir.FMul, ir.FDiv, ir.FMin, ir.FMax), x, y))
	case 6:
		g.keep(g.FMA(x, pick(r, x, y), pick(r, x, y, arg(), arg())))
	case 7:
		g.keep(pick(r, g.FSqrt(x), g.FRound(x, ir.Rounding(r.IntN(4))), g.FloatToInt(x), g.IntToFloat(x.Type, word())))
	case 8:
		g.keep(pick(r, g.Widen(word()), g.Narrow(g.Pack(word(), word())), g.FromHalf(word()), g.ToHalf(word(), ir.Rounding(r.IntN(4)))))
	default:
		g.keep(pick(r, g.PickBytes(word(), word()), g.PickBytes(word(), g.Int(r.Uint32())), g.SarHalves(word(), r.Uint32N(16)), g.DotHalves(word(), word())))
		g.keep(g.Count(pick(r, ir.LeadingZeros, ir.TrailingZeros, ir.OnesCount), x))
	}
}

func (g *generator) acrossLanes() {
	sum := func(a, b, _ uint64) uint64 { return 3*a + b }
	switch n := g.r.IntN(7); {
	case n == 0:
		g.keep(g.And(g.Ballot(g.LtS(g.word(), g.word())), g.mask))
	case n == 1:
		g.keep(g.Unballot(g.Pack(g.uniform(), g.uniform())))
	case n == 2:
		g.keep(g.Call(ir.I32, sum, g.word(), g.word()))
	case n == 3:
		g.keep(g.Patch(g.And(g.Extend(g.uniform()), g.mask), g.word(), sum, g.word(), g.word()))
	case g.sparse:
	case n == 4:
		g.keep(g.ReadLane(g.word(), g.uniform()))
	default:
		g.keep(g.Shuffle(g.word(), pick(g.r, g.word(), g.Table(func(int) uint32 { return g.r.Uint32() }))))
	}
}

var updates = map[[2]int]*ir.Formula{}

func update(like ir.Op, t ir.Type) *ir.Formula {
	key := [2]int{int(like), int(t)}
	if updates[key] == nil {
		updates[key] = ir.NewFormula(t, func(b *ir.Builder, old, x, y *ir.Value) *ir.Value {
			takes := map[ir.Op]*ir.Value{
				ir.Splat: b.Bool(true), ir.Select: b.Eq(old, y), ir.MinU: b.LtU(x, old), ir.MaxU: b.LtU(old, x), ir.MinS: b.LtS(x, old), ir.MaxS: b.LtS(old, x),
			}
			if takes[like] != nil {
				return b.Select(takes[like], x, old)
			}
			return b.Remake(&ir.Value{Op: like, Type: t}, []*ir.Value{old, x})
		})
	}
	return updates[key]
}

func (g *generator) access() {
	r := g.r
	a := ir.Access{Space: ir.Space(r.IntN(3)), Size: pick(r, 1, 2, 4, 4, 4)}
	first, count, atomic := int32(8*r.IntN(4)), 1, r.IntN(6) == 0
	if a.Space == ir.Private {
		first, atomic = 0, false
	}
	if atomic {
		a.Size, count = 4, 1+r.IntN(2)
		a.Like = pick(r, ir.Add, ir.Add, ir.Sub, ir.And, ir.Or, ir.Xor, ir.MinU, ir.MaxU, ir.MinS, ir.MaxS, ir.FAdd, ir.Splat, ir.Select)
		a.Update = update(a.Like, ir.Type(count))
	} else if a.Size == 4 {
		count = 1 + r.IntN(4)
	}
	a.Indivisible = a.Space == ir.Global && !atomic && count%2 == 0 && r.IntN(2) == 0
	var data []*ir.Value
	for i := range count {
		a.Offsets, data = append(a.Offsets, first+int32(i*a.Size)), append(data, g.word())
	}
	if a.Like == ir.Select {
		data = append(data, data...) // so that the lanes after one that swaps may match
	}
	each, reach := uint32(a.Size*count), uint32(0x1fff)
	if a.Space == ir.Private {
		reach = testPrivate/2 - 1
	}
	// Lanes lie end to end, or all in one place, or anywhere; never part over each other.
	index := pick(r, g.Add(g.Lane(), g.And(g.uniform(), g.Int(63))), g.uniform(), g.Shr(g.Lane(), g.Int(4)), g.word())
	at := ir.Address{Low: g.Mul(g.And(index, g.Int(reach/16)), g.Int(each))}
	switch {
	case a.Space == ir.Shared:
		at.Low = g.Sub(at.Low, g.Int(uint32(first)))
	case a.Space == ir.Private:
		at.Low = g.Add(at.Low, g.Int(pick[uint32](r, 0, 0, 1, 8)))
	case r.IntN(2) == 0:
		address := g.Add(g.Extend(at.Low), g.Long(testBase+pick[uint64](r, 0, 0x1000)))
		if shift := g.Int(uint32(bits.TrailingZeros32(each))); r.IntN(2) == 0 {
			index := g.Sub(g.Shr(at.Low, shift), g.Int(64))
			address = g.Add(g.Shl(g.ExtendSigned(index), shift), g.Long(testBase+0x1000))
		} else if r.IntN(2) == 0 {
			address = g.Add(address, g.Extend(g.And(g.Lane(), g.Int(64)))) // adds nothing, but hides the form
		}
		at.Low, at.High = g.Lo(address), g.Hi(address)
	default:
		if at.Base = g.Long(testBase); r.IntN(2) == 0 {
			at.Limit = g.Long(r.Uint64N(0x1000))
		}
	}
	var results []*ir.Value
	switch {
	case atomic:
		results = g.Atomic(a, g.mask, at, data)
	case r.IntN(2) == 0:
		g.Store(a, g.mask, at, data)
	default:
		results = g.Load(a, g.mask, at)
	}
	for _, v := range results {
		g.keep(g.And(v, g.Unballot(g.mask)))
	}
}

// maxSteps bounds the operations of a block and its writes together.
const maxSteps = 150 + testVectors + testScalars

func randomBlock(seed uint64, lanes int, leftOut map[int]bool) *ir.Block {
	r := rand.New(rand.NewPCG(seed, 0))
	g := &generator{Builder: ir.NewBuilder(lanes), r: r}
	g.values, g.mask = []*ir.Value{g.Lane()}, g.Long(g.AllLanes())
	b := &ir.Block{Exit: ir.Exit{Kind: ir.End}, Hot: r.IntN(2) == 0}
	if r.IntN(2) == 0 {
		if g.mask = g.Extend(g.GetScalar(0)); lanes == 64 {
			g.mask = g.Pack(g.GetScalar(0), g.GetScalar(1))
		}
		if g.sparse = r.IntN(2) == 0; g.sparse {
			b.Active = g.mask
		}
	}
	g.keep(g.Unballot(g.mask)) // early, as a compare under the mask would
	// Each step has its own numbers, so that the others stay much the same without it.
	step := func(n int, do func()) {
		if g.r = rand.New(rand.NewPCG(seed, uint64(2+n))); !leftOut[n] {
			do()
		}
	}
	for n := range 1 + r.IntN(150) {
		step(n, pick(r, g.arithmetic, g.arithmetic, g.arithmetic, g.arithmetic, g.acrossLanes, g.access))
	}
	for register := range uint32(testVectors) {
		step(150+int(register), func() {
			v := g.word()
			if g.sparse {
				v = g.Merge(g.Unballot(g.mask), v, g.GetVector(register))
			}
			b.Puts = append(b.Puts, ir.Put{Vector: true, Index: register, Value: v})
		})
	}
	for word := uint32(0); word < testScalars; word += 2 {
		step(150+testVectors+int(word), func() {
			b.Puts = append(b.Puts, ir.Put{Index: word, Value: pick(g.r, g.uniform(), g.Pack(g.uniform(), g.uniform()))})
		})
	}
	g.Finish(b)
	return b
}
