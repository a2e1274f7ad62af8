package timing

import "github.com/softwave-gpu/softwave/internal/binary/isa"

// This file takes a simulated wave through its instructions.

// wave is one that a unit runs.
type wave struct {
	position
	// pending holds the last accesses of each counter, in a ring.
	pending [counters][ring]struct {
		done float64
		by   *instruction
	}
}

const (
	counters = isa.TensorCounter + 1
	ring     = 64
	// longestRun is how many ALU instructions make one step, at most.
	longestRun = 16
	// queued is the cycles of work that may wait for LDS or for the first cache, before a wave has to wait to add more.
	queued = 256
)

// position is the part of a wave that is set when it starts.
type position struct {
	*waveTrace
	group *resident
	simd  *simd
	time  float64
	// block and index name the next instruction, which is the at'th. access is the first that has not been made.
	block, index, access int
	at                   uint32
	// follows is the address after the last instruction.
	follows uint64
	issued  [counters]int
	barrier *instruction
	// written holds the registers that the last vector instructions wrote, the latest first, and maskAt when the last that wrote a mask began.
	written [3]uint64
	maskAt  float64
}

// next gives the instruction that the wave has come to, or nil at the end of its trace.
func (w *wave) next() *instruction {
	if w.at >= w.length {
		return nil
	}
	for w.index == len(*w.blocks[w.block]) {
		w.block, w.index = w.block+1, 0
	}
	return &(*w.blocks[w.block])[w.index]
}

// advance issues an instruction, as soon as what it needs from the ALUs is there.
func (u *unit) advance(w *wave, in *instruction) {
	begin := w.time
	if in.pc != w.follows && w.at > 0 {
		w.time += float64(u.BranchCycles)
	}
	if in.usesScalars {
		w.time = max(w.time, w.maskAt+float64(u.MaskCycles))
	}
	if in.kind == vectorOp {
		for distance, written := range w.written {
			if in.reads&written != 0 {
				w.time += max(0, float64(u.ALULatency)-float64(distance+1)*float64(u.pass))
				break
			}
		}
		if w.written = [...]uint64{in.writes, w.written[0], w.written[1]}; in.setsMask {
			w.maskAt = w.time
		}
	}
	w.time += float64(in.issue)
	w.index, w.at, w.follows, u.progress = w.index+1, w.at+1, in.pc+uint64(in.size), u.progress+uint64(in.work)
	if u.spent != nil {
		u.charge(in, Issuing, w.time-begin)
	}
}

func (u *unit) charge(in *instruction, why Activity, cycles float64) {
	if u.spent[in.pc] == nil {
		u.spent[in.pc] = new([Activities]float64)
	}
	u.spent[in.pc][why] += cycles
}

// stall holds a wave until a time, because of an instruction.
func (u *unit) stall(w *wave, in *instruction, why Activity, until float64) {
	if until > w.time && u.spent != nil {
		u.charge(in, why, until-w.time)
	}
	w.time = max(w.time, until)
}

func (u *unit) step(w *wave, in *instruction) {
	begin := w.time
	if in.kind <= vectorOp {
		u.compute(w, in)
		return
	}
	switch u.advance(w, in); in.kind {
	case matrixOp:
		pipe := &w.simd.matrix
		if u.Arch.Has(isa.WaveProducts) { // its products run in the vector ALU
			pipe, w.simd.matrix.busy = &w.simd.vector, w.simd.matrix.busy+float64(in.busy)
		}
		u.stall(w, in, WaitingForALU, pipe.sustain(begin, float64(in.busy), u.ALUPercent)-float64(in.busy-in.issue))
	case waitOp:
		for _, wait := range in.waits {
			u.wait(w, wait)
		}
	default:
		u.transfer(w, in)
	}
}

