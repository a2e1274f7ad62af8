package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file holds the hardware registers of s_getreg and s_setreg.

func init() { family(hardwareRegisters) }

// Fact is something about a wave's launch that lifted code asks its host, with the service ReadFact.
type Fact uint32

// The facts. Those that are whole registers are in the target's layout.
const (
	SeatGCN  Fact = iota // HW_ID
	SeatRDNA             // HW_ID1
	Die
	Engine      // the answer to the message GET_SE_AID_ID
	HasSiblings // 1 if the group has other waves
	HasScratch
	LDSAllocation // LDS_ALLOC
	GPRAllocation // GPR_ALLOC
)

func (l *lifter) fact(f Fact) value { return l.Lo(l.Host(ReadFact, l.Int(uint32(f)))) }

// The fields of wave.Settings.
const (
	priorityBits  = 2
	scheduleShift = 8 // SCHED_MODE
	scheduleBits  = 8
)

// wave.Exceptions holds the sticky flags of arithmetic exceptions. softwave does not compute them: a float
// instruction marks them all unknown, a write makes its bits known again, and reading an unknown one is refused.
const (
	exceptionBits = 7
	unknownShift  = 16
	allUnknown    = (1<<exceptionBits - 1) << unknownShift
)

// noteExceptions is called after each instruction. Tools are not shown the write, which is no operand's.
func (l *lifter) noteExceptions(in *isa.Inst) {
	if v := l.scalars[wave.Exceptions]; v != nil && v.IsConst(allUnknown) {
		return
	}
	if in.Is(isa.Float) || in.Pair != nil && in.Pair.Is(isa.Float) {
		l.scalars[wave.Exceptions], l.changed[wave.Exceptions] = l.Int(allUnknown), true
	}
}

// hardwareField is the bits of a register that an instruction names.
type hardwareField struct{ offset, width uint32 }

func (f hardwareField) mask() uint32 { return (1<<f.width - 1) << f.offset }

// hardwareRegister is one of them, on the instruction sets from first to last. One that softwave refuses to
// read or write has no function for that. Both functions deal in the whole register.
type hardwareRegister struct {
	number      uint32
	first, last isa.Arch
	read        func(l *lifter, f hardwareField) value
	write       func(l *lifter, f hardwareField, v value)
}

func zeroRegister(l *lifter, _ hardwareField) value { return l.Int(0) }

func factRegister(f Fact) func(*lifter, hardwareField) value {
	return func(l *lifter, _ hardwareField) value { return l.fact(f) }
}

// wordRegister is a register that a word of the scalar file holds.
func wordRegister(number uint32, first, last isa.Arch, word uint32) hardwareRegister {
	return hardwareRegister{number, first, last,
		func(l *lifter, _ hardwareField) value { return l.scalar(word) },
		func(l *lifter, f hardwareField, v value) {
			l.setScalar(word, l.insert(l.scalar(word), v, f.offset, f.width))
		}}
}

func readOnly(r hardwareRegister) hardwareRegister {
	r.write = nil
	return r
}

