package translate

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// This file finds what the MODE register may hold at an instruction.

// Bits of MODE.
const (
	roundings  = 0x0f
	denormals  = 0xf0
	denormal32 = 0x30
	clampsNaN  = 1 << 8
	ieee       = 1 << 9
	saturates  = 1 << 23
)

// A state has the bits that may be set in its low half, and those that may be clear in its high half.
func exactly(mode uint32) uint64 { return uint64(^mode)<<32 | uint64(mode) }

func afterMode(state uint64, op *cfg.Op) uint64 {
	var mask uint32
	next := ^uint64(0)
	switch {
	case op.Name == "s_round_mode":
		mask, next = roundings, exactly(uint32(op.Imm))
	case op.Name == "s_denorm_mode":
		mask, next = denormals, exactly(uint32(op.Imm)<<4)
	case op.Is(isa.SetsHardware) && op.HardwareRegister() == modeRegister:
		var offset uint32
		if offset, mask = hardwareField(&op.Inst); op.Dst.Kind == isa.None {
			next = exactly(uint32(op.Src[0].Value) << offset)
		}
	}
	both := uint64(mask)<<32 | uint64(mask)
	return state&^both | next&both
}

// findModes takes a function that is called through a pointer to keep the mode, as LLVM's convention has it.
func findModes(u *rewrite.Unit) []uint64 {
	return u.Forward(func(k *rewrite.Kernel) uint64 { return exactly(k.Old.Mode(u.Graph.Target.Arch)) }, 0, afterMode)
}

// mode gives the bits that are set for certain before the instruction, and those that are not known.
func (t *step) mode() (set, unknown uint32) {
	state := t.Before(t.modes(), afterMode)
	return uint32(state) &^ uint32(state>>32), uint32(state) & uint32(state>>32)
}

// checkOutputModifiers refuses a clamp or a scaling that the old mode gave another meaning than gfx12 has for it.
func (t *step) checkOutputModifiers() {
	set, unknown := t.mode()
	if t.Clamp && set&clampsNaN == 0 {
		t.Refuse("%s always clamps a NaN to zero, and the kernel's mode does not", t.target)
	}
	keepsResults := uint32(1 << 7) // that are subnormal
	if strings.HasSuffix(t.Name, "_f32") && !strings.HasPrefix(t.Name, "v_cvt_") || strings.HasPrefix(t.Name, "v_cvt_f32") {
		keepsResults = 1 << 5
	}
	if t.Omod != 0 && (set|unknown)&(ieee|keepsResults) != 0 {
		t.Refuse("the kernel's mode turns its output modifier off, and %s has no such mode", t.target)
	}
}
