package lower

import (
	"unsafe"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/target"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

// This file is the code that goes from one block to the next, one wave to the next, and one group to the next.

// runtime is the addresses of that code. Each piece is jumped to, once the wave's Resume has been set.
type runtime struct {
	// pause returns to Go, with each wave.Pause.
	pause [wave.Pauses]uintptr
	// burn burns fuel, and goes on at Resume.
	burn uintptr
	// miss charges for a check that has failed, and then does that.
	miss uintptr
	// indirect does that for the address in the context's Target.
	indirect uintptr
	// nextWave runs the next wave of the queue, and rejoin puts this one at its end first.
	nextWave, rejoin uintptr
}

// routine gives the address of code that all regions share, which is written when its key is first asked for.
func (c *Compiler) routine(key any, name string, lanes int, write func(w *writer)) (uintptr, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if address, known := c.routines[key]; known {
		return address, nil
	}
	w := c.newWriter(lanes, true)
	write(&w)
	w.Rarely()
	w.emitRare()
	object := w.Finish()
	address, bytes, err := c.shared.Install(object.Len(), object.Bytes, "gpu_"+name, key)
	if c.Installed != nil {
		c.Installed(Code{"gpu_" + name, address, bytes})
	}
	if err == nil {
		c.routines[key] = address
	}
	return address, err
}

func (c *Compiler) makeRuntime() (err error) {
	r := &c.runtime
	install := func(address *uintptr, name string, write func(w *writer)) {
		if err == nil {
			*address, err = c.routine(address, name, 0, write)
		}
	}
	for why := range wave.Pauses {
		install(&r.pause[why], "pause", func(w *writer) {
			w.Write(word(wave.StatusWord), 4, w.Const(uint64(wave.Runnable)))
			w.toGo(why)
		})
	}
	c.Unlinked = r.pause[wave.Continues]
	install(&r.burn, "burn", func(w *writer) {
		w.burn(w.rarely(func() { w.Leave(r.pause[wave.OutOfFuel]) }))
		w.resume()
	})
	install(&r.miss, "miss", r.writeMiss)
	install(&r.indirect, "indirect", r.writeIndirect)
	install(&r.nextWave, "next_wave", (*writer).nextWave)
	install(&r.rejoin, "rejoin", func(w *writer) {
		tail := w.Read(tailField, 8)
		w.Write(ringAt(w, tail), 8, target.Wave)
		w.Write(tailField, 8, w.long(ir.Add, tail, w.Read(field(unsafe.Offsetof(context.Rejoins)), 8)))
		w.nextWave()
	})
	return err
}

func (w *writer) toGo(why wave.Pause) {
	w.Write(field(unsafe.Offsetof(context.Pause)), 4, w.Const(uint64(why)))
	w.Return()
}

func (w *writer) resume() { w.LeaveThrough(target.At(w.Read(word(wave.Resume), 8), 0)) }

// writeMiss pauses as Deoptimised if the check's node is too far in debt, or if it is fuel that has run out.
func (r *runtime) writeMiss(w *writer) {
	pause, missed := w.rarely(func() { w.Leave(r.pause[wave.Deoptimised]) }), w.Read(field(unsafe.Offsetof(context.Missed)), 4)
	w.JumpIf(holds(ir.Eq, missed, w.Const(0)), pause)
	credit := field(unsafe.Offsetof(context.Credits)).Indexed(w.long(ir.And, missed, w.Const(jit.CreditCount-1)), 8)
	left := w.long(ir.Sub, w.long(ir.MinS, w.Read(credit, 8), w.Const(jit.MaxCredit)), w.Const(jit.MissCost))
	w.Write(credit, 8, left)
	w.JumpIf(holds(ir.LtS, left, w.number(-jit.MaxDebt)), pause)
	w.Leave(r.burn)
}

// writeIndirect looks the target up among the context's Jumps, and pauses as UnknownTarget if it is not there.
func (r *runtime) writeIndirect(w *writer) {
	unknown := w.rarely(func() { w.Leave(r.pause[wave.UnknownTarget]) })
	pc := w.Read(field(unsafe.Offsetof(context.Target)), 8)
	jump := field(unsafe.Offsetof(context.Jumps)).Indexed(w.long(ir.And, pc, w.Const(4*(jit.JumpCount-1))), uint8(unsafe.Sizeof(jit.Jump{})/4))
	w.JumpIf(fails(ir.Eq, pc, w.Read(jump, 8)), unknown)
	link := w.Read(jump.Plus(int32(unsafe.Offsetof(jit.Jump{}.Link))), 8)
	w.JumpIf(holds(ir.Eq, link, w.Const(0)), unknown)
	w.Write(word(wave.Resume), 8, link)
	w.Leave(r.burn)
}

var (
	headField   = field(unsafe.Offsetof(context.Head))
	tailField   = field(unsafe.Offsetof(context.Tail))
	countField  = field(unsafe.Offsetof(context.Count))
	absentField = field(unsafe.Offsetof(context.Absent))
	liveField   = field(unsafe.Offsetof(context.Live))
)

func ringAt(w *writer, index reg) mem {
	return field(unsafe.Offsetof(context.Ring)).Indexed(w.long(ir.And, index, w.Const(wave.MaxWaves-1)), 8)
}

func (w *writer) enterWave(state reg) {
	w.Write(field(unsafe.Offsetof(context.Current)), 8, state)
	w.Assign(target.Wave, state)
	w.resume()
}

// nextWave is wave.Queue.Advance, and then:
//
//	if the ring was empty and no wave is absent from the barrier:   queue all the live waves
//	else if all have ended, and the context's Repeat allows it:      start the next group, and queue its waves
//	else:                                                            return to Go
func (w *writer) nextWave() {
	empty, notTogether, again := w.NewLabel(), w.NewLabel(), w.NewLabel()
	head := w.Read(headField, 8)
	w.JumpIf(holds(ir.Eq, head, w.Read(tailField, 8)), empty)
	w.Write(headField, 8, w.long(ir.Add, head, w.Const(1)))
	w.enterWave(w.Read(ringAt(w, head), 8))

	w.Bind(empty)
	w.JumpIf(fails(ir.Eq, w.Read(absentField, 8), w.Const(0)), notTogether)
	w.Bind(again)
	count, i := w.Read(countField, 8), w.variable(w.Const(0))
	w.loop(func() target.Condition {
		w.Move(field(unsafe.Offsetof(context.Ring)).Indexed(i, 8), liveField.Indexed(i, 8), 32)
		w.Assign(i, w.long(ir.Add, i, w.Const(4)))
		return holds(ir.LtS, i, count)
	})
	w.Write(absentField, 8, count)
	w.Write(tailField, 8, count)
	w.Write(headField, 8, w.Const(1))
	w.enterWave(w.Read(liveField, 8))

	w.Bind(notTogether)
	w.nextGroup(w.rarely(func() {
		w.Write(field(unsafe.Offsetof(context.Current)), 8, w.Const(0))
		w.toGo(wave.QueueEnded)
	}))
	w.Jump(again)
}

// nextGroup copies the images over the waves and sets the group's number, or goes to a label if it may not.
// A wave that has ended in a pristine region, and so has no Resume, needs only the words that scheduling changes.
func (w *writer) nextGroup(otherwise target.Label) {
	repeat := func(offset uintptr) mem { return field(unsafe.Offsetof(context.Repeat) + offset) }
	var r jit.Repeat
	left := w.Read(repeat(unsafe.Offsetof(r.Left)), 4)
	w.JumpIf(holds(ir.Eq, left, w.Const(0)), otherwise)
	eachWave := func(body func(state reg)) {
		i := w.variable(w.Const(0))
		w.loop(func() target.Condition {
			body(w.Read(liveField.Indexed(i, 8), 8))
			w.Assign(i, w.long(ir.Add, i, w.Const(1)))
			return holds(ir.LtS, i, w.Read(countField, 8))
		})
	}
	eachWave(func(state reg) {
		w.JumpIf(fails(ir.Eq, w.Read(target.At(state, 4*wave.StatusWord), 4), w.Const(uint64(wave.Ended))), otherwise)
	})
	w.Write(repeat(unsafe.Offsetof(r.Left)), 4, w.long(ir.Sub, left, w.Const(1)))
	id := w.long(ir.Add, w.Read(repeat(unsafe.Offsetof(r.ID)), 4), w.Const(1))
	w.Write(repeat(unsafe.Offsetof(r.ID)), 4, id)
	image := w.variable(w.Read(repeat(unsafe.Offsetof(r.Images)), 8))
	eachWave(func(state reg) {
		head := w.Read(repeat(unsafe.Offsetof(r.Head)), 8)
		tail, copied := w.long(ir.Add, image, head), w.NewLabel()
		copyPart := func(from, size reg, unit, first int32) {
			at := w.variable(w.Const(0))
			w.loop(func() target.Condition {
				for i := int32(0); i < 4*unit; i += 32 {
					w.Move(target.At(state, 4*first+i).Indexed(at, 1), target.At(from, i).Indexed(at, 1), 32)
				}
				w.Assign(at, w.long(ir.Add, at, w.Const(uint64(4*unit))))
				return holds(ir.LtS, at, size)
			})
		}
		w.JumpIf(holds(ir.Eq, w.Read(target.At(state, 4*wave.Resume), 8), w.Const(0)), copied)
		copyPart(image, head, jit.HeadUnit, 0)
		copyPart(tail, w.Read(repeat(unsafe.Offsetof(r.Tail)), 8), jit.TailUnit, jit.TailWord)
		w.Bind(copied)
		for at := int32(wave.Arrivals &^ 7); at < wave.ScalarWords; at += 8 {
			w.Move(target.At(state, 4*at), target.At(tail, 4*(at-jit.TailWord)), 32)
		}
		w.Assign(image, w.long(ir.Add, tail, w.Read(repeat(unsafe.Offsetof(r.Tail)), 8)))
		w.Write(target.At(state, 0).Indexed(w.Read(repeat(unsafe.Offsetof(r.At)), 8), 1), 4, id)
	})
}
