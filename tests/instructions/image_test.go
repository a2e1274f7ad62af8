package instructions

import (
	"math"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// The image is one row of 64 texels, each of four f32.
const imageWidth = 64

func imageReference(name string) *reference {
	if !strings.HasPrefix(name, "image_") {
		return nil
	}
	gathers := strings.Contains(name, "gather")
	samples := gathers || strings.Contains(name, "sample")
	coordinate := func(in *isa.Inst) isa.Operand {
		var registers []isa.Operand
		for _, o := range in.Image.Addr {
			for i := range max(int(o.Dwords), 3*int(bit(len(in.Image.Addr) == 1))) {
				registers = append(registers, vgpr(int(o.Index)+i, 1))
			}
		}
		return registers[2*bit(strings.HasSuffix(name, "_d"))]
	}
	return &reference{
		variants: func(*isa.Inst, string) []string { return nil },
		prepare: func(r *rig, w *wave, in *isa.Inst) {
			base := w.memoryBase + 1024
			words := [8]uint32{uint32(base >> 8), uint32(base >> 40), (imageWidth - 1) >> 2, 8<<28 | 0o7654}
			words[1] |= []uint32{9: 14<<20 | 7<<26, 10: 77<<20 | 3<<30, 11: 63<<20 | 3<<30, 12: 63<<17 | 3<<30}[w.generation()]
			if w.generation() == 9 {
				words[2] = imageWidth - 1
			}
			if gathers { // of two dimensions, with one row
				words[3] += 1 << 28
			}
			copy(w.s[in.Base.Index:], words[:])
			if samples {
				copy(w.s[in.Image.Sampler.Index:], []uint32{1<<15 | 2<<3 | 2, 0, 0, 0}) // in texels, clamped to the edge, nearest
			}
			for lane, x := range r.random.Perm(imageWidth + 8)[:w.Lanes] {
				if w.set(coordinate(in), lane, uint64(x)); samples {
					w.set(coordinate(in), lane, uint64(math.Float32bits(float32(x)-3.25)))
				}
			}
		},
		run: func(w *wave, in *isa.Inst) {
			skipIf(in.Image.DMask != 1)
			w.eachAccess(in, func(from *wave, lane int) {
				x := int(from.get(coordinate(in), lane))
				if samples {
					x = min(max(int(math.Floor(float64(math.Float32frombits(uint32(x))))), 0), imageWidth-1)
				}
				if gathers {
					left := int(math.Floor(float64(math.Float32frombits(uint32(from.get(coordinate(in), lane)))) - 0.5))
					for i, x := range []int{left, left + 1, left + 1, left} {
						w.set(vgpr(int(in.Dst.Index)+i, 1), lane, load(w.memory[1024+16*min(max(x, 0), imageWidth-1):], 4))
					}
					return
				}
				texel := make([]byte, 16)
				if x < imageWidth {
					texel = w.memory[1024+16*x:][:16]
				}
				if strings.Contains(name, "store") {
					clear(texel)
					store(texel, 4, from.get(in.Data, lane))
				} else {
					w.set(in.Dst, lane, load(texel, 4))
				}
			})
		},
	}
}
