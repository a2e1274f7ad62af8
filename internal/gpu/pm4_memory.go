package gpu

import (
	"context"
	"math/bits"
)

// This file has the PM4 packets that move data and wait for it.

// The values of the fields SRC_SEL and DST_SEL.
const (
	selectRegister  = 0
	selectL2        = 2
	selectCounter   = 4
	selectMemory    = 5 // as a destination
	selectImmediate = 5 // as a source, like the next three
	selectSource    = 1
	selectAtomic    = 6
	selectClock     = 9
)

func (s *stream) writeData(_ context.Context, w words) error {
	step := uint64(^w[1] >> 16 & 1)
	switch to := w[1] >> 8 & 15; to {
	case selectRegister:
		return s.setRegisters(w.wide(2), step, w[4:])
	case selectL2, selectMemory:
		return s.storeWords(w.wide(2), 4*step, w[4:])
	default:
		return unsupported("DST_SEL", to)
	}
}

func (s *stream) copyData(_ context.Context, w words) (err error) {
	size, v := 4<<(w[1]>>16&1), uint64(0)
	switch from := w[1] & 15; from {
	case selectRegister, selectCounter:
		for i := range size / 4 {
			v |= uint64(s.register(w.wide(2)+uint64(i))) << (32 * i)
		}
	case selectSource, selectL2:
		if v, err = s.load(w.wide(2), size); err != nil {
			return err
		}
	case selectImmediate:
		v = w.wide(2)
	case selectAtomic:
		v = s.commands.atomicResult
	case selectClock:
		v = s.Device.Timeline.Now()
	default:
		return unsupported("SRC_SEL", from)
	}
	switch to := w[1] >> 8 & 15; to {
	case selectRegister, selectCounter:
		return s.setRegisters(w.wide(4), 1, words{uint32(v), uint32(v >> 32)}[:size/4])
	case selectL2, selectMemory:
		return s.store(w.wide(4), size, v)
	default:
		return unsupported("DST_SEL", to)
	}
}

// dma copies or fills memory. It is complete before the next packet, whether or not it asks for that.
func (s *stream) dma(_ context.Context, w words) error {
	const direct, nowhere, immediate, throughL2 = 0, 2, 2, 3
	from, to := w[1]>>29&3, w[1]>>20&3
	t := Transfer{Src: w.wide(2), Dst: w.wide(4), Size: uint64(w[6] & (1<<26 - 1)), Fill: from == immediate}
	switch modes := w[6] >> 26 & 15; {
	case to == nowhere || t.Size == 0: // a prefetch, or a wait for earlier transfers
		return nil
	case to != direct && to != throughL2:
		return unsupported("DST_SEL", to)
	case from != direct && from != throughL2 && !t.Fill:
		return unsupported("SRC_SEL", from)
	case modes != 0:
		return malformed("sets SAS, DAS, SAIC or DAIC, which softwave does not support")
	case t.Fill && (t.Dst|t.Size)%4 != 0:
		return malformed("fills %d bytes at %#x; both must be multiples of 4", t.Size, t.Dst)
	case t.Fill:
		return s.fillWith(t.Dst, le.AppendUint32(nil, w[2]), int(t.Size/4))
	}
	return s.transfer(t, func() error { return s.copyInParts(t.Dst, t.Src, t.Size) })
}

func (s *stream) atomicMemory(ctx context.Context, w words) (err error) {
	const loop = 1
	command := w[1] >> 8 & 15
	if command > 3 {
		return unsupported("COMMAND", command)
	}
	for range bits.OnesCount8(s.active()) {
		if s.commands.atomicResult, err = s.update(ctx, w[1]&127, w[2:], command == loop); err != nil {
			break
		}
	}
	return err
}

func (s *stream) wait32(ctx context.Context, w words) error {
	return s.wait(ctx, w, 4, comparison{w[1] & 7, uint64(w[4]), uint64(w[5])})
}

func (s *stream) wait64(ctx context.Context, w words) error {
	return s.wait(ctx, w, 8, comparison{w[1] & 7, w.wide(4), w.wide(6)})
}

func (s *stream) wait(ctx context.Context, w words, size int, c comparison) error {
	const plain, writeFirst, preemptible = 0, 1, 3
	switch space, operation := w[1]>>4&3, w[1]>>6&3; {
	case space == 1 && (operation == plain || operation == preemptible):
		return s.awaitWord(ctx, w.wide(2), size, c)
	case space != 0 && operation == plain:
		return unsupported("MEM_SPACE", space)
	case space == 0 && operation == writeFirst && w[2] == hdpFlushRequest && w[3] == hdpFlushDone:
		return nil // the host's writes are in no cache
	case operation != plain:
		return unsupported("OPERATION", operation)
	}
	if err := c.check(); err != nil || c.holds(uint64(s.register(uint64(w[2])))) {
		return err
	}
	return malformed("waits for register %#x to change, which it never does in softwave", w[2])
}

// acquire has no cache to invalidate but that of instructions.
func (s *stream) acquire(context.Context, words) error {
	s.Device.engine.CodeChanged(s.space)
	return nil
}

// The values of EVENT_TYPE.
const (
	eventPartialFlush = 0x07
	eventTraceStart   = 0x33
	eventTraceFinish  = 0x37
)

func (s *stream) event(ctx context.Context, w words) error {
	const cacheFlush, cacheFlushAndInvalidate = 0x06, 0x16
	switch kind := w[1] & 63; {
	case kind == eventPartialFlush:
		return s.pipeline.drain(ctx)
	case kind == cacheFlush, kind == cacheFlushAndInvalidate:
		return nil
	case kind >= eventTraceStart && kind <= eventTraceFinish:
		return errThreadTrace()
	default:
		return unsupported("EVENT_TYPE", kind)
	}
}

// release writes a value and raises an interrupt, once earlier kernels have ended.
func (s *stream) release(ctx context.Context, w words) error {
	const none, low, clock = 0, 1, 3
	const interruptOnly, interruptAfter, confirm = 1, 2, 3
	data, interrupt, address, value, id := w[2]>>29, w[2]>>24&7, w.wide(3), w.wide(5), w[7]
	size := 8
	if data == low {
		size = 4
	}
	switch {
	case data > clock:
		return unsupported("DATA_SEL", data)
	case interrupt > confirm:
		return unsupported("INT_SEL", interrupt)
	case w[2]>>16&3 > 1:
		return unsupported("DST_SEL", w[2]>>16&3)
	case data != none:
		if err := s.reach(address, size, true); err != nil {
			return err
		}
	}
	// A program that this wakes may fill the ring again at once.
	if err := s.giveBack(); err != nil {
		return err
	}
	return s.pipeline.atEnd(ctx, func() error {
		if data == clock {
			s.Device.Timeline.Mark()
			value = s.Device.Timeline.Now()
		}
		if data != none {
			if err := s.store(address, size, value); err != nil {
				return err
			}
		}
		if interrupt == interruptOnly || interrupt == interruptAfter {
			s.owner.Interrupt(id)
		}
		return nil
	})
}
