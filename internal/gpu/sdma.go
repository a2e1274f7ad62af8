package gpu

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"sync"
)

// A large copy is shared between threads.
const (
	leastCopyPart = 1 << 20
	maxCopyParts  = 4
)

// sdmaCommand is one kind of packet of the copy engine.
type sdmaCommand struct {
	name  string
	words int // or more, as sdmaLength says
	run   func(q *Queue, ctx context.Context, w words) error
}

// The packets that are more than their sdmaCommand says.
const (
	sdmaCopy      = 0x0001
	sdmaWrite     = 0x0002
	sdmaTrap      = 0x0006
	sdmaCondition = 0x0009
)

// sdmaCommands is indexed by the low half of the header: sub-opcode and opcode.
var sdmaCommands = map[uint16]sdmaCommand{
	sdmaCopy:      {"COPY_LINEAR", 7, (*Queue).copyLinear},
	0x0401:        {"COPY_LINEAR_SUB_WINDOW", 13, (*Queue).copyRectangle},
	sdmaWrite:     {"WRITE_LINEAR", 4, (*Queue).write},
	0x0005:        {"FENCE", 4, (*Queue).fence},
	sdmaTrap:      {"TRAP", 2, (*Queue).trap},
	0x0107:        {"MEM_INCR", 3, (*Queue).increment},
	0x0008:        {"POLL_REGMEM", 6, (*Queue).poll},
	sdmaCondition: {"COND_EXE", 5, (*Queue).nothing},
	0x000a:        {"ATOMIC", 8, (*Queue).atomic},
	0x000b:        {"CONSTANT_FILL", 5, (*Queue).fill},
	0x010d:        {"TIMESTAMP_GET", 3, (*Queue).timestamp},
	0x020d:        {"TIMESTAMP_GET_GLOBAL", 3, (*Queue).timestamp},
	0x0111:        {"GCR_REQ", 5, (*Queue).nothing}, // memory is always coherent
}

// runSDMA serves the ring until something fails. Its indexes count bytes.
func (q *Queue) runSDMA(ctx context.Context) error {
	index, err := q.space.Load64(q.Ring.ReadIndex)
	if err != nil {
		return err
	}
	var written uint64
	submitted := func() (ok bool, err error) {
		written, err = q.space.Load64(q.Ring.WriteIndex)
		return written > index && !q.held(), err
	}
	ring := q.ringFetcher()
	for {
		if err := q.await(ctx, submitted); err != nil {
			return err
		}
		header, err := q.space.Load32(ring.address(index / 4))
		if err != nil {
			return err
		}
		command, ok := sdmaCommands[uint16(header)]
		length := 1 + int(header>>16&0x3fff) // of padding
		if uint8(header) != 0 {
			if !ok {
				return badPacket(BadPacket, "softwave does not support SDMA opcode %d, sub-opcode %d", uint8(header), uint8(header>>8))
			}
			var packet words
			packet, length, err = q.readSDMA(&ring, index/4, command.words, min(written-index, q.Ring.Size)/4)
			if err == nil && uint16(header) == sdmaTrap { // a program that it wakes may fill the ring again at once
				err = q.space.Store64(q.Ring.ReadIndex, index+4*uint64(length))
			}
			if err == nil {
				err = command.run(q, ctx, packet)
			}
		}
		if bad, ok := err.(*PacketError); ok {
			return badPacket(BadPacket, "the SDMA %s at %#x %v", command.name, ring.address(index/4), bad)
		} else if err != nil {
			return err
		}
		index += 4 * uint64(length)
		if err := q.space.Store64(q.Ring.ReadIndex, index); err != nil {
			return err
		}
	}
}

// readSDMA reads a packet of at least so many words, and says how far off the next one is.
func (q *Queue) readSDMA(ring *fetcher, position uint64, length int, submitted uint64) (w words, next int, err error) {
	for ; len(w) < length; length = max(length, sdmaLength(w)) {
		if uint64(length) > submitted {
			return w, 0, malformed("has %d words, but only %d have been submitted", length, submitted)
		}
		if w, err = ring.fetch(position, length); err != nil {
			return w, 0, err
		}
	}
	if uint16(w[0]) == sdmaCondition {
		var v uint64
		if v, err = q.load(w.wide(1), 4); uint32(v) != w[3] {
			length += int(w[4] & 0x3fff)
		}
	}
	return w, length, err
}

// sdmaLength is the length of a packet that has more words than its sdmaCommand, or else zero.
func sdmaLength(w words) int {
	const broadcast = 1 << 27
	switch {
	case uint16(w[0]) == sdmaWrite:
		return 5 + int(w[3]&(1<<20-1))
	case uint16(w[0]) == sdmaCopy && w[0]&broadcast != 0:
		return 9
	}
	return 0
}

