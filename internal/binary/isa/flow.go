package isa

// Flow says where a wave goes after an instruction.
type Flow uint8

// The kinds of control flow.
const (
	Continue     Flow = iota // to the next instruction
	Jump                     // to a label
	Branch                   // to the next instruction or elsewhere, by a condition
	FarJump                  // by a distance in an operand
	IndirectJump             // to an address in registers; this is how a function returns
	Call                     // to a label or an address, keeping that of the next instruction
	Repeat                   // round a loop that runs each half of a wave in turn
	Trap                     // to the trap handler
	Resume                   // back from the trap handler
	End                      // nowhere
)

var flows = rules[Flow]{
	{Jump, "s_branch"},
	{Branch, "s_cbranch_*"},
	{FarJump, "s_add_pc_i64"},
	{IndirectJump, "s_setpc_b64 s_set_pc_i64"},
	{Call, "s_call_* s_swappc_b64 s_swap_pc_i64"},
	{Repeat, "s_subvector_loop_*"},
	{Trap, "s_trap"},
	{Resume, "s_rfe_*"},
	{End, "s_endpgm*"},
}

// relative is the instructions that take a label. Of the branches, s_cbranch_g_fork and s_cbranch_join take registers.
const relative patterns = "s_branch s_cbranch_[^gj]* s_call_* s_subvector_loop_*"

// TakesLabel reports whether the last operand of a mnemonic is a label: whether it has the trait Relative.
func TakesLabel(mnemonic string) bool { return relative.match(mnemonic) }

// Branches reports whether the opcode is s_branch or one of s_cbranch.
func (f *Facts) Branches() bool { return f.Flow == Jump || f.Flow == Branch }

// Destination is the address of the label of a Relative instruction that stands at pc.
func (in *Inst) Destination(pc uint64) uint64 { return pc + uint64(in.Size) + 4*uint64(int16(in.Imm)) }

// Barrier is the part that an instruction has in a barrier between waves.
type Barrier uint8

// The parts. Before gfx12, one instruction both signals and waits.
const (
	NoBarrier Barrier = iota
	SignalAndWait
	SignalOnly
	WaitOnly
	Membership // it changes which waves a named barrier has
)

var barriers = rules[Barrier]{
	{SignalAndWait, "s_barrier"},
	{SignalOnly, "s_barrier_signal*"},
	{WaitOnly, "s_barrier_wait"},
	{Membership, "s_barrier_*"},
}

// Signals reports whether the wave tells the others that it has come to the barrier.
func (b Barrier) Signals() bool { return b == SignalAndWait || b == SignalOnly }

// Waits reports whether the wave waits for the others to come.
func (b Barrier) Waits() bool { return b == SignalAndWait || b == WaitOnly }

// The barriers that an instruction may name, besides the named ones from 1 on.
const (
	ClusterBarrier = -3
	GroupBarrier   = -1
	NullBarrier    = 0 // nothing waits for it
)

// UsesOtherBarrier reports whether the instruction may work on a barrier that is not the group's: a named one, the cluster's, or one in LDS.
func (in *Inst) UsesOtherBarrier() bool {
	switch {
	case !in.arch.Has(NamedBarriers):
		return false
	case in.Barrier == SignalOnly:
		return in.Src[0].Kind == M0 || int16(in.Src[0].Value) != GroupBarrier
	case in.Barrier == WaitOnly:
		return int16(in.Imm) != GroupBarrier
	}
	return in.Barrier == Membership || in.Is(arrivesInLDS|readsBarrier)
}

// MayReleaseOthers reports whether the instruction may end a wait at such a barrier, or decide which wave does. A group that ends leaves its cluster's.
func (in *Inst) MayReleaseOthers() bool {
	return in.arch.Has(NamedBarriers) && (in.Barrier != NoBarrier || in.Flow == End)
}
