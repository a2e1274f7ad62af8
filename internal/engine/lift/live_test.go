package lift

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Liveness is worked out for no particular wave. It must hold whatever descriptors, indexes and modes a wave brings.
func TestWhatAnyWaveReadsIsLive(t *testing.T) {
	for _, arch := range []isa.Arch{isa.GFX90A, isa.GFX1030, isa.GFX1100, isa.GFX1200} {
		target, random := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}, rand.New(rand.NewPCG(1, 2))
		end, _ := target.Assemble("s_endpgm")
		for _, m := range isa.Names(arch) {
			for _, in := range target.Examples(m.Name) {
				code, tries := slices.Concat(in.Bytes(), end, end), 1
				if in.Format == isa.MUBUF || in.Format == isa.MTBUF || in.Format == isa.MIMG {
					tries = 40
				}
				source := &Source{Target: target, Fetch: func(pc uint64) []byte { return code[min(pc, uint64(len(code))):] }, Registers: 512, Accumulators: 256, Scalars: wave.VCC}
				live := source.Live(0)
				for range tries {
					scalars := typicalScalars()
					for word := range wave.VCC {
						// As a descriptor's fourth word, this is of an image with one level.
						if scalars[word] = random.Uint32(); word%4 == 3 {
							scalars[word] = scalars[word]&0xfff | uint32(random.IntN(128)*random.IntN(2))<<12 | uint32(8+random.IntN(6))<<28
						}
					}
					l := source.newLifter(0, scalars)
					l.run()
					for register := range source.Registers {
						if has(l.read[:], register) && !live.Vector(register) {
							t.Fatalf("%v: %s may read v%d, which is not live", arch, target.Print(&in), register)
						}
					}
				}
			}
		}
	}
}

// On gfx9 the descriptor says how many coordinates there are, and the result may take their place.
func TestCoordinatesAreLiveThoughTheResultReplacesThem(t *testing.T) {
	target := isa.Target{Arch: isa.GFX90A, Lanes: 64}
	load, err := target.Assemble("image_load v[0:3], v0, s[0:7] dmask:0xf unorm")
	end, _ := target.Assemble("s_endpgm")
	code := slices.Concat(load, end, end)
	source := &Source{Target: target, Fetch: func(pc uint64) []byte { return code[pc:] }, Registers: 8, Scalars: 8}
	if live := source.Live(0); err != nil || !live.Vector(1) || !live.Vector(2) {
		t.Errorf("v1 and v2 are not both live: %v", err)
	}
}
