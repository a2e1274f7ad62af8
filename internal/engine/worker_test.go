package engine

import (
	"slices"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

func TestOnlyDispatchesThatAreWideOrLongWarmMemory(t *testing.T) {
	const bufferAt, size = 1 << 32, 64 << 20
	engines(t)
	e := start(t, Options{Backend: "avx2", Threads: 1})
	for name, test := range map[string]struct {
		groups      int
		rounds      string
		least, most uint64
	}{
		"small": {4, "1", 0, 0},
		"wide":  {256, "1", 1 << 20, size / 4},
		"long":  {1, "0x40000", size, size},
	} {
		w := &writer{Target: isa.Target{Arch: isa.GFX942, Lanes: 64}, t: t}
		code := slices.Concat(w.line("v_lshlrev_b32 v1, 2, v0"), w.line("s_mov_b32 s2, %s", test.rounds),
			w.line("global_store_dword v1, v0, s[0:1]"), w.line("s_sub_u32 s2, s2, 1"), w.line("s_cbranch_scc0 65532"), w.line("s_endpgm"))
		var warmed uint64
		buffer := &vm.Region{Base: bufferAt, Size: size, Host: make([]byte, size), Warm: func(address, n uint64) { warmed = max(warmed, address+n-bufferAt) }}
		err := launch{w.Target, test.groups, 64, dataAt, 0, time.Minute}.run(t, e, code, make([]byte, 8), func(d *Dispatch, _ []byte) {
			if d.Kernarg = bufferAt; d.Space.Map(buffer) != nil {
				t.Fatal("the buffer cannot be mapped")
			}
		})
		if err != nil || warmed < test.least || warmed > test.most {
			t.Errorf("%s: %d bytes were warmed; %v", name, warmed, err)
		}
	}
}
