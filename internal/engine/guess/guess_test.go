package guess

import (
	"errors"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

const lanes = 32

// machine holds a wave whose v0 is a function of the lane, and LDS in which each byte holds its address.
func machine(v0 func(lane uint32) uint32) *interp.Machine {
	m := &interp.Machine{Lanes: lanes, Global: new(vm.Space), Wave: make(wave.State, wave.VectorWord(2, lanes)), Frame: make([]uint32, 1<<12)}
	for i := range 256 {
		m.Shared = append(m.Shared, byte(i))
	}
	for lane := range uint32(lanes) {
		m.Wave.Vector(0, lanes)[lane] = v0(lane)
	}
	return m
}

// traceLoad gives a trace that loads v1 from the byte of LDS that v0 names, and that access.
func traceLoad(t *testing.T, m *interp.Machine, r *Record) (*ir.Block, *ir.Access) {
	t.Helper()
	b := ir.NewBuilder(lanes)
	g := New(m, b, r)
	data := b.Load(ir.Access{Space: ir.Shared, Size: 1, Offsets: []int32{0}}, b.Long(b.AllLanes()), ir.Address{Low: b.GetVector(0)})[0]
	block := &ir.Block{Exit: ir.Exit{Kind: ir.End}, Puts: []ir.Put{{Vector: true, Index: 1, Value: data}}}
	b.Finish(block)
	if g.Finish(block); !block.Hoist() || block.Verify() != nil {
		t.Fatalf("%v\n%v", block.Verify(), block)
	}
	return block, data.Args[0].Aux.(*ir.Access)
}

func TestAPatternHoldsWhereverItStarts(t *testing.T) {
	block, access := traceLoad(t, machine(func(lane uint32) uint32 { return 100 - 3*lane }), new(Record))
	if len(access.Pattern) != lanes || access.Pattern[0] != 93 || access.Pattern[lanes-1] != 0 {
		t.Fatalf("got the pattern %v", access.Pattern)
	}
	moved := machine(func(lane uint32) uint32 { return 200 - 3*lane })
	if _, err := moved.Run(interp.Prepare(block)); err != nil || moved.Wave.Vector(1, lanes)[10] != 170 {
		t.Errorf("got %v, %v", moved.Wave.Vector(1, lanes), err)
	}
	oneOff := machine(func(lane uint32) uint32 { return 200 - 3*lane + lane/31 })
	if _, err := oneOff.Run(interp.Prepare(block)); !errors.Is(err, interp.ErrDeoptimise) {
		t.Errorf("a wave with one lane out of place gives %v", err)
	}
}

func TestIrregularOrStrayLanesGetNoPattern(t *testing.T) {
	for name, v0 := range map[string]func(uint32) uint32{
		"irregular":    func(lane uint32) uint32 { return lane * lane * lane % 251 },
		"past the end": func(lane uint32) uint32 { return 240 + lane },
	} {
		if _, access := traceLoad(t, machine(v0), new(Record)); access.Pattern != nil {
			t.Errorf("%s: got %v", name, access.Pattern)
		}
	}
}

func TestWhatChangesTwiceIsNoLongerGuessed(t *testing.T) {
	var r Record
	for i, want := range []bool{true, true, true, false, false} {
		m, b := machine(func(uint32) uint32 { return 0 }), ir.NewBuilder(lanes)
		m.Wave[7] = []uint32{5, 5, 6, 5, 5}[i]
		if v := New(m, b, &r).Speculate(0x100, Operand, b.GetScalar(7)); v.IsConst(uint64(m.Wave[7])) != want {
			t.Errorf("translation %d gives %v", i, v)
		}
	}
}

func TestALoadAfterAStoreIsNotPreviewed(t *testing.T) {
	b := ir.NewBuilder(lanes)
	g := New(machine(func(lane uint32) uint32 { return lane }), b, new(Record))
	access, all, at := ir.Access{Space: ir.Shared, Size: 1, Offsets: []int32{0}}, b.Long(b.AllLanes()), ir.Address{Low: b.GetVector(0)}
	before := b.Load(access, all, at)
	b.Store(access, all, at, []*ir.Value{b.Int(0)})
	if after := b.Load(access, all, at); g.Lanes(before[0])[9] != 9 || g.Lanes(after[0]) != nil {
		t.Errorf("got %v before, and %v after", g.Lanes(before[0]), g.Lanes(after[0]))
	}
}
