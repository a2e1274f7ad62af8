package engine

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// race is a kernel in which all threads of a group read a word and one then adds 1 to it, with no barrier between.
// On a card the readers win. Each thread gives the sum of what it has read.
type race struct {
	shared bool // the word is in LDS
	writer int  // the thread
	rounds int  // each ends with a barrier
	delay  int  // rounds of a loop between the read and the write
}

const raceThreads, raceGroups, raceStart = 256, 3, 7

func (r race) code(w *writer) []byte {
	load, store := w.line("global_load_b32 v2, v1, s[4:5] offset:1024"), w.line("global_store_b32 v1, v2, s[4:5] offset:1024")
	if r.shared {
		load, store = w.line("ds_load_b32 v2, v1"), w.line("ds_store_b32 v1, v2")
	}
	write := slices.Concat(w.line("v_cmp_eq_u32 VCC, %d, v0; s_and_saveexec_mask %s, VCC", r.writer, w.mask(8)), w.skip("s_cbranch_execz", store),
		w.line("s_or_mask EXEC, EXEC, %s", w.mask(8)), w.barrier())
	round := slices.Concat(load, w.line("v_add_nc_u32 v3, v3, v2; v_add_nc_u32 v2, 1, v2"))
	if r.delay > 0 {
		round = slices.Concat(round, w.line("s_mov_b32 s7, %d", r.delay), w.repeat(w.line("s_sub_u32 s7, s7, 1; s_cmp_eq_u32 s7, 0"), "s_cbranch_scc0"))
	}
	return slices.Concat(
		w.line("s_mul_i32 s4, %s, %d; s_add_u32 s4, s0, s4; s_addc_u32 s5, s1, 0", w.groupID(), groupBytes),
		w.line("s_mov_b32 s6, %d; v_mov_b32 v1, 0; v_mov_b32 v2, %d; v_mov_b32 v3, 0", r.rounds, raceStart), write,
		w.repeat(slices.Concat(round, write, w.line("s_sub_u32 s6, s6, 1; s_cmp_eq_u32 s6, 0")), "s_cbranch_scc0"),
		w.line("v_lshlrev_b32 v0, 2, v0; global_store_b32 v0, v3, s[4:5]; s_endpgm"))
}

func (r race) run(t *testing.T, e *Engine, w *writer) error {
	data := make([]byte, raceGroups*groupBytes)
	if err := (launch{w.Target, raceGroups, raceThreads, dataAt, 1024, time.Minute}).run(t, e, r.code(w), data); err != nil {
		return err
	}
	want := uint32(r.rounds*raceStart + r.rounds*(r.rounds-1)/2)
	for n := range raceGroups * raceThreads {
		if got := binary.LittleEndian.Uint32(data[n/raceThreads*groupBytes+n%raceThreads*4:]); got != want {
			return fmt.Errorf("thread %d of group %d got %d, want %d", n%raceThreads, n/raceThreads, got, want)
		}
	}
	return nil
}

func TestAllWavesReadAWordBeforeOneReplacesIt(t *testing.T) {
	engines(t)
	for _, backend := range testkit.Engines() {
		t.Run(backend, func(t *testing.T) {
			var regions regionCount
			e := start(t, Options{Threads: 1, Backend: backend, Heat: 64, PerfMap: &regions})
			for _, target := range targets {
				w := &writer{Target: target, t: t}
				for _, r := range []race{{rounds: 1}, {rounds: 400}, {rounds: 400, writer: 70}, {rounds: 2, delay: 5000}} {
					for _, r.shared = range []bool{false, true} {
						before := regions
						if err := r.run(t, e, w); err != nil {
							t.Errorf("%v, %+v: %v", target.Arch, r, err)
						}
						if backend != "interp" && r.rounds > 1 && regions == before {
							t.Errorf("%v, %+v: no region was compiled", target.Arch, r)
						}
					}
				}
			}
		})
	}
}
