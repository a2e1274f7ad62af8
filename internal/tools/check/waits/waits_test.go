package waits

import (
	"fmt"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// assemble makes a block of instructions that semicolons separate. Their addresses count up from first.
func assemble(t *testing.T, arch isa.Arch, first uint64, text string) (block []lift.Instruction) {
	t.Helper()
	target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}
	registers := func(operands ...isa.Operand) (all []lift.Register) {
		for _, o := range operands {
			for i := uint32(0); (o.Kind == isa.VGPR || o.Kind == isa.SGPR) && i < uint32(o.Dwords); i++ {
				all = append(all, lift.Register{Vector: o.Kind == isa.VGPR, Index: uint32(o.Index) + i})
			}
		}
		return all
	}
	for i, line := range strings.Split(text, ";") {
		in := testkit.Must[isa.Inst](t)(isa.Decode(target, testkit.Must[[]byte](t)(target.Assemble(line))))
		block = append(block, lift.Instruction{Inst: in, PC: first + uint64(i), Reads: registers(append(in.Src[:], in.Addr, in.Data)...), Writes: registers(in.Dst)})
	}
	return block
}

// advice is the waits that a transition lacks, in the assembler's terms.
func advice(t *Transition) string {
	var waits []string
	for _, h := range t.Early {
		waits = append(waits, fmt.Sprintf("%s(%d)", h.Counter, h.Left))
	}
	return strings.Join(waits, " ")
}

// The expected waits follow the chapters on data dependencies in AMD's ISA manuals.
func TestTheWaitThatAUseLacks(t *testing.T) {
	const (
		twoLoads = "global_load_dword v1, v0, s[0:1]; global_load_dword v2, v0, s[0:1];"
		andStore = "global_load_dword v1, v0, s[0:1]; global_store_dword v0, v0, s[0:1];"
		scalars  = "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4;"
		newer    = "global_load_b32 v1, v0, s[0:1]; ds_load_b32 v2, v0;"
		useFirst = "v_mov_b32 v3, v1"
		useBoth  = "v_add_f32 v3, v1, v2"
	)
	for name, c := range map[string]struct {
		arch       isa.Arch
		code, want string
	}{
		"no wait":                           {isa.GFX90A, twoLoads + useBoth, "vmcnt(1) vmcnt(0)"},
		"loads return in order":             {isa.GFX90A, twoLoads + "s_waitcnt vmcnt(1);" + useBoth, "vmcnt(0)"},
		"a wait for all":                    {isa.GFX90A, twoLoads + "s_waitcnt vmcnt(0);" + useBoth, ""},
		"the wrong counter":                 {isa.GFX90A, twoLoads + "s_waitcnt lgkmcnt(0);" + useFirst, "vmcnt(1)"},
		"an overwrite":                      {isa.GFX90A, twoLoads + "v_mov_b32 v2, 0", "vmcnt(0)"},
		"a store counts on gfx9":            {isa.GFX90A, andStore + "s_waitcnt vmcnt(1);" + useFirst, ""},
		"a store does not count on gfx10":   {isa.GFX1030, andStore + "s_waitcnt vmcnt(1);" + useFirst, "vmcnt(0)"},
		"scalar loads return in any order":  {isa.GFX90A, scalars + "s_waitcnt lgkmcnt(1); s_mov_b32 s6, s4", "lgkmcnt(0)"},
		"a full counter has stalled a wave": {isa.GFX90A, "ds_read_b32 v1, v0;" + strings.Repeat("ds_read_b32 v2, v0;", 15) + useFirst, ""},
		"a counter that is not yet full":    {isa.GFX90A, "ds_read_b32 v1, v0;" + strings.Repeat("ds_read_b32 v2, v0;", 14) + useFirst, "lgkmcnt(14)"},
		"gfx11 moved the fields":            {isa.GFX1100, newer + "s_waitcnt lgkmcnt(0);" + useBoth, "vmcnt(0)"},
		"gfx12 has a wait for each counter": {isa.GFX1200, newer + "s_wait_loadcnt 0;" + useBoth, "dscnt(0)"},
		"and one for two of them":           {isa.GFX1200, newer + "s_wait_loadcnt_dscnt 0x100;" + useBoth, "loadcnt(0)"},
	} {
		if got := advice(NewAutomaton(c.arch).Block(assemble(t, c.arch, 0, c.code)).From(0)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestALoadStaysPendingFromBlockToBlock(t *testing.T) {
	a := NewAutomaton(isa.GFX90A)
	loaded := a.Block(assemble(t, isa.GFX90A, 10, "global_load_dword v1, v0, s[0:1]")).From(0).To
	waited := a.Block(assemble(t, isa.GFX90A, 20, "s_waitcnt vmcnt(0)")).From(loaded).To
	use := a.Block(assemble(t, isa.GFX90A, 30, "v_mov_b32 v2, v1"))
	if h := use.From(loaded).Early; len(h) != 1 || h[0].Load != 10 || h[0].PC != 30 {
		t.Errorf("straight after the load: got %+v", h)
	}
	if waited != 0 || !use.From(waited).Quiet() {
		t.Errorf("after the wait: state %d, and %+v", waited, use.From(waited))
	}
}

func TestAStoreToLDSMustBeWaitedForBeforeABarrier(t *testing.T) {
	const writer, reader = 0, 1
	stored := []span.Run{{At: 8, Lanes: 1, Size: 4, Stride: 4}}
	read := []span.Run{{Lanes: 0b1111, Size: 16, Stride: 4}}
	for between, want := range map[string]uint64{"s_nop 0": 1 << 2, "s_waitcnt lgkmcnt(0)": 0} {
		block := assemble(t, isa.GFX90A, 0, "ds_write_b32 v0, v1;"+between+"; s_barrier")
		var g Group
		g.Start(2)
		g.Waves[writer].Enter(NewAutomaton(isa.GFX90A).Block(block).From(0))
		g.Waves[writer].Wrote(0, RouteOf(&block[0].Inst), stored, false)
		g.Barrier(writer, 1, 2)
		g.Barrier(reader, 1, 2)
		_, _, own := g.Overtakes(writer, 1, 3, read)
		if _, _, lanes := g.Overtakes(reader, 1, 3, read); lanes != want || own != 0 {
			t.Errorf("after %s: the other wave's lanes %#b overtake the store, and its own wave's %#b", between, lanes, own)
		}
	}
}
