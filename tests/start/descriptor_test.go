package start

import (
	"fmt"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// Where the descriptor's words start, in bits.
const (
	entryOffset = 128
	rsrc3       = 352
	rsrc1       = 384
	rsrc2       = 416
	properties  = 448
	preload     = 464
)

func pair(x uint64) []uint32 { return []uint32{uint32(x), uint32(x >> 32)} }

func reportOf(words ...uint32) (r report) {
	copy(r[:], words)
	return r
}

func TestEachSubsetOfUserSGPRs(t *testing.T) {
	scratch := lift.ScratchDescriptor()
	fields := []struct {
		name  string
		words []uint32
	}{
		{"private_segment_buffer", scratch[:]}, {"dispatch_ptr", pair(packetAt)}, {"queue_ptr", pair(queueAt)},
		{"kernarg_segment_ptr", pair(kernargAt)}, {"dispatch_id", pair(dispatchID)}, {"flat_scratch_init", pair(lift.ScratchBase)},
		{"private_segment_size", []uint32{24}}, // rounded up to dwords
	}
	onEachGPU(t, func(g gpu) {
		for subset := range 1 << len(fields) {
			if g.Arch.Has(isa.ArchitectedScratch) && subset&0b0100001 != 0 {
				continue
			}
			p, want := probe{private: 21, directives: []string{"system_sgpr_workgroup_info"}}, []uint32{}
			for i, f := range fields {
				if subset>>i&1 != 0 {
					p.directives, want = append(p.directives, "user_sgpr_"+f.name), append(want, f.words...)
				}
			}
			g.expect(p, reportOf(append(want, 1|bit(g.Arch.Generation() < 12)<<31)...))
		}
	})
}

func TestEachSubsetOfSystemSGPRs(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		names := []string{"system_sgpr_workgroup_id_x", "system_sgpr_workgroup_id_y", "system_sgpr_workgroup_id_z", "system_sgpr_workgroup_info", g.scratchOn()}
		for subset := range 1 << len(names) {
			has := func(i int) bool { return subset>>i&1 != 0 }
			// More user SGPRs are counted than are asked for: the system's follow them all.
			p := probe{groups: [3]uint32{2, 3, 2}, block: [3]uint16{uint16(2 * g.lanes)}, private: 16, directives: []string{"user_sgpr_count 3"}}
			for i, name := range names {
				if has(i) {
					p.directives = append(p.directives, name)
				}
			}
			gfx12 := g.Arch.Generation() == 12
			if gfx12 {
				p.code = "s_mov_b32 s20, ttmp7; s_mov_b32 s21, ttmp8; s_mov_b32 s22, ttmp9"
			}
			var want []report
			for n := range uint32(2 * 3 * 2 * 2) {
				wave, id, words := n%2, [3]uint32{n / 2 % 2, n / 4 % 3, n / 12}, []uint32{0, 0, 0}
				for axis := range 3 {
					if has(axis) && !gfx12 {
						words = append(words, id[axis])
					}
				}
				if has(3) {
					words = append(words, 2|bit(wave == 0 && !gfx12)<<31|wave*bit(g.between(isa.GFX1030, isa.GFX1150))<<20)
				}
				if has(4) && !g.Arch.Has(isa.ArchitectedScratch) {
					words = append(words, wave*16*uint32(g.lanes))
				}
				r := reportOf(words...)
				if valid := bit(has(1) || has(2)); gfx12 {
					r[20], r[21], r[22] = id[1]*valid|id[2]*bit(has(2))<<16, dispatchID%(1<<25)|wave<<25|valid<<30, id[0]
				}
				want = append(want, r)
			}
			g.expect(p, want...)
		}
	})
}

