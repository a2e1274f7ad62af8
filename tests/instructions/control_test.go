package instructions

import (
	"regexp"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// noEffect lists the waits, hints and cache controls, which must leave a lone wave as it is.
var noEffect = regexp.MustCompile(`^(s_(nop|wait|sleep|monitor_sleep|wakeup|setprio|clause|delay_alu|version|ttracedata|(inc|dec)perflevel|` +
	`icache|dcache|gl1_inv|atc_probe|inst_prefetch|set_inst_prefetch|(buffer_)?prefetch|barrier$)|v_(nop|clrexcp|pipeflush)|ds_nop|` +
	`(buffer|global)_(gl._)?(inv|wb)|(flat|global)_prefetch)`)

var conditions = map[string]func(w *wave) bool{
	"s_branch":         func(*wave) bool { return true },
	"s_cbranch_scc0":   func(w *wave) bool { return !w.scc },
	"s_cbranch_scc1":   func(w *wave) bool { return w.scc },
	"s_cbranch_vccz":   func(w *wave) bool { return w.vcc&w.allLanes() == 0 },
	"s_cbranch_vccnz":  func(w *wave) bool { return w.vcc&w.allLanes() != 0 },
	"s_cbranch_execz":  func(w *wave) bool { return w.exec == 0 },
	"s_cbranch_execnz": func(w *wave) bool { return w.exec != 0 },
}

func asWritten(*isa.Inst, string) []string { return nil }

// A jump's target is one word past the next instruction, which sets the marker.
func controlReference(name string) *reference {
	overMarker := func(_ *isa.Inst, text string) []string {
		text = strings.TrimSuffix(text, "0") + "1"
		return []string{text, text, text, text, text, text}
	}
	next := func(w *wave, in *isa.Inst) uint64 { return w.pc + uint64(in.Size) }
	switch base, _ := splitName(strings.Replace(name, "_pc_", "pc_", 1)); {
	case noEffect.MatchString(name):
		return &reference{run: func(*wave, *isa.Inst) {}, variants: asWritten}
	case conditions[name] != nil, strings.HasPrefix(name, "s_cbranch_cdbg"): // no debugger is attached
		return &reference{
			prepare: func(r *rig, w *wave, _ *isa.Inst) {
				w.vcc &= []uint64{0, 1 << 40, ^uint64(0)}[r.random.IntN(3)]
				w.exec *= r.random.Uint64N(2)
			},
			run: func(w *wave, in *isa.Inst) {
				w.branched = in.Imm == 1 && conditions[name] != nil && conditions[name](w)
			},
			variants: overMarker,
		}
	case base == "s_call":
		return &reference{variants: overMarker, run: func(w *wave, in *isa.Inst) {
			w.set(in.Dst, 0, next(w, in))
			w.branched = in.Imm == 1
		}}
	case base == "s_getpc":
		return &reference{variants: asWritten, run: func(w *wave, in *isa.Inst) { w.set(in.Dst, 0, next(w, in)) }}
	case base == "s_setpc", base == "s_swappc", base == "s_addpc":
		return &reference{
			prepare: func(_ *rig, w *wave, in *isa.Inst) { w.set(in.Src[0], 0, next(w, in)*bit(base != "s_addpc")+4) },
			run: func(w *wave, in *isa.Inst) {
				w.set(in.Dst, 0, next(w, in))
				w.branched = true
			},
			variants: asWritten,
		}
	}
	return nil
}
