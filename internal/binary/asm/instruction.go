package asm

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var (
	// identifier also matches numbers, so that the x of 0x10 is not taken for a name.
	identifier = regexp.MustCompile(`[\w.$]+|` + quoted)
	// address marks an operand that is computed from labels. Other names are taken for registers and keywords.
	address = regexp.MustCompile(`@|(?:^|[^\w.$])\.L`)
)

func (a *assembler) instruction(mnemonic, text string) error {
	a.table.mark(a.current)
	a.current.align = max(a.current.align, 4)
	operands := splitList(text)
	for i, operand := range operands {
		var err error
		switch {
		case i == len(operands)-1 && isa.TakesLabel(mnemonic) && operand != "" && !strings.ContainsAny(operand[:1], "-0123456789"):
			operands[i], err = a.branchOffset(operand)
		case address.MatchString(operand):
			operands[i], err = a.literal(mnemonic, operand)
		default:
			operands[i] = a.withConstants(operand)
		}
		if err != nil {
			a.emitNumber(sNop, 4) // a branch that seems too far must keep its room, for the next pass to judge
			return err
		}
	}
	line := mnemonic + " " + strings.Join(operands, ", ")
	code, ok := a.encoded[line]
	if !ok {
		var err error
		if code, err = a.target.Assemble(line); err != nil {
			return err
		}
		a.encoded[line] = code
	}
	a.emit(code...)
	return nil
}

func (a *assembler) branchOffset(operand string) (string, error) {
	to, err := a.expression(operand)
	words := to.n
	if to.labels != 0 {
		words = (to.n - a.here().n - 4) / 4
	}
	if err == nil && words != int64(int16(words)) {
		err = fmt.Errorf("%s is too far for a branch; use s_getpc_b64 and s_setpc_b64", operand)
	}
	return fmt.Sprint(words), err
}

// literal gives an operand that is computed from labels. It takes a literal whatever its value,
// so that the instruction's size is the same in each pass.
func (a *assembler) literal(mnemonic, operand string) (string, error) {
	wide := a.target.Arch.TakesLiteral64(mnemonic)
	for _, mark := range []string{"lit(", "lit64("} {
		if strings.HasPrefix(operand, mark) {
			operand, wide = operand[len(mark)-1:], mark == "lit64("
		}
	}
	v, modifier, err := a.parse(operand)
	kind, half, _ := strings.Cut(modifier, "@")
	switch kind {
	case "rel32", "gotpcrel32", "rel64", "gotpcrel":
		v.n, v.labels = v.n-(a.here().n+4), 0 // from the literal itself
	case "", "abs32", "abs64":
	default:
		err = fmt.Errorf("there is no @%s; give @rel32@lo or @rel32@hi", modifier)
	}
	switch {
	case err == nil && v.labels != 0:
		err = fmt.Errorf("%s is an address, which is known only when the code is loaded; use s_getpc_b64 and @rel32", operand)
	case wide:
		return fmt.Sprintf("lit64(%#x)", uint64(v.n)), err
	case half == "hi":
		v.n >>= 32
	}
	return fmt.Sprintf("lit(%#x)", uint32(v.n)), err
}

// withConstants puts numbers in place of the constants that an operand names.
func (a *assembler) withConstants(operand string) string {
	return identifier.ReplaceAllStringFunc(operand, func(name string) string {
		if s := a.symbols[name]; s != nil && s.pass > 0 && s.section == nil {
			a.usedSymbols = true
			return fmt.Sprint(s.offset)
		}
		return name
	})
}

// addressOfAddress gives the place in the global offset table that holds a symbol's value.
func (a *assembler) addressOfAddress(name string, v value) value {
	defer func(s *section) { a.current = s }(a.current)
	a.current = a.section(".got", variables)
	if _, has := a.got[name]; !has {
		a.align(8, 0)
		a.got[name] = a.here().n
		_ = a.emitValue(v, 8) // any symbol's value fits
	}
	return value{a.got[name], a.current, 1}
}
