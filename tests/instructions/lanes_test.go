package instructions

import (
	"fmt"
	"math/bits"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// gather sets each active lane's result to a value from the wave as it was.
func gather(value func(w *wave, in *isa.Inst, lane int) uint64) func(*wave, *isa.Inst) {
	return func(w *wave, in *isa.Inst) {
		from := w.clone()
		from.eachLane(func(lane int) { w.set(in.Dst, lane, value(from, in, lane)) })
	}
}

// fetch reads another lane, which gives zero if it is inactive.
func (w *wave) fetch(o isa.Operand, lane int, evenInactive bool) uint64 {
	return w.get(o, lane) * bit(evenInactive || w.active(lane))
}

// permuteRows is the v_permlane16 family. op_sel holds fetch-inactive and bound-control.
func permuteRows(w *wave, in *isa.Inst, lane int) uint64 {
	selects := (uint64(w.dword(in.Src[1], 0, 0)) | uint64(w.dword(in.Src[2], 0, 0))<<32) >> (lane & 15 * 4)
	if strings.Contains(in.Name, "var") {
		selects = w.get(in.Src[1], lane)
	}
	from := lane&^15 ^ 16*int(bit(strings.Contains(in.Name, "x16"))) | int(selects&15)
	if !w.active(from) && in.OpSel&3 == 0 {
		return w.get(in.Dst, lane)
	}
	return w.fetch(in.Src[0], from, in.OpSel&1 != 0)
}

// swapRows exchanges the odd rows of the first register with the even rows of the second.
func swapRows(size int) *reference {
	return &reference{
		prepare: func(_ *rig, w *wave, _ *isa.Inst) { w.exec = w.allLanes() },
		run: func(w *wave, in *isa.Inst) {
			first, second := &w.v[in.Dst.Index], &w.v[in.Src[0].Index]
			for lane := range w.Lanes {
				if lane&size != 0 {
					first[lane], second[lane-size] = second[lane-size], first[lane]
				}
			}
		},
		variants: asWritten,
	}
}

// relative is a move whose register numbers M0 adds to. The _2 forms have an offset for each.
func relative(source, destination, swap bool) *reference {
	return &reference{
		prepare: func(r *rig, w *wave, in *isa.Inst) {
			if w.m0 = 2 * r.random.Uint32N(4); strings.Contains(in.Name, "_2_") || swap {
				w.m0 |= r.random.Uint32N(8) << 16
			}
		},
		run: func(w *wave, in *isa.Inst) {
			skipIf(in.SDWA || in.DPP.Kind != isa.NoDPP)
			s, d, offset := in.Src[0], in.Dst, w.m0
			if strings.Contains(in.Name, "_2_") || swap {
				offset >>= 16
			}
			s.Index += uint16(w.m0&0x3ff) * uint16(bit(source))
			d.Index += uint16(offset&0x3ff) * uint16(bit(destination))
			w.vector(in, func(from *wave, _ *isa.Inst, lane int) bool {
				if w.set(d, lane, from.get(s, lane)); swap {
					w.set(s, lane, from.get(d, lane))
				}
				return false
			})
		},
		variants: asWritten,
	}
}

func swizzle(w *wave, in *isa.Inst, lane int) uint64 {
	pattern := int(in.Offset)
	from := lane&32 | (lane&pattern&31 | pattern>>5&31) ^ pattern>>10&31
	if pattern>>15 != 0 {
		from = lane&^3 | pattern>>(lane&3*2)&3
	}
	return w.fetch(in.Addr, from, false)
}

// permutedLane is the lane that an address names. From gfx10 to gfx11, each half of a wave64 keeps to itself.
func permutedLane(w *wave, in *isa.Inst, lane int) int {
	n := int(uint32(w.get(in.Addr, lane))+uint32(in.Offset)) / 4 % w.Lanes
	if w.generation() == 10 || w.generation() == 11 {
		return lane&32 | n&31
	}
	return n
}

// withinGroups is gfx1250's permutes, whose last source is the width of a group of lanes.
func withinGroups(verb string) *reference {
	width := func(in *isa.Inst) isa.Operand { return in.Src[2-bit(verb == "idx_gen")] }
	return &reference{
		prepare: func(r *rig, w *wave, in *isa.Inst) {
			size := uint64(2) << r.random.IntN(5)
			w.set(in.Src[1], 0, r.random.Uint64N(size))
			w.set(width(in), 0, size)
		},
		run: gather(func(w *wave, in *isa.Inst, lane int) uint64 {
			size, n := int(w.get(width(in), 0)), int(w.get(in.Src[1], 0))
			at := lane % size
			if verb == "idx_gen" {
				return 4 * (uint64(lane-at) + w.get(in.Src[0], lane)%uint64(size))
			}
			to := map[string]int{"bcast": n, "up": at - n, "down": at + n, "xor": at ^ n}[verb]
			if to < 0 || to >= size {
				to = at
			}
			return w.get(in.Src[0], lane-at+to)
		}),
		variants: asWritten,
	}
}

func withOffsets(offsets ...int) func(*isa.Inst, string) []string {
	return func(_ *isa.Inst, text string) (all []string) {
		for _, n := range offsets {
			all = append(all, fmt.Sprint(text, " offset:", n))
		}
		return all
	}
}

func laneReference(name string) *reference {
	selected := func(w *wave, in *isa.Inst) int { return int(w.dword(in.Src[1], 0, 0)) & (w.Lanes - 1) }
	switch base, kinds := splitName(name); base {
	case "v_readlane":
		return &reference{run: func(w *wave, in *isa.Inst) { w.set(in.Dst, 0, w.get(in.Src[0], selected(w, in))) }}
	case "v_writelane":
		return &reference{run: func(w *wave, in *isa.Inst) { w.set(in.Dst, selected(w, in), w.get(in.Src[0], 0)) }}
	case "v_readfirstlane":
		return &reference{run: func(w *wave, in *isa.Inst) { w.set(in.Dst, 0, w.get(in.Src[0], bits.TrailingZeros64(w.exec)%64)) }}
	case "v_permlane16", "v_permlanex16", "v_permlane16_var", "v_permlanex16_var":
		return &reference{run: gather(permuteRows)}
	case "v_permlane64":
		return &reference{run: gather(func(w *wave, in *isa.Inst, lane int) uint64 {
			if w.Lanes == 32 {
				return w.get(in.Dst, lane)
			}
			return w.get(in.Src[0], lane^32)
		})}
	case "v_permlane_bcast", "v_permlane_up", "v_permlane_down", "v_permlane_xor", "v_permlane_idx_gen":
		return withinGroups(strings.TrimPrefix(base, "v_permlane_"))
	case "v_permlane16_swap":
		return swapRows(16)
	case "v_permlane32_swap":
		return swapRows(32)
	case "v_swap":
		return &reference{run: func(w *wave, in *isa.Inst) {
			d, s, width := in.Dst, in.Src[0], kinds[0].bits
			w.eachLane(func(lane int) {
				x, y := w.element(d, lane, int(bit(d.High)), width), w.element(s, lane, int(bit(s.High)), width)
				w.setElement(d, lane, int(bit(d.High)), width, y)
				w.setElement(s, lane, int(bit(s.High)), width, x)
			})
		}}
	case "v_movrels", "s_movrels":
		return relative(true, false, false)
	case "v_movreld", "s_movreld":
		return relative(false, true, false)
	case "v_movrelsd", "v_movrelsd_2", "s_movrelsd_2":
		return relative(true, true, false)
	case "v_swaprel":
		return relative(true, true, true)
	case "ds_swizzle":
		return &reference{run: gather(swizzle), variants: withOffsets(0x801b, 0x041f, 0x7c1f, 0x00b8, 0x2a93)}
	case "ds_bpermute", "ds_bpermute_fi":
		return &reference{variants: withOffsets(12), run: gather(func(w *wave, in *isa.Inst, lane int) uint64 {
			return w.fetch(in.Data, permutedLane(w, in, lane), base == "ds_bpermute_fi")
		})}
	case "ds_permute":
		return &reference{variants: withOffsets(12), run: gather(func(w *wave, in *isa.Inst, lane int) (v uint64) {
			w.eachLane(func(sender int) { // the highest sender wins
				if permutedLane(w, in, sender) == lane {
					v = w.get(in.Data, sender)
				}
			})
			return v
		})}
	}
	return nil
}
