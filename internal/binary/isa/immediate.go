package isa

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// counter is a named part of the immediate of a waiting instruction.
type counter struct {
	name  string
	field layout.Field
}

func counters(list ...string) []counter {
	var all []counter
	for pair := range slices.Chunk(list, 2) {
		all = append(all, counter{pair[0], layout.ParseField(pair[1])})
	}
	return all
}

var (
	waitCounters = map[int][]counter{
		9:  counters("vmcnt", "3:0,15:14", "expcnt", "6:4", "lgkmcnt", "11:8"),
		10: counters("vmcnt", "3:0,15:14", "expcnt", "6:4", "lgkmcnt", "13:8"),
		11: counters("vmcnt", "15:10", "expcnt", "2:0", "lgkmcnt", "9:4"),
	}
	dependencyCounters = counters("depctr_hold_cnt", "7", "depctr_sa_sdst", "0", "depctr_va_vdst", "15:12",
		"depctr_va_sdst", "11:9", "depctr_va_ssrc", "8", "depctr_va_vcc", "1", "depctr_vm_vsrc", "4:2")
	delayParts = counters("instid0", "3:0", "instskip", "6:4", "instid1", "10:7")

	delayCauses = strings.Fields(`NO_DEP VALU_DEP_1 VALU_DEP_2 VALU_DEP_3 VALU_DEP_4 TRANS32_DEP_1 TRANS32_DEP_2
		TRANS32_DEP_3 FMA_ACCUM_CYCLE_1 SALU_CYCLE_1 SALU_CYCLE_2 SALU_CYCLE_3`)
	delaySkips   = strings.Fields("SAME NEXT SKIP_1 SKIP_2 SKIP_3 SKIP_4")
	indexedRoles = strings.Fields("SRC0 SRC1 SRC2 DST")
	versionFlags = strings.Fields("UC_VERSION_W64_BIT UC_VERSION_W32_BIT UC_VERSION_MDP_BIT")
)

func (t *table) counters(typ string) []counter {
	switch {
	case typ == "waitcnt":
		return waitCounters[min(t.generation, 11)]
	case t.Arch == GFX1010:
		return dependencyCounters[1:]
	}
	return dependencyCounters
}

func delayNames(part counter) []string {
	if part.name == "instskip" {
		return delaySkips
	}
	return delayCauses
}

// numberText prints an operand that is not a register or a constant.
func (t *table) numberText(s *slot, v uint32) string {
	switch s.typ {
	case "hex":
		return fmt.Sprintf("%#x", v)
	case "signed":
		return fmt.Sprintf("%#x", signExtend(v, s.field.Width()))
	case "number":
		if v > 64 {
			return fmt.Sprintf("%#x", v)
		}
	case "waitcnt", "depctr":
		return t.countersText(s.typ, v)
	case "delay":
		return delayText(v)
	case "hwreg":
		text, ok := t.symbols["hwreg"][v&63]
		if !ok {
			text = fmt.Sprint(v & 63)
		}
		if v>>6 != 31<<5 {
			text += fmt.Sprint(", ", v>>6&31, ", ", v>>11+1)
		}
		return "hwreg(" + text + ")"
	case "sendmsg":
		return t.messageText(v)
	case "gpr_idx":
		if v > 15 {
			return fmt.Sprintf("%#x", v)
		}
		return "gpr_idx(" + strings.Join(flagNames(indexedRoles, v), ",") + ")"
	case "version":
		if v&0x1f00 == 0 {
			text, ok := t.symbols["version"][v&0xff]
			if !ok {
				text = fmt.Sprint(v & 0xff)
			}
			for i, name := range flagNames(versionFlags, v>>13) {
				if i > 0 {
					text = "(" + text + ")"
				}
				text += "|" + name
			}
			return text
		}
		return fmt.Sprintf("%#x", v)
	case "attr":
		return fmt.Sprintf("attr%d.%c", v&63, "xyzw"[v>>6])
	case "param":
		if v < 3 {
			return [...]string{"p10", "p20", "p0"}[v]
		}
		return fmt.Sprint("invalid_param_", v)
	case "target":
		if name, ok := t.symbols["target"][v]; ok {
			return name
		}
		return fmt.Sprint("invalid_target_", v)
	}
	return fmt.Sprint(v)
}

