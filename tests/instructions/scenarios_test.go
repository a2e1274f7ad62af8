package instructions

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// scenario is a few instructions that only make sense together, and what they must do.
type scenario struct {
	first, last isa.Arch
	code        string // VCC stands for the wave's whole vcc
	prepare     func(r *rig, w *wave)
	expect      func(w *wave)
}

func vgpr(n, dwords int) isa.Operand {
	return isa.Operand{Kind: isa.VGPR, Index: uint16(n), Dwords: uint8(dwords)}
}

func clearing(first, last int) (code string) {
	for n := first; n <= last; n++ {
		code += fmt.Sprintf("; v_mov_b32 v%d, 0", n)
	}
	return code
}

func (w *wave) cleared(first, last int) {
	for n := first; n <= last; n++ {
		w.eachLane(func(lane int) { w.v[n][lane] = 0 })
	}
}

// perLane expects v4 to be a function of v0 and v2, all floats of one format.
func perLane(f *format, result func(x, y float64) uint64) func(*wave) {
	return func(w *wave) {
		dwords := f.bits / 32
		w.eachLane(func(lane int) {
			w.set(vgpr(4, dwords), lane, result(f.decode(w.get(vgpr(0, dwords), lane)), f.decode(w.get(vgpr(2, dwords), lane))))
		})
		w.loosen(vgpr(4, dwords), f, 0, 0)
	}
}

// division is the sequence that compilers emit. It must round as the host's division
// does, for subnormals, huge ratios, zeros and infinities too.
func division(f *format, code string) scenario {
	name := map[*format]string{f32: "f32", f64: "f64"}[f]
	pairs := []string{"_T", "_" + name}
	for letter, n := range map[string]int{"N": 0, "D": 2, "Q": 4, "A": 6, "B": 8, "E": 10, "F": 12, "G": 14} {
		text := fmt.Sprint("v", n)
		if f == f64 {
			text = fmt.Sprintf("v[%d:%d]", n, n+1)
		}
		pairs = append(pairs, "$"+letter, text)
	}
	return scenario{
		last: isa.GFX1250, code: strings.NewReplacer(pairs...).Replace(code) + "; s_mov_b64 vcc, 0" + clearing(6, 15),
		prepare: func(r *rig, w *wave) {
			for lane := 0; lane < w.Lanes; lane += 2 {
				for _, n := range []int{0, 2} { // exponents near both ends of the range
					exponent := uint64(r.random.IntN(60)+[]int{0, 2*f.bias - 59, f.bias - 30}[r.random.IntN(3)]) * r.random.Uint64N(8) / 7
					w.set(vgpr(n, f.bits/32), lane, insert(r.random.Uint64(), f.fraction, f.bits-1-f.fraction, exponent))
				}
			}
		},
		expect: func(w *wave) {
			perLane(f, func(x, y float64) uint64 { return f.encode(x / y) })(w)
			w.vcc = 0
			w.cleared(6, 15)
		},
	}
}

func modeScenarios() (all []scenario) {
	for mode, round := range []func(float64) float64{math.RoundToEven, math.Ceil, math.Floor, math.Trunc} {
		for first, set := range map[isa.Arch]string{isa.GFX900: "s_setreg_imm32_b32 hwreg(1, 0, 2), %d; ", isa.GFX1010: "s_round_mode %d; "} {
			for code, exact := range map[string]func(x, y float64) float64{
				"v_mul_f32 v4, v0, v2": func(x, y float64) float64 { return x * y },
				"v_add_f32 v4, v0, v2": func(x, y float64) float64 {
					if mode == 2 { // toward minus infinity, a sum that cancels is -0
						return -sumToOdd(-x, -y)
					}
					return sumToOdd(x, y)
				},
			} {
				all = append(all, scenario{first: first, last: isa.GFX1250, code: fmt.Sprintf(set, mode) + code,
					expect: perLane(f32, func(x, y float64) uint64 { return f32.encodeBy(exact(x, y), round) })})
			}
		}
		// Bit 0 of the denormal mode keeps subnormal inputs, and bit 1 results.
		keep := func(b int, x float64) float64 { return []float64{f32.flush(x), x}[mode>>b&1] }
		for first, set := range map[isa.Arch]string{isa.GFX900: "s_setreg_imm32_b32 hwreg(1, 4, 2), %d; ", isa.GFX1010: "s_denorm_mode %d; "} {
			all = append(all, scenario{first: first, last: isa.GFX1250, code: fmt.Sprintf(set, mode) + "v_add_f32 v4, v0, v2",
				prepare: func(_ *rig, w *wave) {
					for lane := range w.Lanes {
						w.v[0][lane] &= 0x80ffffff
						w.v[2][lane] &= 0x80ffffff
					}
				},
				expect: perLane(f32, func(x, y float64) uint64 { return f32.encode(keep(1, keep(0, x)+keep(0, y))) })})
		}
	}
	return append(all,
		scenario{last: isa.GFX1250, code: "s_setreg_b32 hwreg(1, 1, 5), s4; s_getreg_b32 s5, hwreg(1, 0, 8)",
			expect: func(w *wave) { w.s[5] = 0xc0 | w.s[4]&31<<1 }},
		// The output modifier needs IEEE mode off, and subnormals flushed.
		scenario{last: isa.GFX1150, code: "s_setreg_imm32_b32 hwreg(1, 4, 6), 0; v_add_f32 v4, v0, v2 mul:4",
			prepare: func(r *rig, w *wave) { r.smallIntegers(w, vgpr(0, 3), f32, 1e6) },
			expect:  perLane(f32, func(x, y float64) uint64 { return f32.encode((x + y) * 4) })},
	)
}

