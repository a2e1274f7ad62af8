package isa

import "strings"

// Facts is what holds for an opcode, whatever its operands and modifiers. Every Inst has the facts of its
// opcode, so no other package takes a mnemonic apart. What depends on an instruction's bits is a method of Inst.
//
// Each fact comes from a table of mnemonics, which stands beside its type.
type Facts struct {
	Unit Unit

	Flow    Flow
	Barrier Barrier

	Space  Space
	Access Access
	Update Update // what an atomic computes

	// Flops counts the float operations of each active lane, and Precision is their type.
	// A matrix instruction has its Product instead, whose factors are of that Precision.
	Flops     uint8
	Precision Precision
	Product   *Product

	// Single is the mnemonic that does the same work outside VOPD: v_add_f32 for both v_dual_add_f32 and v_add_f32.
	Single string

	traits  Trait
	cache   cacheControl
	counter Counter
	waits   waitForm
}

// Unit is the part of a compute unit that carries an instruction out.
type Unit uint8

// The units.
const (
	ScalarALU Unit = iota
	Sequencer      // waits, barriers, hints, and the other instructions of SOPP
	VectorALU
	ScalarMemory
	DataShare
	VectorMemory
	GraphicsUnit // exports and interpolation
)

var units = [...]Unit{
	SOP1: ScalarALU, SOP2: ScalarALU, SOPC: ScalarALU, SOPK: ScalarALU, SOPP: Sequencer, SMEM: ScalarMemory,
	VOP1: VectorALU, VOP2: VectorALU, VOPC: VectorALU, VOP3: VectorALU, VOP3P: VectorALU, VOPD: VectorALU,
	DS: DataShare, FLAT: VectorMemory, GLOBAL: VectorMemory, SCRATCH: VectorMemory,
	MUBUF: VectorMemory, MTBUF: VectorMemory, MIMG: VectorMemory,
	EXP: GraphicsUnit, VINTERP: GraphicsUnit, LDSDIR: GraphicsUnit,
}

// sequenced is the instructions of the Sequencer that need more room for operands than SOPP has.
const sequenced patterns = "s_wait* s_barrier*"

// Trait is a fact that is either true or false of an opcode.
type Trait uint64

// The traits.
const (
	Relative       Trait = 1 << iota // Imm is the distance to a label: see Inst.Destination
	TestsExec                        // it branches on whether any lane is active
	UsesPC                           // the program counter is one of its operands
	AsksMessage                      // it sends a message, and receives the answer in a register
	Float                            // it is an ALU instruction with an operand of 16, 32 or 64 bits that is a float
	ConvertsDouble                   // it converts between f32 and f64
	MayUseHalves                     // an operand may be only half of a register
	D16                              // it moves memory to or from halves of registers
	D16High                          // those are the high halves
	StoresPart                       // it stores less than a dword for each lane
	FromLDS                          // it stores data that comes from LDS
	Transcendental                   // it runs in the vector ALU's slower pipeline for roots, powers and angles
	Dot                              // it is a dot product within each lane
	Permutes                         // it is one of v_permlane that moves values between lanes
	PicksLane                        // it reads or writes the register of a single lane
	TakesCarry                       // its third source is a carry
	PacksFP8                         // it converts to 8-bit floats, in the part of a register that op_sel picks
	PacksFP4                         // likewise to 4-bit floats
	SetsHardware                     // it writes the hardware register that Imm names
	TracesRays                       // it has a wait counter of its own from gfx12 on
	Accumulates                      // it is arithmetic that gives another result when it is applied again
	Compares                         // it is a scalar comparison, whose only result is SCC
	Sleeps                           // it stops the wave for 64 cycles for each unit of Imm
	Doubles                          // it is vector arithmetic on f64, or a conversion from or to that
	Multiplies                       // it multiplies integers of 32 bits
	MovesTensor                      // it copies a whole tile between memory and LDS, as a descriptor in SGPRs says
	AsksBarrier                      // its result depends on which other waves have come to a barrier
	ReadsSCC                         // though no operand says so
	WritesSCC
	IndexesRegisters // it adds M0 to the numbers of registers, or has later instructions do so
	KeepsPart        // its result may leave some lanes or bits of Dst as they were, whatever EXEC and its modifiers are
	arrivesInLDS     // it counts down a barrier that is a word of LDS
	readsBarrier
	readsClock
	readsHardware
	keepsHalf  // on gfx9, though it has only two sources
	clearsHalf // on gfx9, though it has three sources
	readsDst   // it reads Dst too
	keepsDst   // it only reads Dst
	swaps      // it writes its first source too
	writesExec // though no operand says so
	readsVCC   // likewise
	readsM0    // likewise
	packsPairs // op_sel picks whole registers of its 64-bit sources
)

