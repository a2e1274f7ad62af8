package debug

import (
	"debug/dwarf"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads C's expressions.

// expression is a node of one: an operator and its operands, or a leaf.
type expression struct {
	// operator is C's spelling. "[]", "?", "." and "cast" stand for those forms, and "name" and "constant" for the leaves.
	operator string
	operands []*expression
	name     string // of a variable or a member
	value    value  // a constant, or the type of a cast
}

// names lists the variables that an expression reads.
func (e *expression) names() (all []string) {
	if e.operator == "name" {
		return []string{e.name}
	}
	for _, o := range e.operands {
		all = append(all, o.names()...)
	}
	return all
}

// binding lists the operators that have two operands, the loosest first.
var binding = [][]string{{"||"}, {"&&"}, {"|"}, {"^"}, {"&"}, {"==", "!="}, {"<", "<=", ">", ">="}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}}

var castTypes = map[string]dwarf.Type{
	"char": &dwarf.IntType{BasicType: basic("char", 1)}, "unsigned char": &dwarf.UintType{BasicType: basic("unsigned char", 1)},
	"short": &dwarf.IntType{BasicType: basic("short", 2)}, "unsigned short": &dwarf.UintType{BasicType: basic("unsigned short", 2)},
	"int": intType, "unsigned": unsignedType, "unsigned int": unsignedType, "long": longType, "long long": longType,
	"unsigned long": maskType, "unsigned long long": maskType, "size_t": maskType, "float": floatType, "double": doubleType,
}

var (
	tokens = regexp.MustCompile(`0[xX]\w+|\.?\d(?:[eE][-+]|[\w.])*|'(?:\\.|[^'])*'|(?:::)?[A-Za-z_$][\w$]*(?:::\w+)*|->|\+\+|--|<<|>>|&&|\|\||[<>=!]=|\S`)
	word   = regexp.MustCompile(`^[A-Za-z_$]|^::`)
)

// mostTokens bounds the depth of the parser's recursion.
const mostTokens = 1000

// parser holds the tokens that are left. After a mistake it has none.
type parser struct {
	tokens  []string
	mistake string
}

func parse(text string) (*expression, error) {
	p := &parser{tokens: tokens.FindAllString(text, mostTokens+1)}
	if len(p.tokens) > mostTokens {
		p.fail("it is too long")
	}
	e := p.conditional()
	if len(p.tokens) > 0 {
		p.unexpected()
	}
	if p.mistake != "" {
		return nil, fmt.Errorf("cannot read the expression %q: %s", text, p.mistake)
	}
	return e, nil
}

func (p *parser) fail(mistake string) {
	if p.tokens = nil; p.mistake == "" {
		p.mistake = mistake
	}
}

func (p *parser) unexpected() {
	switch {
	case len(p.tokens) == 0:
		p.fail("it ends too soon")
	case slices.Contains([]string{"(", "=", "++", "--"}, p.tokens[0]):
		p.fail("softwave does not evaluate calls or assignments")
	default:
		p.fail(p.tokens[0] + " is out of place")
	}
}

// take gives the next token if that is one of some, or else nothing.
func (p *parser) take(some ...string) (token string) {
	if len(p.tokens) > 0 && slices.Contains(some, p.tokens[0]) {
		token, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return token
}

func (p *parser) expect(token string) {
	if p.take(token) == "" {
		p.unexpected()
	}
}

func node(operator string, operands ...*expression) *expression {
	return &expression{operator: operator, operands: operands}
}

func (p *parser) conditional() *expression {
	e := p.binary(0)
	if p.take("?") == "" {
		return e
	}
	then := p.conditional()
	p.expect(":")
	return node("?", e, then, p.conditional())
}

func (p *parser) binary(level int) *expression {
	if level == len(binding) {
		return p.unary()
	}
	e := p.binary(level + 1)
	for operator := p.take(binding[level]...); operator != ""; operator = p.take(binding[level]...) {
		e = node(operator, e, p.binary(level+1))
	}
	return e
}

func (p *parser) unary() *expression {
	if operator := p.take("-", "+", "!", "~", "*", "&"); operator != "" {
		return node(operator, p.unary())
	}
	if t := p.cast(); t != nil {
		e := node("cast", p.unary())
		e.value.typ = t
		return e
	}
	for e := p.primary(); ; {
		switch p.take("[", ".", "->") {
		case "":
			return e
		case "[":
			e = node("[]", e, p.conditional())
			p.expect("]")
		default:
			e = node(".", e)
			e.name = p.name()
		}
	}
}

// cast takes a type in brackets, if one is next.
func (p *parser) cast() dwarf.Type {
	end := slices.Index(p.tokens, ")")
	if end < 0 || p.tokens[0] != "(" {
		return nil
	}
	text := strings.TrimPrefix(strings.Join(p.tokens[1:end], " "), "const ")
	t := castTypes[strings.TrimRight(text, " *")]
	if t == nil {
		return nil
	}
	for range strings.Count(text, "*") {
		t = pointerTo(t)
	}
	p.tokens = p.tokens[end+1:]
	return t
}

func (p *parser) name() string {
	if len(p.tokens) == 0 || !word.MatchString(p.tokens[0]) {
		p.unexpected()
		return ""
	}
	return p.take(p.tokens[0])
}

func (p *parser) primary() *expression {
	if p.take("(") != "" {
		defer p.expect(")")
		return p.conditional()
	}
	if len(p.tokens) > 0 {
		if v, ok := constant(p.tokens[0]); ok {
			p.take(p.tokens[0])
			return &expression{operator: "constant", value: v}
		}
	}
	return &expression{operator: "name", name: p.name()}
}

func constant(token string) (value, bool) {
	if token == "true" || token == "false" {
		return truth(token == "true"), true
	}
	if word.MatchString(token) {
		return value{}, false
	}
	if n, err := strconv.ParseUint(strings.TrimRight(token, "uUlL"), 0, 64); err == nil {
		return number(longType, n), true
	}
	if text, err := strconv.Unquote(token); err == nil && len(text) == 1 {
		return number(intType, uint64(text[0])), true
	}
	digits := strings.TrimRight(token, "fF")
	x, err := strconv.ParseFloat(digits, 64)
	if digits != token {
		return number(floatType, uint64(math.Float32bits(float32(x)))), err == nil
	}
	return number(doubleType, math.Float64bits(x)), err == nil
}
