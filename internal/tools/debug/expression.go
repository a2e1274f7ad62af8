package debug

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"math"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file evaluates expressions. Arithmetic is in long, float or double.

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

func (sc *scope) number(e *expression) (scalar, error) {
	v, err := sc.evaluate(e)
	if err != nil {
		return scalar{}, err
	}
	return sc.scalar(v)
}

func (sc *scope) truth(e *expression) (bool, error) {
	n, err := sc.number(e)
	return n.float != 0, err
}

func truth(c bool) value {
	if c {
		return number(intType, 1)
	}
	return number(intType, 0)
}

func (sc *scope) evaluate(e *expression) (value, error) {
	switch e.operator {
	case "constant":
		return e.value, nil
	case "name":
		return sc.name(e.name)
	case "?":
		c, err := sc.truth(e.operands[0])
		if err != nil {
			return value{}, err
		}
		return sc.evaluate(e.operands[map[bool]int{true: 1, false: 2}[c]])
	case "&&", "||":
		c, err := sc.truth(e.operands[0])
		if err == nil && c == (e.operator == "&&") {
			c, err = sc.truth(e.operands[1])
		}
		return truth(c), err
	}
	left, err := sc.evaluate(e.operands[0])
	switch {
	case err != nil:
		return left, err
	case len(e.operands) == 1:
		return sc.unary(e, left)
	}
	right, err := sc.evaluate(e.operands[1])
	if err != nil {
		return right, err
	}
	if e.operator == "[]" {
		i, err := sc.scalar(right)
		if err != nil {
			return right, err
		}
		return sc.element(left, int64(i.bits))
	}
	return sc.binary(e.operator, left, right)
}

func (sc *scope) element(v value, i int64) (value, error) {
	switch t := v.plain().(type) {
	case *dwarf.ArrayType:
		return v.part(t.Type, i*t.Type.Size()), nil
	case *dwarf.PtrType:
		n, err := sc.scalar(v)
		return value{typ: t.Type, inMemory: true, at: locate(ir.Global, n.bits+uint64(i*t.Type.Size()))}, err
	}
	return v, fmt.Errorf("a %s is neither a pointer nor an array; try *(int*)ADDRESS", v.typ)
}

func (sc *scope) member(v value, name string) (_ value, err error) {
	if _, isPointer := v.plain().(*dwarf.PtrType); isPointer {
		if v, err = sc.element(v, 0); err != nil {
			return v, err
		}
	}
	if t, ok := v.plain().(*dwarf.StructType); ok {
		for _, f := range t.Field {
			if f.Name == name {
				return v.part(f.Type, f.ByteOffset), nil
			}
		}
	}
	return v, fmt.Errorf("there is no member %s", name)
}

func (sc *scope) unary(e *expression, v value) (value, error) {
	switch e.operator {
	case ".":
		return sc.member(v, e.name)
	case "*":
		return sc.element(v, 0)
	case "&":
		if !v.inMemory {
			return v, errors.New("that value is not in memory")
		}
		return number(pointerTo(v.typ), v.at.flat()), nil
	case "cast":
		n, err := sc.scalar(v)
		return converted(n, e.value.typ), err
	case "!":
		return sc.binary("==", v, number(longType, 0))
	case "~":
		return sc.binary("^", v, number(longType, math.MaxUint64))
	case "-":
		return sc.binary("*", v, number(longType, math.MaxUint64))
	}
	return v, nil
}

func converted(n scalar, to dwarf.Type) value {
	switch {
	case to == floatType:
		return number(to, uint64(math.Float32bits(float32(n.float))))
	case to == doubleType:
		return number(to, math.Float64bits(n.float))
	case n.isFloat:
		return number(to, uint64(int64(n.float)))
	}
	return number(to, n.bits)
}

func (sc *scope) binary(operator string, left, right value) (value, error) {
	x, leftErr := sc.scalar(left)
	y, rightErr := sc.scalar(right)
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return left, err
	}
	switch a, b := left.pointee(), right.pointee(); {
	case operator == "-" && a != nil && b != nil:
		return number(longType, uint64(int64(x.bits-y.bits)/max(a.Size(), 1))), nil
	case operator == "-" && a != nil:
		return displaced(a, x.bits, -y.bits), nil
	case operator == "+" && a != nil:
		return displaced(a, x.bits, y.bits), nil
	case operator == "+" && b != nil:
		return displaced(b, y.bits, x.bits), nil
	}
	if x.isFloat || y.isFloat {
		t := floatType
		if x.isFloat && left.size() == 8 || y.isFloat && right.size() == 8 {
			t = doubleType
		}
		return operate(operator, x.float, y.float, func(r float64) value { return converted(scalar{float: r}, t) })
	}
	a, b := int64(x.bits), int64(y.bits)
	if b == 0 && (operator == "/" || operator == "%") {
		return left, errors.New("division by zero")
	}
	whole := func(r int64) value { return number(longType, uint64(r)) }
	switch operator {
	case "%":
		return whole(a % b), nil
	case "&":
		return whole(a & b), nil
	case "|":
		return whole(a | b), nil
	case "^":
		return whole(a ^ b), nil
	case "<<":
		return whole(a << y.bits), nil
	case ">>":
		return whole(a >> y.bits), nil
	}
	return operate(operator, a, b, whole)
}

// displaced points so many elements after an address.
func displaced(element dwarf.Type, address, count uint64) value {
	return number(pointerTo(element), address+count*uint64(max(element.Size(), 1)))
}

func operate[T int64 | float64](op string, a, b T, result func(T) value) (value, error) {
	switch op {
	case "+":
		return result(a + b), nil
	case "-":
		return result(a - b), nil
	case "*":
		return result(a * b), nil
	case "/":
		return result(a / b), nil
	}
	holds, compares := map[string]bool{
		"==": a == b, "!=": a != b, "<": a < b, "<=": a <= b, ">": a > b, ">=": a >= b,
	}[op]
	if !compares {
		return value{}, fmt.Errorf("%s takes whole numbers", op)
	}
	return truth(holds), nil
}