// Every row that matches applies.
var traits = rules[Trait]{
	{Relative, relative},
	{TestsExec, "s_cbranch_exec*"},
	{UsesPC, "s_*pc_*"},
	{AsksMessage, "s_sendmsg_rtn_*"},
	{Float, "[sv]_*f16* [sv]_*f32* [sv]_*f64*"},
	{ConvertsDouble, "v_cvt_f64_f32 v_cvt_f32_f64"},
	{MayUseHalves, "*16* *_store*_b8 ds_write_b8"},
	{D16, "*_d16*"},
	{D16High, "*_d16_hi*"},
	{StoresPart, "*_store_byte* *_store_short* *_store*_b8* *_store*_b16* ds_write_b8* ds_write_b16* *_to_lds_b8"},
	{FromLDS, "*_store_lds_* *_from_lds*"},
	{Transcendental, "v_exp_* v_log_* v_rcp_* v_rsq_* v_sqrt_* v_sin_* v_cos_* v_tanh_* v_s_*"},
	{Dot, "v_dot* v_dual_dot*"},
	{Permutes, "v_permlane[^_]* v_permlane_[^i]*"},
	{PicksLane, "v_readlane_b32 v_readfirstlane_b32 v_writelane_b32"},
	{TakesCarry, "v_addc_* v_subb* v_*_co_ci_*"},
	{PacksFP8, "v_cvt_sr_[bf][fp]8_* v_cvt_scalef32_sr_[bf][fp]8_* v_cvt_scalef32_pk_[bf][fp]8_*"},
	{PacksFP4, "v_cvt_scalef32_pk_fp4_* v_cvt_scalef32_sr_pk_fp4_*"},
	{SetsHardware, "s_setreg_*"},
	{TracesRays, "image_bvh*"},
	{Accumulates, "[sv]_*add* [sv]_*sub* [sv]_*mul* [sv]_*mad* [sv]_*mac* [sv]_*fma* [sv]_xor*"},
	{Compares, "s_cmp* s_bitcmp*"},
	{Sleeps, "s_sleep"},
	{Doubles, "v_*_f64*"},
	{Multiplies, "v_mul_lo_[iu]32 v_mul_hi_[iu]32 v_mad_*[iu]64_[iu]32"},
	{MovesTensor, "tensor_load_* tensor_store_*"},
	{AsksBarrier, "s_barrier_signal_isfirst s_barrier_leave s_get_barrier_state"},
	{ReadsSCC, "s_cbranch_scc* s_cselect_* s_cmov* s_addc_u32 s_subb_u32 s_*_co_ci_u32"},
	{WritesSCC, `s_cmp* s_bitcmp* s_add_?32 s_sub_?32 s_addc_u32 s_subb_u32 s_add_co_* s_sub_co_* s_addk_* s_m[ia][nx]_[iu]32 s_abs_* s_absdiff_*
		s_and* s_or* s_xor_* s_nand_* s_nor_* s_xnor_* s_not_* s_wqm_* s_lshl* s_lshr_* s_ashr_* s_bfe_* s_bcnt* s_quadmask_*`},
	{IndexesRegisters, "?_movrel* v_swaprel_* s_set_gpr_idx_*"},
	{KeepsPart, "s_cmov* v_writelane_* v_permlane* v_cvt_*8_* v_cvt_scalef32_* v_cvt_sr_* v_fma_mix[lh]* v_mad_mix[lh]* v_ashr_pk_* image_* *_block"},
	{arrivesInLDS, "ds_atomic_*barrier_arrive_*"},
	{readsBarrier, "s_get_barrier_state"},
	{readsClock, "s_memtime s_memrealtime s_get_shader_cycles_*"},
	{readsHardware, "s_getreg_b32"},
	{keepsHalf, "v_mac_f16 v_add_i16 v_sub_i16"},
	{clearsHalf, "v_*_legacy_*"},
	{readsDst, "v_mac_* *_fmac_* v_dot?c_* *_dot2acc_* v_smfmac_* v_swmmac_* v_cvt_pkaccum_* s_addk_* s_mulk_* s_bitset* s_subvector_loop_*"},
	{keepsDst, "s_cmpk_* s_setreg_b32 s_waitcnt_* s_cbranch_i_fork"},
	{readsDst | swaps, "v_swap* v_permlane*_swap_*"},
	{writesExec, "s_*_saveexec_* s_*_wrexec_* v_cmpx_* s_subvector_loop_*"},
	{readsVCC, "v_div_fmas_* s_cbranch_vcc*"},
	{readsM0, "?_movrel* v_swaprel_* s_sendmsg s_sendmsghalt s_ttracedata ds_*_addtid_* ds_gws_* ds_append ds_consume *_store_lds_*"},
	{packsPairs, "v_pk_*_f32 v_pk_mov_b32"},
}

