package instructions

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

const (
	scalars     = 32 // s0 to s31 are loaded and compared
	ldsSize     = 4096
	memorySize  = 8192
	scratchSize = 32 // bytes a lane
	marker      = 30 // the SGPR that is set after the instruction, unless it branches
)

var le = binary.LittleEndian

type register = [64]uint32

// wave is all that an instruction can read or write.
type wave struct {
	isa.Target
	v, a      []register
	s         [scalars]uint32
	vcc, exec uint64
	m0        uint32
	scc       bool

	lds, memory, scratch []byte // nil unless the test is of memory
	pc, memoryBase       uint64
	branched             bool

	// What the manual leaves open, as noted by the reference.
	loose     []looseResult
	undefined uint64   // lanes
	ignored   [][2]int // ranges of memory: offset and size
}

// looseResult is a floating-point result: any NaN will do for a NaN, and it may be some ULPs off.
type looseResult struct {
	isa.Operand
	format   *format
	ulps     uint64
	absolute float64
}

// noReference is the panic of a reference that is given operands whose result the manual does not fix.
type noReference struct{}

func skipIf(open bool) {
	if open {
		panic(noReference{})
	}
}

func (w *wave) clone() *wave {
	c := *w
	c.v, c.a = slices.Clone(w.v), slices.Clone(w.a)
	c.lds, c.memory, c.scratch = slices.Clone(w.lds), slices.Clone(w.memory), slices.Clone(w.scratch)
	return &c
}

func (w *wave) allLanes() uint64     { return math.MaxUint64 >> (64 - w.Lanes) }
func (w *wave) active(lane int) bool { return w.exec>>lane&1 != 0 }
func (w *wave) generation() int      { return w.Arch.Generation() }

