package lift

import (
	"math/bits"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// Images of one level, in one, two or three dimensions, and arrays of them.
// Every image is laid out in rows, whatever tiling its descriptor asks for:
// runtimes reach a tiled image only through kernels, so none can tell.

func init() {
	family(func(t table) {
		t.def("image_load image_load_mip", (*lifter).loadImage)
		t.def("image_store image_store_mip", (*lifter).storeImage)
		t.def("image_sample image_sample_lz image_sample_l", func(l *lifter) { l.sampleImage(0) })
		t.def("image_sample_d", func(l *lifter) { l.sampleImage(2) })
		t.def("image_gather4_lz", (*lifter).gatherImage)
	})
}

// image is what a descriptor says.
type image struct {
	texel
	base  value    // I64
	size  [3]value // in texels; the last in use may count layers
	pitch value
	axes  int
	array bool
}

// The types of image.
const (
	image1D = 8 + iota
	image2D
	image3D
	_
	image1DArray
	image2DArray
)

func (l *lifter) image() *image {
	in, generation := l.in, l.arch.Generation()
	if !l.arch.Has(isa.Images) || in.TFE || in.Image.A16 || in.Image.R128 || in.Image.LWE || in.Image.DMask == 0 {
		l.refuse("softwave does not implement these modifiers")
	}
	second, fourth := l.descriptorWord(1, 0x3ffe0000), l.descriptorWord(3, 0xf00f0fff)
	w := l.dwords(&in.Base, 0, 5)
	m := &image{base: l.Shl(l.Pack(w[0], l.byteOf(w[1], 0)), l.Int(8))}
	kind := fourth >> 28
	if l.typical {
		kind = image1D
	}
	m.axes = map[uint32]int{image1D: 1, image2D: 2, image3D: 3, image1DArray: 2, image2DArray: 3}[kind]
	if m.array = kind >= image1DArray; m.axes == 0 || fourth>>16&15 != 0 {
		l.refuse("softwave does not implement cube, multisampled or mipmapped images")
	}
	code, sizeBits := second>>20&0x1ff, uint32(14)
	switch generation {
	case 11:
		code &= 0xff
	case 12:
		code, sizeBits = second>>17&0xff, 16
	}
	m.texel = l.imageFormat(texel{selects: fourth & 0xfff, number: number(second >> 26)}, code, second>>20&63)

	count := func(v value, offset, width uint32) value { return l.Add(l.field(v, offset, width, false), l.Int(1)) }
	m.size = [3]value{count(w[2], 0, 14), count(w[2], 14, sizeBits), count(w[4], 0, 13)}
	m.pitch = count(w[4], 13, 16)
	if generation > 9 {
		m.size[0], m.pitch = count(l.funnel(w[2], w[1], l.Int(30)), 0, sizeBits), count(w[4], 0, sizeBits)
		if l.arch == isa.GFX1010 || kind > image2D {
			// No pitch is given: rows are padded to 256 bytes.
			size, dwords := m.shape()
			unit := l.Int(uint32(256/(size*dwords) - 1))
			m.pitch = l.AndNot(l.Add(m.size[0], unit), unit)
			if tiling := l.descriptorWord(3, 0x1f00000); tiling != 0 {
				m.pitch = m.size[0]
			}
		}
	}
	if m.pitch = l.MaxU(m.pitch, m.size[0]); kind == image1DArray {
		m.size[1] = m.size[2]
	}
	return m
}

// imageFormat is withFormat with the sRGB formats too, which only images have.
func (l *lifter) imageFormat(t texel, code, data uint32) texel {
	const gfx9SRGB = 9
	generation, first := l.arch.Generation(), uint32(64)
	if generation == 10 {
		first = 128
	}
	switch {
	case generation == 9 && t.number == gfx9SRGB:
		t.number = unorm
		t = l.withFormat(t, code, data)
	case generation > 9 && code-first < 3:
		t.number, t.widths = unorm, []uint32{8, 8, 8, 8}[:1<<(code-first)]
	default:
		return l.withFormat(t, code, data)
	}
	if t.srgb = true; t.widths[0] != 8 {
		l.refuse("softwave does not implement format %d", code)
	}
	return t
}

// coordinates is n of the instruction's address registers, after some others.
func (l *lifter) coordinates(skip, n int) []value {
	var all []value
	for i := range l.in.Image.Addr {
		o := &l.in.Image.Addr[i]
		count := int(o.Dwords)
		if l.arch.Generation() == 9 {
			count = skip + n // the encoding does not say how many there are
		}
		all = append(all, l.dwords(o, 0, count)...)
	}
	for len(all) < skip+n {
		all = append(all, l.Int(0))
	}
	l.opaque = l.opaque || l.typical // which are read depends on the descriptor
	return all[skip:][:n]
}

// texelAt is where a texel is. One outside the image reads as zero.
func (l *lifter) texelAt(m *image, at []value) location {
	inside, index := l.Bool(true), l.Int(0)
	for axis := len(at) - 1; axis > 0; axis-- {
		index = l.Add(l.Mul(index, m.size[axis]), at[axis])
	}
	for axis, c := range at {
		inside = l.And(inside, l.LtU(c, m.size[axis]))
	}
	size, count := m.shape()
	texels := l.Add(l.MulWideU(index, m.pitch), l.Extend(at[0]))
	where := l.pointTo(l.Add(m.base, l.Mul(texels, l.Long(uint64(size*count)))), 0)
	where.inRange = inside
	return where
}

func (l *lifter) imagePart() half {
	if l.in.Image.D16 {
		return lowHalf
	}
	return wholeRegister
}

// writeMasked gives the channels that the instruction asks for.
func (l *lifter) writeMasked(m *image, channels []value) {
	var out []value
	for i, v := range channels {
		if l.in.Image.DMask>>i&1 != 0 {
			out = append(out, v)
		}
	}
	l.writeChannels(&m.texel, out, l.imagePart())
}

func (l *lifter) loadImage() {
	m := l.image()
	l.writeMasked(m, l.loadChannels(&m.texel, l.texelAt(m, l.coordinates(0, m.axes))))
}

func (l *lifter) storeImage() {
	m, mask := l.image(), l.in.Image.DMask
	for i := range m.widths {
		if m.selects>>(3*i)&7 != uint32(4+i) && !l.typical || mask&(mask+1) != 0 || m.srgb {
			l.refuse("softwave does not implement stores that reorder or skip channels, or make sRGB")
		}
	}
	l.storeChannels(&m.texel, l.texelAt(m, l.coordinates(0, m.axes)), bits.OnesCount8(mask), l.imagePart())
}

// wrapped applies a sampler's addressing mode to the number of a texel.
func (l *lifter) wrapped(mode uint32, n, size value) value {
	const repeat, mirror, lastTexel, border = 0, 1, 2, 6
	modulo := func(n, size, _ uint64) uint64 {
		m := int64(max(size, 1))
		return uint64((int64(int32(n))%m + m) % m)
	}
	switch mode {
	case repeat:
		return l.Call(ir.I32, modulo, n, size)
	case mirror:
		twice := l.Add(size, size)
		n = l.Call(ir.I32, modulo, n, twice)
		return l.MinS(n, l.Add(twice, l.Not(n)))
	case lastTexel:
		return l.MaxS(l.MinS(n, l.Sub(size, l.Int(1))), l.Int(0))
	case border:
		return n
	}
	l.refuse("softwave does not implement addressing mode %d", mode)
	return nil
}

// footprint is the texels around a point.
type footprint struct {
	at   []value // coordinates, of which those from axes on are whole numbers already
	axes int
	// neighbours holds the two nearest texels on each axis, and weights how far the point is to the second.
	neighbours [3][2]value
	weights    [3]value
}

func (l *lifter) samplerWord(i, mask uint32) uint32 {
	return l.assumeOperand(&l.in.Image.Sampler, i, mask)
}

// footprint finds the texels whose centres surround the instruction's point or, if not between, the one that holds it.
// The point follows so many gradients for each axis, which are skipped.
func (l *lifter) footprint(m *image, between bool, gradients int) *footprint {
	modes := l.samplerWord(0, 0x81ff)
	if l.samplerWord(3, 3<<30) != 0 {
		l.refuse("softwave implements only a transparent border")
	}
	f := &footprint{axes: m.axes}
	if m.array {
		f.axes--
	}
	f.at = l.coordinates(gradients*f.axes, m.axes)
	for axis, c := range f.at[:f.axes] {
		if modes&0x8000 == 0 && !l.in.Image.Unorm {
			c = l.FMul(c, l.IntToFloat(ir.I32, m.size[axis]))
		}
		if between {
			c = l.FSub(c, l.like(c, 0.5))
		}
		whole := l.FRound(c, ir.Down)
		// The hardware's weights have eight bits.
		f.weights[axis] = l.FMul(l.FRound(l.FMul(l.FSub(c, whole), l.like(c, 256)), ir.Nearest), l.like(c, 1.0/256))
		for side := range uint32(2) {
			f.neighbours[axis][side] = l.wrapped(modes>>(3*axis)&7, l.Add(l.toInteger(i32, whole), l.Int(side)), m.size[axis])
		}
	}
	if m.array {
		const lastTexel = 2
		f.at[f.axes] = l.wrapped(lastTexel, l.toInteger(i32, l.FRound(f.at[f.axes], ir.Nearest)), m.size[f.axes])
	}
	return f
}

func (l *lifter) sampleImage(gradients int) {
	m, filter := l.image(), l.samplerWord(2, 3<<20)>>20
	if filter > 1 || filter == 1 && m.number.integer() {
		l.refuse("softwave implements the point filter, and the linear one for floats")
	}
	f := l.footprint(m, filter == 1, gradients)
	var blend func(axis int) []value
	blend = func(axis int) []value {
		if axis == f.axes {
			return l.loadChannels(&m.texel, l.texelAt(m, f.at))
		}
		f.at[axis] = f.neighbours[axis][0]
		near := blend(axis + 1)
		if filter == 1 {
			f.at[axis] = f.neighbours[axis][1]
			for i, far := range blend(axis + 1) {
				near[i] = l.FMA(f.weights[axis], far, l.FMul(l.FSub(l.one(), f.weights[axis]), near[i]))
			}
		}
		return near
	}
	l.bound = "linear filtering rounds as f32 arithmetic does"
	l.writeMasked(m, blend(0))
}

// gatherImage gives one channel of each of the four texels that a linear filter would blend.
func (l *lifter) gatherImage() {
	m := l.image()
	if l.typical {
		m.axes = 2
	}
	f, mask := l.footprint(m, true, 0), l.in.Image.DMask
	if f.axes != 2 || mask&(mask-1) != 0 {
		l.refuse("a gather takes one channel of a two-dimensional image")
	}
	var out []value
	for _, corner := range [4][2]int{{0, 1}, {1, 1}, {1, 0}, {0, 0}} {
		f.at[0], f.at[1] = f.neighbours[0][corner[0]], f.neighbours[1][corner[1]]
		out = append(out, l.loadChannels(&m.texel, l.texelAt(m, f.at))[bits.TrailingZeros8(mask)])
	}
	l.writeChannels(&m.texel, out, l.imagePart())
}