// Is reports whether the opcode has a trait.
func (f *Facts) Is(t Trait) bool { return f.traits&t != 0 }

// facts works the form's facts out when it is first decoded. A program uses few of a target's thousands of
// forms, so to do that for all as the table loads would only delay its start.
func (f *form) facts() *Facts {
	f.once.Do(func() { f.known = f.findFacts() })
	return f.known
}

func (f *form) findFacts() *Facts {
	x := &Facts{Unit: units[f.format], Single: strings.Replace(f.name, "v_dual_", "v_", 1)}
	for _, row := range traits {
		if row.names.match(f.name) {
			x.traits |= row.value
		}
	}
	switch x.Unit {
	case ScalarALU, Sequencer:
		x.Flow, x.Barrier, x.waits = flows.of(f.name), barriers.of(f.name), waitForms.of(f.name)
		if sequenced.match(f.name) {
			x.Unit = Sequencer
		}
	case VectorALU:
		x.findArithmetic(f)
	case ScalarMemory, DataShare, VectorMemory:
		x.findAccess(f)
	case GraphicsUnit:
	}
	x.counter = x.findCounter(f.name)
	return x
}

// ReadsClock reports whether the instruction is one that reads a clock, or an s_getreg of the shader clock.
// A message may ask for the time too: see AsksMessage.
func (in *Inst) ReadsClock() bool {
	const cyclesLow, cyclesHigh = 29, 30
	register := in.HardwareRegister()
	return in.Is(readsClock) || in.Is(readsHardware) && in.arch.Generation() >= 10 && (register == cyclesLow || register == cyclesHigh)
}

// KeepsHighHalf reports whether a 16-bit result leaves the rest of its vector register alone.
func (in *Inst) KeepsHighHalf() bool {
	switch {
	case in.Dst.Kind != VGPR && in.Dst.Kind != AGPR, in.SDWA:
		return false
	case in.arch.Generation() > 9, in.Is(keepsHalf):
		return true
	}
	return in.Src[2].Kind != None && !in.Is(clearsHalf)
}

// TakesLiteral64 reports whether an address that is given to a mnemonic is a literal of 64 bits.
func (a Arch) TakesLiteral64(mnemonic string) bool {
	return a.Has(Literals64) && strings.HasSuffix(mnemonic, "64")
}
