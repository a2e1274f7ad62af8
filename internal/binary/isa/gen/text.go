package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// text is a printed instruction, taken apart. The zero value is an invalid one.
type text struct {
	mnemonic  string
	operands  []string
	modifiers []string
}

var comment = regexp.MustCompile(`/\*.*?\*/`)

func parseText(e *layout.Encoding, s string) text {
	if e.Format == "VOPD" {
		x, y, _ := strings.Cut(s, " :: ")
		if s = x; strings.HasSuffix(e.Name, "_y") {
			s = y
		}
	}
	s = comment.ReplaceAllString(s, "!") // LLVM's remarks on invalid operands
	mnemonic, rest, _ := strings.Cut(s, " ")
	t := text{mnemonic: mnemonic}
	if e.Format == "SOPP" {
		if rest != "" {
			t.operands = []string{rest}
		}
		return t
	}
	depth, start := 0, 0
	for i, c := range rest + " " {
		switch {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case depth == 0 && (c == ' ' || c == ','):
			word := rest[start:i]
			start = i + 1
			if word == "" {
				continue
			}
			if len(t.modifiers) > 0 || slices.ContainsFunc(e.Modifiers, func(m layout.Named) bool { return m.Name == modifierName(word) }) {
				t.modifiers = append(t.modifiers, word)
			} else {
				t.operands = append(t.operands, word)
			}
		}
	}
	return t
}

// modifierName gives the field that a printed modifier comes from.
func modifierName(word string) string {
	name, _, _ := strings.Cut(word, ":")
	switch name {
	case "mul", "div":
		return "omod"
	case "quad_perm", "row_newbcast", "row_share", "!":
		return "dpp_ctrl"
	}
	return name
}

func (t text) operand(i int) string {
	if i < len(t.operands) {
		return t.operands[i]
	}
	return ""
}

// modifier returns what follows the colon of a modifier, and whether it is there at all.
func (t text) modifier(name string) (string, bool) {
	for _, word := range t.modifiers {
		if modifierName(word) == name {
			_, value, _ := strings.Cut(word, ":")
			return value, true
		}
	}
	return "", false
}

var registerSyntax = regexp.MustCompile(`^([vsa])(?:(\d+)(?:\.[lh])?|\[(\d+):(\d+)\])$`)

// register is a printed register range. Its file is empty if the text is anything else.
type register struct {
	file          string
	first, dwords int
}

func parseRegister(s string) register {
	m := registerSyntax.FindStringSubmatch(s)
	if m == nil {
		return register{}
	}
	first, _ := strconv.Atoi(m[2] + m[3])
	last, _ := strconv.Atoi(m[2] + m[4])
	return register{m[1], first, last - first + 1}
}
