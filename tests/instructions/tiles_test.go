package instructions

import (
	"regexp"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// scatters says, for each transposing load, where element e of what a lane loads goes.
var scatters = map[string]struct {
	width int
	to    func(lane, e int) (toLane, toElement int)
}{
	"ds_read_b64_tr_b16": {16, func(l, e int) (int, int) { return l/16*16 + l%4*4 + e, l % 16 / 4 }},
	"ds_read_b64_tr_b8":  {8, func(l, e int) (int, int) { return l/16*16 + l%2*8 + e, l % 16 / 2 }},
	"ds_read_b64_tr_b4":  {4, func(l, e int) (int, int) { return l/16*16 + e, l % 16 }},
	"ds_read_b96_tr_b6":  {6, func(l, e int) (int, int) { return l/16*16 + e, l % 16 }},
	"ds_load_tr8_b64":    {8, func(l, e int) (int, int) { return l/16*16 + l/4%2*8 + e, l%4 + l/8%2*4 }},
	"load_tr8_b64":       {8, func(l, e int) (int, int) { return l/8*8 + e, l % 8 }},
	"load_tr16_b128":     {16, func(l, e int) (int, int) { return l/8*8 + e, l % 8 }},
	"load_tr4_b64":       {4, func(l, e int) (int, int) { return l/8%2*16 + e, l%8 + l/16*8 }},
	"load_tr6_b96":       {6, func(l, e int) (int, int) { return l/4%2*16 + e, l%4 + l/8*4 }},
}

var asyncName = regexp.MustCompile(`^(global|cluster)_(load|store)_async_(to|from)_lds_(b\d+)$`)

func tileReference(name string) *reference {
	ref := &reference{prepare: point, variants: withOffsets(8)}
	generic := strings.NewReplacer("global_", "", "ds_", "", "tr_b64", "tr8_b64", "tr_b128", "tr16_b128").Replace(name)
	scatter, transposes := scatters[name]
	if !transposes {
		scatter, transposes = scatters[generic]
	}
	switch m := asyncName.FindStringSubmatch(name); {
	case transposes:
		ref.prepare = func(r *rig, w *wave, in *isa.Inst) { point(r, w, in); w.exec = w.allLanes() }
		ref.run = func(w *wave, in *isa.Inst) {
			from, each := w.clone(), int(in.Dst.Dwords)*32/scatter.width
			loading := w.Lanes >> bit(w.generation() == 12 && w.Lanes == 64) // then each half gets half of the elements
			for lane := range loading {
				for e := range each * w.Lanes / loading {
					toLane, n := scatter.to(lane, e)
					at := e * scatter.width
					w.setElement(in.Dst, toLane+n/each*32, n%each, scatter.width, load(from.locate(in, lane, 0)[at/8:], 4)>>(at%8))
				}
			}
		}
	case strings.HasSuffix(name, "_block"):
		ref.prepare = func(r *rig, w *wave, in *isa.Inst) {
			point(r, w, in)
			if w.m0 = r.random.Uint32N(16); in.Format == isa.GLOBAL {
				w.m0, w.exec = r.random.Uint32(), w.exec&0x8000_0021
				for lane := range w.Lanes {
					w.set(in.Addr, lane, uint64(lane%32)*128)
				}
			}
		}
		ref.run = func(w *wave, in *isa.Inst) {
			w.eachAccess(in, func(from *wave, lane int) {
				for i := range 32 {
					if w.m0>>i&1 != 0 && in.Dst.Kind != isa.None {
						w.setDword(in.Dst, i, lane, le.Uint32(from.locate(in, lane, 0)[4*i:]))
					} else if w.m0>>i&1 != 0 {
						le.PutUint32(from.locate(in, lane, 0)[4*i:], from.dword(in.Data, i, lane))
					}
				}
			})
		}
	case strings.HasSuffix(name, "barrier_arrive_b64"), strings.HasSuffix(name, "barrier_arrive_rtn_b64"):
		return arrivalReference()
	case m != nil:
		inLDS := func(in *isa.Inst) isa.Operand { return []isa.Operand{in.Data, in.Dst}[bit(m[2] == "load")] }
		ref.prepare = func(r *rig, w *wave, in *isa.Inst) {
			point(r, w, in)
			for lane, place := range r.random.Perm(w.Lanes) {
				w.set(inLDS(in), lane, uint64(place*laneStride))
			}
		}
		ref.run = func(w *wave, in *isa.Inst) {
			size := kindNamed(m[4]).bits / 8
			w.eachLane(func(lane int) {
				sides := [2][]byte{w.locate(in, lane, size)[:size], w.lds[w.get(inLDS(in), lane)+uint64(in.Offset):][:size]}
				copy(sides[bit(m[2] == "load")], sides[bit(m[2] != "load")])
			})
		}
	default:
		return nil
	}
	return ref
}

// arrivalReference is for a barrier in LDS, which is a count of pending arrivals, a phase of three bits above that, and then the count's first value.
func arrivalReference() *reference {
	return &reference{
		variants: withOffsets(8),
		prepare: func(r *rig, w *wave, in *isa.Inst) {
			point(r, w, in)
			for lane := range w.Lanes {
				le.PutUint64(w.locate(in, lane, 8), r.random.Uint64()&^(1<<29-4))
				w.set(in.Data, lane, r.random.Uint64N(3))
			}
		},
		run: func(w *wave, in *isa.Inst) {
			w.eachAccess(in, func(from *wave, lane int) {
				cell, arrivals := from.locate(in, lane, 8), uint64(1)
				if in.Data.Kind != isa.None {
					arrivals = from.get(in.Data, lane)
				}
				old := le.Uint64(cell)
				pending, phase := old%(1<<29), old>>29%8
				if pending >= arrivals {
					pending -= arrivals
				} else {
					pending, phase = old>>32%(1<<16), (phase+7)%8
				}
				le.PutUint32(cell, uint32(phase<<29|pending))
				w.set(in.Dst, lane, old)
			})
		},
	}
}

// tensorCopy moves a row of 300 bytes, whatever EXEC is. tests/start has the descriptor's other fields.
func tensorCopy(name string) scenario {
	const bytes, inLDS = 300, 64
	return scenario{
		first: isa.GFX1250, last: isa.GFX1250, code: name + " s[4:7], s[8:15]",
		prepare: func(_ *rig, w *wave) {
			copy(w.s[4:], []uint32{1, inLDS, uint32(w.memoryBase), uint32(w.memoryBase>>32) | 2<<30, 0, bytes << 16, 0, bytes << 16, 0, 0, 0, 0})
		},
		expect: func(w *wave) {
			sides := [2][]byte{w.memory[:bytes], w.lds[inLDS:][:bytes]}
			copy(sides[bit(name == "tensor_load_to_lds")], sides[bit(name != "tensor_load_to_lds")])
		},
	}
}
