package rewriting

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var programs = flag.Int("programs", 40, "how many random programs each target gets")

// generator writes a kernel in which few registers are used over and over, in operands that overlap, under masks that nest.
// Its results are wrong if a register is lent or renamed while any lane still needs it.
type generator struct {
	*kernel
	*rand.Rand
	labels int
}

const (
	randomVGPRs = 12 // from v1 on; v0 holds the thread's offset in the buffer
	firstMask   = 20 // the SGPRs from here on hold the masks and counts of the levels
)

// steps has V1 to V4 for so many VGPRs in a row, and N for a small number.
var steps = map[string][]string{
	"": {
		"v_add_u32 V1, V1, V1", "v_xor_b32 V1, V1, V1", "v_mul_lo_u32 V1, V1, V1", "v_mov_b32 V1, N", "v_swap_b32 V1, V1",
		"v_mad_u64_u32 V2, s[4:5], V1, V1, V2", "v_lshrrev_b64 V2, N, V2", "v_dot4c_i32_i8 V1, V1, V1",
		"v_add_u16_sdwa V1, V1, V1 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE", "v_mov_b32_dpp V1, V1 row_shr:1",
		"v_readlane_b32 s6, V1, N\nv_add_u32 V1, s6, V1", "v_writelane_b32 V1, s7, N", "ds_swizzle_b32 V1, V1 offset:swizzle(SWAP,1)",
		"global_load_dwordx2 V2, v0, s[2:3] offset:8", "global_load_dwordx4 V4, v0, s[2:3]", "global_load_short_d16_hi V1, v0, s[2:3]",
		"global_store_dwordx3 v0, V3, s[2:3] offset:4", "global_atomic_add_x2 V2, v0, V2, s[2:3] RETURNS",
		"buffer_atomic_add_x2 V2, v0, s[8:11], 0 offen RETURNS", "buffer_atomic_cmpswap V2, v0, s[8:11], 0 offen RETURNS",
	},
	"gfx908": {
		"v_lshlrev_b64 V2, N, V2", "v_mad_u64_u32 V2, vcc, V1, N, V2",
		// The targets differ on subnormal factors, so only a sum that is large and finite counts.
		"v_mfma_f32_4x4x4f16 a[0:3], V2, V2, 0\nv_accvgpr_read_b32 v20, a1\nv_fmac_f32 v20, 0, v20\nv_cmp_lt_f32 vcc, 1e6, v20\nv_cndmask_b32 V1, V1, V1, vcc",
	},
	"gfx942": {
		"v_lshl_add_u64 V2, V2, 0, V2", "v_lshl_add_u64 V2, V2, 3, V2", "v_lshl_add_u64 V2, V2, 2, s[12:13]", "v_lshl_add_u64 V2, V2, 0, s[12:13]",
		"v_lshl_add_u64 V2, s[12:13], 1, V2", "v_lshl_add_u64 V2, V2, 0, -N", "v_lshl_add_u64 V2, V2, 4, N", "v_lshl_add_u64 V2, -N, 2, V2",
		"v_mov_b64 V2, V2", "v_pk_mov_b32 V2, V2, V2 op_sel:[1,0]",
	},
}

func (g *generator) vgprs(count int) string {
	first := 2 + g.IntN(randomVGPRs-count)
	if count == 1 {
		return fmt.Sprint("v", first-g.IntN(2))
	} else if g.target != "gfx908" {
		first &^= 1
	}
	return fmt.Sprintf("v[%d:%d]", first, first+count-1)
}

var placeholder = regexp.MustCompile(`\b(V[1-4]|N|RETURNS)\b`)

func (g *generator) step(text string) {
	g.emit("%s", placeholder.ReplaceAllStringFunc(text, func(name string) string {
		switch name {
		case "N":
			return fmt.Sprint(1 + g.IntN(15))
		case "RETURNS":
			return map[string]string{"gfx908": "glc", "gfx942": "sc0"}[g.target]
		}
		return g.vgprs(int(name[1] - '0'))
	}))
	if strings.Contains(text, "_load") || strings.Contains(text, "_atomic") || strings.Contains(text, "ds_") {
		g.emit("s_waitcnt 0")
	}
}

func (g *generator) body(depth int) {
	mask := fmt.Sprintf("s[%d:%d]", firstMask+2*depth, firstMask+2*depth+1)
	for range 2 + g.IntN(8) {
		g.labels++
		switch label, kind := fmt.Sprint(".L", g.labels), g.IntN(12); {
		case kind < 2 && depth < 3:
			g.step("v_and_b32 v21, 1, V1\nv_cmp_eq_u32 vcc, 0, v21")
			if g.emit("s_and_saveexec_b64 %s, vcc", mask); g.IntN(2) == 0 {
				g.emit("s_cbranch_execz %s", label)
			}
			g.body(depth + 1)
			if g.emit("%s:", label); kind == 1 {
				g.emit("s_andn2_b64 exec, %s, exec", mask)
				g.body(depth + 1)
			}
			g.emit("s_or_b64 exec, exec, %s", mask)
		case kind == 2 && depth < 3:
			g.emit("s_mov_b32 s%d, 2\n%s:", firstMask+2*depth, label)
			g.body(depth + 1)
			g.emit("s_sub_u32 s%[1]d, s%[1]d, 1\ns_cbranch_scc0 %s", firstMask+2*depth, label)
		default:
			choices := steps[[]string{"", "", g.target}[g.IntN(3)]]
			g.step(choices[g.IntN(len(choices))])
		}
	}
}

func randomKernel(target string, seed int) *kernel {
	g := &generator{kernel: &kernel{target: target}, Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
	g.emit("v_lshlrev_b32 v0, 6, v0\ns_mov_b32 s7, 77\ns_mov_b32 s12, 0xfedcba98\ns_mov_b32 s13, 5")
	g.emit("s_mov_b64 s[8:9], s[2:3]\ns_mov_b32 s10, 4096\ns_mov_b32 s11, 0x20000")
	for i := 1; i <= randomVGPRs; i++ {
		g.emit("v_mul_u32_u24 v%[1]d, %[2]d, v0\nv_alignbit_b32 v%[1]d, v%[1]d, v%[1]d, %[3]d", i, g.IntN(1<<24), 7+i)
	}
	g.body(0)
	g.body(0)
	for i := range 4 {
		g.step(fmt.Sprintf("global_store_dword v0, V1, s[2:3] offset:%d", 16+4*i))
	}
	return g.kernel
}

func TestRandomPrograms(t *testing.T) {
	for from, targets := range map[string][]string{"gfx908": {"gfx90a", instrumented}, "gfx942": {"gfx90a", "gfx908", "gfx950"}} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			for seed := range *programs {
				randomKernel(from, seed).holdsThrough(t, targets...)
			}
		})
	}
}
