package kfd

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/savearea"
	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

// This file shows a debugger the scratch of waves, which is in softwave's own memory. It is copied to the addresses that the
// runtime has reserved for scratch, and the queue's structure is made to point there.

// reservedPerDie is how much the runtime reserves.
const reservedPerDie = 4 << 30

// showScratch makes the copy, if it can. It needs debugging.busy.
func (p *Process) showScratch(q *debuggedQueue, groups []*engine.HeldGroup) {
	// A debugger may write the scratch of a halted wave while the queue runs.
	p.takeScratch(q, groups)
	q.scratch = savearea.Scratch{}
	layout, err := q.area.Scratch(groups)
	if err == nil && layout.Size > 0 && !q.Ring.PM4 { // which has no structure
		err = p.copyScratch(q, layout)
	}
	if err != nil && !p.Image.Ending() {
		p.warnOnce(fmt.Sprintf("the debugger cannot be shown the scratch memory of some waves, and so their local variables: %v", err))
	}
}

func (p *Process) copyScratch(q *debuggedQueue, layout savearea.Scratch) error {
	base, err := p.roomForScratch(q, layout.Size)
	if err != nil {
		return err
	}
	memory, err := p.Image.Forced()
	if err != nil {
		return err
	}
	defer func() { _ = memory.Close() }() // each write has had its own result
	for w, offset := range layout.Offsets {
		if _, err := memory.WriteAt(w.Private, int64(base+offset)); err != nil {
			return err
		}
	}
	structure := q.Ring.ReadIndex - amdhsa.QueueReadIndex
	q.scratch = layout
	q.scratch.Base = base
	return errors.Join(p.Space.Store32(structure+amdhsa.QueueScratchRing, layout.Register), p.Space.Store64(structure+amdhsa.QueueScratchBase, base),
		p.Space.Store64(structure+amdhsa.QueueScratchSize, layout.Size/uint64(q.area.Dies)))
}

// roomForScratch finds addresses that no other queue's copy has. They are the last of the reservation, since a runtime maps the first for its own queues.
func (p *Process) roomForScratch(q *debuggedQueue, size uint64) (uint64, error) {
	p.mu.Lock()
	reserved := p.scratch[q.Device]
	p.mu.Unlock()
	p.debug.mu.Lock()
	others := p.debuggedQueues()
	p.debug.mu.Unlock()
	for end := reserved + reservedPerDie*uint64(q.area.Dies); reserved != 0 && end-reserved >= size; {
		i := slices.IndexFunc(others, func(o *debuggedQueue) bool { return o.scratch.Base < end && end-size < o.scratch.Base+o.scratch.Size })
		if i >= 0 {
			end = others[i].scratch.Base
		} else if m, ok := (&supervisor.Layout{PID: p.Image.PID}).At(end - size); ok && m.End >= end && m.Protection == 0 && m.Name == "" {
			return end - size, nil
		} else {
			break
		}
	}
	return 0, errors.New("the runtime has reserved too few addresses for it")
}

// takeScratch reads the copy back. It needs debugging.busy.
func (p *Process) takeScratch(q *debuggedQueue, groups []*engine.HeldGroup) {
	if len(q.scratch.Offsets) == 0 {
		return
	}
	memory, err := p.Image.Forced()
	if err != nil { // the process has ended
		return
	}
	defer func() { _ = memory.Close() }() // it has only been read
	for _, g := range groups {
		for _, w := range g.Waves {
			if offset, ok := q.scratch.Offsets[w]; ok {
				_, _ = memory.ReadAt(w.Private, int64(q.scratch.Base+offset)) // it fails only if the process has ended
			}
		}
	}
}

// keepHalted forgets the copies of the waves that are about to run, and so to change their scratch.
func keepHalted(s *savearea.Scratch) {
	maps.DeleteFunc(s.Offsets, func(w *engine.HeldWave, _ uint64) bool { return !w.Halted })
}
