package start

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// The addresses and numbers of a probe's dispatch.
const (
	codeAt     = 0x10_0000_0000
	listAt     = 0x20_0000_0000
	kernargAt  = 0x30_0000_0000
	packetAt   = 0x41_0000_0040
	queueAt    = 0x52_0000_0100
	dispatchID = 0x63_0200_0007

	reported = 40 // s0 to s39
)

// probe is a kernel that runs some code, after which each wave reports its first SGPRs.
// Registers that nothing has set are zero.
type probe struct {
	code       string   // instructions, with semicolons between; s50 on and v4 on are free
	directives []string // without ".amdhsa_"
	flip       []int    // bits of the descriptor, which have no directive
	groups     [3]uint32
	block      [3]uint16
	lds        uint32
	private    uint32
}

type report [reported]uint32

// gpu is a model, with a size of wave.
type gpu struct {
	*testing.T
	*model.Model
	lanes  int
	engine *engine.Engine
}

// onEachGPU runs a test for each instruction set, size of wave and engine.
func onEachGPU(t *testing.T, test func(g gpu)) {
	for _, arch := range isa.Archs() {
		m, _ := model.Named(arch.String())
		for _, lanes := range arch.WaveSizes() {
			for _, backend := range testkit.Engines() {
				t.Run(fmt.Sprint(arch, "-", lanes, "-", backend), func(t *testing.T) {
					t.Parallel()
					test(gpu{t, m, lanes, newEngine(t, backend)})
				})
			}
		}
	}
}

func (g gpu) source(p probe) string {
	store, add := "global_store_dword", "global_atomic_add v4, v5, v4, s[50:51] glc"
	switch {
	case g.Arch == isa.GFX942 || g.Arch == isa.GFX950:
		add = strings.Replace(add, "glc", "sc0", 1)
	case g.Arch.Generation() >= 11:
		store, add = "global_store_b32", "global_atomic_add_u32 v4, v5, v4, s[50:51] "+map[int]string{11: "glc", 12: "th:TH_ATOMIC_RETURN"}[g.Arch.Generation()]
	}
	lines := append([]string{".text", ".p2align 8", "probe:"}, strings.Split(p.code, ";")...)
	lines = append(lines, "s_mov_b64 exec, 1", "s_mov_b32 s50, 0", fmt.Sprint("s_mov_b32 s51, ", listAt>>32),
		"v_mov_b32 v5, 0", fmt.Sprint("v_mov_b32 v4, ", 4*reported), add)
	for n := range reported {
		lines = append(lines, fmt.Sprint("v_mov_b32 v5, s", n), fmt.Sprint(store, " v4, v5, s[50:51] offset:", 4+4*n))
	}
	settings := map[string]string{"next_free_vgpr": "16", "next_free_sgpr": "56", "system_sgpr_workgroup_id_x": "0"}
	if g.Arch.Has(isa.UnifiedRegisters) {
		settings["accum_offset"] = "8"
	} else if g.Arch.Generation() > 9 && g.Arch != isa.GFX1250 {
		settings["wavefront_size32"] = fmt.Sprint(64/g.lanes - 1)
	}
	for _, directive := range p.directives {
		name, value, _ := strings.Cut(directive, " ")
		settings[name] = cmp.Or(value, "1")
	}
	lines = append(lines, "s_endpgm", ".rodata", ".amdhsa_kernel probe")
	for name, value := range settings {
		lines = append(lines, ".amdhsa_"+name+" "+value)
	}
	return strings.Join(append(lines, ".end_amdhsa_kernel"), "\n")
}

// try gives the waves' reports, in rising order.
func (g gpu) try(p probe) ([]report, error) {
	g.Helper()
	file := testkit.Must[[]byte](g.T)(asm.Assemble(g.Target, "probe.s", []byte(g.source(p))))
	object := testkit.Must[*codeobject.Object](g.T)(codeobject.Parse(file))
	image, free, err := object.Image(codeAt)
	if err != nil {
		g.Fatal(err)
	}
	defer free()
	descriptor := object.Kernels[0].Descriptor
	for _, bit := range p.flip {
		image[descriptor+uint64(bit/8)] ^= 1 << (bit % 8)
	}
	list, arguments := make([]byte, 1<<20), make([]byte, 256)
	for i := range arguments {
		arguments[i] = byte(i / 4)
	}
	space := new(vm.Space)
	defer g.engine.Forget(space)
	for base, data := range map[uint64][]byte{codeAt: image, listAt: list, kernargAt: arguments} {
		if err := space.Map(&vm.Region{Base: base, Size: uint64(len(data)), Host: data}); err != nil {
			g.Fatal(err)
		}
	}
	d := &engine.Dispatch{
		Device: &engine.Device{Arch: g.Arch, Chip: g.Chip(), LDSSize: uint32(g.LDSPerGroup)}, Space: space,
		Descriptor: codeAt + descriptor, Kernarg: kernargAt, Packet: packetAt, Queue: queueAt, ID: dispatchID, GroupSize: p.lds, PrivateSize: p.private,
	}
	for i := range 3 {
		d.Block[i] = max(p.block[i], 1)
		d.Grid[i] = max(p.groups[i], 1) * uint32(d.Block[i])
	}
	if err := g.engine.Run(g.Context(), d, &engine.Observation{Zeroed: true}); err != nil {
		return nil, err
	}
	reports := make([]report, le.Uint32(list)/(4*reported))
	for i := range len(reports) * reported {
		reports[i/reported][i%reported] = le.Uint32(list[4+4*i:])
	}
	return sorted(reports), nil
}

func sorted(reports []report) []report {
	slices.SortFunc(reports, func(a, b report) int { return slices.Compare(a[:], b[:]) })
	return reports
}

func (g gpu) run(p probe) []report {
	g.Helper()
	reports, err := g.try(p)
	if err != nil {
		g.Fatalf("%+v: %v", p, err)
	}
	return reports
}

// expect checks the reports of all waves, in any order.
func (g gpu) expect(p probe, want ...report) {
	g.Helper()
	if got := g.run(p); !slices.Equal(got, sorted(want)) {
		g.Errorf("%+v:\n got %x\nwant %x", p, got, want)
	}
}

// refuses checks that a probe is refused in words that name the cause.
func (g gpu) refuses(p probe, name string) {
	g.Helper()
	_, err := g.try(p)
	if refusal, ok := err.(*engine.Unsupported); !ok || !strings.Contains(refusal.Reason, name) {
		g.Errorf("%+v gave %v, want a refusal that names %s", p, err, name)
	}
}

// scratchOn is the directive that gives a kernel scratch.
func (g gpu) scratchOn() string {
	if g.Arch.Has(isa.ArchitectedScratch) {
		return "enable_private_segment"
	}
	return "system_sgpr_private_segment_wavefront_offset"
}

func (g gpu) between(first, last isa.Arch) bool { return g.Arch >= first && g.Arch <= last }

func bit(set bool) uint32 {
	if set {
		return 1
	}
	return 0
}