// boundedLoad checks each dword of a raw buffer against its size less SOFFSET, and the index of a structured one against its count.
func boundedLoad(addressing string, stride, records, scalarOffset uint32, inRange func(address, dword uint32) bool) scenario {
	return scenario{
		last: isa.GFX1250, code: "buffer_load_dwordx4 v[4:7], v0, s[4:7], s8 " + addressing,
		prepare: func(_ *rig, w *wave) {
			w.s[8] = scalarOffset
			w.setDescriptor(isa.Operand{Index: 4}, w.memoryBase, stride, records)
			for lane := range uint32(w.Lanes) {
				w.v[0][lane] = lane * uint32(4-3*bit(stride != 0))
			}
		},
		expect: func(w *wave) {
			w.eachLane(func(lane int) {
				for n := range uint32(4) {
					w.v[4+n][lane] = le.Uint32(w.memory[scalarOffset+w.v[0][lane]*max(stride, 1)+4*n:]) * uint32(bit(inRange(w.v[0][lane], n)))
				}
			})
		},
	}
}

// wrappingLoad has a negative offset in the vector, which the instruction's makes up for in all but the first four lanes.
func wrappingLoad(first, last isa.Arch, wraps bool) scenario {
	return scenario{
		first: first, last: last, code: "buffer_load_dword v4, v0, s[4:7], s8 offen offset:48",
		prepare: func(_ *rig, w *wave) {
			w.s[8] = 0
			w.setDescriptor(isa.Operand{Index: 4}, w.memoryBase, 0, 512)
			for lane := range uint32(w.Lanes) {
				w.v[0][lane] = 4*lane - 64
			}
		},
		expect: func(w *wave) {
			w.eachLane(func(lane int) {
				if w.v[4][lane] = 0; lane >= 16 || lane >= 4 && wraps {
					w.v[4][lane] = le.Uint32(w.memory[4*lane-16:])
				}
			})
		},
	}
}

// clock reads a counter twice: the difference must not borrow.
func clock(first, last isa.Arch, read string) scenario {
	s := scenario{first: first, last: last}
	subtract := "s_sub_u32 s4, s6, s4; s_subb_u32 s5, s7, s5"
	if s.first >= isa.GFX1200 {
		subtract = "s_sub_co_u32 s4, s6, s4; s_sub_co_ci_u32 s5, s7, s5"
	}
	s.code = fmt.Sprintf(read+"; "+read, "s[4:5]", "s[6:7]") + "; " + subtract + "; s_mov_b64 s[4:5], 0; s_mov_b64 s[6:7], 0"
	s.prepare = func(_ *rig, w *wave) { w.s[5], w.s[7] = 1<<31, 0 } // which would borrow, if nothing were read
	s.expect = func(w *wave) { clear(w.s[4:8]); w.scc = false }
	return s
}

