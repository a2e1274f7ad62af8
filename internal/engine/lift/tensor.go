package lift

import (
	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/tensor"
)

// A tensor instruction copies a whole tile, whatever EXEC is. Here it takes rounds, in each of which every lane moves
// one piece with an ordinary load and store. So its accesses are checked, and tools see them, as any others.

func init() {
	family(func(t table) {
		t.def("tensor_load_to_lds", func(l *lifter) { l.moveTensor(true) })
		t.def("tensor_store_from_lds", func(l *lifter) { l.moveTensor(false) })
	})
}

// The results of tensorRound, for each lane.
const (
	globalLow = iota
	globalHigh
	sharedAddress
	inTile       // the lane has a piece
	inTensor     // that is within the tensor's bounds
	arrives      // the lane tells the barrier in LDS that the copy is done
	nextProgress // only the first lane's counts
	tensorResults
)

var tensorObjections = map[error]Objection{
	tensor.ErrCount: tensorCount, tensor.ErrIndices: tensorIndices, tensor.ErrRank: tensorRank,
	tensor.ErrIteration: tensorIteration, tensor.ErrSize: tensorSize,
}

// tensorRound works out a round from the words of a descriptor, and then the number of pieces that have been moved.
func tensorRound(loads bool, piece int) ir.WaveFunc {
	return func(in, out [][]uint32) {
		var d tensor.Descriptor
		for i := range d {
			d[i] = in[i][0]
		}
		for _, lanes := range out {
			clear(lanes)
		}
		c, err := d.Plan(loads, piece)
		if err != nil {
			out[nextProgress][0] = objects | uint32(tensorObjections[err])
			return
		}
		n := in[len(d)][0]
		for lane := 0; lane < len(in[0]) && n < c.Pieces; lane, n = lane+1, n+1 {
			global, shared, inside := c.Locate(n)
			if out[sharedAddress][lane], out[inTile][lane] = shared, 1; inside {
				out[globalLow][lane], out[globalHigh][lane], out[inTensor][lane] = uint32(global), uint32(global>>32), 1
			}
		}
		if n < c.Pieces {
			out[nextProgress][0] = n
		} else if c.Enabled {
			out[arrives][0] = 1
		}
	}
}

func (l *lifter) moveTensor(loads bool) {
	var words []value
	for i, count := range tensor.GroupWords {
		words = append(words, l.dwords(&l.in.Src[i], 0, count)...)
	}
	// The block is lifted for some fields of the second group.
	known := func(word, mask uint32) uint32 {
		o := &l.in.Src[1]
		base, ok := scalarBases[o.Kind]
		if !ok {
			l.refuse("its descriptor is not in registers")
		}
		return l.assume(base+uint32(o.Index)+word, mask)
	}
	piece, signals := tensor.Shape(known)
	l.inRounds(func(progress value) value {
		round := l.WaveCall(tensorResults, tensorRound(loads, piece), append(words, progress)...)
		lanes := func(result int) value { return l.Ballot(l.NonZero(round[result])) }
		s := shape{size: min(piece, 4), count: max(piece/4, 1)}
		global := location{Address: ir.Address{Low: round[globalLow], High: round[globalHigh]}, lanes: lanes(inTensor)}
		shared := location{space: ir.Shared, Address: ir.Address{Low: round[sharedAddress]}, lanes: global.lanes}
		if loads {
			global.inRange, shared.lanes = l.NonZero(round[inTensor]), lanes(inTile)
			l.store(shared, s.size, l.loadShape(global, s))
		} else {
			l.store(global, s.size, l.loadShape(shared, s))
		}
		if signals {
			cell := l.Shl(l.field(words[tensor.BarrierWord], 0, 16, false), l.Int(3))
			l.update(location{space: ir.Shared, Address: ir.Address{Low: cell}, lanes: lanes(arrives)}, countDown, []value{l.Int(1), l.Int(0)})
		}
		return l.ReadLane(round[nextProgress], l.Int(0))
	})
}
