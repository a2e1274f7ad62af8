// Package cfg builds the control-flow graph of machine code, and finds on its paths the loads
// that are used before their waits, and the hazards that lack wait states. It runs nothing.
//
// Nearly every branch is taken to go both ways, as the compiler takes it when it inserts waits.
// Each search starts at one instruction and follows all paths from it for as long as that instruction can matter.
package cfg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Code is the memory that a graph is built from.
type Code struct {
	*Decoder
	// Fetch gives the bytes from an address on: at least a whole instruction's, if they exist.
	Fetch func(pc uint64) []byte
	// Ends holds the addresses at which functions end. A path that runs into one is one that the compiler knew to be impossible.
	Ends map[uint64]bool
}

// Op is an instruction at its address.
type Op struct {
	*Instruction
	PC    uint64
	Block int
}

// Block is Ops[First:End], which is entered only at its start and left only at its end.
type Block struct {
	First, End int
	// Next and Before are its neighbours within a function. A call's Next is where the call returns to.
	Next, Before []int
	// Callees is the blocks that a call may enter. Callers is the calls that may enter this block, and Resumes the blocks that a return may go to.
	Callees, Callers, Resumes []int
	// Returns says that it ends its function, and Open that it may call, or return to, code that is not in the graph.
	Returns, Open bool
}

// Gap is a place from which the code could not be followed.
type Gap struct {
	PC  uint64
	Why string // it follows the name of a kernel, as in "has a jump whose target is not known"
}

// Graph is the code that can be reached from an entry, with the functions that it calls.
type Graph struct {
	Target isa.Target
	Ops    []Op // by address
	Blocks []Block
	Gaps   []Gap

	root    Root
	entries []int // blocks
	classes class // of all its instructions
	fuel    int   // the steps that searches may still take
}

// Limits that keep the time and the memory for any input in proportion to its size.
const (
	maxOps    = 1 << 21
	maxRounds = 64
	fuelPerOp = 2000
)

// Root says how a graph's code is entered.
type Root uint8

// The roots.
const (
	Kernel   Root = iota
	Function      // by a call that is not in the graph
)

// builder finds code in rounds. Each decodes what the known jumps and calls reach, and then works out where the indirect ones go.
type builder struct {
	*Graph
	Code
	starts  []uint64
	seen    addresses
	runs    [][2]int // the parts of Ops that have been decoded in one go, and so are in order
	work    []visit
	targets map[uint64][]uint64  // of each instruction that has any
	banks   map[uint64]isa.Banks // at each indirect jump or call
	broken  []Gap                // those that decoding has met
}

// addresses is a set of them, with a bit for each byte of the pages that have any.
type addresses struct {
	pages map[uint64]*page
	last  *page
}

type page struct {
	number uint64
	bits   [32]uint64
}

// add says whether an address is new.
func (a *addresses) add(pc uint64) bool {
	const size = 64 * uint64(len(page{}.bits))
	if number := pc / size; a.last == nil || a.last.number != number {
		if a.last = a.pages[number]; a.last == nil {
			a.last = &page{number: number}
			a.pages[number] = a.last
		}
	}
	word, bit := &a.last.bits[pc%size/64], uint64(1)<<(pc%64)
	isNew := *word&bit == 0
	*word |= bit
	return isNew
}

type visit struct {
	from, pc uint64
	banks    isa.Banks
}

// Build makes the graph of what some entries reach.
func (c Code) Build(root Root, entries ...uint64) *Graph {
	b := &builder{
		Graph: &Graph{Target: c.Target, root: root}, Code: c, starts: entries,
		seen: addresses{pages: map[uint64]*page{}}, targets: map[uint64][]uint64{}, banks: map[uint64]isa.Banks{},
	}
	for _, pc := range entries {
		b.work = append(b.work, visit{pc, pc, 0})
	}
	for round := 0; len(b.work) > 0 && !b.Exhausted(); round++ {
		known := len(b.Ops)
		if round == maxRounds {
			b.Gaps = append(b.Gaps, Gap{b.work[0].from, "has calls or jumps that are nested too deeply to follow"})
			break
		}
		for len(b.work) > 0 {
			v := b.work[len(b.work)-1]
			b.work = b.work[:len(b.work)-1]
			first := len(b.Ops)
			if b.decodeFrom(v); len(b.Ops) > first {
				b.runs = append(b.runs, [2]int{first, len(b.Ops)})
			}
		}
		b.fuel, b.Gaps = b.fuel+fuelPerOp*(len(b.Ops)-known), slices.Clone(b.broken)
		b.cutBlocks()
		b.resolve()
	}
	b.linkReturns()
	return b.Graph
}

