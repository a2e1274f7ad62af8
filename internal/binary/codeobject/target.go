package codeobject

import (
	"debug/elf"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// machines names the values of EF_AMDGPU_MACH, the low byte of e_flags.
var machines = map[uint8]string{
	0x20: "gfx600", 0x21: "gfx601", 0x22: "gfx700", 0x23: "gfx701", 0x24: "gfx702", 0x25: "gfx703",
	0x26: "gfx704", 0x28: "gfx801", 0x29: "gfx802", 0x2a: "gfx803", 0x2b: "gfx810", 0x2c: "gfx900",
	0x2d: "gfx902", 0x2e: "gfx904", 0x2f: "gfx906", 0x30: "gfx908", 0x31: "gfx909", 0x32: "gfx90c",
	0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032",
	0x39: "gfx1033", 0x3a: "gfx602", 0x3b: "gfx705", 0x3c: "gfx805", 0x3d: "gfx1035", 0x3e: "gfx1034",
	0x3f: "gfx90a", 0x40: "gfx940", 0x41: "gfx1100", 0x42: "gfx1013", 0x43: "gfx1150", 0x44: "gfx1103",
	0x45: "gfx1036", 0x46: "gfx1101", 0x47: "gfx1102", 0x48: "gfx1200", 0x49: "gfx1250", 0x4a: "gfx1151",
	0x4b: "gfx941", 0x4c: "gfx942", 0x4e: "gfx1201", 0x4f: "gfx950", 0x51: "gfx9-generic",
	0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic", 0x54: "gfx11-generic", 0x55: "gfx1152",
	0x58: "gfx1153", 0x59: "gfx12-generic", 0x5a: "gfx1251", 0x5b: "gfx12-5-generic", 0x5f: "gfx9-4-generic",
}

// Machine gives the EF_AMDGPU_MACH of a target.
func Machine(target string) (uint8, bool) {
	for number, name := range machines {
		if name == target {
			return number, true
		}
	}
	return 0, false
}

// Flags gives the e_flags for a target and its features, in a version of the format. A feature that is not named may be either way.
func Flags(target, features string, version int) uint32 {
	machine, _ := Machine(target)
	arch, _ := isa.ArchOf(target)
	flags := uint32(machine)
	for i, f := range []struct {
		name string
		has  isa.Feature
	}{{"xnack", isa.XNACK}, {"sramecc", isa.SRAMECC}} {
		switch on := strings.Contains(features, f.name+"+"); {
		case !arch.Has(f.has), version == 3 && !on:
		case version == 3:
			flags |= 1 << (8 + i)
		case on:
			flags |= 3 << (8 + 2*i)
		case strings.Contains(features, f.name+"-"):
			flags |= 2 << (8 + 2*i)
		default:
			flags |= 1 << (8 + 2*i)
		}
	}
	if strings.HasSuffix(target, "-generic") {
		flags |= 1 << 24 // the generic target's version
	}
	return flags
}

// targetOf reads the target from a whole ELF header.
func targetOf(header []byte) (target, features string) {
	flags := le.Uint32(header[48:])
	target, ok := machines[uint8(flags)]
	if !ok {
		target = fmt.Sprintf("unknown-%#x", uint8(flags))
	}
	// Version 3 has one bit a feature; later ones have unsupported, any, off and on.
	sramecc, xnack := flags>>10&3, flags>>8&3
	if header[elf.EI_ABIVERSION] <= 1 {
		sramecc, xnack = flags>>9&1*3, flags>>8&1*3
	}
	return target, [4]string{2: ":sramecc-", 3: ":sramecc+"}[sramecc] + [4]string{2: ":xnack-", 3: ":xnack+"}[xnack]
}
