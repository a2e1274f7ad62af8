package timing

import (
	"math/bits"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/tools/banks"
)

// This file turns the addresses of an access into cache lines, and into the cycles for which it holds LDS or the first cache.

const (
	scalarLine = 64
	// longestLine is that of the first caches. A longer one is the L2's, and is filled in parts.
	longestLine = 128
	// argumentBytes is the most that a kernel's arguments take.
	argumentBytes = 4096
	// spaceShift is where a line's number has its space.
	spaceShift = 60
)

func (s speeds) lineShift() int   { return bits.Len(uint(min(s.CacheLine, longestLine))) - 1 }
func (s speeds) lineSize() uint64 { return 1 << s.lineShift() }

func patternCycles(arch isa.Arch, v *ir.Value, anchor uint32) uint16 {
	var rules banks.Rules
	rules.Follow(arch)
	cycles, _ := rules.PatternCost(v, anchor)
	return uint16(cycles)
}

func (s *site) access(w *waveTrace, lanes uint64) access {
	low, high := s.value.Aux.(*ir.Access).Span()
	return access{instruction: s.instruction, at: w.length + s.index, writes: s.value.Op != ir.Load, bytes: uint32(bits.OnesCount64(lanes) * int(high-low))}
}

func (t *tracer) pattern(w *waveTrace, s *site, anchor uint64) {
	form, all := s.value.Aux.(*ir.Access), ^uint64(0)>>(64-t.lanes)
	if form.Space == ir.Shared {
		a := s.access(w, all)
		if a.space, a.cycles = sharedSpace, s.sharedCycles; anchor%4 != 0 {
			a.cycles = patternCycles(t.Arch, s.value, uint32(anchor))
		}
		w.add(a)
		return
	}
	for lane, offset := range form.Pattern {
		t.addresses[lane] = anchor + uint64(offset)
	}
	t.lanesOf(w, s, all)
}

// access notes one whose addresses are a call's arguments.
func (t *tracer) access(s *site, c engine.Call) {
	t.wave = c.Wave()
	w, at := &t.group.waves[t.wave], &t.at
	if c.Locate(at, s.value); s.kind == scalarLoad {
		t.scalar(w, s, at.At(0))
		return
	}
	var shared, others uint64
	for lanes := at.Mask; lanes != 0 && at.Space != ir.Shared; lanes &= lanes - 1 {
		lane := bits.TrailingZeros64(lanes)
		switch t.addresses[lane] = at.At(lane); {
		case t.addresses[lane]>>32 == engine.SharedAperture>>32:
			shared |= 1 << lane
		case !at.Skips(lane, at.Offsets[0]):
			others |= 1 << lane
		}
	}
	if at.Space == ir.Shared {
		shared = at.Mask
	}
	if shared != 0 {
		a := s.access(w, shared)
		cycles, _ := t.banks.Cost(at, shared)
		a.space, a.cycles = sharedSpace, uint16(cycles)
		w.add(a)
	}
	if others != 0 {
		t.lanesOf(w, s, others)
	}
}

func (t *tracer) scalar(w *waveTrace, s *site, address uint64) {
	low, _ := s.value.Aux.(*ir.Access).Span()
	a := s.access(w, 1)
	// The arguments and the packet are new at each launch, wherever they lie.
	switch address += uint64(low); {
	case address-t.dispatch.Kernarg < argumentBytes:
		a.space, address = argumentSpace, address-t.dispatch.Kernarg
	case address-t.dispatch.Packet < amdhsa.PacketSize:
		a.space, address = argumentSpace, argumentBytes
	default:
		a.space = scalarSpace
	}
	a.first, a.end = uint32(len(w.lines)), uint32(len(w.lines)+1)
	w.lines = append(w.lines, address/scalarLine|uint64(a.space)<<spaceShift)
	w.add(a)
}

// lanesOf notes a vector access, of which some lanes have their addresses in t.addresses.
func (t *tracer) lanesOf(w *waveTrace, s *site, lanes uint64) {
	form, a := s.value.Aux.(*ir.Access), s.access(w, lanes)
	low, high := form.Span()
	size, parts, first := uint64(high-low), uint64(1), bits.TrailingZeros64(lanes)
	private := form.Space == ir.Private || t.addresses[first] >= min(engine.SharedAperture, engine.PrivateAperture)
	if private {
		a.space, size, parts = scratchSpace, min(size, 4), (size+3)/4
	}
	var gaps uint64 // not zero unless the lanes lie end to end
	end := uint64(0)
	for rest := lanes; rest != 0; rest &= rest - 1 {
		lane := bits.TrailingZeros64(rest)
		address := &t.addresses[lane]
		if *address += uint64(low); private { // the lanes' dwords are interleaved, and each wave has memory of its own
			wave := t.group.index%(1<<20)*maxWaves + uint64(t.wave)
			*address = wave<<30 + uint64(uint32(*address))/4*4*uint64(t.lanes)%(1<<30) + 4*uint64(lane)
		}
		if rest != lanes {
			gaps |= *address ^ end
		}
		end, a.fingerprint = *address+size, a.fingerprint*31+uint32(*address)
	}
	a.first = uint32(len(w.lines))
	if gaps == 0 && parts == 1 && end > t.addresses[first] {
		t.addLines(w, a, t.addresses[first], end)
	} else {
		t.addScattered(w, a, lanes, size, parts)
	}
	a.end = uint32(len(w.lines))
	a.cycles = uint16(parts) * t.firstCacheCycles(lanes, size, a.end-a.first, gaps == 0)
	if s.value.Op == ir.Atomic {
		a.repeats = t.repeats(lanes, a.end-a.first)
	}
	w.add(a)
}

