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

func TestAGuessOfLanesIsChecked(t *testing.T) {
	falling := func(lane uint32) uint32 { return 100 - 3*lane }
	b := ir.NewBuilder(lanes)
	guessed := New(machine(falling), b, new(Record)).SpeculateLanes(0x100, b.GetVector(0))
	block := &ir.Block{Exit: ir.Exit{Kind: ir.End}, Puts: []ir.Put{{Vector: true, Index: 1, Value: guessed}}}
	if b.Finish(block); guessed.Op != ir.Table || !block.Hoist() || block.Verify() != nil {
		t.Fatalf("%v\n%v", block.Verify(), block)
	}
	same := machine(falling)
	if _, err := same.Run(interp.Prepare(block)); err != nil || same.Wave.Vector(1, lanes)[10] != 70 {
		t.Errorf("got %v, %v", same.Wave.Vector(1, lanes), err)
	}
	oneOff := machine(func(lane uint32) uint32 { return falling(lane) + lane/31 })
	if _, err := oneOff.Run(interp.Prepare(block)); !errors.Is(err, interp.ErrDeoptimise) {
		t.Errorf("a wave with one lane out of place gives %v", err)
	}
}

func TestIrregularLanesAreNotGuessed(t *testing.T) {
	m, b := machine(func(lane uint32) uint32 { return lane * lane * lane % 251 }), ir.NewBuilder(lanes)
	if v := New(m, b, new(Record)).SpeculateLanes(0x100, b.GetVector(0)); v.Op != ir.GetVector {
		t.Errorf("got %v", v)
	}
}

func TestSampleNotesWhatRegistersHold(t *testing.T) {
	m, b := machine(func(lane uint32) uint32 { return 3 * lane }), ir.NewBuilder(lanes)
	m.Wave[7] = 5
	g, vector, scalar := New(m, b, new(Record)), b.GetVector(0), b.GetScalar(7)
	block := &ir.Block{Exit: ir.Exit{Kind: ir.End}, Puts: []ir.Put{{Vector: true, Index: 1, Value: b.Add(vector, scalar)}}}
	b.Finish(block)
	if g.Sample(block); vector.Seen == nil || vector.Seen[9] != 27 || scalar.Seen == nil || scalar.Seen[0] != 5 {
		t.Errorf("got %v and %v", vector.Seen, scalar.Seen)
	}
}

func TestOneStrikeDoubtsARangeButNotAnOperand(t *testing.T) {
	var r Record
	r.Strike(0x100, ir.InRange)
	r.Strike(0x100, Operand)
	before := r.Doubts()
	r.Strike(0x100, Operand)
	if !before.Doubted(0x100, ir.InRange) || before.Doubted(0x104, ir.InRange) || before.Doubted(0x100, Operand) || !r.Doubts().Doubted(0x100, Operand) {
		t.Errorf("got %v, and then %v", before, r.Doubts())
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

func TestSomeGuessesAreGivenUpForAWholeKernel(t *testing.T) {
	for kind, everywhere := range map[Kind]bool{ir.Recurring: true, ir.Indexed: true, ir.Unwrapped: false} {
		var r Record
		if r.Strike(0x100, kind); !r.Doubts().Doubted(0x100, kind) || r.Doubts().Doubted(0x300, kind) {
			t.Errorf("one failure of %v does not count for its instruction alone", kind)
		}
		if r.Strike(0x200, kind); r.Doubts().Doubted(0x300, kind) != everywhere {
			t.Errorf("after two failures of %v, it is doubted elsewhere: %v", kind, !everywhere)
		}
	}
}
