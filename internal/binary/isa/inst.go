package isa

import "github.com/softwave-gpu/softwave/internal/binary/isa/layout"

// Format is the encoding that an instruction was written in.
type Format uint8

// The formats. gfx12's VFLAT, VGLOBAL, VSCRATCH, VBUFFER, VDS and VIMAGE use
// the names of their forerunners.
const (
	SOP1 Format = iota
	SOP2
	SOPC
	SOPK
	SOPP
	SMEM
	VOP1
	VOP2
	VOPC
	VOP3
	VOP3P
	VOPD
	DS
	FLAT
	GLOBAL
	SCRATCH
	MUBUF
	MTBUF
	MIMG
	EXP
	VINTERP
	LDSDIR
)

// Class says what kind of program uses an instruction.
type Class uint8

// The classes.
const (
	Compute Class = iota
	Image
	Graphics
)

func (c Class) String() string { return [...]string{"compute", "image", "graphics"}[c] }

// Kind says what an operand names.
type Kind uint8

// The kinds of operand. Their numbers are the same in every generation, which
// the encodings' are not.
const (
	None Kind = iota // absent, or "off"
	SGPR
	VGPR
	AGPR
	TTMP
	VCC         // Index 0 is vcc_lo, 1 is vcc_hi
	EXEC        // Index as for VCC
	FlatScratch // Index as for VCC
	XnackMask   // Index as for VCC
	M0
	Null
	SCC
	VCCZ
	EXECZ
	SharedBase
	SharedLimit
	PrivateBase
	PrivateLimit
	FlatScratchBase // gfx1250; Index as for VCC
	InlineInt       // Value is the number, sign-extended to 64 bits
	InlineFloat     // Value is the bits of the number as a float64
	Literal         // Value is the 32 bits that follow the instruction
	Literal64       // Value is the 64 bits that follow the instruction
	Special         // any other source, such as lds_direct; Index is its code
)

// Sel is the part of a register that an SDWA operand uses.
type Sel uint8

// The selections. Whole is zero so that other encodings need not set one.
const (
	Whole Sel = iota
	Byte0
	Byte1
	Byte2
	Byte3
	Word0
	Word1
)

// Operand is a register range or a constant, with its modifiers.
type Operand struct {
	Kind   Kind
	Dwords uint8 // how many registers, from Index up
	Index  uint16
	Value  uint64

	Neg, Abs bool // not for VOP3P: see Inst.NegLo
	Sext     bool // SDWA
	Sel      Sel  // SDWA
	// High picks bits 31:16 of a 16-bit operand: VOP3's op_sel bit for this
	// operand, or a true16 ".h" register.
	High bool
}

// Unused says what SDWA does with the bits of Dst outside its Sel.
type Unused uint8

// The values of dst_unused.
const (
	UnusedPad Unused = iota
	UnusedSext
	UnusedPreserve
)

// DPP holds the lane-crossing controls of the first source.
type DPP struct {
	Kind              DPPKind
	Ctrl              uint32 // dpp_ctrl, or DPP8's eight 3-bit selects
	RowMask, BankMask uint8
	BoundCtrl         bool
	FetchInactive     bool
}

// DPPKind says which DPP word, if any, an instruction has.
type DPPKind uint8

// The kinds of DPP word.
const (
	NoDPP DPPKind = iota
	DPP16
	DPP8
)

// Inst is one decoded instruction. Operands stand by role, and those that the
// short encodings imply (vcc, and exec for v_cmpx from gfx10 on) are filled in,
// so that an instruction looks the same in every encoding and generation.
type Inst struct {
	// Name is LLVM's mnemonic for the target, without _e32, _e64, _sdwa or _dpp.
	Name   string
	Class  Class
	Format Format
	Size   int // bytes, with any literal
	Facts

	// Dst is the result: an ALU destination, or where a load or a returning
	// atomic puts its data. SOPK's register is always Dst, even where it is read.
	Dst Operand
	// SDst is the lane mask that a compare, a carry-out or v_div_scale writes.
	SDst Operand
	// Src is the sources in the order that the assembly has them, so that the
	// constant of v_fmamk is Src[1]. A tied accumulator (v_fmac) is not listed.
	Src [5]Operand
	// Imm is the 16-bit field of SOPK and SOPP, not sign-extended.
	Imm uint16

	Clamp bool
	Omod  uint8 // 0 none, 1 times two, 2 times four, 3 halved
	// The fields as encoded, bit i for source i; VOP3's OpSel has bit 3 for Dst.
	OpSel, OpSelHi, NegLo, NegHi uint8
	Bitop3                       uint8 // v_bitop3's truth table
	CBSZ, ABID, BLGP             uint8 // MFMA

	SDWA      bool
	DstUnused Unused
	DPP       DPP

	// Memory instructions.
	Addr            Operand // the vector address or offset
	Base            Operand // saddr, sbase, or the buffer or image descriptor
	SOffset         Operand
	Data, Data1     Operand // what a store or an atomic sends
	Offset, Offset1 int32   // as the assembly shows them; Offset1 is for two-address DS forms
	Offen, Idxen    bool
	LDS             bool // the load goes to LDS
	GDS             bool
	TFE             bool
	ScaleOffset     bool  // gfx1250
	BufferFormat    uint8 // MTBUF, as encoded
	Cache           uint8 // glc/sc0 in bit 0, slc/nt in bit 1, dlc in bit 2, scc/sc1 in bit 3; from gfx12 on, th
	Scope           uint8 // from gfx12 on

	// The modifiers that later chips keep in the bits of op_sel and neg.
	ByteSel, ScaleSel, IndexKey uint8
	Matrix                      MatrixControls

	Image ImageControls

	// Pair is the Y half of a VOPD instruction. Both halves keep their v_dual_ names.
	Pair *Inst

	arch  Arch
	form  *form
	words layout.Words
}

// MatrixControls are gfx1250's WMMA modifiers: index 0 is for A and 1 for B.
// The scales themselves, as those of a scaled MFMA, are Src[3] and Src[4].
type MatrixControls struct {
	Format      [2]uint8 // 0 fp8, 1 bf8, 2 fp6, 3 bf6, 4 fp4
	ScaleRow    [2]uint8
	ScaleFormat [2]uint8 // 0 e8, 1 e5m3, 2 e4m3
}

// ImageControls are what an image instruction has beside Dst, Data and Base.
type ImageControls struct {
	Addr    []Operand // the address registers, in one range or several; Inst.Addr is the first
	Sampler Operand
	DMask   uint8
	Dim     uint8 // from gfx10 on

	Unorm, DA, R128, A16, D16, LWE bool
}
