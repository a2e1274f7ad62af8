package main

import (
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// symbols finds the names that LLVM has for hardware registers, messages,
// buffer formats and export targets. Each set becomes a section of the table.
func symbols(o *oracle, encodings []*layout.Encoding, forms map[string][]*form) (map[string][]*form, error) {
	sets := map[string][]*form{}
	for pass := range 2 {
		for _, s := range []struct {
			set, encoding, mnemonic, field string
			count, fixed                   uint32
			name                           func(text) string
		}{
			{"hwreg", "sopk", "s_getreg_b32", "simm", 64, 31 << 11, func(t text) string { return inside(t.operand(1), "hwreg(", "HW_") }},
			{"sendmsg", "sopp", "s_sendmsg", "simm", 1024, 0, func(t text) string { return inside(t.operand(0), "sendmsg(", "MSG_") }},
			{"version", "sopk", "s_version", "simm", 256, 0, func(t text) string { return inside(t.operand(0), "", "UC_") }},
			{"format", "mtbuf", "tbuffer_load_format_x", "format", 128, 0, func(t text) string {
				value, _ := t.modifier("format")
				return inside(value, "", "[")
			}},
			{"target", "exp", "exp", "target", 64, 0, func(t text) string {
				if strings.HasPrefix(t.operand(0), "invalid") {
					return ""
				}
				return t.operand(0)
			}},
		} {
			for _, e := range encodings {
				for _, f := range forms[e.Name] {
					if e.Name != s.encoding || !strings.HasPrefix(f.mnemonic, s.mnemonic) || e.Name != "exp" && f.mnemonic != s.mnemonic {
						continue
					}
					for v := range s.count {
						q := question{e.Match, e.Size}
						e.Opcode.Set(&q.words, f.opcode)
						e.Field(s.field).Set(&q.words, v|s.fixed)
						if name := s.name(parseText(e, o.ask(q).text)); name != "" && pass == 1 {
							sets[s.set] = append(sets[s.set], &form{opcode: v, mnemonic: name})
						}
					}
				}
			}
		}
		if err := o.flush(); err != nil {
			return nil, fmt.Errorf("symbols: %w", err)
		}
	}
	return sets, nil
}

// inside returns the arguments of a call such as hwreg(...), without spaces, if they are symbolic.
func inside(s, call, prefix string) string {
	if !strings.HasPrefix(s, call+prefix) {
		return ""
	}
	return strings.ReplaceAll(strings.TrimSuffix(s[len(call):], ")"), " ", "")
}
