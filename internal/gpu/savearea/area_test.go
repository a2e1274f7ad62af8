package savearea

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// The layouts themselves are held to ROCdbgapi's by TestDebugger in host/machine, and by `make test-libraries`.

type memory []byte

func (m memory) part(at int64, size int) ([]byte, error) {
	if at+int64(size) > int64(len(m)) {
		return nil, errors.New("not mapped")
	}
	return m[at:][:size], nil
}

func (m memory) ReadAt(p []byte, at int64) (int, error) {
	from, err := m.part(at, len(p))
	return copy(p, from), err
}

func (m memory) WriteAt(p []byte, at int64) (int, error) {
	to, err := m.part(at, len(p))
	return copy(to, p), err
}

// suspended gives an area of two dies, and three groups of two waves with random registers.
func suspended(arch isa.Arch) (*Area, memory, []*engine.HeldGroup) {
	kernel, random := new(amdhsa.Descriptor), rand.New(rand.NewPCG(1, 2))
	kernel.SetVGPRs(arch, 8)
	registers, _ := kernel.VectorRegisters(arch)
	var groups []*engine.HeldGroup
	for range 3 {
		g := &engine.HeldGroup{Dispatch: new(engine.Dispatch), Kernel: kernel, Shared: make([]byte, 512)}
		for number := range uint32(2) {
			state := make(wave.State, wave.VectorWord(registers, kernel.Lanes(arch)))
			for _, words := range [][]uint32{state[:wave.TTMP], state[wave.ScalarWords:]} {
				for i := range words {
					words[i] = random.Uint32()
				}
			}
			state[wave.Number], state[wave.SCC] = number, -number
			g.Waves = append(g.Waves, &engine.HeldWave{State: state, PC: 0x1000, Steps: number == 1})
		}
		groups = append(groups, g)
	}
	return &Area{Arch: arch, Dies: 2, Engines: 4, Size: 24 << 10, StackSize: 128, Packets: 64}, make(memory, 48<<10), groups
}

func TestWavesComeBackAsTheyWere(t *testing.T) {
	for _, arch := range slices.DeleteFunc(isa.Archs(), func(a isa.Arch) bool { return !Supports(a) }) {
		a, m, groups := suspended(arch)
		if err := a.Save(m, groups, new(Scratch)); err != nil {
			t.Fatal(arch, err)
		}
		w := groups[2].Waves[1]
		want := slices.Clone(w.State)
		clear(w.State[:8])
		clear(w.State[wave.VCC:][:2])
		clear(w.State[wave.ScalarWords:])
		w.State[wave.SCC], w.PC, w.Steps = 0, 0, false
		if err := a.Restore(m, groups); err != nil || !slices.Equal(w.State, want) || w.PC != 0x1000 || !w.Steps {
			t.Errorf("%v: the wave has changed: %v", arch, err)
		}
	}
}

func TestAreaThatCannotHoldTheWavesIsNamed(t *testing.T) {
	for want, spoil := range map[string]func(*Area){
		"too little for 4 waves": func(a *Area) { a.Size = 4096 },
		"16 of them":             func(a *Area) { a.StackSize = 16 },
		"not mapped":             func(a *Area) { a.Base = 1 << 20 },
	} {
		a, m, groups := suspended(isa.GFX942)
		spoil(a)
		if err := a.Save(m, groups, new(Scratch)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

// FuzzRestore overwrites a part of a save area. The waves that come back must still be ones that can run, and be saved again.
func FuzzRestore(f *testing.F) {
	f.Add(uint8(isa.GFX942), uint16(0), []byte{1})
	f.Add(uint8(isa.GFX1200), uint16(2688), []byte{1, 2, 3, 4, 5, 6, 7, 8})
	f.Fuzz(func(t *testing.T, arch uint8, at uint16, data []byte) {
		a, m, groups := suspended(isa.Arch(arch) % (isa.GFX1200 + 1))
		if err := a.Save(m, groups, new(Scratch)); err != nil {
			t.Fatal(err)
		}
		copy(m[int(at)%len(m):], data)
		if a.Restore(m, groups) != nil {
			return
		}
		for _, g := range groups {
			for i, w := range g.Waves {
				if scc := w.State[wave.SCC]; w.PC%4 != 0 || w.State.Number() != i || scc != 0 && scc != ^uint32(0) || w.State.Scalars().Status != wave.Runnable {
					t.Fatalf("wave %d came back as %+v", i, w.State.Scalars())
				}
			}
		}
		if err := a.Save(m, groups, new(Scratch)); err != nil {
			t.Fatal(err)
		}
	})
}