// decodeFrom adds instructions up to one that is known, or that does not go on to the next.
func (b *builder) decodeFrom(v visit) {
	for from, pc, banks := v.from, v.pc, v.banks; ; {
		if !b.seen.add(pc) {
			return
		}
		code := b.Fetch(pc)
		if len(code) == 0 || pc%4 != 0 {
			b.broken = append(b.broken, Gap{from, "goes on at an address that holds no code"})
			return
		}
		if len(b.Ops) == maxOps {
			b.broken, b.work = append(b.broken, Gap{pc, fmt.Sprintf("has more than %d instructions", maxOps)}), nil
			return
		}
		in, err := b.decode(code, banks)
		if err != nil {
			b.broken = append(b.broken, Gap{pc, "has an instruction that cannot be read: " + err.Error()})
			return
		}
		if len(b.Ops) == cap(b.Ops) {
			b.Ops = slices.Grow(b.Ops, len(b.Ops)) // append would grow it by only a quarter
		}
		b.Ops, b.classes, banks = append(b.Ops, Op{Instruction: in, PC: pc}), b.classes|in.class, banks.After(&in.Inst)
		switch next := pc + uint64(in.Size); {
		case in.class&unmodelled != 0:
			b.broken = append(b.broken, Gap{pc, "has an instruction for graphics or ray tracing, whose waits are not known"})
		case in.Is(isa.Relative) && in.Branches() && b.Ends[in.Destination(pc)]:
		case in.Is(isa.Relative):
			b.jump(pc, in.Destination(pc), banks)
		case in.Flow == isa.FarJump && in.Src[0].Kind >= isa.InlineInt:
			b.jump(pc, next+uint64(int32(in.Src[0].Value)), banks)
		case in.Flow != isa.Continue:
			b.banks[pc] = banks
		}
		if from, pc = pc, pc+uint64(in.Size); !in.GoesOn() || b.Ends[pc] {
			return
		}
	}
}

// jump notes that an instruction may go to an address.
func (b *builder) jump(from, to uint64, banks isa.Banks) {
	if !slices.Contains(b.targets[from], to) {
		b.targets[from] = append(b.targets[from], to)
		b.work = append(b.work, visit{from, to, banks})
	}
}

// GoesOn reports whether the next instruction may follow.
func (in *Instruction) GoesOn() bool {
	const abort = 2 // the trap handler ends the wave
	switch in.Flow {
	case isa.Continue, isa.Branch, isa.Call, isa.Repeat:
		return true
	case isa.Trap:
		return in.Imm != abort
	}
	return false
}

// At finds the instruction at an address.
func (g *Graph) At(pc uint64) (index int, ok bool) {
	return slices.BinarySearchFunc(g.Ops, pc, func(op Op, pc uint64) int { return cmp.Compare(op.PC, pc) })
}

// Last is the instruction that ends a block.
func (g *Graph) Last(block int) *Op { return &g.Ops[g.Blocks[block].End-1] }

