package lift

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// On a card the waves of a group advance nearly in step, and many kernels count on that: all
// read a value, and then one replaces it, with no barrier between. That is a race, but the
// readers always win. Here a wave would run alone to its next barrier, so it gives way to the
// others before it writes a kind of memory that it has read, or loads vectors from one that it has written.

// The bits of wave.Touched: those for loads, which are shifted for stores.
const (
	touchedGlobal = 1 << iota
	touchedShared
	storesShift = iota
)

// givesWay abandons the lifting of an instruction, by panic: it must wait for the group's other waves.
type givesWay struct{}

// touch notes that the instruction reads or writes some memory, or both.
func (l *lifter) touch(at *location, reads, writes bool) {
	kinds := [...]uint32{ir.Global: touchedGlobal, ir.Shared: touchedShared, ir.Private: 0}[at.space]
	if l.source.Alone || l.typical || kinds == 0 || at.part {
		return
	}
	if at.flat != nil {
		kinds |= touchedShared
	}
	var conflicts uint32
	switch {
	case writes:
		conflicts = kinds
		l.touching |= kinds << storesShift
	case !at.scalar: // whose cache would not see the other waves' stores anyway
		conflicts = kinds << storesShift
	}
	if reads {
		l.touching |= kinds
	}
	if l.touched&conflicts != 0 || conflicts != 0 && !l.holds(wave.Touched, ir.I32, uint64(conflicts), 0) {
		panic(givesWay{})
	}
}

// putTouched is called at the end of the block.
func (l *lifter) putTouched() {
	switch kind := l.block.Exit.Kind; {
	case l.source.Alone || l.typical:
	case kind == ir.Wait || kind == ir.GiveWay:
		l.scalars[wave.Touched], l.changed[wave.Touched] = l.Int(0), true
	case l.touched != 0:
		l.scalars[wave.Touched], l.changed[wave.Touched] = l.Or(l.GetScalar(wave.Touched), l.Int(l.touched)), true
	}
}