func (w *wave) eachLane(f func(lane int)) {
	for lane := range w.Lanes {
		if w.active(lane) {
			f(lane)
		}
	}
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func ones(n int) uint64 { return 1<<n - 1 }

func signExtend(v uint64, bits int) int64 { return int64(v<<(64-bits)) >> (64 - bits) }

func (w *wave) file(o isa.Operand) []register {
	if o.Kind == isa.AGPR {
		return w.a
	}
	return w.v
}

// dword reads the nth register of an operand.
func (w *wave) dword(o isa.Operand, n, lane int) uint32 {
	i := int(o.Index) + n
	switch o.Kind {
	case isa.VGPR, isa.AGPR:
		return w.file(o)[i][lane]
	case isa.SGPR:
		return w.s[i]
	case isa.VCC:
		return uint32(w.vcc >> (32 * i))
	case isa.EXEC:
		return uint32(w.exec >> (32 * i))
	case isa.M0:
		return w.m0
	case isa.SCC:
		return uint32(bit(w.scc && n == 0))
	case isa.InlineFloat:
		skipIf(o.Dwords > 1)
		return math.Float32bits(float32(math.Float64frombits(o.Value)))
	}
	return uint32(o.Value >> (32 * n))
}

func (w *wave) setDword(o isa.Operand, n, lane int, v uint32) {
	i := int(o.Index) + n
	switch o.Kind {
	case isa.VGPR, isa.AGPR:
		w.file(o)[i][lane] = v
	case isa.SGPR:
		w.s[i] = v
	case isa.VCC:
		w.vcc = insert(w.vcc, 32*i, 32, uint64(v))
	case isa.EXEC:
		w.exec = insert(w.exec, 32*i, 32, uint64(v))
	case isa.M0:
		w.m0 = v
	}
}

func insert(into uint64, at, width int, v uint64) uint64 {
	return into&^(ones(width)<<at) | v&ones(width)<<at
}

// get reads an operand of one or two registers.
func (w *wave) get(o isa.Operand, lane int) uint64 {
	v := uint64(w.dword(o, 0, lane))
	if o.Dwords > 1 {
		v |= uint64(w.dword(o, 1, lane)) << 32
	}
	return v
}

func (w *wave) set(o isa.Operand, lane int, v uint64) {
	for n := range min(int(o.Dwords), 2) {
		w.setDword(o, n, lane, uint32(v>>(32*n)))
	}
}

// element reads the nth of the fields of some width that are packed in an operand.
func (w *wave) element(o isa.Operand, lane, n, width int) uint64 {
	at := n * width
	v := uint64(w.dword(o, at/32, lane))
	if at%32+width > 32 {
		v |= uint64(w.dword(o, at/32+1, lane)) << 32
	}
	return v >> (at % 32) & ones(width)
}

func (w *wave) setElement(o isa.Operand, lane, n, width int, v uint64) {
	at := n * width
	w.setDword(o, at/32, lane, uint32(insert(uint64(w.dword(o, at/32, lane)), at%32, width, v)))
	if done := 32 - at%32; done < width {
		w.setDword(o, at/32+1, lane, uint32(insert(uint64(w.dword(o, at/32+1, lane)), 0, width-done, v>>done)))
	}
}

func (w *wave) loosen(o isa.Operand, f *format, ulps uint64, absolute float64) {
	if l := (looseResult{o, f, ulps, absolute}); f != nil && !slices.Contains(w.loose, l) {
		w.loose = append(w.loose, l)
	}
}

var edgeWords = []uint32{
	0, 0, 1, 2, 15, 16, 31, 32, 63, 64, 0xff, 0x7fff, 0x8000, 0xffff, 0x800000, 0xffffff, 0x7fffffff, 0x80000000, 0xffffffff, 0xfffffff0,
	0x3f800000, 0xbf800000, 0x3f000000, 0x40200000, 0x7f800000, 0xff800000, 0x7fc00000, 0x7f7fffff, 0x007fffff, 0x4f000000, 0xcf000000, 0x4f800000,
	0x3ff00000, 0xbff00000, 0x7ff00000, 0xfff00000, 0x7ff80000, 0x7fefffff, 0x00100000, 0x41e00000,
	0x3c00bc00, 0x7c00fc00, 0x7e003800, 0x03ff7bff, 0x80000400, 0x41007c00, 0xfc007e00, 0x7fff8000, 0x80808080,
}

// randomWord is an edge value, any bits, a small integer, or a moderate f32, f64 or pair of f16.
func randomWord(r *rand.Rand) uint32 {
	x := r.Uint64()
	v, pick := uint32(x), uint32(x>>40)
	switch x >> 32 & 7 {
	case 0, 1:
		return edgeWords[pick%uint32(len(edgeWords))]
	case 2:
		return uint32(int32(v) >> (pick % 32))
	case 3:
		return v&0x807fffff | (120+pick%20)<<23
	case 4:
		return v&0x800fffff | (1016+pick%20)<<20
	case 5:
		return v&0x8fff8fff | (3+pick&1)<<28 | (3+pick>>1&1)<<12
	}
	return v
}

// difference says how got departs from the reference's wave, or is empty.
func (w *wave) difference(got *wave) string {
	for _, r := range w.ignored {
		copy(got.memory[r[0]:], w.memory[r[0]:][:r[1]])
	}
	for _, l := range w.loose {
		for lane := range w.Lanes {
			for n := range max(int(l.Dwords)*32/l.format.bits, 1) {
				x, y := got.element(l.Operand, lane, n, l.format.bits), w.element(l.Operand, lane, n, l.format.bits)
				if x != y && l.format.close(x, y, l.ulps, l.absolute) {
					got.setElement(l.Operand, lane, n, l.format.bits, y)
				}
			}
		}
	}
	for name, files := range map[string][2][]register{"v": {got.v, w.v}, "a": {got.a, w.a}} {
		for i := range files[1] {
			if files[0][i] == files[1][i] {
				continue
			}
			for lane := range w.Lanes {
				if x, y := files[0][i][lane], files[1][i][lane]; x != y && w.undefined>>lane&1 == 0 {
					return fmt.Sprintf("%s%d is %#x, not %#x, in lane %d", name, i, x, y, lane)
				}
			}
		}
	}
	for i, want := range w.s {
		if got.s[i] != want && w.undefined != math.MaxUint64 {
			return fmt.Sprintf("s%d is %#x, not %#x", i, got.s[i], want)
		}
	}
	if x, y := [...]any{got.vcc, got.exec, got.m0, got.scc}, [...]any{w.vcc, w.exec, w.m0, w.scc}; x != y && w.undefined != math.MaxUint64 {
		return fmt.Sprintf("vcc, exec, m0 and scc are %x, not %x", x, y)
	}
	for name, pair := range map[string][2][]byte{"LDS": {got.lds, w.lds}, "memory": {got.memory, w.memory}, "scratch": {got.scratch, w.scratch}} {
		for i := 0; i < len(pair[1]); i += 4 {
			if x, y := le.Uint32(pair[0][i:]), le.Uint32(pair[1][i:]); x != y {
				return fmt.Sprintf("%s at %d is %#x, not %#x", name, i, x, y)
			}
		}
	}
	return ""
}
