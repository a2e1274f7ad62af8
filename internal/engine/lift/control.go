package lift

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// The services that lifted code asks of its host, through ir.Host.
const (
	Interrupt    = iota // the argument is M0
	ReadClock           // the constant-rate counter
	ReadCycles          // the shader clock
	GridBarrier         // whether the wave may pass a barrier that the argument more waves come to
	FirstArrival        // whether no other wave of the group has as many Arrivals as the argument
	ReadFact            // the argument is a Fact
	UseBarrier          // the argument is a BarrierRequest, and the result an Answer
)

func init() {
	family(branches)
	family(hardwareState)
}

func nothing(*lifter) {}

func (l *lifter) branchTarget() uint64 { return l.in.Destination(l.pc) }

func (l *lifter) branch(c value) {
	switch {
	case c.Op != ir.Const || l.typical: // a summary must hold for every wave, so it keeps both ways
		l.exit(ir.Exit{Kind: ir.Branch, Value: c, Taken: l.branchTarget(), Next: l.next()})
	case c.Imm != 0:
		l.jump(l.Long(l.branchTarget()))
	default:
		l.jump(l.Long(l.next()))
	}
}

// branchOnExec is a branch that is taken if any lane is active, or if none is. Its exit is always taken if none is.
func (l *lifter) branchOnExec(ifAny bool) {
	l.branch(l.Xor(l.anyLane(wave.Exec), l.Bool(!ifAny)))
	if e := &l.block.Exit; e.Kind == ir.Branch {
		if e.Skips = true; ifAny {
			e.Value, e.Taken, e.Next = l.Not(e.Value), e.Next, e.Taken
		}
	}
}

func (l *lifter) jump(to value) {
	if to.Op == ir.Const {
		l.exit(ir.Exit{Kind: ir.Jump, Next: to.Imm})
	} else {
		l.exit(ir.Exit{Kind: ir.Indirect, Value: to})
	}
}

// anyLane says whether a mask of the wave's size has a bit set.
func (l *lifter) anyLane(word uint32) value {
	if l.Lanes == 32 {
		return l.NonZero(l.scalar(word))
	}
	return l.NonZero(l.scalarPair(word))
}

func branches(t table) {
	t.def("s_branch", func(l *lifter) { l.jump(l.Long(l.branchTarget())) })
	t.def("s_cbranch_scc1", func(l *lifter) { l.branch(l.scalar(wave.SCC)) })
	t.def("s_cbranch_scc0", func(l *lifter) { l.branch(l.Not(l.scalar(wave.SCC))) })
	t.def("s_cbranch_vccnz", func(l *lifter) { l.branch(l.anyLane(wave.VCC)) })
	t.def("s_cbranch_vccz", func(l *lifter) { l.branch(l.Not(l.anyLane(wave.VCC))) })
	t.def("s_cbranch_execnz", func(l *lifter) { l.branchOnExec(true) })
	t.def("s_cbranch_execz", func(l *lifter) { l.branchOnExec(false) })
	// No debugger is attached.
	t.def("s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user", nothing)
	t.def("s_getpc_b64 s_get_pc_i64", func(l *lifter) { l.result(b64, l.Long(l.next())) })
	t.def("s_setpc_b64 s_set_pc_i64", func(l *lifter) { l.jump(l.src(0, b64)) })
	t.def("s_add_pc_i64", func(l *lifter) { l.jump(l.Add(l.Long(l.next()), l.src(0, i64))) })
	t.def("s_swappc_b64 s_swap_pc_i64", func(l *lifter) {
		l.result(b64, l.Long(l.next()))
		l.jump(l.src(0, b64))
	})
	t.def("s_call_b64 s_call_i64", func(l *lifter) {
		l.result(b64, l.Long(l.next()))
		l.jump(l.Long(l.branchTarget()))
	})
	t.def("s_endpgm s_endpgm_saved s_endpgm_ordered_ps_done", func(l *lifter) { l.exit(ir.Exit{Kind: ir.End}) })
	t.def("s_trap", func(l *lifter) {
		if id := uint8(l.in.Imm); id != DebugTrap || l.source.Debugged {
			l.exit(ir.Exit{Kind: ir.Fail, Err: &Trap{l.pc, id}})
		}
	})
	t.def("s_sleep s_sleep_var s_monitor_sleep", func(l *lifter) { l.exit(ir.Exit{Kind: ir.Yield, Next: l.next()}) })

	// Memory is coherent and every instruction completes at once, so hints
	// and most cache control have nothing to do.
	t.def(`s_nop v_nop v_pipeflush v_clrexcp s_wakeup s_wakeup_barrier s_setprio_inc_wg s_clause s_delay_alu s_version
		s_waitcnt_expcnt s_waitcnt_depctr s_wait_alu s_wait_event s_wait_expcnt s_wait_xcnt s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm
		s_icache_inv s_inst_prefetch s_set_inst_prefetch_distance s_prefetch_inst s_prefetch_inst_pc_rel
		s_prefetch_data s_prefetch_data_pc_rel s_buffer_prefetch_data s_atc_probe s_atc_probe_buffer
		s_dcache_discard s_dcache_discard_x2 flat_prefetch_b8 global_prefetch_b8 ds_nop`, nothing)
	// A wait for memory is how a kernel orders its accesses: a release is a wait, and then a plain store.
	t.def(`s_waitcnt s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_lgkmcnt s_wait_idle s_wait_loadcnt s_wait_storecnt
		s_wait_samplecnt s_wait_bvhcnt s_wait_dscnt s_wait_kmcnt s_wait_loadcnt_dscnt s_wait_storecnt_dscnt
		s_wait_asynccnt s_wait_tensorcnt`, func(l *lifter) {
		if l.source.HostReorders {
			l.Fence()
		}
	})
	// The waves of a group share a host thread, so only what reaches beyond the group is a fence.
	t.def(`s_dcache_inv s_dcache_inv_vol s_dcache_wb s_dcache_wb_vol s_gl1_inv buffer_wbinvl1 buffer_wbinvl1_vol
		buffer_wbl2 buffer_invl2 buffer_inv buffer_gl0_inv buffer_gl1_inv global_inv global_wb global_wbinv`, func(l *lifter) {
		if l.in.Fences() {
			l.Fence()
		}
	})
}