func flagNames(names []string, v uint32) []string {
	var set []string
	for i, name := range names {
		if v>>i&1 != 0 {
			set = append(set, name)
		}
	}
	return set
}

// countersText names the counters that are waited for, or all if none is.
func (t *table) countersText(typ string, v uint32) string {
	w := layout.Words{v}
	var all, waited []string
	rest := w
	for _, c := range t.counters(typ) {
		text := fmt.Sprintf("%s(%d)", c.name, c.field.Get(&w))
		if all = append(all, text); c.field.Get(&w) != c.field.Max() {
			waited = append(waited, text)
		}
		c.field.Set(&rest, 0)
	}
	switch {
	case typ == "depctr" && rest[0] != 0:
		return fmt.Sprintf("%#x", v)
	case waited == nil:
		waited = all
	}
	return strings.Join(waited, " ")
}

func delayText(v uint32) string {
	var parts []string
	for _, part := range delayParts {
		n, names := part.field.Get(&layout.Words{v}), delayNames(part)
		if int(n) >= len(names) {
			return fmt.Sprintf("%#x", v)
		}
		if n != 0 {
			parts = append(parts, part.name+"("+names[n]+")")
		}
	}
	if parts == nil {
		return "0"
	}
	return strings.Join(parts, " | ")
}

func (t *table) messageText(v uint32) string {
	known := v & 0x37f // the message, its operation and its stream
	if t.generation >= 11 {
		known = v & 0xff
	}
	name, ok := t.symbols["sendmsg"][known]
	switch {
	case ok:
		return "sendmsg(" + strings.ReplaceAll(name, ",", ", ") + ")"
	case known != v:
		return fmt.Sprint(v)
	case t.generation >= 11:
		return fmt.Sprintf("sendmsg(%d, 0, 0)", v)
	}
	return fmt.Sprintf("sendmsg(%d, %d, %d)", v&15, v>>4&7, v>>8)
}

// swizzleText prints the offset of ds_swizzle_b32, which is a pattern of lanes.
func swizzleText(v uint32) string {
	and, or, xor := v&31, v>>5&31, v>>10&31
	group := 32 - and
	switch {
	case v >= 0xe000:
		return fmt.Sprintf("swizzle(FFT,%d)", and)
	case v >= 0xc000:
		return fmt.Sprintf("swizzle(ROTATE,%d,%d)", v>>10&1, or)
	case v>>8 == 0x80:
		return "swizzle(QUAD_PERM," + strings.Trim(numberList(v, 4, 2), "[]") + ")"
	case v >= 0x8000:
		return fmt.Sprint(v)
	case and == 31 && or == 0 && bits.OnesCount32(xor) == 1:
		return fmt.Sprintf("swizzle(SWAP,%d)", xor)
	case and == 31 && or == 0 && xor > 0 && bits.OnesCount32(xor+1) == 1:
		return fmt.Sprintf("swizzle(REVERSE,%d)", xor+1)
	case group > 1 && bits.OnesCount32(group) == 1 && or < group && xor == 0:
		return fmt.Sprintf("swizzle(BROADCAST,%d,%d)", group, or)
	}
	// For each bit of the lane number: forced to 0 or 1, preserved, or inverted.
	fromZero, fromOne := or^xor, (and|or)^xor
	var pattern []byte
	for bit := 4; bit >= 0; bit-- {
		pattern = append(pattern, "0pi1"[fromZero>>bit&1<<1|fromOne>>bit&1])
	}
	return fmt.Sprintf("swizzle(BITMASK_PERM,%q)", pattern)
}