// compute takes a run of instructions that need only the ALUs, which the SIMD's waves have in turn.
func (u *unit) compute(w *wave, in *instruction) {
	var run [longestRun]*instruction
	var busy [vectorOp + 1]float64
	begin, n := w.time, 0
	for ; n < longestRun && in != nil && in.kind <= vectorOp; in, n = w.next(), n+1 {
		run[n], busy[in.kind] = in, busy[in.kind]+float64(in.busy)
		u.advance(w, in)
	}
	end := w.time
	if busy[vectorOp] > 0 {
		end = max(end, w.simd.vector.sustain(begin, busy[vectorOp], u.ALUPercent))
	}
	if busy[scalarOp] > 0 {
		end = max(end, w.simd.scalar.serve(begin, busy[scalarOp]))
	}
	for i := 0; i < n && u.spent != nil && end > w.time; i++ {
		u.charge(run[i], WaitingForALU, (end-w.time)*float64(run[i].busy)/(busy[vectorOp]+busy[scalarOp]))
	}
	w.time = end
}

var waitsFor = [...]Activity{scalarLoad: WaitingForScalarMemory, sharedOp: WaitingForLDS, memoryOp: WaitingForMemory}

func (u *unit) wait(w *wave, wait isa.Wait) {
	if last := w.issued[wait.Counter] - 1 - wait.Left; last >= 0 {
		p := &w.pending[wait.Counter][last%ring]
		u.stall(w, p.by, waitsFor[p.by.kind], p.done)
	}
}

// transfer makes the accesses of an instruction that the wave has just issued.
func (u *unit) transfer(w *wave, in *instruction) {
	u.wait(w, isa.Wait{Counter: in.counter, Left: in.counter.Capacity(u.Arch) - 1})
	taken, done, first := w.time, w.time, w.access
	for ; w.access < len(w.accesses) && w.accesses[w.access].at < w.at; w.access++ {
		if a := &w.accesses[w.access]; a.space == sharedSpace {
			taken, done = u.shared(w.time, float64(a.cycles), a.bytes, a.writes)
		} else {
			began, ended := u.access(a, w.lines[a.first:a.end], w.time)
			taken, done = began, max(done, ended)
		}
	}
	switch {
	case w.access > first:
	case in.kind == sharedOp: // a shuffle passes through LDS as a read does
		taken, done = u.shared(w.time, float64(u.lanes)/32, 0, false)
	case in.kind == scalarLoad:
		done += float64(u.ScalarLatency)
	default:
		done += float64(u.L1Latency)
	}
	u.stall(w, in, waitsFor[in.kind], taken-queued)
	if w.raise(in.counter, in, done); in.flat {
		w.raise(isa.SharedCounter, in, done)
	}
	if in.polls && w.access == first+1 {
		w.skipSpinning(&w.accesses[first])
	}
}

// shared has LDS serve an access. Data for a write comes to it at half the pace at which it gives data.
func (u *unit) shared(at, cycles float64, bytes uint32, writes bool) (taken, done float64) {
	if writes {
		cycles = max(cycles, float64(bytes)/64)
	}
	u.bytes[LDS] += float64(bytes)
	end := u.servers[LDS].serve(at, cycles/float64(u.width))
	return end - cycles, end + float64(u.LDSLatency)
}

// raise adds an access to a counter. A wait cannot tell that it is complete before the earlier ones are.
func (w *wave) raise(counter isa.Counter, in *instruction, done float64) {
	n, all := w.issued[counter], &w.pending[counter]
	if all[n%ring].done, all[n%ring].by = done, in; n > 0 && all[(n-1)%ring].done > done {
		all[n%ring] = all[(n-1)%ring]
	}
	w.issued[counter]++
}

// skipSpinning leaves out the rounds in which a wave only repeats a poll. How many there were depends on the host's threads, and not on the card.
func (w *wave) skipSpinning(poll *access) {
	until := w.at
	for ; w.access < len(w.accesses) && w.accesses[w.access].pc == poll.pc && w.accesses[w.access].fingerprint == poll.fingerprint; w.access++ {
		until = w.accesses[w.access].at + 1
	}
	for ; w.at < until && w.next() != nil; w.at++ {
		w.index++
	}
}