// registerTable lists the registers. Those left out are the addresses of the trap handler, which softwave
// does not run, and the snapshots of PC sampling.
func registerTable() []hardwareRegister {
	const oldest, newest = isa.GFX900, isa.GFX1250
	return []hardwareRegister{
		{1, oldest, newest, func(l *lifter, _ hardwareField) value { return l.scalar(wave.Mode) }, (*lifter).writeMode},
		{2, oldest, newest, (*lifter).readStatus, nil},
		{3, oldest, isa.GFX1150, (*lifter).readExceptions, (*lifter).writeExceptions}, // TRAPSTS
		// gfx12 has no TRAPSTS, but LLVM saves and restores it there too.
		{3, isa.GFX1200, newest, zeroRegister, func(*lifter, hardwareField, value) {}},
		{4, oldest, isa.GFX1010, factRegister(SeatGCN), nil},
		// These have no HW_ID, but the __smid of older HIP headers reads it.
		{4, isa.GFX1030, isa.GFX1150, zeroRegister, nil},
		{4, isa.GFX1200, newest, (*lifter).readState, nil}, // STATE_PRIV
		{5, oldest, newest, factRegister(GPRAllocation), nil},
		{6, oldest, newest, factRegister(LDSAllocation), nil},
		{7, oldest, newest, zeroRegister, nil}, // IB_STS: no access is ever pending
		{15, oldest, isa.GFX1150, func(l *lifter, _ hardwareField) value { return l.Int(SharedAperture>>48<<16 | PrivateAperture>>48) }, nil},
		{17, isa.GFX1200, newest, zeroRegister, nil}, // EXCP_FLAG_PRIV: each of these would have ended the wave
		{18, isa.GFX1200, newest, (*lifter).readExceptions, (*lifter).writeExceptions},
		{19, isa.GFX1200, newest, zeroRegister, nil}, // TRAP_CTRL: no exception is enabled
		{20, isa.GFX942, isa.GFX950, factRegister(Die), nil},
		wordRegister(20, isa.GFX1010, isa.GFX1030, wave.FlatScratch),
		wordRegister(21, isa.GFX1010, isa.GFX1030, wave.FlatScratch+1),
		readOnly(wordRegister(20, isa.GFX1100, newest, wave.FlatScratch)),
		readOnly(wordRegister(21, isa.GFX1100, newest, wave.FlatScratch+1)),
		wordRegister(22, isa.GFX1010, isa.GFX1010, wave.XnackMask),
		{23, isa.GFX1010, newest, factRegister(SeatRDNA), nil},
		{24, isa.GFX1010, newest, func(l *lifter, _ hardwareField) value { return l.Int(1 << 8) }, nil}, // HW_ID2: a compute queue
		{25, isa.GFX1010, isa.GFX1030, zeroRegister, nil},                                               // POPS_PACKER
		{26, isa.GFX1010, newest, (*lifter).readSchedule, (*lifter).writeSchedule},
		{28, isa.GFX1010, isa.GFX1150, func(l *lifter, _ hardwareField) value { return l.Int(l.wave64() << 11) }, nil}, // IB_STS2
		{28, isa.GFX1200, isa.GFX1200, zeroRegister, nil},
		{28, newest, newest, (*lifter).readCluster, nil},
		{29, isa.GFX1030, isa.GFX1150, func(l *lifter, _ hardwareField) value { return l.field(l.Lo(l.cycles()), 0, 20, false) }, nil},
		{29, isa.GFX1200, newest, func(l *lifter, _ hardwareField) value { return l.Lo(l.cycles()) }, nil},
		{30, isa.GFX1200, newest, func(l *lifter, _ hardwareField) value { return l.Hi(l.cycles()) }, nil},
		{31, isa.GFX1200, newest, zeroRegister, nil}, // DVGPR_ALLOC: no register is allocated as the wave runs
		{32, isa.GFX1200, newest, zeroRegister, nil},
		{33, newest, newest, zeroRegister, nil}, // XNACK_STATE_PRIV and XNACK_MASK: no access is ever replayed
		{34, newest, newest, zeroRegister, nil},
	}
}

// readCluster gives IB_STS2, which says whether the group is in a cluster, and its number there.
func (l *lifter) readCluster(hardwareField) value {
	const info, bits, idShift, numberShift = wave.TTMP + amdhsa.ClusterTemporary, amdhsa.ClusterFieldBits, 6, 21
	if l.assume(info, (1<<bits-1)<<amdhsa.ClusterLastGroupShift) == 0 {
		return l.Int(0)
	}
	number := l.Int(0)
	for axis := uint32(3); axis > 0; axis-- {
		of := func(shift uint32) value { return l.field(l.scalar(info), shift+bits*(axis-1), bits, false) }
		number = l.Add(l.Mul(number, l.Add(of(amdhsa.ClusterLastShift), l.Int(1))), of(amdhsa.ClusterPlaceShift))
	}
	return l.Or(l.Int(1<<idShift), l.Shl(number, l.Int(numberShift)))
}

func (l *lifter) wave64() uint32 { return uint32(l.Lanes / 64) }

func (l *lifter) cycles() value { return l.Host(ReadCycles, l.Int(0)) }

// statusBits gathers a register from its parts. Those outside the field are left out, since some cost a call.
func (l *lifter) statusBits(f hardwareField, parts map[uint32]func() value) value {
	v := l.Int(0)
	for shift := range uint32(32) {
		// Only a priority has two bits.
		if part := parts[shift]; part != nil && f.mask()>>shift&3 != 0 {
			v = l.Or(v, l.Shl(part(), l.Int(shift)))
		}
	}
	return v
}

func (l *lifter) sccBit() value     { return l.And(l.scalar(wave.SCC), l.Int(1)) }
func (l *lifter) priority() value   { return l.field(l.scalar(wave.Settings), 0, priorityBits, false) }
func (l *lifter) hasScratch() value { return l.fact(HasScratch) }

