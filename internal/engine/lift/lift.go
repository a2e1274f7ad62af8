// Package lift gives each instruction its meaning, once, as IR.
//
// A block is lifted when a wave first reaches it, and is specialised for what
// that wave holds: whether EXEC is full, the MODE register, the kind of a
// buffer descriptor. Each such assumption becomes a guard. A wave that fails
// one gets another version of the block.
//
// EXEC is the same for every vector instruction of a block. So values flow
// from one to the next unmasked, and are merged with their registers' old
// contents only at the end, or when another lane reads them.
package lift

import (
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Source is the machine code of a kernel, and the registers that it was given.
type Source struct {
	Target isa.Target
	// Fetch gives the bytes from pc on: at least a whole instruction's, if they exist.
	Fetch func(pc uint64) []byte
	// Registers is how many vector registers a wave has; those from Accumulators on are its AGPRs.
	Registers, Accumulators uint32
	Scalars                 uint32 // how many SGPRs it has
	SRAMECC                 bool   // as in isa.Chip
	// Hardware asks for the cards' own bits where the manuals only bound a result. Notify is told of each instruction that has no model of those.
	Hardware bool
	Notify   func(message string)
	// HostReorders says that the host may reorder loads or stores among themselves, as arm64 does and x86 does not.
	HostReorders bool
	// Debugged says that a debugger may want to hear of a DebugTrap.
	Debugged bool
	// Alone says that a group has only one wave.
	Alone bool
	// Peels lets the block before a loop run on into it. What tools guess of a loop is often untrue of its first round.
	Peels bool
	// Interpreted says whether compiled code has left an instruction's access to the interpreter. Hot blocks need it.
	Interpreted func(pc uint64) bool
	// AfterPass, if set, is shown each block once it has been lifted.
	AfterPass func(pass string, b *ir.Block)

	spelledOut bool // see Meaning
	labels     labels
	summaries  map[uint64]*summary
	live       map[uint64]*Liveness
}

// Refusal ends a block at an instruction that cannot be run.
type Refusal struct {
	PC          uint64
	Instruction string
	Reason      string
}

func (r *Refusal) Error() string { return r.Instruction + ": " + r.Reason }

// NoCode ends a block at an address that is not mapped.
type NoCode struct{ PC uint64 }

func (n *NoCode) Error() string { return fmt.Sprintf("no code at %#x", n.PC) }

// Trap ends a block at an s_trap.
type Trap struct {
	PC uint64
	ID uint8
}

// DebugTrap is the ID of a trap that does nothing while no debugger is attached.
const DebugTrap = 3

func (t *Trap) Error() string { return fmt.Sprintf("trap %d at %#x", t.ID, t.PC) }

// maxValues bounds a block, so that its values fit in a frame.
const maxValues = 1500

type lifter struct {
	*ir.Builder
	registers
	source *Source
	arch   isa.Arch
	block  *ir.Block
	ended  bool
	most   int // instructions, if not zero
	// listing is nil unless a tool has asked for the block.
	listing *Listing
	hot     *hotState // nil for a plain block

	in      *isa.Inst
	pc      uint64
	enabled *ir.Value // the lanes that DPP lets this instruction write; nil for all
	floatState
	lastSum  carried
	laneSums map[value]carried // vector sums, by their carries as a later instruction reads them
	lateness lateness
	quiet    map[*ir.Value]bool // values known not to be signalling NaNs
	// productsLeft holds the headroom of the sums that integer products have given.
	productsLeft map[value]int
}

// The ways that the lifting of an instruction is abandoned, by panic.
type (
	refusal string
	split   struct{} // the instruction must start a block
)

func (l *lifter) refuse(format string, args ...any) { panic(refusal(fmt.Sprintf(format, args...))) }

func (s *Source) newLifter(pc uint64, scalars wave.State) *lifter {
	return &lifter{
		Builder: ir.NewBuilder(s.Target.Lanes), source: s, arch: s.Target.Arch, pc: pc,
		laneSums: map[value]carried{},
		block:    &ir.Block{PC: pc}, registers: registers{seen: scalars, vectors: map[uint32]*ir.Value{}},
	}
}

// Block lifts the code at pc for a wave whose scalar file is as given. The
// block admits that wave.
func (s *Source) Block(pc uint64, scalars wave.State) *ir.Block {
	l := s.newLifter(pc, scalars)
	l.translate()
	return l.block
}

func (l *lifter) translate() {
	l.run()
	l.putAll()
	if l.listing != nil {
		l.listing.Full = l.active != nil && l.active.IsConst(l.AllLanes())
	}
	if l.Finish(l.block); l.source.AfterPass != nil {
		l.source.AfterPass("lift", l.block)
	}
}

func (l *lifter) run() {
	l.source.findLabels(l.pc)
	var in *isa.Inst
	for count := 0; !l.ended; count++ {
		if !l.block.Hot && l.Len() > maxValues || count > maxValues || count > 0 && (count == l.most || l.source.labels.found[l.pc]) {
			l.exit(ir.Exit{Kind: ir.Jump, Next: l.pc})
			return
		}
		code := l.source.Fetch(l.pc)
		if len(code) < 4 {
			l.exit(ir.Exit{Kind: ir.Fail, Err: &NoCode{l.pc}})
			return
		}
		if !l.typical || in == nil { // the values of a block that will run may keep their instruction
			in = new(isa.Inst)
		}
		if in.Decode(l.source.Target, code) != nil {
			word := fmt.Sprintf("the word 0x%02x%02x%02x%02x", code[3], code[2], code[1], code[0])
			l.exit(ir.Exit{Kind: ir.Fail, Err: &Refusal{l.pc, word, "it is no " + l.arch.String() + " instruction"}})
			return
		}
		l.instruction(in)
		l.pc += uint64(in.Size)
	}
}

func (l *lifter) exit(e ir.Exit) { l.block.Exit, l.ended = e, true }

// next is the address of the following instruction.
func (l *lifter) next() uint64 { return l.pc + uint64(l.in.Size) }

func (l *lifter) instruction(in *isa.Inst) {
	before := l.Len()
	l.PC, l.touching = l.pc, 0
	l.lateness.scan(l.Values())
	defer func() {
		switch why := recover().(type) {
		case nil:
			l.block.Origins = append(l.block.Origins, l.pc)
			l.listing.add(l.pc, in, l.pending)
			l.commit()
			l.touched |= l.touching
			l.noteExceptions(in)
		case split:
			l.Undo(before)
			l.exit(ir.Exit{Kind: ir.Jump, Next: l.pc})
		case givesWay:
			l.Undo(before)
			l.exit(ir.Exit{Kind: ir.GiveWay, Next: l.pc})
		case refusal:
			l.exit(ir.Exit{Kind: ir.Fail, Err: &Refusal{l.pc, l.source.Target.Print(in), string(why)}})
		default:
			panic(why)
		}
	}()
	if l.listing != nil && in.Unit == isa.VectorALU {
		l.exec() // so that it has the block's active lanes, even if it ignores them
	}
	for half := in; half != nil; half = half.Pair {
		l.in, l.enabled, l.floatState = half, nil, floatState{operands: l.operands[:0]}
		meaning := meanings()[half.Single]
		if half.Product != nil {
			meaning = (*lifter).matrixProduct
		}
		switch {
		case half.Class == isa.Graphics:
			l.refuse("it is for graphics, and softwave runs compute kernels only")
		case meaning == nil:
			l.refuse("softwave does not implement it")
		}
		if meaning(l); l.source.Hardware && l.bound != "" && !l.modelled && !l.typical {
			l.source.Notify(fmt.Sprintf("the card's bits for %s are not known, so it is run as with --arithmetic fast", half.Single))
		}
	}
}
