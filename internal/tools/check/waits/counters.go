// Package waits finds registers and LDS that are used before the wait that covers
// their load. It follows each wave's counters, taking every instruction to be as
// slow as the hardware allows.
package waits

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

type counter uint8

// The counters. Before gfx12 scalar is part of shared and samples of loads; before gfx10, stores are too.
const (
	loads counter = iota
	stores
	shared
	scalar
	samples
	async
	none
)

// name is a counter as the target's assembly has it.
func (c counter) name(arch isa.Arch) string {
	if arch.Generation() >= 12 {
		return [...]string{"loadcnt", "storecnt", "dscnt", "kmcnt", "samplecnt", "asynccnt"}[c]
	}
	return [...]string{"vmcnt", "vscnt", "lgkmcnt"}[c]
}

// capacity is the most that a counter holds. A wave stalls rather than exceed it.
func (c counter) capacity(arch isa.Arch) int {
	if c == shared && arch.Generation() == 9 {
		return 15
	}
	return 63
}

// wait is one counter's part of a waiting instruction.
type wait struct {
	counter counter
	left    int
}

func waitsOf(arch isa.Arch, in *isa.Inst) []wait {
	if !strings.HasPrefix(in.Name, "s_wait") {
		return nil
	}
	n := int(in.Imm)
	switch in.Name {
	case "s_waitcnt":
		switch arch.Generation() {
		case 9:
			return []wait{{loads, n&15 | n>>14<<4}, {shared, n >> 8 & 15}}
		case 10:
			return []wait{{loads, n&15 | n>>14<<4}, {shared, n >> 8 & 63}}
		case 11:
			return []wait{{loads, n >> 10}, {shared, n >> 4 & 63}}
		}
		fallthrough // gfx12 ignores the operand
	case "s_wait_idle":
		return []wait{{loads, 0}, {stores, 0}, {shared, 0}, {scalar, 0}, {samples, 0}}
	case "s_wait_loadcnt_dscnt":
		return []wait{{loads, n >> 8 & 63}, {shared, n & 63}}
	case "s_wait_storecnt_dscnt":
		return []wait{{stores, n >> 8 & 63}, {shared, n & 63}}
	}
	if c, ok := singleWaits[in.Name]; ok {
		return []wait{{c, n & 63}}
	}
	return nil
}

var singleWaits = map[string]counter{
	"s_waitcnt_vmcnt": loads, "s_waitcnt_vscnt": stores, "s_waitcnt_lgkmcnt": shared, "s_wait_loadcnt": loads, "s_wait_storecnt": stores,
	"s_wait_dscnt": shared, "s_wait_kmcnt": scalar, "s_wait_samplecnt": samples, "s_wait_asynccnt": async,
}

// DrainsStores says whether an instruction waits for all the wave's global stores.
func DrainsStores(arch isa.Arch, in *isa.Inst) bool {
	for _, w := range waitsOf(arch, in) {
		if w.left == 0 && (w.counter == stores || w.counter == loads && arch.Generation() == 9) {
			return true
		}
	}
	return false
}

// Route is how an instruction writes LDS.
type Route uint8

// The routes. Each completes in order.
const (
	FromRegisters Route = iota
	FromMemory
	NoRoute
)

// RouteOf says how an instruction writes LDS.
func RouteOf(in *isa.Inst) Route {
	switch {
	case in.LDS || strings.Contains(in.Name, "_load_lds_") || strings.Contains(in.Name, "_to_lds_"):
		return FromMemory
	case in.Format == isa.DS && in.Data.Kind != isa.None && !strings.Contains(in.Name, "permute") && !strings.Contains(in.Name, "gws"):
		return FromRegisters
	}
	return NoRoute
}

// counterOf says which counter an instruction raises, and whether it lowers it in its turn.
func counterOf(arch isa.Arch, in *isa.Inst) (c counter, inOrder bool) {
	name, generation := in.Name, arch.Generation()
	switch {
	case in.Format == isa.SMEM || strings.HasPrefix(name, "s_sendmsg_rtn"):
		if generation >= 12 {
			return scalar, false
		}
		return shared, false
	case in.Format == isa.DS:
		return shared, true
	case in.Format < isa.FLAT || in.Format > isa.MIMG:
		return none, false
	case strings.Contains(name, "_async_"):
		return async, true
	case generation >= 12 && in.Image.Sampler.Kind != isa.None, generation >= 12 && strings.Contains(name, "msaa"):
		return samples, true
	case generation == 9 || in.Dst.Kind != isa.None || in.LDS || strings.Contains(name, "inv"):
		return loads, true
	}
	return stores, true
}
