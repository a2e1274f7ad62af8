package lift

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// Often one thread fetches a value and leaves it in LDS, for the group to read
// after a barrier. Many kernels have no second barrier before it fetches the next.
// That is a race, but on a GPU the readers always win: a fetch takes hundreds of cycles.
// So that they win here too, the other waves go first after such a fetch.

// storeDistance is how many instructions after a load its store to LDS is looked for.
const storeDistance = 12

// fetched notes that the instruction is a load, or an atomic that returns what it found.
func (l *lifter) fetched(at *location, atomic bool) {
	if l.typical || at.space != ir.Global || at.scalar || l.exec().Op == ir.Const || !atomic && !l.storesSharedSoon() {
		return
	}
	if l.holds(wave.Exec, l.maskType(), l.AllLanes(), 1) && !l.holds(wave.Arrivals, ir.I32, ir.I32.Ones(), 0) {
		l.exit(ir.Exit{Kind: ir.GiveWay, Next: l.next()})
	}
}

func (l *lifter) storesSharedSoon() bool {
	pc := l.next()
	for range storeDistance {
		in, err := isa.Decode(l.source.Target, l.source.Fetch(pc))
		if err != nil || in.Flow == isa.End || in.Branches() || in.Barrier != isa.NoBarrier {
			break
		}
		if in.Space == isa.SharedSpace && in.Access == isa.Store {
			return true
		}
		pc += uint64(in.Size)
	}
	return false
}
