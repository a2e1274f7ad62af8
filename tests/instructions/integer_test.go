package instructions

import (
	"math/bits"
	"regexp"
)

var (
	// saturating lists the integer instructions whose clamp bit saturates the result.
	saturating   = regexp.MustCompile(`^v_(pk_)?(add|sub|subrev|mad)(_nc|_co|_co_ci)?_[iu](16|32)(_[iu](16|24))?$|^v_(addc|subb|subbrev)_co`)
	usesLaneMask = regexp.MustCompile(`cndmask|addc|subb|_co_ci`)
)

func (c *call) less(a, b int64) bool {
	if c.k.signed {
		return a < b
	}
	return uint64(a) < uint64(b)
}

func (c *call) min(a, b int64) int64 {
	if c.less(b, a) {
		return b
	}
	return a
}

func (c *call) max(a, b int64) int64 { return a + b - c.min(a, b) }

func (c *call) shift(n int64) int64 { return n & int64(c.d.bits-1) }

func (c *call) carrying(n int64) int64 {
	c.flag = n>>32 != 0
	return n
}

// leadingZeros and trailingZeros give -1 for zero.
func leadingZeros(v int64, width int) int64 {
	if uint64(v)&ones(width) == 0 {
		return -1
	}
	return int64(bits.LeadingZeros64(uint64(v) << (64 - width)))
}

func trailingZeros(v int64, width int) int64 {
	if uint64(v)&ones(width) == 0 {
		return -1
	}
	return int64(bits.TrailingZeros64(uint64(v)))
}

func bitField(v, first, width int64, signed bool) int64 {
	if width == 0 {
		return 0
	}
	if !signed {
		return int64(uint64(v) >> first & ones(int(min(width, 64))))
	}
	return signExtend(uint64(v>>first), int(min(width, 64)))
}

// differences sums the absolute differences of the fields of two words. If masked, a zero in b does not count.
func differences(a, b int64, width int, masked bool) (sum int64) {
	for at := 0; at < 32; at += width {
		if x, y := a>>at&int64(ones(width)), b>>at&int64(ones(width)); y != 0 || !masked {
			sum += max(x-y, y-x)
		}
	}
	return sum
}

// fields builds a number from count fields of a width.
func fields(count, width int, field func(i int) int64) (v int64) {
	for i := range count {
		v |= field(i) & int64(ones(width)) << (i * width)
	}
	return v
}

