package asm

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var token = regexp.MustCompile(name + `(?:@\w+)*|\d\w*|<<|>>|<=|>=|==|!=|&&|\|\||\S`)

// precedence is LLVM's, in which the bitwise operators bind more tightly than + and -.
var precedence = map[string]int{
	"||": 1, "&&": 2, "==": 3, "!=": 3, "<": 3, "<=": 3, ">": 3, ">=": 3, "+": 4, "-": 4,
	"|": 5, "^": 5, "&": 5, "*": 6, "/": 6, "%": 6, "<<": 6, ">>": 6,
}

const maxDepth = 200

// parser computes an expression as it reads it. After an error it gives zeros.
type parser struct {
	*assembler
	tokens []string
	depth  int
	err    error
	// modifier is what follows the @ of a symbol, such as "rel32@lo".
	modifier string
}

var errSyntax = errors.New("is not an integer expression")

func (a *assembler) parse(text string) (v value, modifier string, err error) {
	p := parser{assembler: a, tokens: token.FindAllString(text, -1)}
	if v = p.binary(1); len(p.tokens) > 0 {
		p.fail(errSyntax)
	}
	if p.err == errSyntax {
		p.err = fmt.Errorf("%.80q %w", strings.TrimSpace(text), errSyntax)
	}
	return v, p.modifier, p.err
}

func (a *assembler) expression(text string) (value, error) {
	if n, err := strconv.ParseInt(text, 0, 64); err == nil {
		return value{n: n}, nil
	}
	v, modifier, err := a.parse(text)
	if err == nil && modifier != "" {
		err = fmt.Errorf("@%s goes only in an instruction", modifier)
	}
	return v, err
}

func (a *assembler) evaluate(text string) (int64, error) {
	v, err := a.expression(text)
	return v.n, err
}

func (p *parser) fail(err error) {
	if p.err == nil && err != nil {
		p.err, p.tokens = err, nil
	}
}

func (p *parser) take(text string) bool {
	found := len(p.tokens) > 0 && p.tokens[0] == text
	if found {
		p.tokens = p.tokens[1:]
	}
	return found
}

// binary reads operands joined by operators of at least some precedence.
func (p *parser) binary(least int) value {
	v := p.unary()
	for len(p.tokens) > 0 && precedence[p.tokens[0]] >= least {
		op := p.tokens[0]
		p.take(op)
		v = p.apply(op, v, p.binary(precedence[op]+1))
	}
	return v
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func (p *parser) apply(op string, a, b value) value {
	x, y := a.n, b.n
	switch op {
	case "+":
		if a.labels == 0 {
			a.in = b.in
		}
		return value{x + y, a.in, a.labels + b.labels}
	case "-":
		if a.in == nil {
			a.in = b.in
		}
		return value{x - y, a.in, a.labels - b.labels}
	case "/", "%":
		if y == 0 {
			p.fail(errors.New("it divides by zero"))
			return value{}
		}
		return value{n: map[string]int64{"/": x / y, "%": x % y}[op]}
	}
	return value{n: map[string]int64{
		"*": x * y, "&": x & y, "|": x | y, "^": x ^ y, "<<": x << uint64(y), ">>": int64(uint64(x) >> uint64(y)),
		"&&": truth(x != 0 && y != 0), "||": truth(x != 0 || y != 0),
		// A comparison that holds gives -1.
		"==": -truth(x == y), "!=": -truth(x != y), "<": -truth(x < y), "<=": -truth(x <= y), ">": -truth(x > y), ">=": -truth(x >= y),
	}[op]}
}

func (p *parser) unary() (v value) {
	if p.depth++; len(p.tokens) == 0 || p.depth > maxDepth {
		p.fail(errSyntax)
		return v
	}
	defer func() { p.depth-- }()
	word := p.tokens[0]
	p.take(word)
	switch c := word[0]; {
	case word == "+":
		return p.unary()
	case word == "-":
		return p.apply("-", v, p.unary())
	case word == "~":
		return value{n: ^p.unary().n}
	case word == "!":
		return value{n: truth(p.unary().n == 0)}
	case word == "(":
		if v = p.binary(1); !p.take(")") {
			p.fail(errSyntax)
		}
	case c >= '0' && c <= '9':
		n, err := strconv.ParseUint(word, 0, 64)
		if v.n = int64(n); err != nil {
			p.fail(errSyntax)
		}
	case !identifier.MatchString(word):
		p.fail(errSyntax)
	case p.take("("):
		return value{n: p.call(word)}
	default:
		return p.reference(word)
	}
	return v
}

// reference gives the value of a symbol or, after @gotpcrel, the address of a word that holds it.
func (p *parser) reference(word string) value {
	end := strings.LastIndexByte(word, '"') + 1
	if at := strings.IndexByte(word[end:], '@'); at >= 0 {
		word, p.modifier = word[:end+at], word[end+at+1:]
	}
	v, err := p.lookup(word)
	if p.fail(err); strings.HasPrefix(p.modifier, "gotpcrel") {
		return p.addressOfAddress(word, v)
	}
	return v
}

// call computes one of the functions with which LLVM counts a kernel's registers from those of its callees.
func (p *parser) call(function string) int64 {
	var args []int64
	for more := true; more; more = p.take(",") {
		args = append(args, p.binary(1).n)
	}
	if !p.take(")") {
		p.fail(errSyntax)
	}
	alignTo := func(n, unit int64) int64 { return (n + unit - 1) / unit * unit }
	switch arch := p.target.Arch; {
	case function == "max":
		return slices.Max(args)
	case function == "min":
		return slices.Min(args)
	case function == "or":
		for _, n := range args {
			args[0] |= n
		}
		return args[0]
	case function == "alignto" && len(args) == 2 && args[1] > 0:
		return alignTo(args[0], args[1])
	case function == "totalnumvgprs" && len(args) == 2: // of AGPRs and VGPRs
		if arch.Has(isa.UnifiedRegisters) && args[0] != 0 {
			return alignTo(args[1], 4) + args[0]
		}
		return slices.Max(args)
	case function == "extrasgprs" && len(args) == 3:
		return extraScalars(arch, args[0] != 0, args[1] != 0, args[2] != 0)
	}
	p.fail(fmt.Errorf("there is no function %s of %d arguments", function, len(args)))
	return 0
}

// extraScalars is how many SGPRs the special registers that a kernel uses take.
func extraScalars(arch isa.Arch, vcc, flatScratch, xnackMask bool) int64 {
	if !arch.Has(isa.AllocatedSGPRs) {
		return 2 * truth(vcc)
	}
	return max(2*truth(vcc), 4*truth(xnackMask), 6*truth(flatScratch || arch.Has(isa.ArchitectedScratch)))
}
