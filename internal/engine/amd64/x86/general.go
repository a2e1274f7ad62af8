package x86

// Op is an instruction on general registers, with a register field and an
// operand. Unless its name says otherwise the register is the destination.
type Op struct {
	prefix, escape, code byte
	byteRegister         bool
}

// The instructions.
var (
	Add     = Op{code: 0x03}
	Or      = Op{code: 0x0b}
	And     = Op{code: 0x23}
	Sub     = Op{code: 0x2b}
	Xor     = Op{code: 0x33}
	Cmp     = Op{code: 0x3b}
	AddTo   = Op{code: 0x01}
	Test    = Op{code: 0x85}
	Mov     = Op{code: 0x8b}
	Store   = Op{code: 0x89}
	Store16 = Op{prefix: 0x66, code: 0x89}
	Store8  = Op{code: 0x88, byteRegister: true}
	Lea     = Op{code: 0x8d}
	Movsxd  = Op{code: 0x63}
	Movzx8  = Op{escape: 0x0f, code: 0xb6, byteRegister: true}
	Movzx16 = Op{escape: 0x0f, code: 0xb7}
	Imul    = Op{escape: 0x0f, code: 0xaf}
	Xadd    = Op{escape: 0x0f, code: 0xc1}
	Cmpxchg = Op{escape: 0x0f, code: 0xb1}
	Popcnt  = Op{prefix: 0xf3, escape: 0x0f, code: 0xb8}
	Tzcnt   = Op{prefix: 0xf3, escape: 0x0f, code: 0xbc}
	Lzcnt   = Op{prefix: 0xf3, escape: 0x0f, code: 0xbd}
)

// Size is the width of an operation on general registers.
type Size bool

// The sizes.
const (
	Dword Size = false
	Qword Size = true
)

// Cond is a condition on the flags.
type Cond uint8

// The conditions.
const (
	Below Cond = iota + 2
	AboveEqual
	Equal
	NotEqual
	BelowEqual
	Above
	Sign
	NotSign
	_
	_
	Less
	GreaterEqual
	LessEqual
	Greater
)

// Not is the opposite condition.
func (c Cond) Not() Cond { return c ^ 1 }

// Cmov is a move that happens if c holds.
func Cmov(c Cond) Op { return Op{escape: 0x0f, code: 0x40 | byte(c)} }

func (a *Asm) general(op Op, size Size, reg Reg, rm Operand, toCome int) {
	if op.prefix != 0 {
		a.Bytes(op.prefix)
	}
	rex := extensions(reg, rm)
	if size == Qword {
		rex |= 8
	}
	if rex != 0 || op.byteRegister {
		a.Bytes(0x40 | rex)
	}
	if op.escape != 0 {
		a.Bytes(op.escape)
	}
	a.Bytes(op.code)
	a.modRM(reg, rm, toCome)
}

// Op emits an instruction.
func (a *Asm) Op(op Op, size Size, reg Reg, rm Operand) { a.general(op, size, reg, rm, 0) }

// Imm emits Add, Or, And, Sub, Xor, Cmp, Test or Mov with a constant, which is sign-extended.
func (a *Asm) Imm(op Op, size Size, rm Operand, imm int32) {
	switch {
	case op == Mov:
		a.general(Op{code: 0xc7}, size, 0, rm, 4)
	case op == Test:
		a.general(Op{code: 0xf7}, size, 0, rm, 4)
	case fits8(imm):
		a.general(Op{code: 0x83}, size, Reg(op.code>>3), rm, 1)
		a.Bytes(byte(imm))
		return
	default:
		a.general(Op{code: 0x81}, size, Reg(op.code>>3), rm, 4)
	}
	a.Word(uint32(imm))
}

// Const loads a register, and leaves the flags alone.
func (a *Asm) Const(r Reg, c uint64) {
	switch {
	case c>>32 == 0:
		if r >= R8 {
			a.Bytes(0x41)
		}
		a.Bytes(0xb8 | byte(r&7))
		a.Word(uint32(c))
	case c == uint64(int32(c)):
		a.Imm(Mov, Qword, Direct(r), int32(c))
	default:
		a.Bytes(0x48|byte(r>>3), 0xb8|byte(r&7))
		a.Word(uint32(c))
		a.Word(uint32(c >> 32))
	}
}

// Shift is a direction of shifting.
type Shift uint8

// The shifts.
const (
	Shl Shift = 4
	Shr Shift = 5
	Sar Shift = 7
)

// ShiftImm shifts a register by a constant.
func (a *Asm) ShiftImm(s Shift, size Size, r Reg, n uint8) {
	a.general(Op{code: 0xc1}, size, Reg(s), Direct(r), 1)
	a.Bytes(n)
}

// The VEX instructions on general registers. A shift takes its count from the second
// register, and Andn clears that register's bits. Blsr has its destination there.
var (
	Shlx = Vex{prefix: p66, space: x0F38, code: 0xf7, short: true}
	Shrx = Vex{prefix: pF2, space: x0F38, code: 0xf7, short: true}
	Sarx = Vex{prefix: pF3, space: x0F38, code: 0xf7, short: true}
	Rorx = Vex{prefix: pF2, space: x0F3A, code: 0xf0, short: true}
	Andn = Vex{space: x0F38, code: 0xf2, short: true}
	Blsr = Vex{space: x0F38, code: 0xf3, short: true, Field: 1}
)

// Prefetch asks for a line of memory, which need not exist.
func (a *Asm) Prefetch(at Operand) { a.Op(Op{escape: 0x0f, code: 0x18}, Dword, 1, at) }

// Lock makes the next instruction atomic.
func (a *Asm) Lock() { a.Bytes(0xf0) }

// Ret returns.
func (a *Asm) Ret() { a.Bytes(0xc3) }

// Call calls a label.
func (a *Asm) Call(l Label) {
	a.Bytes(0xe8)
	a.relative(l, 0, 0)
}

// Jump jumps to a label.
func (a *Asm) Jump(l Label) {
	a.Bytes(0xe9)
	a.relative(l, 0, 0)
}

// JumpIf jumps to a label if c holds.
func (a *Asm) JumpIf(c Cond, l Label) {
	a.Bytes(0x0f, 0x80|byte(c))
	a.relative(l, 0, 0)
}

// JumpThrough jumps to the address that an operand holds.
func (a *Asm) JumpThrough(rm Operand) { a.Op(Op{code: 0xff}, Dword, 4, rm) }
