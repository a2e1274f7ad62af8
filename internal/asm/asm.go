// Package asm turns an assembly source file, in LLVM's syntax, into a code
// object that is ready to load. Package isa encodes the instructions; this one
// adds labels, data, kernel descriptors, metadata and the ELF file around them.
package asm

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/softwave-gpu/softwave/internal/codeobject"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/isa"
)

const maxSectionSize = 64 << 20

type section struct {
	address uint64
	data    []byte
}

type symbol struct {
	name    string
	section *section // nil for a constant
	value   int64    // from the start of the section
	size    int64
	global  bool
	pass    int // in which it was last defined
}

func (s *symbol) address() int64 {
	if s.section == nil {
		return s.value
	}
	return int64(s.section.address) + s.value
}

// assembler reads the source twice: first to find the labels, then to use them.
type assembler struct {
	name         string // of the target
	target       isa.Target
	version      int // of the code object format
	features     string
	pass         int
	lines        []string
	line         int // the index of the line being read
	text, rodata section
	current      *section
	symbols      map[string]*symbol
	order        []*symbol
	metadata     []byte
	encoded      map[string][]byte // instructions seen before
}

var (
	comments = regexp.MustCompile(`(?s)"[^"\n]*"|/\*.*?\*/|(//|;)[^\n]*`)
	label    = regexp.MustCompile(`^([A-Za-z_.$][\w.$]*):($|[^:])`)
	assign   = regexp.MustCompile(`^([A-Za-z_.$][\w.$]*)\s*=(.*)`)
	wave64   = regexp.MustCompile(`\.amdhsa_wavefront_size32\s+0\b`)
	relative = regexp.MustCompile(`([\w.$]+)@rel32@(lo|hi)([+-]\d+)?`)
)

// Assemble builds a code object for a target such as gfx90a. Errors begin with
// the file's name and the line.
func Assemble(target, file string, source []byte) ([]byte, error) {
	arch, ok := model.ArchOf(target)
	if _, known := codeobject.Machine(target); !ok || !known {
		return nil, fmt.Errorf("cannot assemble for %q; the targets are %s", target, strings.Join(model.Targets(), ", "))
	}
	text := comments.ReplaceAllStringFunc(string(source), func(s string) string {
		if s[0] == '"' {
			return s
		}
		return strings.Repeat("\n", strings.Count(s, "\n"))
	})
	a := &assembler{
		name: target, target: isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}, version: 5,
		lines: strings.Split(text, "\n"), symbols: map[string]*symbol{}, encoded: map[string][]byte{},
	}
	if strings.HasSuffix(target, "-generic") {
		a.version = 6
	}
	if wave64.MatchString(text) && arch != isa.GFX1250 {
		a.target.Lanes = 64
	}
	var object []byte
	for a.pass = 1; a.pass <= 2; a.pass++ {
		a.text.data, a.rodata.data, a.current = nil, nil, &a.text
		for a.line = 0; a.line < len(a.lines); a.line++ {
			if err := a.statement(strings.TrimSpace(a.lines[a.line])); err != nil {
				return nil, fmt.Errorf("%s:%d: %w", file, min(a.line+1, len(a.lines)), err)
			}
			if len(a.current.data) > maxSectionSize {
				return nil, fmt.Errorf("%s:%d: the section is larger than %d MiB", file, a.line+1, maxSectionSize>>20)
			}
		}
		object = a.link()
	}
	if len(a.text.data) == 0 {
		return nil, fmt.Errorf("%s: it holds no instructions", file)
	}
	if _, err := codeobject.Parse(object); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return object, nil
}

func (a *assembler) statement(line string) error {
	for m := label.FindStringSubmatch(line); m != nil; m = label.FindStringSubmatch(line) {
		if err := a.define(m[1], a.current, int64(len(a.current.data))); err != nil {
			return err
		}
		line = strings.TrimSpace(line[len(m[1])+1:])
	}
	if m := assign.FindStringSubmatch(line); m != nil {
		return a.directive(".set", m[1]+","+m[2])
	}
	word, rest := cutWord(line)
	switch {
	case line == "":
		return nil
	case line[0] == '.':
		return a.directive(word, rest)
	case a.current != &a.text:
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

func (a *assembler) symbol(name string) *symbol {
	s := a.symbols[name]
	if s == nil {
		s = &symbol{name: name}
		a.symbols[name], a.order = s, append(a.order, s)
	}
	return s
}

func (a *assembler) define(name string, in *section, value int64) error {
	s := a.symbol(name)
	if s.pass == a.pass && (in != nil || s.section != nil) {
		return fmt.Errorf("%s is defined twice", name)
	}
	if s.pass == 1 && a.pass == 2 && in != nil && s.value != value {
		return fmt.Errorf("the size of something before %s depends on a symbol that is defined later", name)
	}
	s.section, s.value, s.pass = in, value, a.pass
	return nil
}

// lookup gives a symbol's value. In the first pass one that is not yet defined is zero.
func (a *assembler) lookup(name string) (int64, error) {
	switch s := a.symbols[name]; {
	case name == ".":
		return a.here(), nil
	case s != nil && s.pass > 0:
		return s.address(), nil
	case a.pass == 1:
		return 0, nil
	}
	return 0, fmt.Errorf("%s is not defined", name)
}

func (a *assembler) here() int64 { return int64(a.current.address) + int64(len(a.current.data)) }

func (a *assembler) instruction(mnemonic, operands string) error {
	operands, err := a.resolve(mnemonic, operands)
	if err != nil {
		return err
	}
	line := mnemonic + " " + operands
	code, ok := a.encoded[line]
	if !ok {
		if code, err = a.target.Assemble(line); err != nil {
			return err
		}
		a.encoded[line] = code
	}
	a.text.data = append(a.text.data, code...)
	return nil
}

// resolve puts numbers in place of the symbols among an instruction's operands.
func (a *assembler) resolve(mnemonic, operands string) (string, error) {
	var failed error
	operands = relative.ReplaceAllStringFunc(operands, func(s string) string {
		m := relative.FindStringSubmatch(s)
		to, err := a.evaluate(m[1] + m[3])
		if err != nil {
			failed = err
		}
		distance := to - (a.here() + 4) // from the literal itself
		if m[2] == "hi" {
			distance >>= 32
		}
		return fmt.Sprintf("lit(%#x)", uint32(distance))
	})
	operands = identifier.ReplaceAllStringFunc(operands, func(name string) string {
		if s := a.symbols[name]; s != nil && s.pass > 0 && s.section == nil {
			return fmt.Sprint(s.value)
		}
		return name
	})
	branch := strings.Contains(mnemonic, "branch") && !strings.HasSuffix(mnemonic, "_g_fork") && !strings.HasSuffix(mnemonic, "_join") ||
		strings.HasPrefix(mnemonic, "s_call") || strings.HasPrefix(mnemonic, "s_subvector")
	at := strings.LastIndexByte(operands, ',') + 1
	name := strings.TrimSpace(operands[at:])
	if !branch || name == "" || name[0] == '-' || name[0] >= '0' && name[0] <= '9' {
		return operands, failed
	}
	to, err := a.lookup(name)
	words := (to - a.here() - 4) / 4
	if a.pass == 1 {
		words = 0
	} else if err == nil && words != int64(int16(words)) {
		err = fmt.Errorf("%s is too far for a branch; use s_getpc_b64 and s_setpc_b64", name)
	}
	return fmt.Sprint(operands[:at], " ", words), err
}
