package debug

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Go's parser reads C's expressions, after a few changes of spelling. The
// precedence is Go's: shifts and & bind as * does, and | and ^ as + does.

const (
	dollar   = "_dollar_"  // stands for the $ of a register's name
	castMark = "_pointer_" // begins the name of the function that stands for a cast
)

var (
	castTypes = map[string]dwarf.Type{
		castMark + "int": intType, castMark + "unsigned": unsignedType, castMark + "long": longType, castMark + "float": floatType, castMark + "double": doubleType,
	}
	// cast is that of a number or a name to a pointer.
	cast = regexp.MustCompile(`\(\s*(int|unsigned|long|float|double)\s*\*\s*\)\s*([\w$]+)`)
)

func parse(text string) (ast.Expr, error) {
	e, err := parser.ParseExpr(strings.NewReplacer("->", ".", "$", dollar, "~", "^").Replace(cast.ReplaceAllString(text, castMark+"$1($2)")))
	if err != nil {
		return nil, fmt.Errorf("cannot read the expression %q", text)
	}
	return e, nil
}

func (s *Session) evaluate(text string) (value, error) {
	sc, err := s.scope()
	if err != nil {
		return value{}, err
	}
	e, err := parse(text)
	if err != nil {
		return value{}, err
	}
	return sc.evaluate(e)
}

func (sc *scope) number(e ast.Expr) (scalar, error) {
	v, err := sc.evaluate(e)
	if err != nil {
		return scalar{}, err
	}
	return sc.scalar(v)
}

func (sc *scope) truth(e ast.Expr) (bool, error) {
	n, err := sc.number(e)
	return n.float != 0, err
}

func truth(c bool) value {
	if c {
		return number(intType, 1)
	}
	return number(intType, 0)
}

var errUnknownForm = errors.New("softwave does not evaluate that form of expression")

func (sc *scope) evaluate(e ast.Expr) (value, error) {
	switch e := e.(type) {
	case *ast.ParenExpr:
		return sc.evaluate(e.X)
	case *ast.Ident:
		return sc.name(e.Name)
	case *ast.BasicLit:
		if n, err := strconv.ParseUint(e.Value, 0, 64); err == nil {
			return number(longType, n), nil
		}
		if x, err := strconv.ParseFloat(e.Value, 64); err == nil {
			return number(doubleType, math.Float64bits(x)), nil
		}
	case *ast.CallExpr:
		if name, ok := e.Fun.(*ast.Ident); ok && castTypes[name.Name] != nil && len(e.Args) == 1 {
			n, err := sc.number(e.Args[0])
			return number(pointerTo(castTypes[name.Name]), n.bits), err
		}
	case *ast.StarExpr:
		return sc.element(e.X, 0)
	case *ast.IndexExpr:
		i, err := sc.number(e.Index)
		if err != nil {
			return value{}, err
		}
		return sc.element(e.X, int64(i.bits))
	case *ast.SelectorExpr:
		return sc.member(e)
	case *ast.UnaryExpr:
		return sc.unary(e)
	case *ast.BinaryExpr:
		return sc.binary(e)
	}
	return value{}, errUnknownForm
}

func (sc *scope) element(of ast.Expr, i int64) (value, error) {
	v, err := sc.evaluate(of)
	if err != nil {
		return v, err
	}
	switch t := v.plain().(type) {
	case *dwarf.ArrayType:
		return v.part(t.Type, i*t.Type.Size()), nil
	case *dwarf.PtrType:
		n, err := sc.scalar(v)
		return value{typ: t.Type, inMemory: true, at: locate(ir.Global, n.bits+uint64(i*t.Type.Size()))}, err
	}
	return v, fmt.Errorf("a %s is neither a pointer nor an array; try *(int*)ADDRESS", v.typ)
}

