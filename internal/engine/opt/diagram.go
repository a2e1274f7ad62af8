package opt

// diagrams holds Boolean functions as reduced, ordered decision diagrams, after Bryant. So equal functions have equal numbers.
type diagrams struct {
	forks     []fork
	numbers   map[fork]function
	chosen    map[[3]function]function
	variables int32
}

type function int32

const (
	never function = iota
	always
)

// fork is a function that is one of two others, by a variable. Those depend only on earlier variables.
type fork struct {
	variable        int32
	ifTrue, ifFalse function
}

// maxChoices bounds the work. Past it, the results mean nothing.
const maxChoices = 30000

func newDiagrams() *diagrams {
	return &diagrams{forks: make([]fork, 2), numbers: map[fork]function{}, chosen: map[[3]function]function{}}
}

func (d *diagrams) exhausted() bool { return len(d.chosen) > maxChoices }

func (d *diagrams) number(f fork) function {
	if f.ifTrue == f.ifFalse {
		return f.ifTrue
	}
	if d.numbers[f] == 0 {
		d.numbers[f], d.forks = function(len(d.forks)), append(d.forks, f)
	}
	return d.numbers[f]
}

// unknown gives a new variable.
func (d *diagrams) unknown() function {
	d.variables++
	return d.number(fork{d.variables, always, never})
}

// choose is x where c holds, else y.
func (d *diagrams) choose(c, x, y function) function {
	key := [...]function{c, x, y}
	switch known, ok := d.chosen[key]; {
	case ok:
		return known
	case c == always, x == y, d.exhausted():
		return x
	case c == never:
		return y
	case x == always && y == never:
		return c
	}
	variable := max(d.forks[c].variable, d.forks[x].variable, d.forks[y].variable)
	ifTrue, ifFalse := key, key
	for i, f := range key {
		if at := d.forks[f]; at.variable == variable {
			ifTrue[i], ifFalse[i] = at.ifTrue, at.ifFalse
		}
	}
	d.chosen[key] = d.number(fork{variable, d.choose(ifTrue[0], ifTrue[1], ifTrue[2]), d.choose(ifFalse[0], ifFalse[1], ifFalse[2])})
	return d.chosen[key]
}

func (d *diagrams) and(x, y function) function    { return d.choose(x, y, never) }
func (d *diagrams) or(x, y function) function     { return d.choose(x, always, y) }
func (d *diagrams) andNot(x, y function) function { return d.choose(y, never, x) }
func (d *diagrams) not(x function) function       { return d.andNot(always, x) }
