package rewrite

import (
	"fmt"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Site is the place at which a Pass writes.
//
// What a pass writes for an instruction is used again for each with the same bytes, unless it asked about the place.
type Site struct {
	// Op is the old instruction. At a kernel's start it is the first.
	Op       *cfg.Instruction
	From, To isa.Target

	*worker
	*coder
	lender
	alignment
	unit   *Unit
	index  int
	pc     uint64
	lines  []line
	notes  []Note
	placed bool // what has been written depends on the place
	// stepped holds how far Before has gone through a block, for each list of states.
	stepped  map[*uint64]progress
	indexing func() []uint64 // see afterIndexing
}

type progress struct {
	op    int
	state uint64
}

// coder decodes and assembles for one size of wave.
type coder struct {
	old, new assembler
	known    map[*cfg.Instruction]rewritten
}

// assembler remembers the instructions of one target, by their bytes and by their text.
type assembler struct {
	cfg.Decoder
	assembled map[string]*cfg.Instruction
}

type rewritten struct {
	code  []*cfg.Instruction
	notes []Note
}

// remembered bounds each of a coder's maps.
const remembered = 1 << 15

func remember[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil || len(*m) == remembered {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (c *assembler) assemble(text string) (*cfg.Instruction, error) {
	if in := c.assembled[text]; in != nil {
		return in, nil
	}
	code, err := c.Target.Assemble(text)
	if err != nil {
		return nil, err
	}
	in, err := c.decode(code)
	if err == nil {
		remember(&c.assembled, text, in)
	}
	return in, err
}

func (c *assembler) decode(code []byte) (*cfg.Instruction, error) {
	return c.Decode(append(code, 0, 0, 0, 0)) // a Decoder remembers only what it is given two words of
}

// Place gives the unit, and the index in its graph of the old instruction.
func (s *Site) Place() (*Unit, int) {
	s.placed = true
	return s.unit, s.index
}

// Before gives the state before the instruction, from what Unit.Forward found with the same function.
func (s *Site) Before(states []uint64, after func(state uint64, op *cfg.Op) uint64) uint64 {
	g, at := s.unit.Graph, s.stepped[&states[0]]
	s.placed = true
	defer func() { s.stepped[&states[0]] = at }()
	if block := g.Ops[s.index].Block; at.op <= g.Blocks[block].First || at.op > s.index {
		at.op, at.state = g.Blocks[block].First, states[block]
	}
	for ; at.op < s.index; at.op++ {
		at.state = after(at.state, &g.Ops[at.op])
	}
	return at.state
}

// Refuse gives up the instruction, and so the kernels that may run it.
func (s *Site) Refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

// Note says of the kernels that may run the instruction that they behave otherwise.
func (s *Site) Note(n Note) { s.notes = append(s.notes, n) }

// Emit writes an instruction. It refuses if the target does not have it.
func (s *Site) Emit(format string, args ...any) {
	if err := s.Try(fmt.Sprintf(format, args...)); err != nil {
		s.Refuse("%v", err)
	}
}

// Try writes an instruction if the target has it.
func (s *Site) Try(text string) error {
	in, err := s.new.assemble(text)
	if err == nil {
		s.add(in)
	}
	return err
}

// Keep writes the old instruction's bytes, if they are the same instruction on the target.
func (s *Site) Keep() bool {
	in, err := s.new.decode(s.Op.Bytes())
	same := err == nil && in.Same(&s.Op.Inst)
	if same {
		s.add(in)
	}
	return same
}

func (s *Site) add(in *cfg.Instruction) { s.lines = append(s.lines, line{in: in}) }

// Label is a place among the instructions that a pass writes.
type Label struct{ line int }

// Here gives the place of the next instruction, for a branch back.
func (s *Site) Here() Label { return Label{len(s.lines)} }

// Branch writes a branch, such as s_cbranch_execnz, to an earlier place.
func (s *Site) Branch(name string, to Label) {
	s.Emit("%s 0", name)
	s.lines[len(s.lines)-1].goal, s.placed = goal{toLine, to.line, 0}, true
}

// Skip writes a branch over what a function writes.
func (s *Site) Skip(name string, skipped func()) {
	s.Branch(name, Label{})
	at := len(s.lines) - 1
	skipped()
	s.lines[at].goal.index = len(s.lines)
	s.lines = append(s.lines, line{})
}

func (s *Site) goTo(op int) {
	s.Emit("s_branch 0")
	s.lines[len(s.lines)-1].goal = goal{toOp, op, 0}
}

// abort writes what ends a wave that has gone where the compiler knew that none could.
func (s *Site) abort() {
	s.Emit("s_trap 2")
	s.afterAbort()
}

func (s *Site) afterAbort() {
	if s.To.Arch.Generation() != 11 {
		s.Emit("s_endpgm")
		return
	}
	// On gfx11 the trap may do nothing, and the wave must tell its queue itself, as LLVM has it do.
	const doorbellMask, abortCode = 0x3ff, 0x400
	s.Emit("s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)")
	s.Emit("s_and_b32 s0, s0, %d", doorbellMask)
	s.Emit("s_or_b32 m0, s0, %d", abortCode)
	s.Emit("s_sendmsg sendmsg(MSG_INTERRUPT)")
	halt := s.Here()
	s.Emit("s_sethalt 5")
	s.Branch("s_branch", halt)
}

func (s *Site) moveTo(op int) {
	at := &s.unit.Graph.Ops[op]
	s.Op, s.pc, s.index, s.placed, s.notes = at.Instruction, at.PC, op, false, nil
	s.lender = lender{live: s.live}
}

// Again writes the old instruction as it is. It is for a pass that keeps the target.
func (s *Site) Again() {
	if !s.MovesAddress() && !s.Keep() {
		s.Refuse("it cannot be written again")
	}
}

// MovesAddress writes the old instruction if it is an s_getpc_b64, whose result must change.
func (s *Site) MovesAddress() bool {
	if readsPC(&s.Op.Inst) {
		s.moveAddress()
	}
	return readsPC(&s.Op.Inst)
}

// instruction has the pass write one. It gives the reason if that refuses.
func (s *Site) instruction() (why string) {
	old := s.Op
	why = refusalOf(func() {
		copies := s.rename()
		s.recall()
		s.copy(copies...)
	})
	if why != "" {
		why = fmt.Sprintf("has %s at %s: %s", s.From.Print(&old.Inst), s.place(s.pc), why)
	}
	return why
}

// recall writes what the pass has written for the same instruction, or else asks it.
func (s *Site) recall() {
	if known, ok := s.known[s.Op]; ok {
		for _, in := range known.code {
			s.add(in)
		}
		s.notes = known.notes
		return
	}
	if s.Op.Flow == isa.Repeat || s.Op.Flow == isa.Resume || s.Op.Flow == isa.Branch && !s.Op.Is(isa.Relative) {
		s.Refuse("softwave does not follow such a branch")
	}
	first := len(s.lines)
	if s.Lending(func() { s.unit.Pass.Instruction(s) }); !s.placed {
		known := rewritten{notes: slices.Clip(s.notes)}
		for _, l := range s.lines[first:] {
			known.code = append(known.code, l.in)
		}
		remember(&s.known, s.Op, known)
	}
}