func (l *lifter) setMode(bits, offset, width uint32) {
	l.setScalar(wave.Mode, l.insert(l.Int(l.mode()), l.Int(bits), offset, width))
}

func (l *lifter) sendMessage() {
	const interrupt, releaseRegisters = 1, 3
	id := l.in.Imm & 0xff
	if l.arch.Generation() < 11 {
		id &= 0xf
	}
	switch {
	case id == interrupt:
		l.Host(Interrupt, l.scalar(wave.M0))
	case id == releaseRegisters && l.arch.Generation() >= 11, l.typical:
	default:
		l.refuse("softwave does not implement message %d", id)
	}
}

func (l *lifter) askMessage() value {
	const getDoorbell, getRealtime, getEngine = 128, 131, 135
	switch id := l.in.Src[0].Value & 0xff; {
	case id == getRealtime:
		return l.Host(ReadClock, l.Int(0))
	case id == getDoorbell && !l.typical:
		// Compilers ask this only to raise a trap by hand.
		l.exit(ir.Exit{Kind: ir.Fail, Err: &Trap{l.pc, 2}})
	case id == getEngine:
		return l.Extend(l.fact(Engine))
	case !l.typical:
		l.refuse("softwave does not implement message %d", id)
	}
	return l.Long(0)
}

func hardwareState(t table) {
	t.def("s_round_mode", func(l *lifter) { l.setMode(uint32(l.in.Imm), 0, 4) })
	t.def("s_denorm_mode", func(l *lifter) { l.setMode(uint32(l.in.Imm), 4, 4) })
	t.def("s_set_vgpr_msb", func(l *lifter) {
		banks := uint32(l.in.Imm) // the sources, then the destination
		l.setMode(banks&0x3f<<2|banks>>6&3, modeBanksShift, 8)
	})
	t.def("s_set_gpr_idx_on", func(l *lifter) {
		l.opaque = true
		l.setMode(1, 27, 1)
		l.setScalar(wave.M0, l.insert(l.insert(l.scalar(wave.M0), l.src(0, b32), 0, 8), l.Int(uint32(l.in.Src[1].Value)), 12, 4))
	})
	t.def("s_set_gpr_idx_off", func(l *lifter) { l.setMode(0, 27, 1) })
	t.def("s_set_gpr_idx_idx", func(l *lifter) { l.setScalar(wave.M0, l.insert(l.scalar(wave.M0), l.src(0, b32), 0, 8)) })
	t.def("s_set_gpr_idx_mode", func(l *lifter) { l.setScalar(wave.M0, l.insert(l.scalar(wave.M0), l.immediate(false), 12, 4)) })
	t.def("s_sendmsg", (*lifter).sendMessage)
	t.def("s_sendmsg_rtn_b32", func(l *lifter) { l.result(b32, l.Lo(l.askMessage())) })
	t.def("s_sendmsg_rtn_b64", func(l *lifter) { l.result(b64, l.askMessage()) })
	t.def("s_memrealtime", func(l *lifter) { l.result(b64, l.Host(ReadClock, l.Int(0))) })
	t.def("s_memtime s_get_shader_cycles_u64", func(l *lifter) { l.result(b64, l.cycles()) })
}
