package ir

// This file is the operations on the bytes and halves of an I32, for which hosts have instructions.

// NoByte in a byte of a selector picks zero.
const NoByte = 0x80

// PickBytes gives each byte the byte of x that the selector's low two bits there name, unless it has NoByte.
func (b *Builder) PickBytes(x, selector *Value) *Value {
	const none = NoByte * 0x01010101
	switch {
	case selector.Op == Const && selector.Imm&none == none, x.IsConst(0):
		return b.Int(0)
	case selector.IsConst(0x03020100):
		return x
	}
	return b.pure(PickBytes, I32, 0, x, selector)
}

// SarHalves shifts each signed half right.
func (b *Builder) SarHalves(x *Value, count uint32) *Value {
	if count == 0 {
		return x
	}
	return b.pure(SarHalves, I32, uint64(count), x)
}

// DotHalves is the sum of the products of signed halves.
func (b *Builder) DotHalves(x, y *Value) *Value { return b.pure(DotHalves, I32, 0, x, y) }

func packedMeaning(v *Value) LaneFunc {
	switch count := v.Imm; v.Op {
	case SarHalves:
		return func(x, _, _ uint64) uint64 { return uint64(uint16(int16(x)>>count)) | uint64(int16(x>>16)>>count)<<16 }
	case DotHalves:
		return func(x, y, _ uint64) uint64 {
			return uint64(int16(x))*uint64(int16(y)) + uint64(int16(x>>16))*uint64(int16(y>>16))
		}
	}
	return func(x, selector, _ uint64) (picked uint64) {
		for at := 0; at < 32; at += 8 {
			if n := selector >> at; n&NoByte == 0 {
				picked |= x >> (n % 4 * 8) & 0xff << at
			}
		}
		return picked
	}
}
