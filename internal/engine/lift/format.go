package lift

import (
	"math"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file is the buffer instructions that convert between a format in memory
// and the numbers in registers.

func init() { family(formattedBuffers) }

// number is how a channel's bits are read. The values are those of gfx9's number formats.
type number uint32

const (
	unorm number = iota
	snorm
	uscaled
	sscaled
	uinteger
	sinteger
	_
	floating
)

func (n number) signed() bool  { return n == snorm || n == sscaled || n == sinteger }
func (n number) integer() bool { return n == uinteger || n == sinteger }

// channelWidths is the bits of each channel, by gfx9's data formats.
var channelWidths = [...][]uint32{
	1: {8}, {16}, {8, 8}, {32}, {16, 16}, {11, 11, 10}, {10, 11, 11}, {2, 10, 10, 10}, {10, 10, 10, 2},
	{8, 8, 8, 8}, {32, 32}, {16, 16, 16, 16}, {32, 32, 32}, {32, 32, 32, 32}, nil,
}

// texel is a format, and which channel each register gets.
type texel struct {
	widths  []uint32
	number  number
	selects uint32 // three bits a register: 0 and 1 are themselves, 4 to 7 the channels
	srgb    bool   // the first three channels
}

// unifiedFormat reads the codes of gfx10 and later, which count through the pairs that exist.
func unifiedFormat(generation int, code uint32) (data uint32, n number) {
	const fixed, whole, float = 0b111111, 0b110000, 1 << floating
	for data, widths := range channelWidths[1:15] {
		numbers := fixed
		switch first := widths[0]; {
		case first == 32:
			numbers = whole | float
		case len(widths) == 3 && generation > 10:
			numbers = float
		case first == 16, len(widths) == 3:
			numbers |= float
		case first == 2 && generation > 10:
			numbers = 0b110011
		}
		for n := range floating + 1 {
			if code -= uint32(numbers >> n & 1); code == 0 && numbers>>n&1 != 0 {
				return uint32(data + 1), n
			}
		}
	}
	return 0, 0
}

func (l *lifter) texel() texel {
	last, generation := l.descriptorWord(3, 0x7ffff), l.arch.Generation()
	if l.arch.Has(isa.LargeBuffers) {
		l.refuse("this target's descriptors have no format")
	}
	t := texel{selects: last & 0xfff}
	code, data := last>>12, last>>15
	if t.number = number(code & 7); generation > 10 {
		code &= 63
	}
	if l.in.Format == isa.MTBUF {
		code = uint32(l.in.BufferFormat)
		data, t.number, t.selects = code&15, number(code>>4), 0o7654
	}
	return l.withFormat(t, code, data)
}

// withFormat completes a texel: from gfx9's data format, or from a later generation's code.
func (l *lifter) withFormat(t texel, code, data uint32) texel {
	if generation := l.arch.Generation(); generation > 9 {
		data, t.number = unifiedFormat(generation, code)
	}
	t.widths = channelWidths[min(data, 15)]
	if l.typical && t.widths == nil { // a store reads a register for each channel, so this has all four
		t.widths = []uint32{8, 8, 8, 8}
	}
	wide := t.widths != nil && t.widths[0] == 32
	if t.widths == nil || t.number == 6 || t.number > floating || t.number == floating && t.widths[0] < 16 || wide && t.number < uinteger {
		l.refuse("softwave does not implement format %d", code)
	}
	return t
}

// shape is how the format is loaded and stored.
func (t *texel) shape() (size, count int) {
	for _, width := range t.widths {
		size += int(width)
	}
	return min(size/8, 4), (size + 31) / 32
}

// largest is the greatest integer in a channel.
func (t *texel) largest(width uint32) uint32 {
	if t.number.signed() {
		width--
	}
	return 1<<width - 1
}

// fromChannel gives an integer or an f32.
func (l *lifter) fromChannel(t *texel, v value, width uint32) value {
	switch {
	case t.number.integer(), width == 32:
		return v
	case t.number == floating:
		return l.FromHalf(v)
	}
	v = l.IntToFloat(ir.I32, v)
	if t.number > snorm {
		return v
	}
	v = l.FDiv(v, l.like(v, float64(t.largest(width))))
	return l.Select(l.is(v, ir.Less, -1), l.like(v, -1), v)
}

// fromSRGB gives the f32 intensity of a byte.
func fromSRGB(level, _, _ uint64) uint64 {
	x := float64(uint8(level)) / 255
	if x > 0.04045 {
		x = math.Pow((x+0.055)/1.055, 2.4)
	} else {
		x /= 12.92
	}
	return uint64(math.Float32bits(float32(x)))
}

func (l *lifter) toChannel(t *texel, v value, width uint32) value {
	high, low := int32(t.largest(width)), int32(0)
	if t.number.signed() {
		low = ^high
	}
	switch {
	case width == 32:
		return v
	case t.number == floating:
		v = l.ToHalf(v, ir.Nearest)
	case t.number == uinteger:
		v = l.MinU(v, l.Int(uint32(high)))
	case t.number == sinteger:
		v = l.limit(v, low, high)
	case t.number > snorm:
		v = l.limit(l.toInteger(i32, v), low, high)
	default:
		v = l.limit(l.toInteger(i32, l.FRound(l.FMul(v, l.like(v, float64(high))), ir.Nearest)), max(low, -high), high)
	}
	return l.field(v, 0, width, false)
}

// loadChannels reads a texel, as four integers or four f32.
func (l *lifter) loadChannels(t *texel, at location) []value {
	size, count := t.shape()
	dwords := l.load(at, size, count)
	one := l.one()
	if t.number.integer() {
		one = l.Int(1)
	}
	choices := [8]value{l.Int(0), one, l.Int(0), l.Int(0), l.Int(0), l.Int(0), l.Int(0), one}
	offset := uint32(0)
	for i, width := range t.widths {
		channel := l.field(dwords[offset/32], offset%32, width, t.number.signed())
		if t.srgb && i < 3 {
			choices[4+i] = l.Call(ir.I32, fromSRGB, channel)
		} else {
			choices[4+i] = l.fromChannel(t, channel, width)
		}
		offset += width
	}
	out := make([]value, 4)
	for i := range out {
		out[i] = choices[t.selects>>(3*i)&7]
	}
	return out
}

func (l *lifter) loadTexel(n int, part half) {
	t := l.texel()
	l.writeChannels(&t, l.loadChannels(&t, l.bufferLocation(0))[:n], part)
}

func (l *lifter) writeChannels(t *texel, out []value, part half) {
	if n := len(out); part != wholeRegister {
		for i := 0; i < n && !t.number.integer(); i++ {
			out[i] = l.ToHalf(out[i], ir.Nearest)
		}
		for i := 0; i < n-1; i += 2 {
			out[i/2] = l.halves(out[i], out[i+1])
		}
		if n%2 != 0 {
			out[n/2] = l.intoHalf(uint32(n/2), out[n-1], part)
		}
		out = out[:(n+1)/2]
	}
	l.write(&l.in.Dst, out...)
}

func (l *lifter) storeTexel(n int, part half) {
	t := l.texel()
	l.storeChannels(&t, l.bufferLocation(0), n, part)
}

// storeChannels writes the whole format. Channels that the instruction lacks are zero.
func (l *lifter) storeChannels(t *texel, at location, n int, part half) {
	size, count := t.shape()
	dwords, offset := make([]value, count), uint32(0)
	for i, width := range t.widths {
		v := l.Int(0)
		switch {
		case i >= n:
		case part == wholeRegister:
			v = l.dword(&l.in.Data, dstSlot, uint32(i))
		default:
			position := uint32(i) + uint32(part-lowHalf)
			if v = l.field(l.dword(&l.in.Data, dstSlot, position/2), position%2*16, 16, t.number == sinteger); !t.number.integer() {
				v = l.FromHalf(v)
			}
		}
		if v = l.Shl(l.toChannel(t, v, width), l.Int(offset)); offset%32 != 0 {
			v = l.Or(v, dwords[offset/32])
		}
		dwords[offset/32], offset = v, offset+width
	}
	l.store(at, size, dwords)
}

func formattedBuffers(t table) {
	for verb, move := range map[string]func(*lifter, int, half){"load": (*lifter).loadTexel, "store": (*lifter).storeTexel} {
		for n := 1; n <= 4; n++ {
			for forms, part := range map[string]half{"format": wholeRegister, "format_d16 d16_format": lowHalf, "format_d16_hi d16_hi_format": highHalf} {
				names := prefixed("buffer_"+verb+"_", named(forms, "_"+"xyzw"[:n]))
				t.def(names+" "+prefixed("t", names), func(l *lifter) {
					if l.in.TFE || l.in.LDS {
						l.refuse("softwave does not implement it with TFE or LDS")
					}
					move(l, n, part)
				})
			}
		}
	}
}