func scenarios() []scenario {
	nothing := func(*wave) {}
	copies := func(to, from int) func(*wave) {
		return func(w *wave) { w.eachLane(func(lane int) { w.v[to][lane] = w.v[from][lane] }) }
	}
	return append(modeScenarios(),
		division(f32, `v_div_scale_T $A, VCC, $D, $D, $N; v_rcp_T $B, $A; v_div_scale_T $E, VCC, $N, $D, $N;
			v_fma_T $F, -$A, $B, 1.0; v_fma_T $B, $F, $B, $B; v_mul_T $F, $E, $B; v_fma_T $G, -$A, $F, $E; v_fma_T $F, $G, $B, $F;
			v_fma_T $A, -$A, $F, $E; v_div_fmas_T $A, $A, $B, $F; v_div_fixup_T $Q, $A, $D, $N`),
		division(f64, `v_div_scale_T $A, VCC, $D, $D, $N; v_rcp_T $B, $A; v_fma_T $F, -$A, $B, 1.0; v_fma_T $B, $B, $F, $B;
			v_fma_T $F, -$A, $B, 1.0; v_fma_T $B, $B, $F, $B; v_div_scale_T $E, VCC, $N, $D, $N; v_mul_T $F, $E, $B;
			v_fma_T $A, -$A, $F, $E; v_div_fmas_T $A, $A, $B, $F; v_div_fixup_T $Q, $A, $D, $N`),
		boundedLoad("offen", 0, 72, 0, func(address, dword uint32) bool { return address+4*dword < 72 }),
		boundedLoad("offen", 0, 72, 20, func(address, dword uint32) bool { return address+4*dword < 72-20 }),
		wrappingLoad(isa.GFX900, isa.GFX1200, true), wrappingLoad(isa.GFX1250, isa.GFX1250, false),
		boundedLoad("idxen", 16, 9, 64, func(index, _ uint32) bool { return index < 9 }),
		clock(isa.GFX900, isa.GFX1030, "s_memtime %s"),
		clock(isa.GFX900, isa.GFX1030, "s_memrealtime %s"),
		clock(isa.GFX1100, isa.GFX1150, "s_sendmsg_rtn_b64 %s, sendmsg(MSG_RTN_GET_REALTIME)"),
		clock(isa.GFX1200, isa.GFX1250, "s_sendmsg_rtn_b64 %s, sendmsg(MSG_RTN_GET_REALTIME)"),
		clock(isa.GFX1250, isa.GFX1250, "s_get_shader_cycles_u64 %s"),
		scenario{first: isa.GFX1100, last: isa.GFX1250, code: "s_sendmsg_rtn_b32 s4, sendmsg(MSG_RTN_GET_REALTIME); s_cmp_lg_u32 s4, 0; s_mov_b32 s4, 0",
			prepare: func(_ *rig, w *wave) { w.s[4] = 0 }, expect: func(w *wave) { w.scc = true }},
		scenario{last: isa.GFX1250, code: "s_sendmsg sendmsg(MSG_INTERRUPT)", expect: nothing},
		scenario{first: isa.GFX1200, last: isa.GFX1250, code: "s_barrier_signal -1; s_barrier_wait -1", expect: nothing},
		scenario{first: isa.GFX1200, last: isa.GFX1250, code: "s_barrier_signal_isfirst -1; s_barrier_wait -1", expect: func(w *wave) { w.scc = true }},
		// A lone wave has no named barriers. tests/start has groups that do.
		scenario{first: isa.GFX1250, last: isa.GFX1250, expect: func(w *wave) { w.s[4] = 0 },
			code: "s_barrier_init 0; s_barrier_join 0; s_barrier_signal 0; s_barrier_wait 1; s_barrier_leave; s_get_barrier_state s4, -3"},
		tensorCopy("tensor_load_to_lds"), tensorCopy("tensor_store_from_lds"),
		scenario{last: isa.GFX1150, code: "ds_gws_init v0 gds; ds_gws_barrier v0 gds", expect: nothing, // a barrier for one wave
			prepare: func(_ *rig, w *wave) { w.v[0], w.m0 = register{}, 0 }},
		scenario{first: isa.GFX1010, last: isa.GFX1250, code: "s_mov_b64 s[102:103], s[4:5]; s_mov_b32 s6, s103; v_mov_b32 v1, s102",
			expect: func(w *wave) { w.s[6] = w.s[5]; w.eachLane(func(lane int) { w.v[1][lane] = w.s[4] }) }},
		scenario{last: isa.GFX950, code: "s_mov_b32 m0, 0; s_set_gpr_idx_on 3, gpr_idx(SRC0); v_mov_b32 v1, v2; s_set_gpr_idx_idx 5; " +
			"s_set_gpr_idx_mode gpr_idx(DST); v_mov_b32 v3, v2; s_set_gpr_idx_off; v_mov_b32 v10, v11",
			expect: func(w *wave) { copies(1, 5)(w); copies(8, 2)(w); copies(10, 11)(w); w.m0 = 0x8005 }},
		scenario{first: isa.GFX1250, last: isa.GFX1250, code: "s_set_vgpr_msb 0x40; v_mov_b32 v1, v2; s_set_vgpr_msb 1; v_mov_b32 v3, v1; s_set_vgpr_msb 0",
			expect: copies(3, 2)},
		// One flat address in the private aperture is a different word for each lane.
		scenario{last: isa.GFX1200, code: "s_mov_b64 s[4:5], src_private_base; v_mov_b32 v0, 8; v_mov_b32 v1, s5; flat_load_dword v2, v[0:1]; " +
			"flat_store_dword v[0:1], v3 offset:4; s_mov_b64 s[4:5], 0" + clearing(0, 1),
			expect: func(w *wave) {
				w.eachLane(func(lane int) {
					w.v[2][lane] = le.Uint32(w.scratch[lane*scratchSize+8:])
					le.PutUint32(w.scratch[lane*scratchSize+12:], w.v[3][lane])
				})
				clear(w.s[4:6])
				w.cleared(0, 1)
			}},
		// Without saturation, E4M3 overflows to its NaN: 0x80 on gfx942, 0x7f in the OCP form. The other half stays.
		scenario{first: isa.GFX942, last: isa.GFX950, code: "v_mov_b32 v0, 1000.0; v_mov_b32 v1, 0.001953125; v_cvt_pk_fp8_f32 v2, v0, v1 op_sel:[0,0,1]" + clearing(0, 1),
			expect: func(w *wave) {
				w.eachLane(func(lane int) { w.setElement(vgpr(2, 1), lane, 1, 16, pick(w.Arch == isa.GFX942, 0x0280, 0x017f)) })
				w.cleared(0, 1)
			}},
	)
}

