package cfg

import (
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file gives, in assembly, the instructions that remove what a search has found.

// LongestNop is the most wait states that one s_nop gives.
const LongestNop = 16

// Cure gives the instruction that removes the hazard, and how many of it are needed. If it is empty, that many wait states are.
func (h *Hazard) Cure() (instruction string, count int) {
	switch {
	case h.rule.cure == anyVector:
		return "v_mov_b32 v0, v0", 1
	case h.rule.cure != "" && h.arch.Generation() < 12:
		return strings.Replace(h.rule.cure, "s_wait_alu", "s_waitcnt_depctr", 1), 1
	case h.rule.cure != "":
		return h.rule.cure, 1
	case h.rule.counts == valu:
		return "v_nop", h.Need - h.Have
	}
	return "", h.Need - h.Have
}

// WaitText gives the instruction for a wait.
func WaitText(a isa.Arch, w isa.Wait) string {
	switch name := w.Counter.Name(a); {
	case a.Has(isa.SplitCounters):
		return fmt.Sprintf("s_wait_%s %d", name, w.Left)
	case w.Counter == isa.StoreCounter:
		return fmt.Sprintf("s_waitcnt_%s null, %d", name, w.Left)
	default:
		return fmt.Sprintf("s_waitcnt %s(%d)", name, w.Left)
	}
}

// Decode reads one instruction.
func (d *Decoder) Decode(code []byte) (*Instruction, error) { return d.decode(code, 0) }