// sortOps sorts the runs first, after which nearly always all is in order.
func (b *builder) sortOps() {
	if byAddress := func(x, y [2]int) int { return cmp.Compare(b.Ops[x[0]].PC, b.Ops[y[0]].PC) }; !slices.IsSortedFunc(b.runs, byAddress) {
		slices.SortFunc(b.runs, byAddress)
		sorted := make([]Op, 0, len(b.Ops))
		for _, run := range b.runs {
			sorted = append(sorted, b.Ops[run[0]:run[1]]...)
		}
		b.Ops = sorted
	}
	slices.SortFunc(b.Ops, func(x, y Op) int { return cmp.Compare(x.PC, y.PC) })
	b.runs = b.runs[:0]
	for first, i := 0, 0; i < len(b.Ops); i++ {
		if i+1 == len(b.Ops) || b.Ops[i+1].PC != b.Ops[i].PC+uint64(b.Ops[i].Size) {
			b.runs, first = append(b.runs, [2]int{first, i + 1}), i+1
		}
	}
}

func (b *builder) cutBlocks() {
	b.sortOps()
	leads := make([]bool, len(b.Ops))
	lead := func(addresses ...uint64) {
		for _, pc := range addresses {
			if i, ok := b.At(pc); ok {
				leads[i] = true
			}
		}
	}
	lead(b.starts...)
	for _, to := range b.targets {
		lead(to...)
	}
	b.Blocks = b.Blocks[:0]
	for i := range b.Ops {
		op := &b.Ops[i]
		if i == 0 || leads[i] {
			b.Blocks = append(b.Blocks, Block{First: i})
		}
		op.Block = len(b.Blocks) - 1
		b.Blocks[op.Block].End = i + 1
		// Code that jumps into the middle of an instruction has two that overlap.
		if next := op.PC + uint64(op.Size); i+1 < len(b.Ops) && (op.Flow != isa.Continue || b.Ops[i+1].PC != next || b.Ends[next]) {
			leads[i+1] = true
			if b.Ops[i+1].PC < next {
				lead(next)
			}
		}
	}
	b.entries = b.blocksAt(b.starts...)
	for n := range b.Blocks {
		b.link(n)
	}
}

func (b *builder) blocksAt(addresses ...uint64) (blocks []int) {
	for _, pc := range addresses {
		if i, ok := b.At(pc); ok {
			blocks = append(blocks, b.Ops[i].Block)
		}
	}
	return blocks
}

func (b *builder) link(n int) {
	block, last := &b.Blocks[n], b.Last(n)
	if to := b.blocksAt(b.targets[last.PC]...); last.Flow == isa.Call {
		block.Callees = to
	} else {
		block.Next = to
	}
	if next := last.PC + uint64(last.Size); last.GoesOn() && !b.Ends[next] {
		block.Next = append(block.Next, b.blocksAt(next)...)
	}
	for _, to := range block.Next {
		b.Blocks[to].Before = append(b.Blocks[to].Before, n)
	}
	for _, to := range block.Callees {
		b.Blocks[to].Callers = append(b.Blocks[to].Callers, n)
	}
}

// linkReturns joins each function's returns to the places that it is called from.
func (b *builder) linkReturns() {
	reached := make([]int, len(b.Blocks)) // by the function that begins at this block, plus one
	for entry := range b.Blocks {
		open := b.root == Function && slices.Contains(b.entries, entry)
		if !open && b.Blocks[entry].Callers == nil {
			continue
		}
		for work := []int{entry}; len(work) > 0 && b.spend(b.Last(entry).PC); {
			n := work[len(work)-1]
			if work = work[:len(work)-1]; reached[n] == entry+1 {
				continue
			}
			block := &b.Blocks[n]
			if reached[n], work = entry+1, append(work, block.Next...); !block.Returns {
				continue
			}
			block.Open = block.Open || open
			for _, call := range b.Blocks[entry].Callers {
				if b.spend(b.Last(entry).PC) {
					block.Resumes = append(block.Resumes, b.Blocks[call].Next...)
				}
			}
		}
	}
}

// spend takes one step of a search that began at an address. It fails, and leaves a gap, once the graph has had its share.
func (g *Graph) spend(pc uint64) bool {
	if g.fuel--; g.fuel == -1 {
		g.Gaps = append(g.Gaps, Gap{pc, "has too many paths to follow"})
	}
	return g.fuel >= 0
}

// Exhausted reports whether a search has given up because the graph has too many paths.
func (g *Graph) Exhausted() bool { return g.fuel < 0 }
