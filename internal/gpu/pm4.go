package gpu

import (
	"cmp"
	"context"
	"fmt"
)

// This file reads PM4, the command processor's own language, from a ring or from the buffer of a vendor packet.
// The opcodes and layouts are those of Linux's soc15d.h and nvd.h.

// The opcodes that other code names.
const (
	pm4Nop            = 0x10
	pm4IndirectBuffer = 0x3f
	pm4AcquireMem     = 0x58
)

// pm4Command is one kind of packet. Its words count the header.
type pm4Command struct {
	name        string
	least, most int
	run         func(s *stream, ctx context.Context, w words) error
}

const anyLength = 1<<14 + 1

var pm4Commands = map[uint8]pm4Command{
	0x15:              {"DISPATCH_DIRECT", 5, 5, (*stream).dispatchDirect},
	0x16:              {"DISPATCH_INDIRECT", 4, 4, (*stream).dispatchIndirect},
	0x1e:              {"ATOMIC_MEM", 9, 9, (*stream).atomicMemory},
	0x22:              {"COND_EXEC", 5, 5, (*stream).condition},
	0x23:              {"PRED_EXEC", 2, 2, (*stream).predicate},
	0x37:              {"WRITE_DATA", 5, anyLength, (*stream).writeData},
	0x3c:              {"WAIT_REG_MEM", 7, 7, (*stream).wait32},
	pm4IndirectBuffer: {"INDIRECT_BUFFER", 4, 4, (*stream).indirectBuffer},
	0x40:              {"COPY_DATA", 6, 6, (*stream).copyData},
	0x46:              {"EVENT_WRITE", 2, 4, (*stream).event},
	0x49:              {"RELEASE_MEM", 8, 8, (*stream).release},
	0x50:              {"DMA_DATA", 7, 7, (*stream).dma},
	pm4AcquireMem:     {"ACQUIRE_MEM", 7, 8, (*stream).acquire},
	0x76:              {"SET_SH_REG", 3, anyLength, (*stream).setShaderRegisters},
	0x79:              {"SET_UCONFIG_REG", 3, anyLength, (*stream).setConfigRegisters},
	0x93:              {"WAIT_REG_MEM64", 9, 9, (*stream).wait64},
}

// commandState is what a queue's PM4 packets leave for later ones.
type commandState struct {
	compute      [computeRegisters]uint32
	atomicResult uint64
	dispatches   uint64
}

// stream is a run of packets. Its positions count dwords.
type stream struct {
	*Queue
	pipeline  *pipeline
	from      fetcher
	next, end uint64
	// dies has a bit for each die whose command processor reads the stream. Up to predicated, only those in chosen carry it out.
	dies, chosen uint8
	predicated   uint64
	call         *stream // the buffer that the last packet has asked for
	ring         *stream // the ring that this stream is or comes from; nil in a vendor packet
}

// runPM4Ring serves the ring until something fails. A queue of this kind runs on one die.
func (q *Queue) runPM4Ring(ctx context.Context) error {
	return q.withPipeline(ctx, nil, func(ctx context.Context, p *pipeline) error {
		s := &stream{Queue: q, pipeline: p, from: q.ringFetcher(), dies: 1}
		s.ring = s
		submitted := func() (ok bool, err error) {
			s.end, err = q.space.Load64(q.Ring.WriteIndex)
			return s.end > s.next && !q.held(), err
		}
		for {
			if err := q.await(ctx, submitted); err != nil {
				return err
			}
			err := s.step(ctx)
			if call := s.call; call != nil {
				s.call, err = nil, call.runBuffer(ctx)
			}
			if err := cmp.Or(err, s.giveBack()); err != nil {
				return err
			}
		}
	})
}

// giveBack moves the read index past the ring's present packet, unless some of that packet's buffer is still to be read.
// The index has 32 bits and wraps with the ring. It says what has been fetched, so it passes a bad packet too.
func (s *stream) giveBack() error {
	if s.ring == nil || s != s.ring && s.next < s.end {
		return nil
	}
	return s.space.Store32(s.Ring.ReadIndex, uint32(s.ring.next%s.ring.from.wrap))
}

// runPM4 carries out the buffer of a vendor packet, as each die does.
func (q *Queue) runPM4(ctx context.Context, address uint64, size uint32) error {
	err := q.withPipeline(ctx, q.earlier, func(ctx context.Context, p *pipeline) error {
		s := &stream{Queue: q, pipeline: p, from: fetcher{space: q.space, base: address}, end: uint64(size), dies: uint8(1<<q.Device.Model.Dies - 1)}
		return s.runBuffer(ctx)
	})
	if bad, ok := err.(*PacketError); ok {
		bad.Cause = BadVendorPacket
	}
	return err
}

