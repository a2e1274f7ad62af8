package interp

import (
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

const lanes, base = 32, 0x7000

// remote is memory that counts the calls that reach it.
type remote struct {
	bytes []byte
	calls int
}

func (r *remote) ReadAt(p []byte, off int64) (int, error) {
	r.calls++
	return copy(p, r.bytes[off:]), nil
}

func (r *remote) Update(off int64, size int, f func(uint64) uint64) (uint64, error) {
	return vm.UpdateWord(r.bytes[off:][:size], f), nil
}

func (r *remote) WriteAt(p []byte, off int64) (int, error) {
	r.calls++
	return copy(r.bytes[off:], p), nil
}

// run runs what a function builds, on a wave whose v0 holds each lane's number, and gives v1.
func run(t *testing.T, m *Machine, r *vm.Region, build func(b *ir.Builder, all, offset *ir.Value) *ir.Value) ([]uint32, error) {
	t.Helper()
	space := new(vm.Space)
	if r != nil {
		if err := space.Map(r); err != nil {
			t.Fatal(err)
		}
	}
	m.Lanes, m.Global, m.SharedWindow, m.PrivateWindow, m.BackingWindow = lanes, space, 1<<16, 2<<16, 3<<16
	m.Wave, m.Frame = make(wave.State, wave.VectorWord(2, lanes)), make([]uint32, 1<<12)
	for lane := range lanes {
		m.Wave.Vector(0, lanes)[lane] = uint32(lane)
	}
	b, block := ir.NewBuilder(lanes), &ir.Block{Exit: ir.Exit{Kind: ir.End}}
	if v := build(b, b.Long(b.AllLanes()), b.Shl(b.GetVector(0), b.Int(2))); v != nil {
		block.Puts = []ir.Put{{Vector: true, Index: 1, Value: v}}
	}
	b.Finish(block)
	_, err := m.Run(Prepare(block))
	return m.Wave.Vector(1, lanes), err
}

func dword(space ir.Space) ir.Access { return ir.Access{Space: space, Size: 4, Offsets: []int32{0}} }

func TestAFaultNamesTheFirstLaneAndCountsTheRest(t *testing.T) {
	_, err := run(t, new(Machine), &vm.Region{Base: base, Size: 100, Host: make([]byte, 100)}, func(b *ir.Builder, all, offset *ir.Value) *ir.Value {
		return b.Load(dword(ir.Global), all, ir.Address{Base: b.Long(base), Low: offset})[0]
	})
	if f, ok := errors.AsType[*Fault](err); !ok || *f != (Fault{Address: base + 100, Size: 4, Lane: 25, Others: 6}) {
		t.Errorf("got %+v", err)
	}
}

func TestPastTheEndOfLDSAndOfALimitIsZero(t *testing.T) {
	ones := slices.Repeat([]byte{1}, 4*lanes)
	want := append(slices.Repeat([]uint32{0x01010101}, 10), make([]uint32, lanes-10)...)
	for _, space := range []ir.Space{ir.Shared, ir.Global} {
		got, err := run(t, &Machine{Shared: ones[:40]}, &vm.Region{Base: base, Size: 4 * lanes, Host: ones}, func(b *ir.Builder, all, offset *ir.Value) *ir.Value {
			at := ir.Address{Low: offset}
			if space == ir.Global {
				at.Base, at.Limit = b.Long(base), b.Long(43)
			}
			return b.Load(dword(space), all, at)[0]
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%v: got %x, %v", space, got, err)
		}
	}
}

func TestPrivateDwordsAreInterleaved(t *testing.T) {
	m := &Machine{Private: make([]byte, 16*lanes)}
	if _, err := run(t, m, nil, func(b *ir.Builder, all, _ *ir.Value) *ir.Value {
		b.Store(dword(ir.Private), all, ir.Address{Low: b.Int(8)}, []*ir.Value{b.GetVector(0)})
		return nil
	}); err != nil || binary.LittleEndian.Uint32(m.Private[4*(2*lanes+5):]) != 5 {
		t.Errorf("got %x, %v", m.Private, err)
	}
}

func TestAtomicsTakeTheLanesInOrder(t *testing.T) {
	far := &remote{bytes: make([]byte, 4)}
	for _, r := range []*vm.Region{{Base: base, Size: 4, Host: make([]byte, 4)}, {Base: base, Size: 4, Remote: far}} {
		got, err := run(t, new(Machine), r, func(b *ir.Builder, _, _ *ir.Value) *ir.Value {
			a := dword(ir.Global)
			a.Update = ir.NewFormula(ir.I32, func(b *ir.Builder, old, x, _ *ir.Value) *ir.Value { return b.Add(old, x) })
			return b.Atomic(a, b.Long(0b101100), ir.Address{Base: b.Long(base), Low: b.Int(0)}, []*ir.Value{b.GetVector(0)})[0]
		})
		if err != nil || got[2] != 0 || got[3] != 2 || got[5] != 5 || append(r.Host, far.bytes...)[0] != 10 {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestAFailedCheckWritesNoRegister(t *testing.T) {
	got, err := run(t, new(Machine), nil, func(b *ir.Builder, _, offset *ir.Value) *ir.Value {
		b.Require(b.LtU(b.GetVector(0), b.Int(lanes-1)))
		return offset
	})
	if !errors.Is(err, ErrDeoptimise) || slices.Max(got) != 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestLanesReadEachOther(t *testing.T) {
	got, err := run(t, new(Machine), nil, func(b *ir.Builder, _, offset *ir.Value) *ir.Value {
		odd := b.Lo(b.Ballot(b.NonZero(b.And(b.GetVector(0), b.Int(1)))))
		return b.Xor(b.Shuffle(offset, b.Add(b.GetVector(0), b.Int(1))), odd)
	})
	if err != nil || got[0] != 0xaaaaaaaa^4 || got[lanes-1] != 0xaaaaaaaa {
		t.Errorf("got %x, %v", got, err)
	}
}
