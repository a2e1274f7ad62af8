package debug

import (
	"debug/dwarf"
	"regexp"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// The compiler often keeps a thread's index nowhere, having folded it into addresses and comparisons.
// This file computes such a variable again from its declaration, if the source shows that it never changes.

// recomputed gives the value of a variable that has no location, if its declaration tells that.
func (sc *scope) recomputed(v codeobject.Variable, f frame) (value, bool) {
	e := sc.wave.run.code.initializer(v, f.Frame)
	if e == nil {
		return value{}, false
	}
	result, err := sc.evaluate(&expression{operator: "cast", operands: []*expression{e}, value: value{typ: v.Type}})
	return result, err == nil
}

// initializer is fixedValue for a local whole number that has been declared before a frame's line.
func (c *code) initializer(v codeobject.Variable, f codeobject.Frame) *expression {
	switch (value{typ: v.Type}).plain().(type) {
	case *dwarf.IntType, *dwarf.UintType:
	default:
		return nil
	}
	if v.Parameter || v.Reference || v.Line < 1 || f.Line <= v.Line {
		return nil
	}
	e, known := c.initializers[v.Entry]
	if !known {
		if lines := c.sources.File(f.File); v.Line <= len(lines) {
			e = fixedValue(v.Name, lines[v.Line-1:])
		}
		c.initializers[v.Entry] = e
	}
	return e
}

var (
	comments = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\])*"`)
	// With these operators on these names, whole numbers come out as they do in the kernel unless they overflow there.
	fixedParts = regexp.MustCompile(`^(threadIdx|blockIdx|blockDim|[xyz]|[.+*()]|\d+u?)$`)
	// A name that is before or after one of these operators is only read, unless it is changed from its other side.
	reading  = strings.Fields("[ ] + - * / % < > <= >= == != << >> | ^ && || ! ~")
	stepping = strings.Fields("++ --")
)

// fixedValue gives the expression that the first of some lines declares a variable with, if that has only
// the thread's own numbers, and if the rest of the block plainly only reads the variable. Otherwise it gives nil.
func fixedValue(name string, lines []string) *expression {
	all := tokens.FindAllString(comments.ReplaceAllString(strings.Join(lines, "\n"), " "), -1)
	at := slices.Index(all, name)
	if at < 1 || !slices.Contains(tokens.FindAllString(lines[0], -1), name) || at+1 == len(all) || all[at+1] != "=" {
		return nil
	}
	end := at + 2
	for end < len(all) && fixedParts.MatchString(all[end]) {
		if len(all[end]) == 1 && all[end] >= "x" && all[end-1] != "." { // a variable of that name
			return nil
		}
		end++
	}
	if end == len(all) || all[end] != ";" && all[end] != "," {
		return nil
	}
	for i, depth := end, 0; depth >= 0; i++ {
		switch {
		case i == len(all):
			return nil
		case all[i] == "{":
			depth++
		case all[i] == "}":
			depth--
		case all[i] == name && !onlyRead(all[i-1], all[i+1:]):
			return nil
		}
	}
	e, _ := parse(strings.Join(all[at+2:end], " "))
	return e
}

// onlyRead says whether a name with these tokens around it is neither changed, nor passed on where it could be.
func onlyRead(before string, after []string) bool {
	if len(after) < 2 || before == "&" || slices.Contains(stepping, before) || slices.Contains(stepping, after[0]) || after[0] == "=" || after[1] == "=" && after[0] != "]" {
		return false
	}
	return slices.Contains(reading, before) || slices.Contains(reading, after[0])
}
