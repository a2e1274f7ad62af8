package ir

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestEveryOperationHasARow(t *testing.T) {
	seen := map[string]bool{}
	for op := range opCount {
		if name := op.String(); name == "" || seen[name] {
			t.Errorf("operation %d is named %q", op, name)
		}
		if seen[op.String()] = true; op.Elementwise() && !op.LaneLocal() || op.Changes() && (!op.Effect() || op.Checks()) {
			t.Errorf("the traits of %v contradict each other", op)
		}
	}
}

// evaluate computes a lane of a value, from the registers' contents.
func evaluate(v *Value, registers []uint32) uint64 {
	switch v.Op {
	case Const:
		return v.Imm
	case GetVector:
		return uint64(registers[v.Imm])
	}
	var args [3]uint64
	for i, a := range v.Args {
		args[i] = evaluate(a, registers)
	}
	return v.Func()(args[0], args[1], args[2]) & v.Type.Ones()
}

// The builder rewrites these for varying values. Go's own arithmetic says what they must give.
func TestArithmeticAgreesWithTheHost(t *testing.T) {
	b := NewBuilder(64)
	lo := b.GetVector(0)
	x, y, n := b.Pack(lo, b.GetVector(1)), b.Pack(b.GetVector(2), b.GetVector(3)), b.GetVector(2)
	f64, f32 := math.Float64frombits, func(x uint64) float32 { return math.Float32frombits(uint32(x)) }
	cases := []struct {
		v    *Value
		want func(x, y uint64) uint64
	}{
		{b.Add(x, y), func(x, y uint64) uint64 { return x + y }},
		{b.Sub(x, y), func(x, y uint64) uint64 { return x - y }},
		{b.Mul(x, y), func(x, y uint64) uint64 { return x * y }},
		{b.Mul(x, b.Long(8)), func(x, _ uint64) uint64 { return x * 8 }},
		{b.Shl(x, n), func(x, y uint64) uint64 { return x << (y % 64) }},
		{b.Shr(x, n), func(x, y uint64) uint64 { return x >> (y % 64) }},
		{b.Sar(x, n), func(x, y uint64) uint64 { return uint64(int64(x) >> (y % 64)) }},
		{b.Sar(x, b.Int(37)), func(x, _ uint64) uint64 { return uint64(int64(x) >> 37) }},
		{b.And(b.Not(x), y), func(x, y uint64) uint64 { return y &^ x }},
		{b.LtS(x, y), func(x, y uint64) uint64 { return maskOf(int64(x) < int64(y)) }},
		{b.LtU(x, y), func(x, y uint64) uint64 { return maskOf(x < y) }},
		{b.Select(b.Ne(x, y), x, b.Long(7)), func(x, y uint64) uint64 { return map[bool]uint64{true: x, false: 7}[x != y] }},
		{b.Count(LeadingZeros, lo), func(x, _ uint64) uint64 { return uint64(bits.LeadingZeros32(uint32(x))) }},
		{b.Count(TrailingZeros, lo), func(x, _ uint64) uint64 { return uint64(bits.TrailingZeros32(uint32(x))) }},
		{b.Count(OnesCount, lo), func(x, _ uint64) uint64 { return uint64(bits.OnesCount32(uint32(x))) }},
		{b.FCmp(Less|Equal, x, y), func(x, y uint64) uint64 { return maskOf(f64(x) <= f64(y)) }},
		{b.FCmp(Greater, b.FMul(lo, n), lo), func(x, y uint64) uint64 { return maskOf(float32(f32(x)*f32(y)) > f32(x)) }},
	}
	r := rand.New(rand.NewPCG(1, 2))
	word := func() uint32 {
		return []uint32{0, 1, 1 << 31, math.MaxUint32, r.Uint32(), r.Uint32() >> r.IntN(32)}[r.IntN(6)]
	}
	for range 3000 {
		w := []uint32{word(), word(), word(), word()}
		x, y := uint64(w[0])|uint64(w[1])<<32, uint64(w[2])|uint64(w[3])<<32
		for i, c := range cases {
			if got, want := evaluate(c.v, w), c.want(x, y); got != want {
				t.Fatalf("case %d of %#x and %#x is %#x, not %#x", i, x, y, got, want)
			}
		}
	}
}

// copyBlock stores a word for each lane, which it has loaded from LDS.
func copyBlock() *Block {
	b := NewBuilder(32)
	all, offset := b.Long(b.AllLanes()), b.Shl(b.GetVector(0), b.Int(2))
	data := b.Load(Access{Space: Shared, Size: 4, Offsets: []int32{8}, PC: 0x104}, all, Address{Low: offset})
	b.FAdd(offset, offset) // which nothing needs
	b.Store(Access{Size: 4, Offsets: []int32{0}, PC: 0x10c}, all, Address{Base: b.Pack(b.GetScalar(2), b.GetScalar(3)), Low: offset}, data)
	block := &Block{PC: 0x100, Puts: []Put{{Vector: true, Index: 1, Value: data[0]}}}
	block.Exit = Exit{Kind: Branch, Value: b.Eq(b.GetScalar(4), b.Int(0)), Taken: 0x100, Next: 0x118}
	b.Finish(block)
	return block
}

