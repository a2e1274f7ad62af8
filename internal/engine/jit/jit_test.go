package jit

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// world is all that a block can change.
type world struct {
	wave                    wave.State
	global, shared, private []byte
	arena                   *Arena
}

func newWorld(seed uint64, lanes int, arena *Arena) *world {
	r := rand.New(rand.NewPCG(seed, 1))
	w := &world{arena: arena, wave: make([]uint32, wave.ScalarWords+testVectors*lanes)}
	for i := range w.wave {
		if i < testScalars || i >= wave.ScalarWords {
			w.wave[i] = randomWord(r)
		}
	}
	if r.IntN(2) == 0 { // a mask of a few lanes, so that loops skip slices
		mask := r.Uint64N(1<<12) << r.IntN(lanes)
		w.wave[0], w.wave[1] = uint32(mask), uint32(mask>>32)
	}
	fill := func(n int) []byte {
		p := make([]byte, n)
		_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(p)
		return p
	}
	w.global, w.shared, w.private = fill(testSize), fill(0x1000), fill(testPrivate*lanes)
	return w
}

// run runs a block on one engine.
func (w *world) run(t testing.TB, c *Context, b *ir.Block, compiled bool) error {
	t.Helper()
	space := new(vm.Space)
	c.Machine.Global, c.Machine.Lanes = space, b.Lanes
	c.Machine.SharedWindow, c.Machine.PrivateWindow, c.Machine.BackingWindow = 1<<16, 2<<16, 3<<16
	if err := space.Map(&vm.Region{Base: testBase, Size: testSize, Host: w.global}); err != nil {
		t.Fatal(err)
	}
	c.ForgetMemory()
	c.PrivateSize, c.Waves[0], c.Position, c.Count = uint64(len(w.private)), w.wave, 0, 1
	c.Absent = 1
	c.Bind(w.shared, w.private)
	defer clear(w.wave[wave.Resume:wave.ScalarWords])
	if c.Select(); !compiled {
		_, err := c.Machine.Run(interp.Prepare(b))
		return err
	}
	for i := range 1 << 14 { // so that reading a slot that was not written shows
		c.frame[i] = uint32(i) * 0x9e3779b9
	}
	unit := w.arena.NewUnit()
	c.Use(unit)
	defer unit.Free()
	link := &Link{}
	defer runtime.KeepAlive(link)
	if err := unit.Compile(b, link, Linker{}); err != nil {
		t.Fatal(err)
	}
	SetResume(w.wave, link)
	_, err := c.Run()
	return err
}

// arenas gives one for each instruction set that this CPU has.
func arenas(t testing.TB) (all []*Arena) {
	t.Helper()
	if err := Check(); err != nil {
		testkit.Missing(t, "the JIT", err.Error())
	}
	for _, backend := range testkit.Engines()[1:] {
		all = append(all, testkit.Must[*Arena](t)(NewArena(backend == "avx512", nil)))
		t.Cleanup(all[len(all)-1].Close)
	}
	return all
}

func agree(t *testing.T, c *Context, all []*Arena, seed uint64) {
	t.Helper()
	lanes := 32 << (seed % 2)
	b := randomBlock(rand.New(rand.NewPCG(seed, 0)), lanes)
	want, got := newWorld(seed, lanes, nil), newWorld(seed, lanes, all[seed/2%uint64(len(all))])
	if err := errors.Join(b.Verify(), want.run(t, c, b, false), got.run(t, c, b, true)); err != nil {
		t.Fatalf("seed %d: %v", seed, err)
	}
	for i, w := range want.wave {
		if got.wave[i] != w {
			t.Fatalf("seed %d: word %d of the wave is %#x compiled, %#x interpreted", seed, i, got.wave[i], w)
		}
	}
	if !bytes.Equal(slices.Concat(got.global, got.shared, got.private), slices.Concat(want.global, want.shared, want.private)) {
		t.Fatalf("seed %d: the engines leave memory differently", seed)
	}
}

func TestEnginesAgreeOnRandomBlocks(t *testing.T) {
	all, c := arenas(t), NewContext()
	for seed := range uint64(3000) {
		agree(t, c, all, seed)
	}
}

func FuzzEnginesAgree(f *testing.F) {
	all, c := arenas(f), NewContext()
	f.Add(uint64(1) << 40)
	f.Fuzz(func(t *testing.T, seed uint64) { agree(t, c, all, seed) })
}

// One lane goes wrong, after an access that leaves the site's window filled.
func TestOneWildLaneFaults(t *testing.T) {
	all, c := arenas(t), NewContext()
	for _, wild := range []uint64{0, testBase - 1, testBase + testSize - 3, testBase + testSize, testBase + 1<<32, 1 << 63} {
		for _, lane := range []int{0, 7, 37, 63} {
			b := ir.NewBuilder(64)
			half := func(shift int) *ir.Value {
				return b.Splat(b.Table(func(l int) uint32 {
					if l == lane {
						return uint32(wild >> shift)
					}
					return uint32((testBase + uint64(4*l)) >> shift)
				}))
			}
			b.Store(ir.Access{Size: 4, Offsets: []int32{0}}, b.Long(b.AllLanes()), ir.Address{Low: half(0), High: half(32)}, []*ir.Value{b.Lane()})
			block := &ir.Block{Exit: ir.Exit{Kind: ir.End}}
			b.Finish(block)
			for _, compiled := range []bool{false, true} {
				fault, ok := errors.AsType[*interp.Fault](newWorld(0, 64, all[0]).run(t, c, block, compiled))
				if !ok || fault.Address != wild || fault.Lane != lane || fault.Others != 0 || !fault.Write {
					t.Errorf("store to %#x in lane %d, compiled %t: got %+v", wild, lane, compiled, fault)
				}
			}
		}
	}
}
