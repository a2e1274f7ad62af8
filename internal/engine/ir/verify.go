package ir

import (
	"errors"
	"fmt"
	"slices"
)

// Verify says which rule of the IR a block breaks, if any. It holds between all passes.
func (b *Block) Verify() error {
	for i, v := range b.Values {
		if err := b.verifyValue(v, i); err != nil {
			return fmt.Errorf("%s: %w", v.line(b.Lanes), err)
		}
	}
	type register struct {
		vector bool
		index  uint32
	}
	written := map[register]bool{}
	for _, p := range b.Puts {
		switch v := p.Value; {
		case !b.holds(v, len(b.Values)):
			return fmt.Errorf("the value that is put in register %d is not in the block", p.Index)
		case p.Vector && v.Type != I32, !p.Vector && (!v.Uniform || v.Type == Void):
			return fmt.Errorf("%v does not fit register %d", v, p.Index)
		}
		for i := range uint32(p.Value.Type) {
			if written[register{p.Vector, p.Index + i}] {
				return fmt.Errorf("register %d is put twice", p.Index+i)
			}
			written[register{p.Vector, p.Index + i}] = true
		}
	}
	if v := b.Active; v != nil && (!b.holds(v, len(b.Values)) || !(i64|uniform).admits(v, new(Type))) {
		return errors.New("the active lanes are not a uniform i64 of the block")
	}
	return b.verifyExit()
}

// VerifyOrder says whether a check comes after a change. That holds of a block that is ready to run.
func (b *Block) VerifyOrder() error {
	var change *Value
	for _, v := range b.Values {
		switch {
		case v.Op.Checks() && change != nil:
			return fmt.Errorf("%s comes after %s", v.line(b.Lanes), change.line(b.Lanes))
		case v.Op.Changes():
			change = v
		}
	}
	return nil
}

// holds says whether v is among the block's first so many values.
func (b *Block) holds(v *Value, before int) bool {
	return v != nil && v.ID >= 0 && int(v.ID) < before && b.Values[v.ID] == v
}

func (b *Block) verifyValue(v *Value, at int) error {
	r := &table[v.Op]
	if int(v.ID) != at {
		return fmt.Errorf("it is value %d", at)
	}
	var bound Type
	if !r.result.admits(v, &bound) {
		return errors.New("its result has the wrong type")
	}
	if n := len(r.args); len(v.Args) != n && (n == 0 || r.args[n-1]&repeated == 0 || len(v.Args) < n-1) {
		return errors.New("it has the wrong number of arguments")
	}
	for i, a := range v.Args {
		if !b.holds(a, at) {
			return fmt.Errorf("argument %d is not an earlier value of the block", i)
		}
		if !r.args[min(i, len(r.args)-1)].admits(a, &bound) {
			return fmt.Errorf("argument %d has the wrong type", i)
		}
	}
	for i, result := range v.Results {
		if result != nil && (!b.holds(result, len(b.Values)) || result.Args[0] != v || result.Imm != uint64(i)) {
			return fmt.Errorf("result %d is not its own", i)
		}
	}
	switch {
	case v.Op == Const && v.Imm&^v.Type.Ones() != 0:
		return errors.New("it has bits above its type")
	case v.Op == Result && !slices.Contains(v.Args[0].Results, v):
		return errors.New("its argument does not list it")
	case v.Op.Elementwise() && v.Op != Splat && v.Uniform != allUniform(v.Args):
		return errors.New("it must be uniform just if its arguments are")
	case v.Op.Accesses():
		return verifyAccess(v)
	}
	return nil
}

// admits says whether a value may stand in a slot. The first slot that is `same` sets bound.
func (s slot) admits(v *Value, bound *Type) bool {
	if s&uniform != 0 && !v.Uniform {
		return false
	}
	switch s &^ (uniform | repeated) {
	case none, several:
		return v.Type == Void
	case i32:
		return v.Type == I32
	case i64:
		return v.Type == I64
	case same:
		if *bound == Void {
			*bound = v.Type
		}
		return v.Type != Void && v.Type == *bound
	}
	return v.Type != Void
}

func verifyAccess(v *Value) error {
	a, ok := v.Aux.(*Access)
	switch {
	case !ok || len(a.Offsets) == 0 || a.Size != 1 && a.Size != 2 && a.Size != 4:
		return errors.New("it has no elements of 1, 2 or 4 bytes")
	case v.Op == Store && len(v.Args) != ArgData+len(a.Offsets), v.Op != Store && len(v.Results) != len(a.Offsets):
		return errors.New("it does not have one value for each element")
	case (a.Pattern != nil) != (v.Args[ArgBase].Op == RangeCheck):
		return errors.New("it must have a range check for its base just if it has a pattern")
	}
	return nil
}

func (b *Block) verifyExit() error {
	e, want := &b.Exit, none
	switch e.Kind {
	case Branch:
		want = i32 | uniform
	case Indirect:
		want = i64 | uniform
	default:
	}
	if want != none && (!b.holds(e.Value, len(b.Values)) || !want.admits(e.Value, new(Type))) || (e.Kind == Fail) != (e.Err != nil) {
		return fmt.Errorf("%v: it lacks what it needs", e)
	}
	return nil
}
