package instructions

import (
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

const (
	laneStride  = 32   // between the addresses of lanes
	memoryStart = 1024 // so that negative offsets stay in the buffer
)

// point gives an instruction's address registers values that keep each lane to its own bytes.
func point(r *rig, w *wave, in *isa.Inst) {
	stride := uint64(laneStride)
	if strings.Contains(in.Name, "st64") || strings.Contains(in.Name, "stride64") {
		stride = 8
	}
	base := w.memoryBase + memoryStart
	w.m0 = 256
	if in.Format == isa.DS && !strings.Contains(in.Name, "addtid") && in.Addr.Kind != isa.None {
		w.m0 = 0xffffffff
	}
	w.set(in.SOffset, 0, 64)
	switch {
	case in.Format == isa.SCRATCH:
		w.set(in.Base, 0, 4)
	case in.Base.Dwords == 4:
		w.setDescriptor(in.Base, base, laneStride*uint32(bit(in.Idxen)), memorySize-memoryStart)
	default:
		w.set(in.Base, 0, base)
	}
	for lane, place := range r.random.Perm(w.Lanes) {
		switch at := uint64(place) * stride; {
		case in.Format == isa.SCRATCH:
			w.set(in.Addr, lane, uint64(place%2*4))
		case in.Idxen:
			w.set(in.Addr, lane, uint64(place)|8<<32)
		case in.Addr.Dwords == 2:
			w.set(in.Addr, lane, base+at)
		case in.ScaleOffset:
			w.set(in.Addr, lane, uint64(place))
		default:
			w.set(in.Addr, lane, at)
		}
	}
}

// setDescriptor writes a buffer descriptor of 32-bit elements, with no swizzle.
func (w *wave) setDescriptor(o isa.Operand, base uint64, stride, records uint32) {
	words := [4]uint32{uint32(base), uint32(base>>32) | stride<<16, records, 0x27fac}
	switch raw := uint32(bit(stride == 0)); {
	case w.Arch == isa.GFX1250: // a wider base and count, and the stride in the last word
		words = [4]uint32{uint32(base), uint32(base>>32) | records<<25, records >> 7, stride << 12}
	case w.generation() >= 10:
		words[3] = 0x1016fac | 3*raw<<28
	}
	copy(w.s[o.Index:], words[:])
}

// locate gives the bytes from a lane's address on.
func (w *wave) locate(in *isa.Inst, lane, size int) []byte {
	offset, vector := int64(in.Offset)+int64(w.get(in.SOffset, 0)), int64(w.get(in.Addr, lane))
	if strings.Contains(in.Name, "addtid") {
		vector = 4*int64(lane) + int64(w.m0&0xffff)*int64(bit(in.Format == isa.DS))
	}
	if in.ScaleOffset {
		vector *= int64(size)
	}
	switch {
	case in.Format == isa.DS:
		return w.lds[vector+offset:]
	case in.Format == isa.SCRATCH:
		return w.scratch[int64(lane*scratchSize)+int64(w.get(in.Base, 0))+vector+offset:]
	case in.Idxen:
		vector = int64(uint32(vector))*laneStride + vector>>32
	case in.Addr.Dwords == 2:
		vector -= int64(w.memoryBase + memoryStart)
	}
	return w.memory[memoryStart+vector+offset:]
}

func load(from []byte, size int) uint64 {
	var word [8]byte
	copy(word[:], from[:size])
	return le.Uint64(word[:])
}

func store(to []byte, size int, v uint64) { copy(to, le.AppendUint64(nil, v)[:size]) }

// eachAccess calls f for the active lanes, or once for a scalar instruction.
func (w *wave) eachAccess(in *isa.Inst, f func(from *wave, lane int)) {
	from := &wave{Target: w.Target, v: append([]register(nil), w.v...), s: w.s, m0: w.m0,
		lds: w.lds, memory: w.memory, scratch: w.scratch, memoryBase: w.memoryBase}
	if in.Format == isa.SMEM {
		f(from, 0)
		return
	}
	w.eachLane(func(lane int) { f(from, lane) })
}

// addressing lists an instruction's other ways to form an address, and its returning form.
func addressing(in *isa.Inst, text string) []string {
	all := []string{text + " offset:8", text + " offset0:1 offset1:3"}
	if in.Addr.Kind != isa.None && (in.Format == isa.GLOBAL || in.Format == isa.FLAT) {
		wide := regexp.MustCompile(`\bv`+strconv.Itoa(int(in.Addr.Index))+`\b`).ReplaceAllString(text, "v[16:17]")
		all = append(all, text+" offset:-16", text+" scale_offset", regexp.MustCompile(`s\[\d+:\d+\]`).ReplaceAllString(wide, "off"))
	}
	switch in.Format {
	case isa.SMEM:
		plain := text[:strings.LastIndexByte(text, ',')+1]
		all = []string{plain + " 0x20", plain + " s28", plain + " s28 offset:0x20"}
	case isa.SCRATCH:
		without := regexp.MustCompile(`\bv`+strconv.Itoa(int(in.Addr.Index))+`\b`).ReplaceAllString(text, "off")
		all = append(all, without, strings.TrimSuffix(without, "off")+"s8", regexp.MustCompile(`s\d+$`).ReplaceAllString(text, "off"))
	case isa.MUBUF:
		all = append(all, strings.Replace(text, "offen", "idxen", 1))
		if strings.Contains(text, "load_dword ") {
			all = append(all, strings.Replace(text, " v2,", "", 1)+" lds")
		}
	}
	if mnemonic, operands, _ := strings.Cut(text, " "); strings.Contains(in.Name, "atomic") {
		for _, result := range []string{" ", " v20, ", " v[20:21], "} {
			for _, returns := range []string{" glc", " sc0", " th:TH_ATOMIC_RETURN"} {
				all = append(all, mnemonic+result+operands+returns)
			}
		}
	}
	return all
}

var (
	transferName = regexp.MustCompile(`^(?:s_buffer|s|flat|global|cluster|scratch|buffer|ds)_(load|store|read|write)_(\w+)$`)
	pairName     = regexp.MustCompile(`^ds_(read|load|write|store|wrxchg|storexchg)(?:2|_2addr)(st64|_stride64)?(?:_rtn)?_b(32|64)$`)
	sizeWords    = map[string]string{"byte": "b8", "ubyte": "u8", "sbyte": "i8", "short": "b16", "ushort": "u16", "sshort": "i16",
		"dword": "b32", "dwordx2": "b64", "dwordx3": "b96", "dwordx4": "b128", "dwordx8": "b256", "dwordx16": "b512"}
)

func memoryReference(name string) *reference {
	run := transferOf(name)
	if m := pairName.FindStringSubmatch(name); m != nil {
		run = pairOf(m[1], m[2] != "", kindNamed("b"+m[3]).bits/8)
	} else if name == "ds_append" || name == "ds_consume" {
		run = runCounter
	} else if run == nil {
		return atomicReference(name)
	}
	return &reference{prepare: point, run: run, variants: addressing}
}

func transferOf(name string) func(*wave, *isa.Inst) {
	m := transferName.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	var k kind
	var d16, high bool
	for word := range strings.SplitSeq(m[2], "_") {
		switch {
		case sizeWords[word] != "":
			k = kindNamed(sizeWords[word])
		case kindName.MatchString(word):
			k = kindNamed(word)
		case word == "d16" || word == "hi":
			d16, high = true, word == "hi"
		case word != "addtid" && word != "lds" && word != "monitor":
			return nil
		}
	}
	size, count := min(k.bits, 32)/8, max(k.bits/32, 1)
	element := kind{bits: 8 * size, signed: k.signed}
	return func(w *wave, in *isa.Inst) {
		w.eachAccess(in, func(from *wave, lane int) {
			for n := range count {
				at := from.locate(in, lane, size*count)[4*n:]
				v := uint64(element.integer(load(at, size)))
				switch {
				case m[1] == "store" || m[1] == "write":
					store(at, size, uint64(from.dword(in.Data, n, lane))>>(16*bit(high)))
				case in.LDS: // M0 and the offset place the wave's data; three dwords take the room of four
					store(w.lds[int(w.m0)+int(in.Offset)+lane*[]int{4, 16}[bit(count > 1)]+4*n:], 4, v)
				case d16 && w.zeroesOtherHalf():
					w.set(in.Dst, lane, v&0xffff<<(16*bit(high)))
				case d16:
					w.setElement(in.Dst, lane, int(bit(high)), 16, v)
				default:
					w.setDword(in.Dst, n, lane, uint32(v))
				}
			}
		})
	}
}

// pairOf is the two-address forms. Their offsets count elements, or 64 elements.
func pairOf(verb string, times64 bool, size int) func(*wave, *isa.Inst) {
	return func(w *wave, in *isa.Inst) {
		reads := verb == "read" || verb == "load"
		skipIf(in.Offset == in.Offset1 && !reads)
		w.eachAccess(in, func(from *wave, lane int) {
			for i, offset := range []int32{in.Offset, in.Offset1} {
				at := w.lds[int(from.get(in.Addr, lane))+int(offset)*size<<(6*bit(times64)):]
				if in.Dst.Kind != isa.None {
					w.setElement(in.Dst, lane, i, 8*size, load(at, size))
				}
				if !reads {
					store(at, size, from.get([]isa.Operand{in.Data, in.Data1}[i], lane))
				}
			}
		})
	}
}

// runCounter adds the number of active lanes to a word of LDS, or subtracts it, and gives all the old value.
func runCounter(w *wave, in *isa.Inst) {
	at := w.lds[w.m0&0xffff*uint32(bit(w.generation() < 12))+uint32(in.Offset):]
	old, count := load(at, 4), uint64(bits.OnesCount64(w.exec))
	if in.Name == "ds_consume" {
		count = -count
	}
	store(at, 4, old+count)
	w.eachLane(func(lane int) { w.set(in.Dst, lane, old) })
}
