package instructions

import (
	"math"
	"regexp"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

var typedName = regexp.MustCompile(`^(t?)buffer_(load|store)_(?:format_)?(d16_)?(hi_)?(?:format_)?(x|xy|xyz|xyzw)$`)

// bufferFormat is a format of four channels. Its names are those that the assembler takes for it.
type bufferFormat struct {
	old, unified string
	channel      kind
	normalized   bool
}

var bufferFormats = []bufferFormat{
	{"BUF_DATA_FORMAT_32_32_32_32,BUF_NUM_FORMAT_FLOAT", "BUF_FMT_32_32_32_32_FLOAT", kindNamed("f32"), false},
	{"BUF_DATA_FORMAT_16_16_16_16,BUF_NUM_FORMAT_FLOAT", "BUF_FMT_16_16_16_16_FLOAT", kindNamed("f16"), false},
	{"BUF_DATA_FORMAT_16_16_16_16,BUF_NUM_FORMAT_SINT", "BUF_FMT_16_16_16_16_SINT", kindNamed("i16"), false},
	{"BUF_DATA_FORMAT_8_8_8_8,BUF_NUM_FORMAT_UINT", "BUF_FMT_8_8_8_8_UINT", kindNamed("u8"), false},
	{"BUF_DATA_FORMAT_8_8_8_8", "BUF_FMT_8_8_8_8_UNORM", kindNamed("u8"), true},
}

func (f bufferFormat) text(arch isa.Arch) string {
	return " format:[" + []string{f.old, f.unified}[bit(arch.Generation() > 9)] + "]"
}

// code is the format's number, as tbuffer instructions and descriptors hold it.
func (f bufferFormat) code(target isa.Target) uint32 {
	code, _ := target.Assemble("tbuffer_load_format_x v0, off, s[0:3], s0" + f.text(target.Arch))
	in, _ := isa.Decode(target, code)
	return uint32(in.BufferFormat)
}

// formatInUse is the format of a tbuffer instruction, or else the one that prepare put in the descriptor.
func formatInUse(w *wave, in *isa.Inst) bufferFormat {
	for _, f := range bufferFormats {
		if in.Format == isa.MTBUF && f.code(w.Target) == uint32(in.BufferFormat) {
			return f
		}
	}
	skipIf(in.Format == isa.MTBUF)
	return bufferFormats[int(w.s[0])%len(bufferFormats)]
}

func typedReference(name string) *reference {
	p := typedName.FindStringSubmatch(name)
	if p == nil {
		return nil
	}
	loads, width, first, channels := p[2] == "load", 32>>bit(p[3] != ""), int(bit(p[4] != "")), len(p[5])
	inRegister := func(f bufferFormat) kind {
		if f.channel.format != nil || f.normalized {
			return kindNamed([]string{"f16", "f32"}[width/32])
		}
		return kind{bits: width, signed: f.channel.signed}
	}
	ref := &reference{variants: func(in *isa.Inst, text string) (all []string) {
		for _, f := range bufferFormats {
			all = append(all, text+f.text(isa.GFX900), text+f.text(isa.GFX1010), text+" offset:16")
		}
		return all
	}}
	ref.prepare = func(r *rig, w *wave, in *isa.Inst) {
		point(r, w, in)
		w.s[0] = r.random.Uint32N(uint32(len(bufferFormats)))
		f := bufferFormats[w.s[0]]
		code := f.code(w.Target)
		if w.generation() == 9 {
			code = code&15<<3 | code>>4 // the descriptor has the number format first
		}
		w.s[in.Base.Index+3] = w.s[in.Base.Index+3]&^(0x7f<<12) | code<<12
		for _, other := range bufferFormats {
			if in.Format == isa.MTBUF && other.code(w.Target) == uint32(in.BufferFormat) {
				f = other
			}
		}
		// Every value is one that both the channel and the register hold exactly.
		for lane := range w.Lanes {
			for n := range 4 {
				v := uint64(r.random.IntN(256))
				if f.channel.format != nil {
					v = f.channel.encode(float64(v) - 100.5)
				}
				store(w.locate(in, lane, 0)[n*f.channel.bits/8:], f.channel.bits/8, v)
				if n < channels && !loads {
					w.setElement(in.Data, lane, first+n, width, f.toRegister(v^5*bit(f.channel.format == nil)^f.channel.signBit(), inRegister(f)))
				}
			}
		}
	}
	ref.run = func(w *wave, in *isa.Inst) {
		f := formatInUse(w, in)
		k, size := inRegister(f), f.channel.bits/8
		w.eachAccess(in, func(from *wave, lane int) {
			at := from.locate(in, lane, 0)
			if loads && width == 16 && w.zeroesOtherHalf() {
				w.setDword(in.Dst, (channels-1)/2, lane, 0)
			}
			for n := range channels {
				if loads {
					w.setElement(in.Dst, lane, first+n, width, f.toRegister(load(at[n*size:], size), k))
				} else {
					store(at[n*size:], size, f.toChannel(from.element(in.Data, lane, first+n, width), k))
				}
			}
			if !loads && channels < 4 { // generations differ on the channels that the instruction lacks
				w.ignored = append(w.ignored, [2]int{len(w.memory) - len(at) + channels*size, (4 - channels) * size})
			}
		})
		if loads {
			w.loosen(in.Dst, k.format, bit(f.normalized), 0)
		}
	}
	return ref
}

func (k kind) signBit() uint64 { return bit(k.signed || k.format != nil) << (k.bits - 1) }

func (f bufferFormat) toRegister(channel uint64, k kind) uint64 {
	x := f.channel.value(channel)
	if f.normalized {
		x /= 255
	}
	if k.format != nil {
		return k.encode(x)
	}
	return uint64(int64(x))
}

func (f bufferFormat) toChannel(register uint64, k kind) uint64 {
	x := k.value(register)
	if f.normalized {
		x = math.Round(x * 255)
	}
	if f.channel.format != nil {
		return f.channel.encode(x)
	}
	return uint64(int64(x))
}

// zeroesOtherHalf reports whether 16-bit loads write whole registers, as they do on chips with SRAM ECC.
func (w *wave) zeroesOtherHalf() bool {
	return w.Arch >= isa.GFX906 && w.Arch <= isa.GFX950
}
