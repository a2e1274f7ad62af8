package gpu

import (
	"context"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// This file has what SDMA and PM4 packets both do with words of memory.

// words is a packet, from its header on.
type words []uint32

func (w words) wide(i int) uint64 { return uint64(w[i]) | uint64(w[i+1])<<32 }

// fetcher reads packets from a ring or a buffer. Its positions count dwords.
type fetcher struct {
	space *vm.Space
	base  uint64
	wrap  uint64 // the size of a ring, or zero for a buffer

	bytes  []byte
	packet words
}

func (q *Queue) ringFetcher() fetcher {
	return fetcher{space: q.space, base: q.Ring.Base, wrap: q.Ring.Size / 4}
}

func (f *fetcher) address(position uint64) uint64 {
	if f.wrap != 0 {
		position %= f.wrap
	}
	return f.base + 4*position
}

// fetch reads some words, which are valid until the next call.
func (f *fetcher) fetch(position uint64, count int) (words, error) {
	f.bytes, f.packet = slices.Grow(f.bytes[:0], 4*count)[:4*count], f.packet[:0]
	for rest := f.bytes; len(rest) > 0; {
		n := uint64(len(rest)) / 4
		if f.wrap != 0 {
			n = min(n, f.wrap-position%f.wrap)
		}
		if err := f.space.Read(f.address(position), rest[:4*n]); err != nil {
			return nil, err
		}
		position, rest = position+n, rest[4*n:]
	}
	for i := range count {
		f.packet = append(f.packet, le.Uint32(f.bytes[4*i:]))
	}
	return f.packet, nil
}

// reach fails for a word of 4 or 8 bytes that is misaligned, or that the GPU has no right to.
func (q *Queue) reach(address uint64, size int, write bool) error {
	switch {
	case address%uint64(size) != 0:
		return malformed("has the address %#x, which is not a multiple of %d", address, size)
	case q.space.Forbids(q.Device.Index, address, write):
		return &vm.Unmapped{Address: address}
	}
	return nil
}

func (q *Queue) load(address uint64, size int) (uint64, error) {
	if err := q.reach(address, size, false); err != nil {
		return 0, err
	}
	if size == 8 {
		return q.space.Load64(address)
	}
	v, err := q.space.Load32(address)
	return uint64(v), err
}

func (q *Queue) store(address uint64, size int, v uint64) error {
	if err := q.reach(address, size, true); err != nil {
		return err
	}
	if size == 8 {
		return q.space.Store64(address, v)
	}
	return q.space.Store32(address, uint32(v))
}

// storeWords writes data from an address on, or with a step of zero all to that address.
func (q *Queue) storeWords(address, step uint64, data words) error {
	return q.transfer(Transfer{Dst: address, Size: 4 + step*uint64(len(data)-1), Fill: true}, func() error {
		for i, v := range data {
			if err := q.store(address+step*uint64(i), 4, uint64(v)); err != nil {
				return err
			}
		}
		return nil
	})
}

// comparison is what a packet waits for.
type comparison struct {
	function   uint32
	want, mask uint64
}

func (c comparison) check() error {
	if c.function == 7 {
		return malformed("has the reserved comparison 7")
	}
	return nil
}

func (c comparison) holds(v uint64) bool {
	v &= c.mask
	return [...]bool{true, v < c.want, v <= c.want, v == c.want, v != c.want, v >= c.want, v > c.want}[c.function]
}

// awaitWord waits until a word of 4 or 8 bytes passes a comparison.
func (q *Queue) awaitWord(ctx context.Context, address uint64, size int, c comparison) error {
	if err := c.check(); err != nil {
		return err
	}
	return q.awaitValue(ctx, address, func() (bool, error) {
		v, err := q.load(address, size)
		return c.holds(v), err
	})
}

// atomicOperations is indexed by the low five bits of the L2 cache's opcode. The next bit asks for 64 bits.
// The operands are in the top bits, so that one function serves both sizes; one is the operands' unit.
var atomicOperations = map[uint32]func(old, data, compare, one uint64) uint64{
	7:  func(_, data, _, _ uint64) uint64 { return data },
	8:  func(old, data, compare, _ uint64) uint64 { return choose(old == compare, data, old) },
	15: func(old, data, _, _ uint64) uint64 { return old + data },
	16: func(old, data, _, _ uint64) uint64 { return old - data },
	17: func(old, data, _, _ uint64) uint64 { return uint64(min(int64(old), int64(data))) },
	18: func(old, data, _, _ uint64) uint64 { return min(old, data) },
	19: func(old, data, _, _ uint64) uint64 { return uint64(max(int64(old), int64(data))) },
	20: func(old, data, _, _ uint64) uint64 { return max(old, data) },
	21: func(old, data, _, _ uint64) uint64 { return old & data },
	22: func(old, data, _, _ uint64) uint64 { return old | data },
	23: func(old, data, _, _ uint64) uint64 { return old ^ data },
	24: func(old, data, _, one uint64) uint64 { return choose(old >= data, 0, old+one) },
	25: func(old, data, _, one uint64) uint64 { return choose(old == 0 || old > data, data, old-one) },
}

func choose(condition bool, yes, no uint64) uint64 {
	if condition {
		return yes
	}
	return no
}

// update carries out an atomic, and gives the old value. operands holds the address, the data and the value to compare with.
// If it loops, it is repeated until the old value equals that one.
func (q *Queue) update(ctx context.Context, opcode uint32, operands words, loops bool) (old uint64, err error) {
	operation := atomicOperations[opcode&31]
	if operation == nil {
		return 0, unsupported("atomic operation", opcode)
	}
	size := 4 << (opcode >> 5 & 1)
	shift := 64 - 8*size
	address, data, compare := operands.wide(0), operands.wide(2)<<shift, operands.wide(4)<<shift
	if err := q.reach(address, size, true); err != nil {
		return 0, err
	}
	done := false // the poller may ask again after it has been told yes
	err = q.awaitValue(ctx, address, func() (_ bool, err error) {
		if !done {
			defer q.space.Hold().Release()
			old, err = vm.Update(q.space, address, size, func(old uint64) uint64 { return operation(old<<shift, data, compare, 1<<shift) >> shift })
			done = !loops || old<<shift == compare
		}
		return done, err
	})
	return old, err
}
