package gpu

import (
	"context"
	"math"
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// This file makes a dispatch of a queue's registers.

// The bits of COMPUTE_DISPATCH_INITIATOR.
const (
	initiatorEnable        = 1 << 0
	initiatorPartialGroups = 1 << 1
	initiatorFromZero      = 1 << 2
	initiatorOrderedAppend = 1 << 3
	initiatorInThreads     = 1 << 5
	initiatorRestore       = 1 << 14
	initiatorWave32        = 1 << 15
)

func (s *stream) dispatchDirect(ctx context.Context, w words) error {
	return s.dispatch(ctx, w[1:4], w[4])
}

func (s *stream) dispatchIndirect(ctx context.Context, w words) error {
	size := make(words, 3)
	for i := range size {
		v, err := s.load(w.wide(1)+4*uint64(i), 4)
		if err != nil {
			return err
		}
		size[i] = uint32(v)
	}
	return s.dispatch(ctx, size, w[3])
}

func (s *stream) dispatch(ctx context.Context, size words, initiator uint32) error {
	switch {
	case initiator&initiatorEnable == 0:
		return malformed("lacks COMPUTE_SHADER_EN, so it would start no wave")
	case initiator&(initiatorOrderedAppend|initiatorRestore) != 0:
		return malformed("sets ORDERED_APPEND_ENBL or RESTORE, which softwave does not support")
	case bits.OnesCount8(s.active()) > 1:
		return malformed("would run on each of the GPU's dies; choose one with PRED_EXEC, or use an AQL dispatch")
	}
	d := &engine.Dispatch{
		Device: &s.Device.compute, Space: s.space, Queue: s.ID(), ID: s.commands.dispatches,
		Interrupt: s.owner.Interrupt, Units: s.units.Load(), Debugger: &s.Debugger,
	}
	s.commands.dispatches++
	if err := s.shape(d, size, initiator); err != nil {
		return err
	}
	if err := s.program(d, initiator&initiatorWave32 != 0); err != nil {
		return err
	}
	return s.pipeline.launch(ctx, d)
}

// shape gives a dispatch its grid and its groups.
func (s *stream) shape(d *engine.Dispatch, size words, initiator uint32) error {
	r := &s.commands.compute
	for axis, n := range size {
		whole, partial := uint64(r[regThreads+axis]&0xffff), uint64(r[regThreads+axis]>>16)
		if d.Device.Arch.Generation() >= 12 {
			whole &= 1<<13 - 1 // the rest only orders the groups
		}
		threads := uint64(n) * whole
		switch {
		case initiator&initiatorInThreads != 0:
			threads = uint64(n)
		case initiator&initiatorPartialGroups != 0 && n != 0 && partial != 0 && partial < whole:
			threads -= whole - partial
		}
		switch {
		case initiator&initiatorFromZero == 0 && r[regStart+axis] != 0:
			return unsupported("COMPUTE_START_"+"XYZ"[axis:axis+1], r[regStart+axis])
		case threads > math.MaxUint32:
			return malformed("has %d threads in one dimension; softwave supports fewer than 2^32", threads)
		}
		d.Grid[axis], d.Block[axis] = uint32(threads), uint16(whole)
	}
	if threads := d.GroupThreads(); threads == 0 || threads > amdhsa.MaxGroupThreads {
		return malformed("has groups of %d threads; set COMPUTE_NUM_THREAD_X, Y and Z for 1 to %d", threads, amdhsa.MaxGroupThreads)
	}
	return nil
}

// program gives a dispatch its code, its first registers, its LDS and its scratch.
func (s *stream) program(d *engine.Dispatch, wave32 bool) error {
	r, m := &s.commands.compute, s.Device.Model
	var third uint32
	switch {
	case m.Arch.Generation() >= 10:
		third = r[regResources3]
	case m.Arch.Has(isa.UnifiedRegisters):
		third = r[regResources3CDNA]
	}
	d.Registers = &engine.Registers{
		Kernel:   amdhsa.FromRegisters(r[regResources], r[regResources+1], third, wave32 && m.Arch.Generation() >= 10),
		UserData: [amdhsa.MaxUserSGPRs]uint32(r[regUserData:]),
	}
	k := &d.Registers.Kernel
	d.Descriptor = words(r[:]).wide(regProgram) << 8 & (1<<48 - 1)
	ldsBlock := uint32(512)
	if m.LDSPerGroup > 64<<10 {
		ldsBlock = uint32(m.LDSGranule)
	}
	if k.Has(amdhsa.WantsScratch) {
		scratchBlock := uint64(1024)
		if m.Arch.Generation() >= 11 {
			scratchBlock = 256
		}
		d.PrivateSize = uint32(uint64(r[regScratchSize]>>12&(1<<18-1)) * scratchBlock / uint64(k.Lanes(m.Arch)))
	}
	oneGroup := d.Grid[0] <= uint32(d.Block[0]) && d.Grid[1] <= uint32(d.Block[1]) && d.Grid[2] <= uint32(d.Block[2])
	switch d.GroupSize = k.Get(amdhsa.LDSBlocks) * ldsBlock; {
	case d.Descriptor == 0:
		return malformed("has no code; set COMPUTE_PGM_LO and COMPUTE_PGM_HI")
	case d.GroupSize > d.Device.LDSSize:
		return malformed("asks for %d bytes of LDS; a group may have %d", d.GroupSize, d.Device.LDSSize)
	case k.Has(amdhsa.WantsScratch) && !m.Arch.Has(isa.ArchitectedScratch) && !oneGroup:
		// Such a kernel finds its scratch from user SGPRs and its wave's offset, which is unique only within a group.
		return malformed("uses scratch in several groups, which softwave supports on %s only in an AQL dispatch", m.Target)
	}
	return nil
}