func TestThreadIDs(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		for count := range uint32(3) {
			// Lane 29 of a 2x5x3 group is thread (1,4,2).
			x, y, z := uint32(1), 4*bit(count >= 1), 2*bit(count == 2)
			want := report{x, y, z, 1<<30 - 1}
			if g.Arch.Has(isa.UnifiedRegisters) || g.Arch.Generation() >= 11 {
				want[0], want[1], want[2] = x|y<<10|z<<20, 0, 0
			}
			g.expect(probe{
				code:  "v_readlane_b32 s0, v0, 29; v_readlane_b32 s1, v1, 29; v_readlane_b32 s2, v2, 29; s_mov_b64 s[4:5], exec; s_mov_b32 s3, s4; s_mov_b32 s4, 0",
				block: [3]uint16{2, 5, 3}, directives: []string{fmt.Sprint("system_vgpr_workitem_id ", count)},
			}, want)
		}
	})
}

func TestPreloadedArguments(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		if !g.Arch.Has(isa.PreloadsArguments) {
			g.expect(probe{code: "s_mov_b32 s9, 1", flip: []int{preload}}, report{9: 1})
			return
		}
		// Firmware that preloads skips the first 256 bytes. gfx1250 has no such prologue.
		code := "s_mov_b32 s9, 1" + strings.Repeat("; s_nop 0", 63)
		p := probe{code: code, directives: []string{"user_sgpr_kernarg_segment_ptr", "user_sgpr_kernarg_preload_length 3", "user_sgpr_kernarg_preload_offset 2"}}
		g.expect(p, report{0, kernargAt >> 32, 0x02020202, 0x03030303, 0x04040404, 9: bit(g.Arch == isa.GFX1250)})
		p.directives = p.directives[:1]
		g.expect(p, report{0, kernargAt >> 32, 9: 1})
		p.flip = []int{preload}
		g.refuses(p, "user_sgpr_count")
	})
}

func TestFirstMode(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		places := map[string]int{"float_round_mode_32": 0, "float_round_mode_16_64": 2, "float_denorm_mode_32": 4, "float_denorm_mode_16_64": 6, "fp16_overflow": 23}
		if g.Arch.Generation() < 12 {
			places["dx10_clamp"], places["ieee_mode"] = 8, 9
		}
		for chosen, at := range places {
			for value := range 2 + 2*bit(at < 8) {
				p := probe{code: "s_getreg_b32 s0, hwreg(1)"}
				for name := range places {
					p.directives = append(p.directives, fmt.Sprint(name, " ", value*bit(name == chosen)))
				}
				g.expect(p, report{value << at})
			}
		}
	})
}

func TestScratchIsThereOnlyIfEnabled(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		p := probe{private: 16, code: "v_mov_b32 v4, 4; v_mov_b32 v5, 7; scratch_store_dword v4, v5, off; scratch_load_dword v6, v4, off; v_readfirstlane_b32 s1, v6"}
		if g.Arch.Generation() >= 11 {
			p.code = strings.ReplaceAll(p.code, "_dword", "_b32")
		}
		if _, err := g.try(p); !isPrivateFault(err) {
			g.Errorf("with scratch off, a store to it gave %v", err)
		}
		p.directives = []string{g.scratchOn()}
		g.expect(p, report{1: 7})
	})
}

func isPrivateFault(err error) bool {
	fault, ok := err.(*engine.Fault)
	return ok && fault.Segment == engine.Private
}

func TestRegistersPastTheCountsAreRefused(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		g.expect(probe{code: "v_mov_b32 v7, 0; s_mov_b32 s63, 0"}, report{})
		g.refuses(probe{code: "v_mov_b32 v16, 0"}, "vector register")
		if far := (probe{code: "s_mov_b32 s64, 0"}); g.Arch.Generation() == 9 {
			g.refuses(far, "scalar register")
		} else {
			g.expect(far, report{})
		}
		if g.Arch.Has(isa.UnifiedRegisters) { // AGPRs start at the offset
			for offset, want := range map[int]uint32{8: 5, 12: 0} {
				g.expect(probe{code: "v_mov_b32 v8, 5; v_accvgpr_read_b32 v4, a0; v_readfirstlane_b32 s0, v4", directives: []string{fmt.Sprint("accum_offset ", offset)}}, report{want})
			}
		}
	})
}

