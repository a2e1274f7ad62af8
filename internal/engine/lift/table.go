package lift

import (
	"strings"
	"sync"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

type value = *ir.Value

// table holds the meanings by mnemonic. It may hold names that no target has.
type table map[string]func(*lifter)

var (
	meaningsOnce sync.Once
	meaningTable = table{}
	families     []func(table)
)

// family adds a file's meanings to the table, which is built when first needed.
func family(define func(table)) { families = append(families, define) }

func meanings() table {
	meaningsOnce.Do(func() {
		for _, define := range families {
			define(meaningTable)
		}
	})
	return meaningTable
}

// def gives one meaning to each of several names, which spaces separate.
func (t table) def(names string, meaning func(*lifter)) {
	for name := range strings.FieldsSeq(names) {
		if t[name] != nil {
			panic("lift: two meanings for " + name)
		}
		t[name] = meaning
	}
}

// named puts a suffix on each of several names.
func named(names, suffix string) string { return strings.ReplaceAll(names+" ", " ", suffix+" ") }

// unary, binary and ternary define an instruction by the kinds of its
// destination and sources, and a function from those to that.
func (t table) unary(names string, d, a kind, f func(l *lifter, a value) value) {
	t.def(names, func(l *lifter) { l.result(d, f(l, l.src(0, a))) })
}

func (t table) binary(names string, d, a, b kind, f func(l *lifter, a, b value) value) {
	t.def(names, func(l *lifter) { l.result(d, f(l, l.src(0, a), l.src(1, b))) })
}

func (t table) ternary(names string, d, a, b, c kind, f func(l *lifter, a, b, c value) value) {
	t.def(names, func(l *lifter) { l.result(d, f(l, l.src(0, a), l.src(1, b), l.src(2, c))) })
}

type (
	binaryFunc  = func(l *lifter, a, b value) value
	ternaryFunc = func(l *lifter, a, b, c value) value
)

func same(_ *lifter, a value) value { return a }

// reversed swaps a function's arguments.
func reversed(f binaryFunc) binaryFunc {
	return func(l *lifter, a, b value) value { return f(l, b, a) }
}

// then is g(f(a, b), c).
func then(f, g binaryFunc) ternaryFunc {
	return func(l *lifter, a, b, c value) value { return g(l, f(l, a, b), c) }
}

func typicalScalars() wave.State {
	scalars := make(wave.State, wave.ScalarWords)
	scalars[wave.Exec], scalars[wave.Exec+1], scalars[wave.Mode] = ^uint32(0), ^uint32(0), 0x3f0
	return scalars
}

// prefixed puts a prefix on each of several names.
func prefixed(prefix, names string) string {
	if names == "" {
		return ""
	}
	return prefix + strings.Join(strings.Fields(names), " "+prefix)
}
