package ir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Verify says which rule of the IR a block breaks, if any. It holds between all passes.
func (b *Block) Verify() error {
	n := &Node{Values: b.Values, Active: b.Active, Puts: b.Puts, Ending: Leave, Exit: b.Exit}
	return verifier{&Region{Lanes: b.Lanes, Values: b.Values}, n}.node()
}

// Verify is the same for a region, in which no check may come after a change either.
func (r *Region) Verify() error {
	for i, n := range r.Nodes {
		err := cmp.Or(verifier{r, n}.node(), verifyOrder(n.Values, r.Lanes))
		for _, next := range n.Successors() {
			if !slices.Contains(next.Preds, n) || r.Nodes[next.Index] != next {
				err = fmt.Errorf("%v does not follow it", next)
			}
		}
		if n.Index != i || n.Ending == Open || n.Checks() && r.Nodes[n.Deopt.Index] != n.Deopt {
			err = errors.New("it is out of place, or incomplete")
		}
		if err != nil {
			return fmt.Errorf("%v: %w", n, err)
		}
	}
	return nil
}

// VerifyOrder says whether a check comes after a change. That holds of a block that is ready to run.
func (b *Block) VerifyOrder() error { return verifyOrder(b.Values, b.Lanes) }

func verifyOrder(values []*Value, lanes int) error {
	var change *Value
	for _, v := range values {
		switch {
		case v.Op.Checks() && change != nil:
			return fmt.Errorf("%s comes after %s", v.line(lanes), change.line(lanes))
		case v.Op.Changes():
			change = v
		}
	}
	return nil
}

type verifier struct {
	*Region
	in *Node
}

func (c verifier) node() error {
	n := c.in
	for _, v := range slices.Concat(n.Phis, n.Values) {
		if err := c.value(v); err != nil {
			return fmt.Errorf("%s: %w", v.line(c.Lanes), err)
		}
	}
	written := map[Put]bool{}
	for _, p := range n.Puts {
		switch v := p.Value; {
		case !c.holds(v, nil):
			return fmt.Errorf("the value that is put in register %d is not in the block", p.Index)
		case p.Vector && v.Type != I32, !p.Vector && (!v.Uniform || v.Type == Void):
			return fmt.Errorf("%v does not fit register %d", v, p.Index)
		}
		for i := range uint32(p.Value.Type) {
			register := Put{Vector: p.Vector, Index: p.Index + i}
			if written[register] {
				return fmt.Errorf("register %d is put twice", register.Index)
			}
			written[register] = true
		}
	}
	fits := func(v *Value, want slot) bool { return c.holds(v, nil) && (want|uniform).admits(v, new(Type)) }
	switch e := &n.Exit; {
	case n.Active != nil && !fits(n.Active, i64):
		return errors.New("the active lanes are not a uniform i64 of the block")
	case n.Ending == If && !fits(n.Cond, i32):
		return errors.New("its condition is not a uniform i32 of the block")
	case e.Kind == Branch && !fits(e.Value, i32), e.Kind == Indirect && !fits(e.Value, i64), (e.Kind == Fail) != (e.Err != nil):
		return fmt.Errorf("%v: it lacks what it needs", e)
	}
	return nil
}

// holds says whether v has been computed before a value of the node or, if that is nil, by its end.
func (c verifier) holds(v, before *Value) bool {
	switch {
	case v == nil || v.ID < 0 || int(v.ID) >= len(c.Values) || c.Values[v.ID] != v:
		return false
	case v.Node != c.in && c.Nodes != nil:
		return v.Node.Dominates(c.in)
	}
	return before == nil || v.ID < before.ID
}

func (c verifier) value(v *Value) error {
	r := &table[v.Op]
	if !c.holds(v, nil) {
		return fmt.Errorf("it is value %d", slices.Index(c.Values, v))
	}
	var bound Type
	if !r.result.admits(v, &bound) {
		return errors.New("its result has the wrong type")
	}
	if n := len(r.args); len(v.Args) != n && (n == 0 || r.args[n-1]&repeated == 0 || len(v.Args) < n-1) || v.Op == Phi && len(v.Args) != len(c.in.Preds) {
		return errors.New("it has the wrong number of arguments")
	}
	for i, a := range v.Args {
		if v.Op == Phi && (!(verifier{c.Region, c.in.Preds[i]}).holds(a, nil) || v.Uniform && !a.Uniform) || v.Op != Phi && !c.holds(a, v) {
			return fmt.Errorf("argument %d is not an earlier value of the block", i)
		}
		if !r.args[min(i, len(r.args)-1)].admits(a, &bound) {
			return fmt.Errorf("argument %d has the wrong type", i)
		}
	}
	for i, result := range v.Results {
		if result != nil && (!c.holds(result, nil) || result.Args[0] != v || result.Imm != uint64(i)) {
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
	case (a.Pattern != nil || a.Indexed) != (v.Args[ArgBase].Op == RangeCheck):
		return errors.New("it must have a range check for its base just if it has a pattern or is indexed")
	}
	return nil
}