// TestEveryOtherBit turns on, one at a time, each bit that the tests above do not. It must change nothing or be refused.
func TestEveryOtherBit(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		generation, cdna, gfx1250 := g.Arch.Generation(), g.Arch.Has(isa.UnifiedRegisters), g.Arch == isa.GFX1250
		// outcomes gives a name that the refusal has, or "" for none. Bits that it lacks are reserved.
		outcomes, skipped := map[int]string{}, map[int]bool{}
		field := func(present bool, first, width int, refusal string) {
			for bit := first; present && bit < first+width; bit++ {
				outcomes[bit] = refusal
			}
		}
		tested := func(present bool, first, width int) {
			for bit := first; present && bit < first+width; bit++ {
				skipped[bit] = true
			}
		}
		tested(true, rsrc1, 6)
		tested(generation == 9, rsrc1+6, 4)
		field(true, rsrc1+6, 6, "") // the count of SGPRs, which older compilers set on RDNA too, and PRIORITY
		tested(true, rsrc1+12, 8)
		field(true, rsrc1+20, 1, "PRIV")
		field(true, rsrc1+21, 1, "")
		field(true, rsrc1+22, 1, "DEBUG_MODE")
		field(true, rsrc1+23, 1, "")
		field(true, rsrc1+24, 1, "")
		field(true, rsrc1+25, 1, "CDBG_USER")
		tested(true, rsrc1+26, 1)
		field(gfx1250, rsrc1+27, 1, "")
		field(generation > 9, rsrc1+29, 3, "")

		tested(true, rsrc2, 13)
		delete(skipped, rsrc2+6)
		field(true, rsrc2+6, 1, map[bool]string{true: "ENABLE_DYNAMIC_VGPR"}[g.Arch == isa.GFX1200])
		field(true, rsrc2+13, 1, "ADDRESS_WATCH")
		field(true, rsrc2+14, 1, "EXCEPTION_MEMORY")
		field(true, rsrc2+15, 9, "")
		for i, name := range []string{"invalid_op", "denorm_src", "ieee_div_zero", "overflow", "underflow", "inexact", "int_div_zero"} {
			field(true, rsrc2+24+i, 1, name)
		}

		tested(cdna, rsrc3, 6)
		field(cdna, rsrc3+16, 1, "")
		field(generation == 10 || generation == 11, rsrc3, 4, "shared_vgpr_count")
		field(generation >= 11, rsrc3+4, 8, "")
		field(generation == 11, rsrc3+10, 2, "TRAP_ON_")
		field(generation == 12, rsrc3+13, 1, "")
		field(gfx1250, rsrc3+14, 8, "")
		field(gfx1250, rsrc3+17, 1, "ENABLE_DYNAMIC_VGPR")
		field(generation >= 11, rsrc3+31, 1, "")

		field(true, properties, 7, "user_sgpr_") // the count has no room for them
		tested(generation > 9, properties+10, 1)
		field(true, properties+11, 1, "")

		for bit := rsrc3; bit < preload; bit++ {
			switch refusal, known := outcomes[bit]; {
			case skipped[bit]:
			case !known:
				g.refuses(probe{flip: []int{bit}}, fmt.Sprintf("bit %d of", bit%32))
			case refusal != "":
				g.refuses(probe{flip: []int{bit}}, refusal)
			default:
				g.expect(probe{flip: []int{bit}}, report{})
			}
		}
		g.refuses(probe{flip: []int{rsrc2 + 11, rsrc2 + 12}}, "workitem_id")
		g.refuses(probe{flip: []int{rsrc2 + 1, rsrc2 + 5 + int(bit(gfx1250))}}, "user_sgpr_count")
		g.refuses(probe{flip: []int{entryOffset + 2}}, "multiple of 256")
		if cdna {
			g.refuses(probe{directives: []string{"tg_split"}, lds: 4}, "tg_split")
		}
		if g.Arch.Has(isa.ArchitectedScratch) {
			g.refuses(probe{directives: []string{"user_sgpr_count 4"}, flip: []int{properties}}, "private_segment_buffer")
			g.refuses(probe{directives: []string{"user_sgpr_count 4"}, flip: []int{properties + 5}}, "flat_scratch_init")
		}
	})
}