// addLines gives an access the lines of a range of addresses.
func (t *tracer) addLines(w *waveTrace, a access, from, to uint64) {
	for line := from >> t.lineShift(); line <= (to-1)>>t.lineShift(); line++ {
		w.lines = append(w.lines, line|uint64(a.space)<<spaceShift)
	}
}

// addScattered gives an access the lines of its lanes, each once. The parts of a lane are a whole wave's dwords apart.
func (t *tracer) addScattered(w *waveTrace, a access, lanes, size, parts uint64) {
	shift, tag := t.lineShift(), uint64(a.space)<<spaceShift
	var present [8]uint64 // a filter of the lines, which spares most searches
	for part := range parts {
		for rest := lanes; rest != 0; rest &= rest - 1 {
			address := t.addresses[bits.TrailingZeros64(rest)] + part*4*uint64(t.lanes)
			for line := address >> shift; line <= (address+size-1)>>shift; line++ {
				hash := line * golden >> 55
				if present[hash/64]>>(hash%64)&1 == 0 || w.lines[len(w.lines)-1] != line|tag && !slices.Contains(w.lines[a.first:], line|tag) {
					w.lines, present[hash/64] = append(w.lines, line|tag), present[hash/64]|1<<(hash%64)
				}
			}
		}
	}
}

// golden spreads numbers that it multiplies over the high bits.
const golden = 0x9e3779b97f4a7c15

// firstCacheCycles follows the times for strides in RRZE's gpu-benches. RDNA takes a cycle for each line, or for as many bytes.
// Older cards take four lanes in a cycle, or more cycles if those meet in a bank or need over two tags. If each four have
// their dwords side by side, they take sixteen.
func (t *tracer) firstCacheCycles(lanes, size uint64, lines uint32, endToEnd bool) uint16 {
	if t.Arch.Has(isa.Wave32) {
		return uint16(max(uint64(lines), ceilDiv(uint64(bits.OnesCount64(lanes))*size, uint64(t.L1BytesPerCycle))))
	}
	const quad, tagBytes, tagsACycle = 4, 64, 2
	bank, banks := uint64(1)<<bits.Len64(size-1), uint64(tagBytes)
	if size <= 4 {
		bank, banks = 4, 16
	}
	cycles, together := 0, size <= 4
	for first := 0; first < t.lanes && (size > 4 || !endToEnd); first += quad {
		var words [quad]uint64
		n, tags, conflicts := 0, 0, 1
		for rest := lanes >> first & (1<<quad - 1); rest != 0; rest &= rest - 1 {
			word := t.addresses[first+bits.TrailingZeros64(rest)] &^ (bank - 1)
			if slices.Contains(words[:n], word) {
				continue
			}
			sharing, known := 1, false
			for _, other := range words[:n] {
				if (other-word)&(banks-1) == 0 {
					sharing++
				}
				known = known || other/tagBytes == word/tagBytes
			}
			if !known {
				tags++
			}
			words[n], n, conflicts = word, n+1, max(conflicts, sharing)
			together = together && max(word, words[0])-min(word, words[0]) < quad*4
		}
		cycles += max(conflicts, (tags+tagsACycle-1)/tagsACycle)
	}
	if together {
		return uint16(max(t.lanes*4/t.L1BytesPerCycle, 1))
	}
	return uint16(cycles)
}

// repeats is how many requests the lanes of an atomic need. One holds any lanes of a line whose addresses differ.
func (t *tracer) repeats(lanes uint64, lines uint32) uint16 {
	var sorted [64]uint64
	n := 0
	for ; lanes != 0; lanes &= lanes - 1 {
		sorted[n], n = t.addresses[bits.TrailingZeros64(lanes)], n+1
	}
	slices.Sort(sorted[:n])
	same, most := 1, 1
	for i := 1; i < n; i++ {
		if same++; sorted[i] != sorted[i-1] {
			same = 1
		}
		most = max(most, same)
	}
	return uint16(min(int(lines)*most, max(n, int(lines))))
}
