package engine

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Whatever the code, a dispatch ends with one of the documented errors.
func FuzzInstructionStreams(f *testing.F) {
	_, compiled := engines(f)
	r := rand.New(rand.NewPCG(1, 1))
	for i, arch := range isa.Archs() {
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}
		names := isa.Names(arch)
		for range 150 {
			for _, in := range target.Examples(names[r.IntN(len(names))].Name) {
				code := in.Bytes()
				for range 3 {
					code[r.IntN(len(code))] ^= 1 << r.IntN(8)
				}
				f.Add(byte(i), code)
			}
		}
	}
	f.Fuzz(func(t *testing.T, which byte, code []byte) {
		arch := isa.Archs()[int(which)%len(isa.Archs())]
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[int(which)/len(isa.Archs())%len(arch.WaveSizes())]}
		end, err := target.Assemble("s_endpgm")
		if err != nil {
			t.Fatal(err)
		}
		switch err := runCode(t, compiled[len(code)%len(compiled)], target, slices.Concat(code, end, end, end), make([]byte, 256)); err.(type) {
		case nil, *Fault, *Unsupported, *Trap, *Stopped:
		default:
			t.Errorf("got %T: %v", err, err)
		}
	})
}
