package record

import (
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// role is the part that an instruction has in what waves see of each other.
// Which instructions have one is part of the file's format.
type role int

const (
	unseen    role = iota // it is not a step
	accesses              // a plain load or store
	commutes              // an atomic whose order among its like makes no difference
	sensitive             // an atomic whose order does, or a reading of a clock
	polls                 // it brings the wave what another has written
)

// The hardware registers that hold the shader clock, from gfx10 on.
const cyclesLow, cyclesHigh = 29, 30

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(s, p) })
}

func roleOf(in *isa.Inst, arch isa.Arch) role {
	switch in.Format {
	case isa.DS:
		if in.Name == "ds_gws_barrier" {
			return polls
		}
		if !hasAnyPrefix(in.Name, "ds_read", "ds_write", "ds_load_", "ds_store_", "ds_permute", "ds_bpermute", "ds_swizzle", "ds_nop", "ds_gws_") {
			return atomicRole(in, strings.TrimPrefix(in.Name, "ds_"))
		}
		return accesses
	case isa.FLAT, isa.GLOBAL, isa.MUBUF, isa.MTBUF, isa.MIMG, isa.SMEM:
		coherent := in.Cache&0b1001 != 0
		if arch.Generation() >= 12 {
			coherent = in.Scope != 0
		}
		_, operation, atomic := strings.Cut(in.Name, "_atomic_")
		switch {
		case atomic:
			return atomicRole(in, operation)
		case strings.Contains(in.Name, "_load") && coherent:
			return polls
		case strings.Contains(in.Name, "_load"), strings.Contains(in.Name, "_store"), in.Format == isa.MIMG:
			return accesses
		}
	default:
	}
	register := in.Imm & 63
	if hasAnyPrefix(in.Name, "s_memtime", "s_memrealtime", "s_get_shader_cycles", "s_sendmsg_rtn") ||
		in.Name == "s_getreg_b32" && arch.Generation() >= 10 && (register == cyclesLow || register == cyclesHigh) {
		return sensitive
	}
	return unseen
}

func atomicRole(in *isa.Inst, operation string) role {
	verb, kind, _ := strings.Cut(operation, "_")
	switch {
	case in.Dst.Kind != isa.None:
		return polls
	case !strings.Contains(kind, "f") && slices.Contains([]string{"add", "and", "or", "xor", "min", "max", "smin", "smax", "umin", "umax"}, verb):
		return commutes
	}
	return sensitive
}

// habits is what a kernel's code may do.
type habits struct {
	ordered bool // its results may depend on the order of waves
	polls   bool
	calls   bool
	// commuting is the atomic that it uses in global memory, and in LDS.
	commuting [2]string
}

// unknownHabits assumes the most.
var unknownHabits = habits{ordered: true, polls: true}

// scan adds what some code does.
func (h *habits) scan(code []byte, target isa.Target) {
	for len(code) >= 4 {
		in, err := isa.Decode(target, code)
		if err != nil { // padding, or data
			code = code[4:]
			continue
		}
		code = code[min(in.Size, len(code)):]
		h.calls = h.calls || hasAnyPrefix(in.Name, "s_swappc", "s_swap_pc", "s_setpc", "s_set_pc", "s_call")
		switch roleOf(&in, target.Arch) {
		case polls:
			h.ordered, h.polls = true, true
		case sensitive:
			h.ordered = true
		case commutes:
			usual := &h.commuting[0]
			if in.Format == isa.DS {
				usual = &h.commuting[1]
			}
			h.ordered, *usual = h.ordered || *usual != "" && *usual != in.Name, in.Name
		case unseen, accesses:
		}
	}
}
