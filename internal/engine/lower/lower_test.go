package lower

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/amd64"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// world is all that a block can change.
type world struct {
	wave                    wave.State
	global, shared, private []byte
	compiler                *Compiler
	link                    *jit.Link
}

func newWorld(seed uint64, lanes int, compiler *Compiler) *world {
	r := rand.New(rand.NewPCG(seed, 1))
	spare := wave.VectorWord(testVectors, lanes)
	w := &world{compiler: compiler, link: new(jit.Link), wave: make([]uint32, int(spare)+wave.SpareWords(spare, lanes))}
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
func (w *world) run(t testing.TB, c *jit.Context, b *ir.Block, compiled bool) error {
	t.Helper()
	space := new(vm.Space)
	c.Machine.Global, c.Machine.Lanes = space, b.Lanes
	c.Machine.SharedWindow, c.Machine.PrivateWindow, c.Machine.BackingWindow = 1<<16, 2<<16, 3<<16
	if err := space.Map(&vm.Region{Base: testBase, Size: testSize, Host: w.global}); err != nil {
		t.Fatal(err)
	}
	c.ForgetMemory()
	c.PrivateSize, c.Words, c.Queue = uint64(len(w.private)), len(w.wave), wave.Queue{Current: w.wave.Scalars(), Absent: 1}
	spare := int(wave.VectorWord(testVectors, b.Lanes))
	defer clear(w.wave[spare:])
	c.Bind(w.shared, w.private)
	defer clear(w.wave[wave.Resume:wave.ScalarWords])
	if c.Select(); !compiled {
		_, err := c.Machine.Run(interp.Prepare(b))
		return err
	}
	for i := range 1 << 14 { // so that reading a slot that was not written shows
		c.Frame[i] = uint32(i) * 0x9e3779b9
	}
	unit := w.compiler.NewUnit()
	c.Use(unit)
	defer unit.Free()
	region := b.Region()
	region.Hot = b.Hot
	code, err := w.compiler.Compile(region, Linker{Unit: unit, Spare: uint32(spare)})
	if err != nil {
		t.Fatal(err)
	}
	w.link.Point(code.Address)
	jit.SetResume(c.Current, w.link)
	_, err = c.Run()
	return err
}

// compilers gives one for each instruction set that this CPU has.
func compilers(t testing.TB) (all []*Compiler) {
	t.Helper()
	for _, backend := range testkit.Engines()[1:] {
		host, err := map[string]func() (amd64.Host, error){"avx2": amd64.AVX2, "avx512": amd64.AVX512}[backend]()
		if err != nil {
			testkit.Missing(t, "the JIT", err.Error())
		}
		all = append(all, testkit.Must[*Compiler](t)(New(host, nil)))
		t.Cleanup(all[len(all)-1].Close)
	}
	return all
}

// differs runs a random block on both engines. Of its steps, those that are left out do nothing.
func differs(t *testing.T, c *jit.Context, all []*Compiler, seed uint64, leftOut map[int]bool) error {
	t.Helper()
	lanes := 32 << (seed % 2)
	b := randomBlock(seed, lanes, leftOut)
	want, got, text := newWorld(seed, lanes, nil), newWorld(seed, lanes, all[seed/2%uint64(len(all))]), ""
	if leftOut != nil {
		text = fmt.Sprintf("\nhot %t: %v", b.Hot, b)
	}
	if err := errors.Join(b.Verify(), want.run(t, c, b, false), got.run(t, c, b, true)); err != nil {
		return fmt.Errorf("%w%s", err, text)
	}
	for i, w := range want.wave {
		if got.wave[i] != w {
			return fmt.Errorf("word %d of the wave is %#x compiled, %#x interpreted%s", i, got.wave[i], w, text)
		}
	}
	if !bytes.Equal(slices.Concat(got.global, got.shared, got.private), slices.Concat(want.global, want.shared, want.private)) {
		return fmt.Errorf("the engines leave memory differently%s", text)
	}
	return nil
}

// agree fails with the least block that it can find.
func agree(t *testing.T, c *jit.Context, all []*Compiler, seed uint64) {
	t.Helper()
	if differs(t, c, all, seed, nil) == nil {
		return
	}
	leftOut := map[int]bool{}
	for i := range 3 * maxSteps {
		if step := maxSteps - 1 - i%maxSteps; !leftOut[step] {
			leftOut[step] = true
			leftOut[step] = differs(t, c, all, seed, leftOut) != nil
		}
	}
	t.Errorf("seed %d: %v", seed, differs(t, c, all, seed, leftOut))
}

var blocks = flag.Uint64("blocks", 3000, "how many random blocks to run")

func TestEnginesAgreeOnRandomBlocks(t *testing.T) {
	all, c := compilers(t), jit.NewContext()
	for seed := uint64(0); seed < *blocks && !t.Failed(); seed++ {
		agree(t, c, all, seed)
	}
}

func FuzzEnginesAgree(f *testing.F) {
	all, c := compilers(f), jit.NewContext()
	f.Add(uint64(1) << 40)
	f.Fuzz(func(t *testing.T, seed uint64) { agree(t, c, all, seed) })
}

// One lane goes wrong, after an access that leaves the site's window filled.
func TestOneWildLaneFaults(t *testing.T) {
	all, c := compilers(t), jit.NewContext()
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