// runBuffer carries out an indirect buffer, and those that are chained to it.
func (s *stream) runBuffer(ctx context.Context) error {
	for s.next < s.end {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := s.step(ctx); err != nil {
			return err
		}
		if s.call != nil {
			s = s.call
		}
	}
	return nil
}

// active has a bit for each die that carries out the present packet.
func (s *stream) active() uint8 {
	if s.next <= s.predicated {
		return s.dies & s.chosen
	}
	return s.dies
}

// step carries out the next packet.
func (s *stream) step(ctx context.Context) error {
	first := s.next
	header, err := s.space.Load32(s.from.address(first))
	if err != nil {
		return err
	}
	opcode, length := uint8(header>>8), int(header>>16&0x3fff)+2
	command, known := pm4Commands[opcode]
	switch {
	case header>>30 == 2, header>>30 == 3 && opcode == pm4Nop && length == anyLength: // the two fillers of one word
		s.next++
		return nil
	case header>>30 != 3:
		return s.refuse(first, "packet", fmt.Errorf("has the header %#08x, of type %d; a compute queue takes type 3", header, header>>30))
	case opcode == pm4Nop:
		command = pm4Command{name: "NOP", most: anyLength}
	case !known:
		return s.refuse(first, "packet", fmt.Errorf("has opcode %#02x, which softwave does not support", opcode))
	}
	switch s.next += min(uint64(length), s.end-first); {
	case length < command.least || length > command.most:
		return s.refuse(first, command.name, fmt.Errorf("has a wrong count in its header, which makes it %d words long", length))
	case uint64(length) > s.end-first:
		return s.refuse(first, command.name, fmt.Errorf("has %d words, but only %d have been submitted", length, s.end-first))
	}
	if opcode == pm4Nop || s.active() == 0 {
		return nil
	}
	packet, err := s.from.fetch(first, length)
	if err == nil {
		err = command.run(s, ctx, packet)
	}
	if bad, ok := err.(*PacketError); ok {
		return s.refuse(first, command.name, bad)
	}
	return err
}

func (s *stream) refuse(position uint64, name string, reason error) error {
	return badPacket(BadPacket, "the PM4 %s at %#x %v", name, s.from.address(position), reason)
}

// malformed is the error of a command. Its text follows the packet's name and address.
func malformed(format string, args ...any) error { return badPacket(BadPacket, format, args...) }

// unsupported is the error for the value of a field that softwave cannot honour.
func unsupported(field string, value uint32) error {
	return malformed("has %s %d, which softwave does not support", field, value)
}

func (s *stream) indirectBuffer(_ context.Context, w words) error {
	const chain, valid = 1 << 20, 1 << 23
	switch {
	case w[3]&valid == 0:
		return malformed("lacks the VALID bit")
	case s.from.wrap == 0 && w[3]&chain == 0:
		return malformed("is in an indirect buffer and lacks the CHAIN bit; a compute queue has one level of them")
	}
	buffer := fetcher{space: s.space, base: w.wide(1) & (1<<48 - 4)}
	s.call = &stream{Queue: s.Queue, pipeline: s.pipeline, ring: s.ring, from: buffer, end: uint64(w[3] & (chain - 1)), dies: s.active()}
	return nil
}

// span gives the end of the words that a packet has a say over.
func (s *stream) span(count uint32) (uint64, error) {
	n := uint64(count & 0x3fff)
	if n > s.end-s.next {
		return 0, malformed("covers %d words, but only %d follow it", n, s.end-s.next)
	}
	return s.next + n, nil
}

// predicate leaves the next words to some dies.
func (s *stream) predicate(_ context.Context, w words) (err error) {
	if s.from.wrap != 0 {
		return malformed("is in a ring; it works only in an indirect buffer")
	}
	s.chosen = uint8(w[1] >> 24)
	s.predicated, err = s.span(w[1])
	return err
}

// condition skips the next words if one in memory is zero.
func (s *stream) condition(_ context.Context, w words) error {
	end, err := s.span(w[4])
	if err != nil {
		return err
	}
	v, err := s.load(w.wide(1), 4)
	if v == 0 {
		s.next = end
	}
	return err
}
