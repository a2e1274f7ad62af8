// Package asm turns an assembly source file, in LLVM's syntax, into a code
// object that is ready to load. Package isa encodes the instructions; this one
// adds labels, data, kernel descriptors, metadata, line tables and the ELF file around them.
package asm

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// assembler reads the source in passes. A symbol that is used before it is defined has the value
// that the last pass left it, and passes go on until no symbol changes.
type assembler struct {
	name     string // of the target
	features string // of its ID, such as ":xnack-"
	target   isa.Target
	version  int // of the code object format
	lines    []string
	line     int // the index of the line being read

	pass        int
	usedSymbols bool // by the statement being read, whose error may therefore go away in a later pass
	symbols     map[string]*symbol
	order       []*symbol
	sections    []*section
	byName      map[string]*section
	current     *section
	size        int // of all sections
	relocations []relocation
	got         map[string]int64 // where the table of addresses holds each symbol's
	table       lineTable
	metadata    []byte
	encoded     map[string][]byte // instructions seen before
}

const (
	quoted    = `"(?:\\.|[^"\\\n])*"`
	name      = `(?:[A-Za-z_.$][\w.$]*|` + quoted + `)`
	maxPasses = 32
)

var (
	comments = regexp.MustCompile(quoted + `|'[^'\n]*'|(?s:/\*.*?\*/)|(?://|;).*`)
	label    = regexp.MustCompile(`^(` + name + `):(?:$|[^:])`)
	assign   = regexp.MustCompile(`^(` + name + `)\s*=(.*)`)
	wave64   = regexp.MustCompile(`\.amdhsa_wavefront_size32\s+0\b`)
)

// Assemble builds a code object for a target ID such as gfx90a or gfx90a:xnack-. Errors begin with
// the file's name and the line.
func Assemble(id, file string, source []byte) ([]byte, error) {
	target, features := isa.SplitID(id)
	arch, ok := isa.ArchOf(target)
	if _, known := codeobject.Machine(target); !ok || !known {
		return nil, fmt.Errorf("cannot assemble for %q; the targets are %s", target, strings.Join(isa.Targets(), ", "))
	}
	if err := isa.CheckFeatures(arch, features); err != nil {
		return nil, err
	}
	text := comments.ReplaceAllStringFunc(string(source), func(s string) string {
		if s[0] == '"' || s[0] == '\'' {
			return s
		}
		return strings.Repeat("\n", strings.Count(s, "\n"))
	})
	a := &assembler{
		name: target, features: features, target: isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}, version: 5,
		lines: strings.Split(text, "\n"), symbols: map[string]*symbol{}, byName: map[string]*section{}, encoded: map[string][]byte{},
	}
	if strings.HasSuffix(target, "-generic") {
		a.version = 6
	}
	if wave64.MatchString(text) && arch.Has(isa.Wave64) {
		a.target.Lanes = 64
	}
	object, err := a.settle()
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s:%w", file, err)
	case !a.hasCode():
		return nil, fmt.Errorf("%s: it holds no instructions", file)
	}
	if _, err := codeobject.Parse(object); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return object, nil
}

// settle makes passes until one has changed nothing. Its errors begin with the line.
func (a *assembler) settle() ([]byte, error) {
	var before map[string]int64
	for a.pass = 1; a.pass <= maxPasses; a.pass++ {
		doubtful, certain := a.read()
		if certain != nil {
			return nil, certain
		}
		object := a.link()
		after := a.addresses()
		if a.pass > 1 && maps.Equal(before, after) {
			return object, doubtful
		}
		before = after
	}
	return nil, fmt.Errorf("%d: the values of symbols do not settle; one is defined in terms of itself", len(a.lines))
}

// read makes one pass. It stops at an error that is certain, and gives the first that is not.
func (a *assembler) read() (doubtful, certain error) {
	for _, s := range a.sections {
		s.data = s.data[:0]
	}
	a.size, a.relocations, a.got, a.table, a.current = 0, nil, map[string]int64{}, lineTable{rows: map[*section][]lineRow{}}, a.section(".text", code)
	for a.line = 0; a.line < len(a.lines); a.line++ {
		a.usedSymbols = false
		err := a.statement(strings.TrimSpace(a.lines[a.line]))
		if a.size > maxSize {
			err, a.usedSymbols = fmt.Errorf("the code object is larger than %d MiB", maxSize>>20), false
		}
		if err == nil {
			continue
		}
		if _, located := err.(*errorAt); !located {
			err = &errorAt{min(a.line, len(a.lines)-1), err}
		}
		if !a.usedSymbols {
			return nil, err
		}
		doubtful = cmp.Or(doubtful, err)
	}
	a.writeLines()
	return doubtful, nil
}

// errorAt is an error in a line, given by its index.
type errorAt struct {
	line int
	err  error
}

func (e *errorAt) Error() string { return fmt.Sprintf("%d: %v", e.line+1, e.err) }

func (a *assembler) statement(line string) error {
	for strings.Contains(line, ":") {
		m := label.FindStringSubmatch(line)
		if m == nil {
			break
		}
		if err := a.label(m[1]); err != nil {
			return err
		}
		line = strings.TrimSpace(line[len(m[1])+1:])
	}
	if strings.Contains(line, "=") {
		if m := assign.FindStringSubmatch(line); m != nil {
			return a.set(m[1], m[2])
		}
	}
	word, rest := cutWord(line)
	switch {
	case line == "":
		return nil
	case line[0] == '.':
		return a.directive(word, rest)
	case a.current.kind != code:
		return fmt.Errorf("%s is outside the code; put .text before it", word)
	}
	return a.instruction(word, rest)
}

func cutWord(line string) (word, rest string) {
	line = strings.TrimSpace(line)
	if i := strings.IndexAny(line, " \t"); i >= 0 {
		return line[:i], strings.TrimSpace(line[i:])
	}
	return line, ""
}

// splitList cuts at the commas that are outside quotes and brackets.
func splitList(text string) (items []string) {
	depth, start, inQuotes := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			inQuotes = !inQuotes
		case inQuotes:
			if c == '\\' {
				i++
			}
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, strings.TrimSpace(text[start:i])), i+1
		}
	}
	return append(items, strings.TrimSpace(text[start:]))
}
