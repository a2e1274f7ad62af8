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
	words int
	run   func(q *Queue, ctx context.Context, w sdmaWords) error
}

type sdmaWords []uint32

func (w sdmaWords) wide(i int) uint64 { return uint64(w[i]) | uint64(w[i+1])<<32 }

// sdmaCommands is indexed by the low half of the header: sub-opcode and opcode.
var sdmaCommands = map[uint16]sdmaCommand{
	0x0001: {7, (*Queue).copyLinear},
	0x0401: {13, (*Queue).copyRectangle},
	0x0005: {4, (*Queue).fence},
	0x0006: {2, (*Queue).trap},
	0x0008: {6, (*Queue).poll},
	0x000a: {8, (*Queue).atomic},
	0x000b: {5, (*Queue).fill},
	0x020d: {3, (*Queue).timestamp},
	0x0111: {5, (*Queue).flushCaches},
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
		return written > index && !q.paused.Load(), err
	}
	word := func(i int) (uint32, error) { return q.space.Load32(q.Ring.Base + (index+4*uint64(i))%q.Ring.Size) }
	var words sdmaWords
	for {
		if err := q.await(ctx, submitted); err != nil {
			return err
		}
		header, err := word(0)
		if err != nil {
			return err
		}
		command, ok := sdmaCommands[uint16(header)]
		switch {
		case uint8(header) == 0: // padding
			command.words = 1 + int(header>>16&0x3fff)
		case !ok:
			return badPacket(BadPacket, "softwave does not support SDMA opcode %d, sub-opcode %d", uint8(header), uint8(header>>8))
		case written-index < 4*uint64(command.words):
			return badPacket(BadPacket, "an SDMA packet with opcode %d passes the write pointer", uint8(header))
		default:
			words = words[:0]
			for i := range command.words {
				w, err := word(i)
				if err != nil {
					return err
				}
				words = append(words, w)
			}
			if err := command.run(q, ctx, words); err != nil {
				return err
			}
		}
		index += 4 * uint64(command.words)
		if err := q.space.Store64(q.Ring.ReadIndex, index); err != nil {
			return err
		}
	}
}

func (q *Queue) copyLinear(_ context.Context, w sdmaWords) error {
	if w[0]>>27&1 != 0 {
		return badPacket(BadPacket, "softwave does not support SDMA copies that broadcast")
	}
	dst, src, size := w.wide(5), w.wide(3), uint64(w[1]&(1<<30-1))+1
	return q.transfer(Transfer{Dst: dst, Src: src, Size: size}, func() error { return q.copyInParts(dst, src, size) })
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

func (q *Queue) copyRectangle(ctx context.Context, w sdmaWords) error {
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

func (q *Queue) fill(_ context.Context, w sdmaWords) error {
	pattern := le.AppendUint32(nil, w[3])
	if w[0]>>30 == 0 {
		pattern = pattern[:1]
	}
	count := int(w[4]&(1<<30-1))/len(pattern) + 1
	return q.transfer(Transfer{Dst: w.wide(1), Size: uint64(count * len(pattern)), Fill: true}, func() error {
		run := bytes.Repeat(pattern, min(count, 16<<10))
		for address, left := w.wide(1), count*len(pattern); left > 0; address, left = address+uint64(len(run)), left-len(run) {
			if err := q.space.Write(address, run[:min(left, len(run))]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (q *Queue) fence(_ context.Context, w sdmaWords) error { return q.space.Store32(w.wide(1), w[3]) }

func (q *Queue) trap(_ context.Context, w sdmaWords) error {
	q.owner.Interrupt(w[1])
	return nil
}

func (q *Queue) poll(ctx context.Context, w sdmaWords) error {
	if w[0]>>31 == 0 { // a register: the runtime flushes a cache this way, and there is none
		return nil
	}
	address, want, mask, function := w.wide(1), w[3], w[4], w[0]>>28&7
	if function == 7 {
		return badPacket(BadPacket, "an SDMA poll packet has the reserved comparison 7")
	}
	return q.awaitValue(ctx, address, func() (bool, error) {
		v, err := q.space.Load32(address)
		v &= mask
		return [...]bool{true, v < want, v <= want, v == want, v != want, v >= want, v > want}[function], err
	})
}

func (q *Queue) atomic(_ context.Context, w sdmaWords) error {
	const add64 = 47
	if operation := w[0] >> 25; operation != add64 {
		return badPacket(BadPacket, "softwave does not support SDMA atomic operation %d", operation)
	}
	return q.space.Add64(w.wide(1), int64(w.wide(3)))
}

func (q *Queue) timestamp(_ context.Context, w sdmaWords) error {
	return q.space.Store64(w.wide(1), q.Device.Timeline.Now())
}

// flushCaches has nothing to do: memory is always coherent.
func (q *Queue) flushCaches(context.Context, sdmaWords) error { return nil }
