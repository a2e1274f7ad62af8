package cfg_test

import (
	"encoding/binary"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

func faults(code cfg.Code, entry uint64) int {
	g := code.Build(cfg.Kernel, entry)
	return len(g.Gaps) + len(g.MissingWaits()) + len(g.Hazards(cfg.Conditions{XNACK: true, Cautious: true}))
}

// spare says why the program does not need a wait or an s_nop. It is empty if the program does.
func spare(g *cfg.Graph, i int) string {
	op, next := &g.Ops[i], i+1
	for g.Ops[next].Name == "s_nop" {
		next++
	}
	switch after := &g.Ops[next]; {
	case op.Name == "s_nop" && g.Target.Arch >= isa.GFX1030 && after.PC%64 == 0:
		return "it aligns a loop"
	case op.Name == "s_wait_loadcnt" && after.Barrier.Signals():
		return "it orders memory for other waves"
	case op.Name == "s_wait_alu" && op.Drains(isa.ScalarWrites) && reads(after, firstPair) && slices.ContainsFunc(g.Ops[:i], vectorReadOfTemporary):
		return "LLVM takes a read of a TTMP for one of s0 and s1"
	}
	return ""
}

var firstPair = isa.Span{End: 2}

func reads(op *cfg.Op, registers isa.Span) bool {
	return slices.ContainsFunc(op.Reads, func(u isa.Use) bool { return u.Meet(registers).Any() })
}

func vectorReadOfTemporary(op cfg.Op) bool {
	return op.Unit == isa.VectorALU && reads(&op, isa.Span{First: isa.RegTTMP, End: isa.RegTTMP + 16})
}

// AMDGPUWaitSGPRHazards tracks registers by their encodings, and before they are emitted all TTMPs have that of s0.
func TestLLVMTakesATemporaryForTheFirstPair(t *testing.T) {
	t.Parallel()
	arch, _ := isa.ArchOf("gfx1201")
	var runs [][]string
	for _, c := range [][2]string{{"$ttmp9", "$sgpr0"}, {"$ttmp9", "$sgpr2"}, {"0", "$sgpr0"}} {
		runs = append(runs, []string{"$vgpr1 = V_MOV_B32_e32 " + c[0] + ", implicit $exec", c[1] + " = S_MOV_B32 0", "$sgpr5 = S_MOV_B32 " + c[1]})
	}
	for i, g := range compile(t, isa.Target{Arch: arch, Lanes: 32}, runs, "-start-before=amdgpu-wait-sgpr-hazards") {
		if waits := slices.ContainsFunc(g.Ops, func(op cfg.Op) bool { return op.Drains(isa.ScalarWrites) }); waits != (i == 0) {
			t.Errorf("a wait in %q is %v", runs[i], waits)
		}
	}
}

// weaken takes away a wait, or one wait state, in the code that begins with it.
func weaken(g *cfg.Graph, i int, code []byte) {
	switch op := &g.Ops[i]; {
	case op.Name != "s_nop":
		nop, _ := g.Target.Assemble("s_nop 0")
		copy(code, nop)
	case op.Imm > 0:
		binary.LittleEndian.PutUint16(code, op.Imm-1)
	default: // the next instruction takes its place, so that no other moves
		next := g.Ops[i+1].Bytes()
		copy(code, append(next, op.Bytes()...))
	}
}

func TestEveryWaitAndNopOfTheBenchmarkIsMissed(t *testing.T) {
	targets := []string{"gfx942", "gfx1100"}
	if *exhaustive {
		targets = append(targets, "gfx908", "gfx90a", "gfx950", "gfx1010", "gfx1030", "gfx1201")
	}
	for _, target := range targets {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			bundle := testkit.HIP63(t, target, filepath.Join(testkit.Root(), "bench/bench.cpp"), "--cuda-device-only")
			o := testkit.Must[*codeobject.Object](t)(codeobject.Parse(testkit.Must[[]codeobject.Entry](t)(codeobject.FindInFile(bundle))[0].Data))
			arch, _ := isa.ArchOf(target)
			caught, spared := 0, map[string]int{}
			for _, k := range o.Kernels {
				code := cfg.Code{Decoder: &cfg.Decoder{Target: isa.Target{Arch: arch, Lanes: k.WaveSize}}, Fetch: o.BytesAt}
				if n := faults(code, k.Entry); n > 0 {
					t.Fatalf("%s has %d findings as it was compiled", k.Name, n)
				}
				g := code.Build(cfg.Kernel, k.Entry)
				for i, op := range g.Ops {
					if op.Name != "s_nop" && !strings.HasPrefix(op.Name, "s_wait") {
						continue
					}
					place := o.BytesAt(op.PC)[:4+g.Ops[i+1].Size]
					saved := slices.Clone(place)
					weaken(g, i, place)
					found := faults(code, k.Entry) > 0
					switch copy(place, saved); {
					case found:
						caught++
					case spare(g, i) != "":
						spared[spare(g, i)]++
					default:
						t.Errorf("%s does without %s before %s", k.Name, g.Target.Print(&op.Inst), g.Target.Print(&g.Ops[i+1].Inst))
					}
				}
			}
			if t.Logf("caught %d; not needed: %v", caught, spared); caught < 350 {
				t.Errorf("only %d were caught", caught)
			}
		})
	}
}
