package timing

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
)

// The cycles are those that AMD's matrix instruction calculator gives.
func TestProductsTakeTheirCycles(t *testing.T) {
	for target, cycles := range map[string]map[string]float32{
		"gfx908":  {"v_mfma_f32_32x32x8f16": 64, "v_mfma_f32_16x16x4f32": 32, "v_mfma_i32_4x4x4i8": 8},
		"gfx90a":  {"v_mfma_f32_16x16x16f16": 32, "v_mfma_f64_16x16x4f64": 32, "v_mfma_f64_4x4x4f64": 16},
		"gfx942":  {"v_mfma_f32_32x32x8_f16": 32, "v_mfma_f32_16x16x32_fp8_fp8": 16, "v_mfma_f32_32x32x2_f32": 64, "v_smfmac_f32_16x16x32_f16": 16},
		"gfx1100": {"v_wmma_f32_16x16x16_f16": 32, "v_wmma_i32_16x16x16_iu8": 32, "v_wmma_i32_16x16x16_iu4": 16},
		"gfx1201": {"v_wmma_f32_16x16x16_f16": 16, "v_wmma_f32_16x16x16_fp8_fp8": 8, "v_wmma_i32_16x16x32_iu4": 8, "v_swmmac_i32_16x16x32_iu4": 8},
	} {
		m, _ := model.Named(target)
		for name, want := range cycles {
			in := isa.Target{Arch: m.Arch, Lanes: m.WaveSize}.Examples(name)[0]
			if got := speedsOf(m, m.WaveSize).describe(&in, 0).busy; got != want {
				t.Errorf("%s on %s takes %v cycles, want %v", name, target, got, want)
			}
		}
	}
}

// The cycles are twice those that RRZE's gpu-strides gives for 32 lanes of an MI210.
func TestStridesTakeTheirCyclesInTheFirstCache(t *testing.T) {
	m, _ := model.Named("mi210")
	w := &tracer{run: &run{plan: &plan{speeds: speedsOf(m, 64)}, dispatch: new(engine.Dispatch)}}
	for _, c := range []struct {
		size, stride uint64
		want         uint16
	}{{4, 0, 4}, {4, 1, 4}, {4, 2, 32}, {4, 3, 16}, {4, 4, 64}, {4, 6, 32}, {4, 32, 64}, {8, 1, 16}, {8, 2, 16}, {8, 4, 32}, {8, 8, 64}, {8, 17, 32}} {
		for lane := range w.addresses {
			w.addresses[lane] = uint64(lane) * c.stride * c.size
		}
		if got := w.firstCacheCycles(^uint64(0), c.size, 0, false); got != c.want {
			t.Errorf("%d bytes at a stride of %d take %d cycles, want %d", c.size, c.stride, got, c.want)
		}
	}
}
