package asm

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strconv"
	"strings"
)

// identifier also matches numbers, so that the x of 0x10 is not taken for a name.
var identifier = regexp.MustCompile(`[\w.$]+`)

// evaluate computes an integer expression. Go's operators have the assembler's precedence.
func (a *assembler) evaluate(text string) (int64, error) {
	var failed error
	numbers := identifier.ReplaceAllStringFunc(text, func(name string) string {
		if name[0] >= '0' && name[0] <= '9' {
			return name
		}
		v, err := a.lookup(name)
		if err != nil {
			failed = err
		}
		return fmt.Sprint(uint64(v))
	})
	if failed != nil {
		return 0, failed
	}
	if tree, err := parser.ParseExpr(strings.ReplaceAll(numbers, "~", "^")); err == nil {
		if v, ok := compute(tree); ok {
			return v, nil
		}
	}
	return 0, fmt.Errorf("%q is not an integer expression", strings.TrimSpace(text))
}

func compute(e ast.Expr) (int64, bool) {
	switch e := e.(type) {
	case *ast.BasicLit:
		v, err := strconv.ParseUint(e.Value, 0, 64)
		return int64(v), err == nil
	case *ast.ParenExpr:
		return compute(e.X)
	case *ast.UnaryExpr:
		x, ok := compute(e.X)
		v, known := map[token.Token]int64{token.ADD: x, token.SUB: -x, token.XOR: ^x}[e.Op]
		return v, ok && known
	case *ast.BinaryExpr:
		x, okX := compute(e.X)
		y, okY := compute(e.Y)
		results := map[token.Token]int64{
			token.ADD: x + y, token.SUB: x - y, token.MUL: x * y, token.AND: x & y, token.OR: x | y, token.XOR: x ^ y,
			token.SHL: x << uint64(y), token.SHR: x >> uint64(y),
		}
		if y != 0 {
			results[token.QUO], results[token.REM] = x/y, x%y
		}
		v, known := results[e.Op]
		return v, okX && okY && known
	}
	return 0, false
}
