package engine

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

func TestIdleKernelsMakeRoomButAreTranslatedAtMostTwice(t *testing.T) {
	const kernels, fit = 100, 16
	e, space, cache := start(t, Options{Backend: "interp"}), new(vm.Space), newPrograms()
	defer cache.dropAll()
	translations := map[uint64]int{}
	run := func(entry uint64) {
		p := cache.acquire(e, space, programKey{entry: entry}, nil)
		defer p.release()
		if p.instructions.Swap(idleInstructions/fit) == 0 {
			translations[entry]++
		}
	}
	for round := range 4 {
		for entry := range uint64(kernels) {
			run(1 + entry)
			run(0)
		}
		if round == 0 && len(cache.byKey) > fit+recentPrograms+1 {
			t.Errorf("%d kernels are kept, though only one has run twice", len(cache.byKey))
		}
	}
	for entry, n := range translations {
		if n > 2 || entry == 0 && n > 1 {
			t.Errorf("kernel %d was translated %d times", entry, n)
		}
	}
}