func (sc *scope) member(e *ast.SelectorExpr) (value, error) {
	v, err := sc.evaluate(e.X)
	if _, isPointer := v.plain().(*dwarf.PtrType); isPointer {
		v, err = sc.element(e.X, 0)
	}
	if err != nil {
		return v, err
	}
	if t, ok := v.plain().(*dwarf.StructType); ok {
		for _, f := range t.Field {
			if f.Name == e.Sel.Name {
				return v.part(f.Type, f.ByteOffset), nil
			}
		}
	}
	return v, fmt.Errorf("there is no member %s", e.Sel.Name)
}

func (sc *scope) unary(e *ast.UnaryExpr) (value, error) {
	zero := &ast.BasicLit{Value: "0"}
	switch e.Op {
	case token.AND:
		v, err := sc.evaluate(e.X)
		if err == nil && !v.inMemory {
			err = errors.New("that value is not in memory")
		}
		return number(pointerTo(v.typ), v.at.flat()), err
	case token.NOT:
		return sc.binary(&ast.BinaryExpr{X: e.X, Op: token.EQL, Y: zero})
	case token.XOR:
		n, err := sc.number(e.X)
		return number(longType, ^n.bits), err
	}
	return sc.binary(&ast.BinaryExpr{X: zero, Op: e.Op, Y: e.X})
}

func (sc *scope) binary(e *ast.BinaryExpr) (value, error) {
	if e.Op == token.LAND || e.Op == token.LOR {
		c, err := sc.truth(e.X)
		if err == nil && c == (e.Op == token.LAND) {
			c, err = sc.truth(e.Y)
		}
		return truth(c), err
	}
	left, leftErr := sc.evaluate(e.X)
	right, rightErr := sc.evaluate(e.Y)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return left, err
	}
	x, leftErr := sc.scalar(left)
	y, rightErr := sc.scalar(right)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return left, err
	}
	switch a, b := left.pointee(), right.pointee(); {
	case e.Op == token.SUB && a != nil && b != nil:
		return number(longType, uint64(int64(x.bits-y.bits)/max(a.Size(), 1))), nil
	case e.Op == token.SUB && a != nil:
		return displaced(a, x.bits, -y.bits), nil
	case e.Op == token.ADD && a != nil:
		return displaced(a, x.bits, y.bits), nil
	case e.Op == token.ADD && b != nil:
		return displaced(b, y.bits, x.bits), nil
	}
	if x.isFloat || y.isFloat {
		return operate(e.Op, x.float, y.float, func(r float64) value { return number(doubleType, math.Float64bits(r)) })
	}
	a, b := int64(x.bits), int64(y.bits)
	if b == 0 && (e.Op == token.QUO || e.Op == token.REM) {
		return left, errors.New("division by zero")
	}
	whole := func(r int64) value { return number(longType, uint64(r)) }
	switch e.Op {
	case token.REM:
		return whole(a % b), nil
	case token.AND:
		return whole(a & b), nil
	case token.OR:
		return whole(a | b), nil
	case token.XOR:
		return whole(a ^ b), nil
	case token.SHL:
		return whole(a << y.bits), nil
	case token.SHR:
		return whole(a >> y.bits), nil
	}
	return operate(e.Op, a, b, whole)
}

// displaced points so many elements after an address.
func displaced(element dwarf.Type, address, count uint64) value {
	return number(pointerTo(element), address+count*uint64(max(element.Size(), 1)))
}

func operate[T int64 | float64](op token.Token, a, b T, result func(T) value) (value, error) {
	switch op {
	case token.ADD:
		return result(a + b), nil
	case token.SUB:
		return result(a - b), nil
	case token.MUL:
		return result(a * b), nil
	case token.QUO:
		return result(a / b), nil
	}
	holds, compares := map[token.Token]bool{
		token.EQL: a == b, token.NEQ: a != b, token.LSS: a < b, token.LEQ: a <= b, token.GTR: a > b, token.GEQ: a >= b,
	}[op]
	if !compares {
		return value{}, errUnknownForm
	}
	return truth(holds), nil
}
