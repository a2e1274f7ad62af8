// Package undefined tracks which bits have never been given a value: those of
// registers by code that it adds to each block, and those of memory by the byte.
package undefined

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/softwave-gpu/softwave/internal/tools/check/span"
)

// Memory is the state of a buffer, of LDS or of scratch. It starts undefined.
type Memory struct {
	// words has, for each, a bit for each byte that is defined, resultBit and copiedBit.
	words *span.Table[uint8]
	// poisoned is the bytes themselves if the host may write them unseen.
	poisoned []byte
	origins  sync.Map // by chunk: the last store of a result
	sources  sync.Map // by chunk: where the last undefined bytes that were stored came from
	// filled is how many bytes from the start are known to be defined, without looking.
	filled atomic.Uint64
}

const (
	defined = 0xf
	// resultBit says that a kernel has stored the undefined bytes as a result, not as padding.
	resultBit = 0x10
	// copiedBit says that the undefined bytes have been stored, and so come from elsewhere.
	copiedBit = 0x20
	chunk     = 256
)

// poison is a NaN, and an unlikely value in any other type.
var poison = [4]byte{0xc3, 0xa7, 0xd5, 0xff}

// NewMemory makes the state of size bytes.
func NewMemory(size uint64) *Memory { return &Memory{words: span.NewTable[uint8](size/4 + 1)} }

// Poison fills the bytes with a pattern. Each word is defined once it holds anything else.
func (m *Memory) Poison(host []byte) {
	m.poisoned = host
	Poison(host)
}

// Poison fills bytes with the pattern that stands for no value.
func Poison(host []byte) {
	for n := copy(host, poison[:]); n < len(host); {
		n += copy(host[n:], host[:min(n, 1<<16)])
	}
}

// DefineUnpoisoned defines the words of host that do not hold the pattern. A last word that
// is cut short could match by chance, so it stays undefined only after a whole one that does.
func (m *Memory) DefineUnpoisoned(host []byte) {
	for at := 0; at < len(host); {
		end := nextPoison(host, at)
		for ; at < end; at = min(at+1<<30, end) {
			m.Fill(&span.Run{At: uint64(at), Size: uint32(min(end-at, 1<<30))})
		}
		for at < len(host) && bytes.HasPrefix(poison[:], host[at:min(at+4, len(host))]) {
			at += 4
		}
	}
}

// nextPoison is the first whole word from an offset on that holds the pattern, or else the end.
func nextPoison(host []byte, at int) int {
	for {
		i := bytes.Index(host[at:], poison[:])
		if i < 0 {
			return len(host)
		}
		if at += i; at%4 == 0 {
			return at
		}
		at++
	}
}

// Clear makes everything undefined.
func (m *Memory) Clear() { m.words.Clear() }

// Reset is Clear for memory that will soon be used again.
func (m *Memory) Reset() {
	clear(m.words.Items)
	m.spoil()
}

// Survey lets Filled say yes, if it can. No other thread may use the memory.
func (m *Memory) Survey(size uint64) {
	if !m.Filled(size) && m.allDefined(m.filled.Load()/4, (size+3)/4) {
		m.filled.Store(size)
	}
}

func (m *Memory) allDefined(first, end uint64) bool {
	words := m.words.Items[first:end]
	for ; len(words) >= 8; words = words[8:] {
		if binary.LittleEndian.Uint64(words) != defined*0x0101010101010101 {
			return false
		}
	}
	for _, w := range words {
		if w != defined {
			return false
		}
	}
	return true
}

func (m *Memory) state(word uint64) uint8 {
	state := m.words.Items[word]
	for i := range uint64(4) {
		if at := 4*word + i; state>>i&1 == 0 && at < uint64(len(m.poisoned)) && m.poisoned[at] != poison[i] {
			m.words.Items[word] = defined
			return defined
		}
	}
	return state
}

// set gives some bytes of a word a state. Other threads may be setting the rest.
func (m *Memory) set(word uint64, bytes, state uint8) {
	if bytes == defined {
		m.words.Items[word] = state
		return
	}
	for p, shift := span.Around(m.words, word), word%4*8; ; {
		old := atomic.LoadUint32(p)
		next := uint8(old>>shift)&^bytes | state&(bytes|resultBit|copiedBit)
		if next&defined == defined {
			next = defined
		}
		if next == uint8(old>>shift) || atomic.CompareAndSwapUint32(p, old, old&^(0xff<<shift)|uint32(next)<<shift) {
			return
		}
	}
}

// Define says that a run has been given values.
func (m *Memory) Define(r *span.Run) {
	first, end := r.Words()
	if !r.Aligned() {
		m.set(first, r.Bytes(first), defined)
		if first, end = first+1, end-1; first > end {
			return
		}
		m.set(end, r.Bytes(end), defined)
	}
	words := m.words.Items[first:end]
	for ; len(words) >= 8; words = words[8:] {
		binary.LittleEndian.PutUint64(words, defined*0x0101010101010101)
	}
	for i := range words {
		words[i] = defined
	}
}

// Fill is Define for a copy or a fill, which may leave all of the memory defined.
func (m *Memory) Fill(r *span.Run) {
	if m.Define(r); r.At <= m.filled.Load() {
		m.filled.Store(max(m.filled.Load(), r.At+uint64(r.Size)))
	}
}

// Filled says that the first size bytes are defined. It may wrongly say no.
func (m *Memory) Filled(size uint64) bool { return m.filled.Load() >= size }

func (m *Memory) spoil() {
	if m.filled.Load() != 0 {
		m.filled.Store(0)
	}
}

