package opt_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/guess"
	"github.com/softwave-gpu/softwave/internal/engine/interp"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/opt"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file makes a region as the engine does: from assembly, by watching a wave run it.

const (
	codeAt, dataAt = 0x1000, 0x100000
	registers      = 32
	sharedSize     = 4096
)

var gfx942 = isa.Target{Arch: isa.GFX942, Lanes: 64}

// assemble takes an instruction or a label such as "loop:" on each line. A branch names a label.
func assemble(t *testing.T, text string) (code []byte) {
	labels := map[string]int{}
	for range 2 {
		code = nil
		for line := range strings.Lines(text + "\ns_endpgm") {
			line = strings.TrimSpace(line)
			if label, ok := strings.CutSuffix(line, ":"); ok || line == "" {
				labels[label] = len(code)
				continue
			}
			if name, label, _ := strings.Cut(line, " "); strings.Contains(name, "branch") {
				line = fmt.Sprint(name, " ", uint16((labels[label]-len(code))/4-1))
			}
			in, err := gfx942.Assemble(line)
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			code = append(code, in...)
		}
	}
	return code
}

// newMachine holds a wave with its lanes' numbers in v0, the address of 64 KiB in s[0:1], and 8 in s2.
// Its other vector registers follow no pattern.
func newMachine(t *testing.T) *interp.Machine {
	space := new(vm.Space)
	if err := space.Map(&vm.Region{Base: dataAt, Size: 1 << 16, Host: make([]byte, 1<<16)}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(space.Hold().Release)
	lanes := gfx942.Lanes
	w := make(wave.State, wave.VectorWord(registers, lanes))
	for i := wave.ScalarWords; i < len(w); i++ {
		w[i] = uint32(i*i*i) * 0x9e3779b9
	}
	for lane := range lanes {
		w.Vector(0, lanes)[lane] = uint32(lane)
	}
	const keepsSubnormals, ieee = 0xf0, 0x200 // as compilers ask
	w[0], w[2], w[wave.Mode], w.Scalars().Exec = dataAt, 8, keepsSubnormals|ieee, wave.AllLanes(lanes)
	return &interp.Machine{
		Lanes: lanes, Wave: w, Frame: make([]uint32, 1<<18), Shared: make([]byte, sharedSize), Global: space,
		SharedWindow: lift.SharedAperture >> 32, PrivateWindow: lift.PrivateAperture >> 32,
	}
}

// compile gives the region of all that a wave runs of some assembly. The wave is one of several if that has a barrier.
// Each hot block first goes through any passes that are given.
func compile(t *testing.T, text string, passes ...func(*ir.Block)) *ir.Region {
	code, m := assemble(t, text), newMachine(t)
	source := &lift.Source{
		Target: gfx942, Registers: registers, Accumulators: registers, Scalars: 32, Alone: !strings.Contains(text, "s_barrier"),
		Fetch: func(pc uint64) []byte { return code[min(pc-codeAt, uint64(len(code))):] }, Interpreted: func(uint64) bool { return false },
	}
	versions, record := map[uint64][]opt.Version{}, new(guess.Record)
	for pc, ended := uint64(codeAt), false; !ended; {
		plain, mask := source.Block(pc, m.Wave), m.Wave.Active(m.Lanes)
		full := mask == wave.AllLanes(m.Lanes)
		at := slices.IndexFunc(versions[pc], func(v opt.Version) bool {
			return interp.Admits(v.Guards, m.Wave) && full == (v.Mask == wave.AllLanes(m.Lanes))
		})
		if at < 0 {
			h := lift.Heat{Machine: m, Record: record, AnyMask: !full}
			if plain.Exit.Kind == ir.Jump {
				h.Most = len(plain.Origins)
			}
			hot := source.Hot(pc, h)
			for _, pass := range passes {
				pass(hot.Block)
			}
			if !hot.Hoist() {
				t.Fatalf("the checks cannot be hoisted in\n%v", hot.Block)
			}
			at, versions[pc] = len(versions[pc]), append(versions[pc], opt.Version{Block: hot.Block, Mask: mask})
		}
		v := &versions[pc][at]
		taken, err := m.Run(interp.Prepare(plain))
		if err != nil || plain.Exit.Err != nil {
			t.Fatal(err, plain.Exit.Err)
		}
		v.Runs++
		if pc, ended = plain.Exit.Next, plain.Exit.Kind == ir.End; plain.Exit.Kind == ir.Branch && taken != 0 {
			v.Taken, pc = v.Taken+1, plain.Exit.Taken
		}
	}
	trusting := func(uint64, ir.Guess) bool { return false }
	graph := opt.Gather(codeAt, func(pc uint64) []opt.Version { return slices.Clone(versions[pc]) }, func(pc uint64) opt.Liveness { return source.Live(pc) }, trusting)
	return graph.Compile(opt.Options{Doubted: trusting, SharedSize: sharedSize, AfterPass: func(pass string, r *ir.Region) {
		if err := r.Verify(); err != nil {
			t.Fatalf("after %s: %v\n%v", pass, err, r)
		}
	}})
}