func TestPrinting(t *testing.T) {
	const want = `block 0x100, 32 lanes
  v1 = vector.i32 0
  v3 = shl.i32 v1, 2
  v7 = load 0xffffffff, 0, 0, v3, 0, {shared, 4 bytes at [8], pc 0x104}
  s8 = scalar.i64 2
  store 0xffffffff, s8, 0, v3, 0, v7, {global, 4 bytes at [0], pc 0x10c}
  s10 = scalar.i32 4
  s11 = eq.i32 s10, 0
  put vector 1, v7
  branch s11, 0x100, 0x118
`
	if got := copyBlock().String(); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestVerifierNamesEachBrokenRule(t *testing.T) {
	if b := copyBlock(); b.Verify() != nil || b.VerifyOrder() != nil {
		t.Fatal(b.Verify(), b.VerifyOrder())
	}
	const shift, load, store = 3, 6, 9
	for want, spoil := range map[string]func(b *Block, v []*Value){
		"it is value 3":             func(_ *Block, v []*Value) { v[shift].ID = 4 },
		"not an earlier value":      func(_ *Block, v []*Value) { v[shift].Args[0] = v[7] },
		"argument 1 has the wrong":  func(_ *Block, v []*Value) { v[shift].Args[1] = v[0] },
		"wrong number of arguments": func(_ *Block, v []*Value) { v[shift].Args = v[shift].Args[:1] },
		"result has the wrong type": func(_ *Block, v []*Value) { v[1].Type = I64 },
		"uniform just if":           func(_ *Block, v []*Value) { v[shift].Uniform = true },
		"does not list it":          func(_ *Block, v []*Value) { v[load].Results[0] = nil },
		"one value for each":        func(_ *Block, v []*Value) { v[store].Args = v[store].Args[:ArgData] },
		"is put twice":              func(b *Block, _ []*Value) { b.Puts = append(b.Puts, b.Puts...) },
		"does not fit register":     func(b *Block, _ []*Value) { b.Puts[0].Vector = false },
		"lacks what it needs":       func(b *Block, v []*Value) { b.Exit.Value = v[shift] },
	} {
		b := copyBlock()
		spoil(b, b.Values)
		if err := b.Verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, not %q", err, want)
		}
	}
}

func TestChecksAreHoistedAboveChanges(t *testing.T) {
	for _, dependsOnChange := range []bool{false, true} {
		b, block := NewBuilder(64), &Block{Exit: Exit{Kind: End}}
		x := b.Lo(b.Host(0, b.Long(0)))
		if !dependsOnChange {
			x = b.GetScalar(0)
		}
		b.Require(b.Eq(x, b.Int(1)))
		if b.Finish(block); block.VerifyOrder() == nil {
			t.Error("a check after a change passes")
		}
		if hoisted := block.Hoist(); hoisted == dependsOnChange || hoisted != (block.VerifyOrder() == nil) || block.Verify() != nil {
			t.Errorf("hoisted: %t\n%v", hoisted, block)
		}
	}
}

// An engine must know the active lanes before it computes any vector.
func TestActiveLanesComeFirst(t *testing.T) {
	b := NewBuilder(32)
	block := &Block{Exit: Exit{Kind: End}, Puts: []Put{{Vector: true, Value: b.Add(b.GetVector(0), b.GetVector(1))}}}
	block.Active = b.Extend(b.GetScalar(126))
	if b.Finish(block); block.Active.ID > block.Puts[0].Value.ID {
		t.Errorf("got\n%v", block)
	}
}

// A node that skips slices would leave out the lanes that the merges keep.
func TestMergedHalvesAreNotJoinedForFewerLanes(t *testing.T) {
	b, first := NewBuilder(64), new(Node)
	b.Entry, b.Node = first, first
	whole, active := b.MulWideU(b.GetVector(0), b.GetVector(1)), b.Unballot(b.Extend(b.GetScalar(0)))
	lo, hi := b.Merge(active, b.Lo(whole), b.GetVector(2)), b.Merge(active, b.Hi(whole), b.GetVector(3))
	b.Node = &Node{Dominator: first, Depth: 1, Active: b.Extend(b.GetScalar(1))}
	if got := b.Pack(lo, hi); got.Op != Pack {
		t.Errorf("got %s", got.line(64))
	}
	if b.Node.Active = nil; b.Pack(lo, hi).Op != Merge {
		t.Error("they are not joined for all lanes either")
	}
}