func init() {
	for names, f := range map[string]func(c *call) int64{
		"mov accvgpr_mov accvgpr_read accvgpr_write cvt": func(c *call) int64 { return c.a },

		"add":        func(c *call) int64 { return c.a + c.b },
		"sub":        func(c *call) int64 { return c.a - c.b },
		"subrev":     func(c *call) int64 { return c.b - c.a },
		"add3":       func(c *call) int64 { return c.a + c.b + c.c },
		"mul mul_lo": func(c *call) int64 { return c.a * c.b },
		"mul_hi":     func(c *call) int64 { return c.a * c.b >> 32 },

		"add_co addc_co add_co_ci":          func(c *call) int64 { return c.carrying(c.a + c.b + c.c) },
		"sub_co subb_co sub_co_ci":          func(c *call) int64 { return c.carrying(c.a - c.b - c.c) },
		"subrev_co subbrev_co subrev_co_ci": func(c *call) int64 { return c.carrying(c.b - c.a - c.c) },

		"and":      func(c *call) int64 { return c.a & c.b },
		"or or3":   func(c *call) int64 { return c.a | c.b | c.c },
		"xor xor3": func(c *call) int64 { return c.a ^ c.b ^ c.c },
		"xnor":     func(c *call) int64 { return ^(c.a ^ c.b) },
		"not":      func(c *call) int64 { return ^c.a },
		"and_or":   func(c *call) int64 { return c.a&c.b | c.c },
		"xad":      func(c *call) int64 { return c.a ^ c.b + c.c },
		"bfi":      func(c *call) int64 { return c.a&c.b | ^c.a&c.c },
		"cndmask":  func(c *call) int64 { return []int64{c.a, c.b}[c.c] },
		"bitop2 bitop3": func(c *call) int64 {
			return fields(32, 1, func(i int) int64 { return int64(c.in.Bitop3) >> (c.a>>i&1<<2 | c.b>>i&1<<1 | c.c>>i&1) })
		},

		"lshl_or":   func(c *call) int64 { return c.a<<c.shift(c.b) | c.c },
		"add_lshl":  func(c *call) int64 { return (c.a + c.b) << c.shift(c.c) },
		"bfm":       func(c *call) int64 { return (1<<c.shift(c.a) - 1) << c.shift(c.b) },
		"bfe":       func(c *call) int64 { return bitField(c.a, c.b&31, c.c&31, c.k.signed) },
		"bfrev":     func(c *call) int64 { return int64(bits.Reverse32(uint32(c.a))) },
		"bcnt":      func(c *call) int64 { return int64(bits.OnesCount32(uint32(c.a))) + c.b },
		"mbcnt_lo":  func(c *call) int64 { return int64(bits.OnesCount32(uint32(c.a)&uint32(ones(c.lane)))) + c.b },
		"mbcnt_hi":  func(c *call) int64 { return int64(bits.OnesCount32(uint32(c.a)&uint32(ones(c.lane)>>32))) + c.b },
		"ffbl ctz":  func(c *call) int64 { return trailingZeros(c.a, 32) },
		"alignbit":  func(c *call) int64 { return (c.a<<32 | c.b) >> (c.c & 31) },
		"alignbyte": func(c *call) int64 { return (c.a<<32 | c.b) >> (c.c & 3 * 8) },
		"prng":      func(c *call) int64 { return c.a<<1 ^ c.a>>31*197 },

		"ffbh clz cls": func(c *call) int64 { return leadingZeros(c.a^c.a>>63, 32) },

		"min":     func(c *call) int64 { return c.min(c.a, c.b) },
		"max":     func(c *call) int64 { return c.max(c.a, c.b) },
		"min3":    func(c *call) int64 { return min(c.a, c.b, c.c) },
		"max3":    func(c *call) int64 { return max(c.a, c.b, c.c) },
		"med3":    func(c *call) int64 { return c.a + c.b + c.c - min(c.a, c.b, c.c) - max(c.a, c.b, c.c) },
		"minmax":  func(c *call) int64 { return max(min(c.a, c.b), c.c) },
		"maxmin":  func(c *call) int64 { return min(max(c.a, c.b), c.c) },
		"add_min": func(c *call) int64 { return min(c.sumInRange(), c.c) },
		"add_max": func(c *call) int64 { return max(c.sumInRange(), c.c) },

		"perm": func(c *call) int64 {
			data := c.a<<32 | c.b
			return fields(4, 8, func(i int) int64 {
				switch sel := c.c >> (8 * i) & 255; {
				case sel < 8:
					return data >> (8 * sel)
				case sel < 12:
					return -(data >> (16*(sel-8) + 15) & 1)
				default:
					return -int64(bit(sel > 12))
				}
			})
		},
	} {
		define(names, "", f)
	}
	define("lshlrev", "T u32 T", func(c *call) int64 { return c.b << c.shift(c.a) })
	define("lshrrev", "T u32 T", func(c *call) int64 { return int64(uint64(c.b) >> c.shift(c.a)) })
	define("ashrrev", "T u32 T", func(c *call) int64 { return c.b >> c.shift(c.a) })
	define("lshlrev_b16 pk_lshlrev_b16", "", func(c *call) int64 { return c.b << c.shift(c.a) })
	define("lshrrev_b16 pk_lshrrev_b16 ashrrev_i16 pk_ashrrev_i16", "", func(c *call) int64 { return c.b >> c.shift(c.a) })
	define("lshl_add", "T T u32 T", func(c *call) int64 {
		c.open = c.d.bits == 64 && c.b > 4
		return c.a<<c.shift(c.b) + c.c
	})
	define("mad mad_co", "D T T D", func(c *call) int64 {
		p := c.a * c.b
		sum, carry := bits.Add64(uint64(p), uint64(c.c), 0)
		c.flag = carry^bit(c.d.signed && p < 0 != (c.c < 0)) != 0 // bit 64 of the sum
		return int64(sum)
	})
	const words = "u32 u32 u32 u32"
	define("sad", words, func(c *call) int64 { return differences(c.a, c.b, widthAtEnd(c.in.Name), false) + c.c })
	define("sad_hi", words, func(c *call) int64 { return differences(c.a, c.b, 8, false)<<16 + c.c })
	define("msad", words, func(c *call) int64 { return differences(c.a, c.b, 8, true) + c.c })
	define("qsad_pk mqsad_pk", "u64 u64 u32 u64", func(c *call) int64 {
		return fields(4, 16, func(i int) int64 { return differences(c.a>>(8*i), c.b, 8, c.in.Name[2] == 'm') + c.c>>(16*i) })
	})
	define("lerp", words, func(c *call) int64 {
		return fields(4, 8, func(i int) int64 { return (c.a>>(8*i)&255 + c.b>>(8*i)&255 + c.c>>(8*i)&1) >> 1 })
	})
	define("cvt_pk", "u32 T T", func(c *call) int64 {
		return fields(2, 16, func(i int) int64 { return kind{bits: 16, signed: c.k.signed}.saturate([]int64{c.a, c.b}[i]) })
	})
	define("sat_pk", "u16 u32", func(c *call) int64 {
		return fields(2, 8, func(i int) int64 { return kindNamed("u8").saturate(int64(int16(c.a >> (16 * i)))) })
	})
	define("sat_pk4", "u16 u32", func(c *call) int64 {
		signed := c.in.Name == "v_sat_pk4_i4_i8"
		return fields(4, 4, func(i int) int64 {
			return kind{bits: 4, signed: signed}.saturate(kind{bits: 8, signed: signed}.integer(uint64(c.a >> (8 * i))))
		})
	})
	define("ashr_pk", "u16 i32 i32 u32", func(c *call) int64 {
		to := kind{bits: 8, signed: c.in.Name == "v_ashr_pk_i8_i32"}
		return fields(2, 8, func(i int) int64 { return to.saturate([]int64{c.a, c.b}[i] >> (c.c & 31)) })
	})
}

// sumInRange is a+b, for the instructions whose handling of its overflow is not published.
func (c *call) sumInRange() int64 {
	c.open = c.d.saturate(c.a+c.b) != c.a+c.b
	return c.a + c.b
}

func widthAtEnd(name string) int {
	_, kinds := splitName(name)
	return kinds[len(kinds)-1].bits
}