// Defined says whether all the words that a run touches are.
func (m *Memory) Defined(r *span.Run) bool { return m.allDefined(r.Words()) }

// DefinedAt is Defined for scattered lanes.
func (m *Memory) DefinedAt(s *span.Scatter) bool {
	words, differs := m.words.Items, uint8(0)
	for _, at := range s.Places() {
		for word := at / 4; word <= (at+s.Size-1)/4; word++ {
			differs |= words[word] ^ defined
		}
	}
	return differs == 0
}

// DefineAt is Define for scattered lanes.
func (m *Memory) DefineAt(s *span.Scatter) {
	for _, at := range s.Places() {
		if (at|s.Size)%4 != 0 {
			m.Define(&span.Run{At: uint64(at), Size: s.Size})
			continue
		}
		for word := at / 4; word < (at+s.Size)/4; word++ {
			m.words.Items[word] = defined
		}
	}
}

// Load sets the bits of shadow, which starts clear, that a run leaves undefined.
// It gives the first such byte, if there is one.
func (m *Memory) Load(r *span.Run, shadow *span.Vectors) (first uint64, any bool) {
	for word, end := r.Words(); word < end; word++ {
		for missing := r.Bytes(word) &^ m.state(word); missing != 0; missing &= missing - 1 {
			at := 4*word + uint64(bits.TrailingZeros8(missing))
			if !any {
				first, any = at, true
			}
			element, lane, shift := shadow.Locate(r, at)
			element[lane] |= 0xff << shift
			for lanes := r.Lanes; r.Stride == 0 && lanes != 0; lanes &= lanes - 1 {
				element[min(bits.TrailingZeros64(lanes), len(element)-1)] |= 0xff << shift
			}
		}
	}
	return first, any
}

// Store gives a run the state of shadow. The lanes in results store a result, and
// any undefined bit spoils its byte; the others copy, and a byte is as good as any bit of it.
func (m *Memory) Store(r *span.Run, shadow *span.Vectors, results uint64, origin, source any) {
	if m.poisoned != nil {
		m.Define(r) // only the pattern can be undefined
		return
	}
	m.spoil()
	for word, end := r.Words(); word < end; word++ {
		bytes, state := r.Bytes(word), uint8(defined)
		for i := range uint64(4) {
			if bytes>>i&1 == 0 {
				continue
			}
			if s := shadow.Byte(r, 4*word+i); s != 0 && r.LanesAt(word, 1<<i)&results != 0 {
				state = state&^(1<<i) | resultBit
			} else if s == 0xff {
				state &^= 1 << i
			}
		}
		if state != defined {
			state |= copiedBit
			note(&m.sources, word, source)
		}
		if m.set(word, bytes, state); state&resultBit != 0 {
			note(&m.origins, word, origin)
		}
	}
}

func note(chunks *sync.Map, word uint64, what any) {
	if old, _ := chunks.Load(4 * word / chunk); old != what {
		chunks.Store(4*word/chunk, what)
	}
}

// SourceOf says whether an undefined byte has been stored, and gives what Store or Copy was told of it or of one nearby.
func (m *Memory) SourceOf(at uint64) (source any, copied bool) {
	if m.words.Items[at/4]&copiedBit == 0 {
		return nil, false
	}
	source, _ = m.sources.Load(at / chunk)
	return source, true
}

// Forget makes the words of a run undefined again.
func (m *Memory) Forget(r *span.Run) {
	first, end := r.Words()
	m.spoil()
	clear(m.words.Items[first:end])
}

// Update is Store for an atomic that computes with what is there. It says whether it leaves any undefined.
func (m *Memory) Update(r *span.Run, operands uint64, origin any) (spoiled bool) {
	for word, end := r.Words(); word < end; word++ {
		if r.Bytes(word)&^m.state(word) == 0 && r.LanesAt(word, r.Bytes(word))&operands == 0 {
			continue
		}
		if spoiled = true; m.poisoned == nil {
			m.spoil()
			m.words.Items[word] = resultBit
			note(&m.origins, word, origin)
		}
	}
	return spoiled
}

// Results visits the words of a run that hold undefined results.
func (m *Memory) Results(r *span.Run, visit func(at uint64, origin any)) {
	for word, end := r.Words(); word < end; word++ {
		if state := m.words.Items[word]; state&resultBit != 0 && r.Bytes(word)&^state != 0 {
			if origin, ok := m.origins.Load(4 * word / chunk); ok {
				visit(max(4*word, r.At), origin)
			}
		}
	}
}

// Copy gives a run the state of as many bytes of another memory. Those that nothing has written there have the source untouched.
func (m *Memory) Copy(r *span.Run, from *Memory, at uint64, untouched any) {
	source := span.Run{At: at, Size: r.Size}
	if m.poisoned != nil || (r.At-at)%4 != 0 || from.Defined(&source) {
		m.Fill(r)
		return
	}
	m.spoil()
	distance := at/4 - r.At/4
	noted := ^uint64(0)
	for word, end := r.Words(); word < end; word++ {
		state := from.state(word + distance)
		if state != defined {
			if state |= copiedBit; 4*word/chunk != noted {
				source, copied := from.SourceOf(4 * (word + distance))
				if noted = 4 * word / chunk; !copied {
					source = untouched
				}
				note(&m.sources, word, source)
			}
		}
		m.set(word, r.Bytes(word), state)
	}
	from.Results(&source, func(found uint64, origin any) { note(&m.origins, found/4-distance, origin) })
}
