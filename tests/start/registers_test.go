package start

import (
	"fmt"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// TestEachNamedRegister reads each register that LLVM has a name for.
func TestEachNamedRegister(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		target := isa.Target{Arch: g.Arch, Lanes: g.lanes}
		for number := range 64 {
			p := probe{code: fmt.Sprintf("s_getreg_b32 s0, hwreg(%d)", number)}
			in := testkit.Must[isa.Inst](g.T)(isa.Decode(target, testkit.Must[[]byte](g.T)(target.Assemble(p.code))))
			switch name := target.Print(&in); {
			case strings.Contains(name, "_TBA_"), strings.Contains(name, "_TMA_"), strings.Contains(name, "PERF_SNAPSHOT"), number == 0:
				g.refuses(p, fmt.Sprint("hardware register ", number))
			case strings.Contains(name, "HW_REG"):
				g.run(p)
			}
		}
		g.run(probe{code: "s_getreg_b32 s0, hwreg(4)"}) // as HIP's __smid does, whatever the target
	})
}

func TestStatus(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		for _, on := range []bool{false, true} {
			b := bit(on)
			p := probe{code: fmt.Sprintf("s_setprio %d; s_mov_b64 vcc, %d; s_mov_b64 exec, %[2]d; s_cmp_eq_u32 0, %[2]d; ", 2*b, 1-b) +
				"s_getreg_b32 s0, hwreg(2); s_getreg_b32 s1, hwreg(2, 10, 1)"}
			const always = 1<<6 | 1<<16 // TRAP_EN and VALID
			want := report{always | b<<9 | b<<10 | b<<11, b}
			switch {
			case g.Arch.Generation() == 12:
				p.code += "; s_getreg_b32 s2, hwreg(4)"
				want[0], want[2] = want[0]|bit(g.lanes == 64)<<29, b<<9|2*b<<12|b<<18
			case g.Arch.Generation() == 11:
				want[0] |= b | 2*b<<3 | b<<29
			default:
				want[0] |= b | 2*b<<3 | b*bit(g.Arch.Has(isa.ArchitectedScratch))<<28
			}
			if !on {
				g.expect(p, want)
				continue
			}
			p.block[0], p.directives = uint16(g.lanes+1), []string{g.scratchOn()}
			g.expect(p, want, want)
		}
	})
}

func TestAllocations(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		// Each field is read as Linux's trap handler reads it, to save a wave.
		vectorField, vectorUnit, ldsUnit := "8, 6", uint32(4), uint32(256)
		switch {
		case g.Arch.Has(isa.UnifiedRegisters):
			vectorField, vectorUnit = "6, 6", 8
		case g.Arch.Generation() >= 11:
			vectorField, ldsUnit = "12, 8", map[isa.Arch]uint32{isa.GFX1100: 256, isa.GFX1150: 256, isa.GFX1200: 512, isa.GFX1250: 1024}[g.Arch]
		}
		for _, size := range []uint32{0, 10240} {
			vectors := 16 + 32*bit(size != 0)
			g.expect(probe{
				code: "s_getreg_b32 s0, hwreg(5, " + vectorField + "); s_getreg_b32 s1, hwreg(6, 12, 9)",
				lds:  size, directives: []string{fmt.Sprint("next_free_vgpr ", vectors)},
			}, report{vectors/vectorUnit - 1, size / ldsUnit})
		}
	})
}

// TestSeats fills the card with waves. Programs index tables by where a wave runs, so no two may be in one place.
func TestSeats(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		code, unitBits := "s_getreg_b32 s0, hwreg(4)", uint32(0xff00)
		switch {
		case g.between(isa.GFX942, isa.GFX950):
			code += "; s_getreg_b32 s1, hwreg(20)"
		case g.Arch == isa.GFX1250:
			code, unitBits = "s_getreg_b32 s0, hwreg(23); s_sendmsg_rtn_b32 s1, 135", 0x1ffd00
		case g.Arch.Generation() > 9:
			code, unitBits = "s_getreg_b32 s0, hwreg(23)", 0x1ffd00 // in CU mode, bit 8 is the unit within its pair
		}
		p := probe{code: code, groups: [3]uint32{uint32(g.ComputeUnits), 2}, block: [3]uint16{uint16(3 * g.lanes)}}
		if g.between(isa.GFX1010, isa.GFX1200) {
			p.directives = []string{"workgroup_processor_mode 0"}
		}
		seats, units := map[report]bool{}, map[[2]uint32]int{}
		for _, r := range g.run(p) {
			seats[r] = true
			units[[2]uint32{r[0] & unitBits, r[1]}]++
		}
		if len(seats) != 6*g.ComputeUnits || len(units) != g.ComputeUnits {
			g.Errorf("%d waves took %d seats on %d of %d compute units", 6*g.ComputeUnits, len(seats), len(units), g.ComputeUnits)
		}
	})
}

func TestExceptions(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		flags := "hwreg(3, 0, 5)"
		if g.Arch.Generation() == 12 {
			flags = "hwreg(18, 0, 5)"
		} else {
			g.refuses(probe{code: "s_setreg_imm32_b32 hwreg(1, 14, 1), 1; v_rcp_f32 v4, 0"}, "enables exceptions")
		}
		read, divide := "; s_getreg_b32 s0, "+flags, "; v_rcp_f32 v4, 0"
		g.expect(probe{code: "v_mul_lo_u32 v4, v0, v0" + read + divide}, report{})
		g.expect(probe{code: divide + "; s_setreg_imm32_b32 " + flags + ", 9" + read}, report{9})
		g.refuses(probe{code: divide + read}, "flags of arithmetic exceptions")
		g.refuses(probe{code: divide + "; s_sleep 1" + read}, "flags of arithmetic exceptions")
	})
}

func TestTrapTemporariesIgnoreWrites(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		g.expect(probe{code: "s_mov_b32 ttmp2, 5; s_mov_b32 ttmp12, 5; s_mov_b32 s0, ttmp2; s_mov_b32 s1, ttmp12"}, report{})
	})
}

func TestDPPControlsOfOtherGenerationsAreRefused(t *testing.T) {
	onEachGPU(t, func(g gpu) {
		control := 0x142 // row_bcast:15
		if g.Arch.Generation() == 9 {
			control = 0x161 // row_xmask:1
		}
		_, err := g.try(probe{code: fmt.Sprintf(".long 0x7e0802fa, %#x", 0xff000000|control<<8)}) // v_mov_b32_dpp v4, v0
		if err == nil || !strings.Contains(err.Error(), g.Target) {
			g.Errorf("DPP control %#x gave %v", control, err)
		}
	})
}