func (l *lifter) readStatus(f hardwareField) value {
	one := func() value { return l.Int(1) }
	empty := func(word uint32) func() value {
		return func() value { return l.And(l.Not(l.anyLane(word)), l.Int(1)) }
	}
	// The trap handler is present, and the wave valid.
	parts := map[uint32]func() value{6: one, 9: empty(wave.Exec), 10: empty(wave.VCC), 11: func() value { return l.fact(HasSiblings) }, 16: one}
	switch l.arch {
	case isa.GFX1200, isa.GFX1250:
		parts[29] = func() value { return l.Int(l.wave64()) }
		return l.statusBits(f, parts)
	case isa.GFX942, isa.GFX950:
		parts[28] = l.hasScratch
	case isa.GFX1100, isa.GFX1150:
		parts[29] = l.hasScratch
	}
	parts[0], parts[3] = l.sccBit, l.priority
	return l.statusBits(f, parts)
}

// readState gives the parts of STATUS that gfx12 has moved.
func (l *lifter) readState(f hardwareField) value {
	return l.statusBits(f, map[uint32]func() value{9: l.sccBit, 12: l.priority, 18: l.hasScratch})
}

func (l *lifter) readExceptions(f hardwareField) value {
	if l.assume(wave.Exceptions, f.mask()<<unknownShift&allUnknown) != 0 {
		l.refuse("it reads the flags of arithmetic exceptions after a float instruction, and softwave does not compute them")
	}
	return l.field(l.scalar(wave.Exceptions), 0, exceptionBits, false)
}

func (l *lifter) writeExceptions(f hardwareField, v value) {
	mask := f.mask() & (1<<exceptionBits - 1)
	l.setScalar(wave.Exceptions, l.Or(l.AndNot(l.scalar(wave.Exceptions), l.Int(mask|mask<<unknownShift)), l.And(l.Shl(v, l.Int(f.offset)), l.Int(mask))))
}

func (l *lifter) readSchedule(hardwareField) value {
	return l.field(l.scalar(wave.Settings), scheduleShift, scheduleBits, false)
}

func (l *lifter) writeSchedule(f hardwareField, v value) {
	l.setScalar(wave.Settings, l.insert(l.scalar(wave.Settings), l.insert(l.readSchedule(f), v, f.offset, f.width), scheduleShift, scheduleBits))
}

func (l *lifter) writeMode(f hardwareField, v value) {
	l.opaque = l.opaque || f.offset+f.width > 27
	next := l.insert(l.Int(l.mode()), v, f.offset, f.width)
	if l.arch.Has(isa.RegisterBanks) && l.in.Src[0].Kind == isa.Literal {
		// s_setreg_imm32_b32 takes the register banks from its constant, whatever the field.
		next = l.insert(next, l.Shr(v, l.Int(modeBanksShift)), modeBanksShift, 8)
	}
	l.setScalar(wave.Mode, next)
}

// mode is the MODE register, which a block assumes. It refuses the bits that softwave cannot honour.
func (l *lifter) mode() uint32 {
	const singleStep, exceptionsEnabled, skipsVectors = 1 << 11, 0x1ff << 12, 1 << 28
	mode := l.assume(wave.Mode, ^uint32(0))
	switch {
	case l.arch.Generation() < 12 && mode&(singleStep|exceptionsEnabled) != 0:
		l.refuse("MODE is %#x, which enables exceptions, and softwave raises none", mode)
	case l.arch.Generation() == 9 && mode&skipsVectors != 0:
		l.refuse("MODE sets VSKIP, which softwave does not implement")
	}
	return mode
}

func hardwareRegisters(t table) {
	all := registerTable()
	// named finds the register and the field that the instruction names. The register is empty if there is none.
	named := func(l *lifter) (found hardwareRegister, f hardwareField) {
		imm := uint32(l.in.Imm) & 0xffff
		f.offset = imm >> 6 & 31
		f.width = min(imm>>11+1, 32-f.offset)
		for _, r := range all {
			if r.number == imm&63 && r.first <= l.arch && l.arch <= r.last {
				found = r
			}
		}
		return found, f
	}
	t.def("s_getreg_b32", func(l *lifter) {
		v := l.Int(0)
		if r, f := named(l); r.read != nil {
			v = l.field(r.read(l, f), f.offset, f.width, false)
		} else if !l.typical {
			l.refuse("softwave does not implement hardware register %d", l.in.Imm&63)
		}
		l.result(b32, v)
	})
	set := func(l *lifter, v value) {
		if r, f := named(l); r.write != nil {
			r.write(l, f, v)
		} else if !l.typical {
			l.refuse("softwave does not implement writes to hardware register %d", l.in.Imm&63)
		}
	}
	t.def("s_setreg_b32", func(l *lifter) { set(l, l.accumulator(b32)) })
	t.def("s_setreg_imm32_b32", func(l *lifter) { set(l, l.src(0, b32)) })
	t.def("s_setprio", func(l *lifter) {
		l.setScalar(wave.Settings, l.insert(l.scalar(wave.Settings), l.immediate(false), 0, priorityBits))
	})
}
