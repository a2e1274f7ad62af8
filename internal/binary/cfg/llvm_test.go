package cfg_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

var exhaustive = flag.Bool("exhaustive", false, "compare every pair of instructions with LLVM, and ten times as many longer runs")

var maskWait = regexp.MustCompile(`depctr_(sa_sdst|va_sdst|va_vcc)|depctr 0xfffe`)

var registers = regexp.MustCompile(`\b([vsa])(?:(\d+)\b|\[(\d+):(\d+)\])`)

// pool gives the machine IR of the instructions that a target has.
func pool(t *testing.T, target isa.Target) (lines []string) {
	mask := map[int]string{32: "s0", 64: "s[0:1]"}[target.Lanes]
	wanted := false
	for line := range strings.Lines(string(testkit.Must[[]byte](t)(os.ReadFile("testdata/pool.txt")))) {
		if pattern, ok := strings.CutPrefix(strings.TrimSpace(line), "== "); ok {
			wanted = regexp.MustCompile(pattern).MatchString(fmt.Sprintf("%v/%d", target.Arch, target.Lanes))
			continue
		}
		if line = strings.NewReplacer("MASK,", mask+",", "MASK =", mask+" =", " +", ", implicit $mode, implicit $exec", "\n", "").Replace(line); wanted && line != "" {
			lines = append(lines, registers.ReplaceAllStringFunc(line, func(r string) string {
				m := registers.FindStringSubmatch(r)
				first, _ := strconv.Atoi(m[2] + m[3])
				last, _ := strconv.Atoi(m[2] + m[4])
				var names []string
				for i := first; i <= last; i++ {
					names = append(names, fmt.Sprint(m[1], "gpr", i))
				}
				return "$" + strings.Join(names, "_")
			}))
		}
	}
	return lines
}

// compile has llc finish some functions from one of its passes on, and gives the graph of each.
func compile(t *testing.T, target isa.Target, runs [][]string, start string) []*cfg.Graph {
	var text strings.Builder
	text.WriteString("--- |\n")
	for i := range runs {
		fmt.Fprintf(&text, "  define amdgpu_kernel void @f%d() { ret void }\n", i)
	}
	text.WriteString("...\n")
	for i, run := range runs {
		fmt.Fprintf(&text, "---\nname: f%d\nbody: |\n  bb.0:\n    %s\n    S_ENDPGM 0\n...\n", i, strings.Join(run, "\n    "))
	}
	source := filepath.Join(t.TempDir(), "runs.mir")
	if err := os.WriteFile(source, []byte(text.String()), 0o666); err != nil {
		t.Fatal(err)
	}
	r := testkit.Exec(t, testkit.Tool(t, "llc-22", "llvm-22"), source, "-o", "-",
		"-mtriple=amdgcn-amd-amdhsa", "-mcpu="+target.Arch.String(), fmt.Sprint("-mattr=+wavefrontsize", target.Lanes), "-filetype=obj", start)
	if r.Code != 0 {
		t.Fatal(r.Stderr)
	}
	o := testkit.Must[*codeobject.Object](t)(codeobject.Parse([]byte(r.Stdout)))
	_, code := o.Text()
	c := cfg.Code{Decoder: &cfg.Decoder{Target: target}, Fetch: func(pc uint64) []byte { return code[pc:] }}
	var graphs []*cfg.Graph
	for _, s := range o.Symbols {
		if s.Function {
			g := c.Build(cfg.Kernel, s.Address)
			if graphs = append(graphs, g); g.Gaps != nil {
				t.Fatal(s.Name, " ", g.Gaps[0].Why)
			}
		}
	}
	if len(graphs) != len(runs) {
		t.Fatalf("llc made %d functions of %d", len(graphs), len(runs))
	}
	return graphs
}

// listing leaves out the hints to the scheduler, which cure nothing.
func listing(g *cfg.Graph) (lines []string, states int) {
	for _, op := range g.Ops {
		if op.Name != "s_delay_alu" {
			lines, states = append(lines, g.Target.Print(&op.Inst)), states+op.WaitStates()
		}
	}
	return lines, states
}

// LLVM's hazard recogniser is given runs of instructions. A run must have a hazard if LLVM pads it, and none once it has.
// A pair must lack just as much as LLVM adds.
func TestHazardsAreThoseThatLLVMPads(t *testing.T) {
	all := cfg.Conditions{XNACK: true, Cautious: true}
	for _, arch := range isa.Archs() {
		for _, lanes := range arch.WaveSizes() {
			target := isa.Target{Arch: arch, Lanes: lanes}
			t.Run(target.String(), func(t *testing.T) {
				t.Parallel()
				lines, random := pool(t, target), rand.New(rand.NewPCG(1, uint64(arch)))
				var runs [][]string
				for _, first := range lines {
					for _, second := range lines {
						if *exhaustive || random.IntN(12) == 0 {
							runs = append(runs, []string{first, second})
						}
					}
				}
				for range map[bool]int{false: 150, true: 1500}[*exhaustive] {
					run := make([]string, 3+random.IntN(3))
					for i := range run {
						run[i] = lines[random.IntN(len(lines))]
					}
					runs = append(runs, run)
				}
				raw, padded := compile(t, target, runs, "-start-after=amdgpu-wait-sgpr-hazards"), compile(t, target, runs, "-start-before=post-RA-hazard-rec")
				hazards := 0
				for i, run := range runs {
					if len(raw[i].MissingWaits()) > 0 { // LLVM would have put a wait here first
						continue
					}
					before, had := listing(raw[i])
					after, has := listing(padded[i])
					found, lack := raw[i].Hazards(all), 0
					if len(found) > 0 {
						hazards, lack = hazards+1, found[0].Need-found[0].Have
					}
					if arch.Has(isa.HalfWaveBugs) && lanes == 64 && lack == 0 {
						// LLVM waits as soon as a lane mask is overwritten, without looking for the read that would make it a hazard.
						after = slices.DeleteFunc(after, maskWait.MatchString)
						before, has = slices.DeleteFunc(before, maskWait.MatchString), had
					}
					left := padded[i].Hazards(all)
					if arch.Has(isa.Coexecution) && strings.Count(strings.Join(run, ""), "MMA") > 1 {
						left = nil // after products of several lengths, LLVM 22 may count from the shorter
					}
					if len(left) > 0 || slices.Equal(before, after) != (lack == 0) || len(run) == 2 && lack != has-had {
						t.Errorf("%s lacks %d, and %d hazards are left in LLVM's %s", strings.Join(before, "; "), lack, len(left), strings.Join(after, "; "))
					}
				}
				// gfx1030 has only one rule, and waves of 32 on gfx1150 two.
				if t.Logf("%d runs, of which %d have hazards", len(runs), hazards); hazards == 0 && (*exhaustive || arch.Generation() == 9) {
					t.Error("no run has a hazard")
				}
			})
		}
	}
}