func (r *rig) runScenarios() {
	for _, s := range append(scenarios(), knownScenarios()...) {
		if r.Arch >= s.first && r.Arch <= s.last {
			r.runScenario(s)
		}
	}
	for _, name := range []string{"s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done", "s_trap"} {
		code, err := r.Assemble(strings.Replace(name, "s_trap", "s_trap 2", 1))
		if err != nil {
			continue // the target lacks it
		}
		for backend := range r.engines {
			w := r.newWave(smallFrame, r.install(code), 0)
			got, err := r.run(backend, smallFrame, w)
			if trap, ok := errors.AsType[*engine.Trap](err); name == "s_trap" && (!ok || trap.ID != 2 || trap.PC != w.pc) {
				r.fail(name, "s_trap 2 on %s gives %v", backend, err)
			} else if name != "s_trap" && (err != nil || got.exec != 0) {
				r.fail(name, "%s on %s: the wave went on to store its state (%v)", name, backend, err)
			}
		}
		r.checked[name] = true
	}
}

func (r *rig) runScenario(s scenario) {
	code, err := r.assemble(strings.ReplaceAll(s.code, "VCC", []string{"vcc_lo", "vcc"}[r.Lanes/64]))
	r.must(err)
	pc := r.install(code)
	for round := range 4 + 60*int(bit(strings.Contains(s.code, "v_div_"))) {
		before := r.newWave(memoryFrame, pc, round)
		if s.prepare != nil {
			s.prepare(r, before)
		}
		want, _ := expect(before, s.expect)
		for backend := range r.engines {
			got, err := r.run(backend, memoryFrame, before)
			if err != nil {
				r.fail(s.code, "%s on %s: %v", s.code, backend, err)
			} else if d := want.difference(got); d != "" {
				r.fail(s.code, "%s on %s: %s; it had %s", s.code, backend, d, describeInputs(before, &isa.Inst{Src: [5]isa.Operand{vgpr(0, 2), vgpr(2, 2)}}, d))
			}
		}
	}
	for len(code) > 0 {
		in, err := isa.Decode(r.Target, code)
		r.must(err)
		if code = code[in.Size:]; referenceFor(in.Name) == nil {
			r.checked[in.Name] = true
		}
	}
}
