package check_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/check"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// twiceInLDS runs one access twice, with v1 at a first address and then at a second. Each lane adds a stride to them.
const twiceInLDS = `
.text
.p2align 8
twice:
	s_mov_b32 s4, %#x
	s_mov_b32 s5, 2
.Lagain:
	v_mul_u32_u24 v1, %d, v0
	v_add_u32 v1, s4, v1
	%s
	s_waitcnt lgkmcnt(0)
	s_mov_b32 s4, %#x
	s_sub_u32 s5, s5, 1
	s_cmp_lg_u32 s5, 0
	s_cbranch_scc1 .Lagain
	s_endpgm
.rodata
.amdhsa_kernel twice
	.amdhsa_group_segment_fixed_size 256
	.amdhsa_next_free_vgpr 4
	.amdhsa_next_free_sgpr 8
	.amdhsa_accum_offset 4
.end_amdhsa_kernel
`

func TestSuppressionsOfSingleAccesses(t *testing.T) {
	t.Parallel()
	const read, write, far = "ds_read_b32 v2, v1", "ds_write_b32 v1, v0", 0xf00000
	for name, c := range map[string]struct {
		instruction, rule     string
		first, second, stride uint32
		accesses, suppressed  int
	}{
		"Tensile's read":              {read, "", far, far, 0, 0, 0},
		"the same with an offset":     {read + " offset:4", "", far, far, 0, 0, 0},
		"then a real overrun":         {read, "", far, 256, 0, 64, 0},
		"after a real overrun":        {read, "", 256, far, 0, 64, 0},
		"lanes at several addresses":  {read, "", far, far, 4, 128, 0},
		"a write":                     {write, "", far, far, 0, 128, 0},
		"before the start":            {read, "", 0xfff00000, 0, 0, 64, 0},
		"an offset from zero":         {read + " offset:256", "", 0, 0, 0, 128, 0},
		"a user's rule":               {write, "access = 'write'\nspace = 'LDS'", 256, 512, 4, 0, 1},
		"a rule for some addresses":   {read, "address_multiple = 512", 256, 512, 0, 64, 1},
		"a rule for reads":            {write, "access = 'read'", 256, 0, 0, 64, 0},
		"a rule for another space":    {read, "space = 'global'", 256, 0, 0, 64, 0},
		"a rule for another function": {read, "space = 'lds'\nkernel = 'other'", 256, 0, 0, 64, 0},
	} {
		t.Run(name, func(t *testing.T) {
			options := check.Options{Tools: check.Tools{finding.OutOfBounds: true}}
			if c.rule != "" {
				path := filepath.Join(t.TempDir(), "rules.toml")
				if err := os.WriteFile(path, []byte("[[suppress]]\nkind = 'out-of-bounds'\n"+c.rule), 0o600); err != nil {
					t.Fatal(err)
				}
				options.Rules = testkit.Must[[]finding.Rule](t)(finding.ReadRules(path))
			}
			found := checkAssembly(t, options, fmt.Sprintf(twiceInLDS, c.first, c.stride, c.instruction, c.second))
			accesses := 0
			for _, f := range found.Findings {
				accesses += int(f.Count.Load())
			}
			if accesses != c.accesses || found.Suppressed != c.suppressed {
				t.Errorf("%d accesses were reported and %d findings suppressed; want %d and %d", accesses, found.Suppressed, c.accesses, c.suppressed)
			}
		})
	}
}

// checkAssembly checks one wave of a kernel for gfx90a.
func checkAssembly(t *testing.T, options check.Options, source string) *finding.Report {
	m, _ := model.Named("gfx90a")
	file := testkit.Must[[]byte](t)(asm.Assemble(m.Target, "kernel.s", []byte(source)))
	object := testkit.Must[*codeobject.Object](t)(codeobject.Parse(file))
	checker := check.New(options)
	eng := testkit.Must[*engine.Engine](t)(engine.New(engine.Options{Threads: 1, Observers: []engine.Observer{checker}}))
	defer eng.Close()
	program := testkit.Must[*launch.Program](t)(launch.Load(eng, m, object))
	defer program.Close()
	if err := program.Run(t.Context(), object.Kernels[0], launch.Line(1, 64)); err != nil {
		t.Fatal(err)
	}
	return checker.Report(true)
}