// copyLinear copies to one place, or to two.
func (q *Queue) copyLinear(_ context.Context, w words) error {
	for i := 5; i < len(w); i += 2 {
		dst, src, size := w.wide(i), w.wide(3), uint64(w[1]&(1<<30-1))+1
		if err := q.transfer(Transfer{Dst: dst, Src: src, Size: size}, func() error { return q.copyInParts(dst, src, size) }); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) copyInParts(dst, src, size uint64) error {
	parts := min(size/leastCopyPart, uint64(runtime.NumCPU()), maxCopyParts)
	if overlap := max(dst, src)-min(dst, src) < size; parts < 2 || overlap {
		return q.space.Copy(dst, src, size)
	}
	var others sync.WaitGroup
	errs, each := make([]error, parts), size/parts&^4095
	for i := range parts - 1 {
		others.Go(func() { errs[i] = q.space.Copy(dst+i*each, src+i*each, each) })
	}
	done := (parts - 1) * each
	errs[parts-1] = q.space.Copy(dst+done, src+done, size-done)
	others.Wait()
	return cmp.Or(errs...)
}

func (q *Queue) copyRectangle(ctx context.Context, w words) error {
	xyBits, zBits, pitchShift, sliceBits := 14, 11, 13, 28
	if q.Device.Model.Arch.Generation() >= 12 {
		xyBits, zBits, pitchShift, sliceBits = 16, 14, 16, 32
	}
	low := func(v uint32, bits int) uint64 { return uint64(v) & (1<<bits - 1) }
	element := w[0] >> 29
	// row gives the address of a row of the surface that begins at word i.
	row := func(i int, y, z uint64) uint64 {
		pitch, slice := uint64(w[i+3]>>pitchShift)+1, low(w[i+4], sliceBits)+1
		return w.wide(i) + (low(w[i+2], xyBits)+(low(w[i+2]>>16, xyBits)+y)*pitch+(low(w[i+3], zBits)+z)*slice)<<element
	}
	for z := range low(w[12], zBits) + 1 {
		for y := range low(w[11]>>16, xyBits) + 1 {
			t := Transfer{Dst: row(6, y, z), Src: row(1, y, z), Size: (low(w[11], xyBits) + 1) << element}
			if err := q.transfer(t, func() error { return q.space.Copy(t.Dst, t.Src, t.Size) }); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
	}
	return nil
}

func (q *Queue) fill(_ context.Context, w words) error {
	pattern := le.AppendUint32(nil, w[3])
	if w[0]>>30 == 0 {
		pattern = pattern[:1]
	}
	return q.fillWith(w.wide(1), pattern, int(w[4]&(1<<30-1))/len(pattern)+1)
}

func (q *Queue) fillWith(dst uint64, pattern []byte, count int) error {
	return q.transfer(Transfer{Dst: dst, Size: uint64(count * len(pattern)), Fill: true}, func() error {
		run := bytes.Repeat(pattern, min(count, 16<<10))
		for address, left := dst, count*len(pattern); left > 0; address, left = address+uint64(len(run)), left-len(run) {
			if err := q.space.Write(address, run[:min(left, len(run))]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q *Queue) fence(_ context.Context, w words) error { return q.space.Store32(w.wide(1), w[3]) }

func (q *Queue) trap(_ context.Context, w words) error {
	q.owner.Interrupt(w[1])
	return nil
}

func (q *Queue) poll(ctx context.Context, w words) error {
	if w[0]>>31 == 0 { // a register: the runtime flushes a cache this way, and there is none
		return nil
	}
	return q.awaitWord(ctx, w.wide(1), 4, comparison{w[0] >> 28 & 7, uint64(w[3]), uint64(w[4])})
}

func (q *Queue) atomic(ctx context.Context, w words) error {
	_, err := q.update(ctx, w[0]>>25, w[1:], w[0]>>16&1 != 0)
	return err
}

func (q *Queue) increment(ctx context.Context, w words) error {
	const add64 = 47
	_, err := q.update(ctx, add64, words{w[1], w[2], 1, 0, 0, 0}, false)
	return err
}

func (q *Queue) write(_ context.Context, w words) error { return q.storeWords(w.wide(1), 4, w[4:]) }

func (q *Queue) timestamp(_ context.Context, w words) error {
	return q.space.Store64(w.wide(1), q.Device.Timeline.Now())
}

func (q *Queue) nothing(context.Context, words) error { return nil }
