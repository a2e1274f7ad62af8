package nonfinite

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

// Mark says where a value that is not finite was made. The zero Mark is none.
type Mark struct {
	PC   uint64
	Wave uint16
	Lane uint8
	NaN  bool // that instruction made a NaN, and not an infinity
}

// Values gives the contents of a Step's operands: its Reads before it, and then its Writes after it.
// A scalar has one element, and a vector one for each lane.
type Values func(operand int) []uint32

func (v Values) at(operand, lane int) uint32 {
	words := v(operand)
	return words[min(lane, len(words)-1)]
}

// Wave holds the marks of a wave's registers. Its zero value has none.
type Wave struct {
	marks map[lift.Register]*[64]Mark // a scalar's is the first
	// loaded is what the instruction under way has taken from marked memory.
	loaded []loaded
}

type loaded struct {
	lane int
	word uint32
	mark Mark
}

// Marked reports whether any register is.
func (w *Wave) Marked() bool { return len(w.marks)+len(w.loaded) > 0 }

func (w *Wave) mark(r lift.Register, lane int) Mark {
	switch marks := w.marks[r]; {
	case marks == nil:
		return Mark{}
	case r.Vector:
		return marks[lane]
	default:
		return marks[0]
	}
}

// Run follows an instruction that has run, for the wave of a number, with some lanes active.
func (w *Wave) Run(s *Step, number int, active uint64, v Values) {
	next := make([]*[64]Mark, len(s.Writes))
	for i := range s.Writes {
		result := &s.Writes[i]
		var marks [64]Mark
		if old := w.marks[result.Register]; old != nil {
			marks = *old
		}
		lanes := active
		if !result.Vector {
			lanes = 1
		} else if s.writesAnyLane {
			lanes = 1<<len(v(len(s.Reads)+i)) - 1
		}
		for ; lanes != 0; lanes &= lanes - 1 {
			lane := bits.TrailingZeros64(lanes)
			marks[lane] = w.follow(s, result, v.at(len(s.Reads)+i, lane), marks[lane], Mark{PC: s.PC, Wave: uint16(number), Lane: uint8(lane)}, active, v)
		}
		if marks != [64]Mark{} {
			next[i] = new(marks)
		}
	}
	for i, marks := range next {
		if w.marks == nil {
			w.marks = map[lift.Register]*[64]Mark{}
		}
		if w.marks[s.Writes[i].Register] = marks; marks == nil {
			delete(w.marks, s.Writes[i].Register)
		}
	}
	w.loaded = w.loaded[:0]
}

// follow gives the mark of one lane's result. It had old, and gets own if this instruction has made it.
func (w *Wave) follow(s *Step, result *Operand, word uint32, old, own Mark, active uint64, v Values) Mark {
	lane := int(own.Lane)
	switch {
	case result.kind == consumed || !suspect(word):
		return Mark{}
	case result.kind == computed && !result.nonFinite(word):
		if len(result.tests) == 1 && result.tests[0].narrow() { // the other half may have been kept
			return old
		}
		return Mark{}
	}
	for _, l := range w.loaded {
		if l.lane == lane && carries(l.word, word) {
			return l.mark
		}
	}
	var inherited Mark
	explained := false // by a source that has no mark
	for i := range s.constants {
		explained = explained || result.explainedBy(&s.constants[i], s.literals[i], word)
	}
	for _, i := range result.sources {
		first, end := lane, lane+1
		if s.across {
			first, end = 0, len(v(i))
		}
		for from := first; from < end; from++ {
			source := v.at(i, from)
			switch m := w.mark(s.Reads[i].Register, from); {
			case m == Mark{}:
				explained = explained || (!s.across || active>>from&1 != 0) && result.explainedBy(&s.Reads[i], source, word)
			case source == word:
				return m
			case inherited == Mark{} && (result.kind == moved && !s.across || s.Reads[i].nonFinite(source)):
				inherited = m
			}
		}
	}
	switch {
	case result.kind == moved && explained:
		return Mark{}
	case result.kind == moved && inherited == Mark{} && s.keeps:
		return old
	case result.kind == moved || explained || inherited != Mark{}:
		return inherited
	}
	own.NaN = result.isNaN(word)
	return own
}

// explainedBy reports whether a source accounts for a result: by being the same if that is moved, and else by not being finite.
func (o *Operand) explainedBy(source *Operand, held, word uint32) bool {
	return o.kind == moved && held == word || o.kind == computed && source.nonFinite(held)
}

// carries reports whether a word is another, or has a half of it that is not finite.
func carries(from, to uint32) bool {
	for _, half := range []uint32{from & 0xffff, from >> 16} {
		if suspect(half) && (half == to&0xffff || half == to>>16) {
			return true
		}
	}
	return false
}

// Stored gives the mark of a word that a lane sends to memory.
func (w *Wave) Stored(s *Step, lane int, word uint32, v Values) (m Mark) {
	for i := range s.Reads {
		switch own := w.mark(s.Reads[i].Register, lane); {
		case own == Mark{}:
		case v.at(i, lane) == word:
			return own
		case word>>16 == 0 && carries(v.at(i, lane), word):
			m = own
		}
	}
	return m
}

// Loaded tells the wave that a lane's word has come from marked memory. Run must follow.
func (w *Wave) Loaded(lane int, word uint32, m Mark) {
	w.loaded = append(w.loaded, loaded{lane, word, m})
}
