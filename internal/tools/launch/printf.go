package launch

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine/softfloat"
)

// This file is C's printf, with OpenCL's vectors.

// number is an argument of printf that is no string.
type number struct {
	bits uint64
	size int
}

func numberIn(data []byte) number {
	var word [8]byte
	size := copy(word[:], data)
	return number{le.Uint64(word[:]), size}
}

func (n number) float() float64 {
	switch n.size {
	case 2:
		return softfloat.F16.Value(n.bits)
	case 4:
		return float64(math.Float32frombits(uint32(n.bits)))
	}
	return math.Float64frombits(n.bits)
}

// arguments is those of one call. Each method but left takes one.
type arguments interface {
	left() bool
	text() string
	number() number
	vector(n int) []number
}

// packedArguments is HIP's: a number takes eight bytes, and a string as many words as it and its null need.
type packedArguments struct{ rest []byte }

func (a *packedArguments) left() bool { return len(a.rest) > 0 }

func (a *packedArguments) text() string {
	text, _, _ := bytes.Cut(a.rest, []byte{0})
	a.rest = a.rest[min(len(text)&^7+8, len(a.rest)):]
	return string(text)
}

func (a *packedArguments) number() number {
	n := numberIn(a.rest)
	a.rest = a.rest[n.size:]
	return n
}

func (a *packedArguments) vector(int) []number { return []number{a.number()} }

var conversionPattern = regexp.MustCompile(`^%([-+ #0']*)(\*|\d*)(\.\*|\.\d*)?(?:v(2|3|4|8|16))?(hh|hl|h|ll|l|j|z|t|L)?([diouxXeEfFgGaAcspn%])`)

// widest bounds a field's width and precision.
const widest = 1 << 16

// conversion is one of a format's. Its precision is negative if it has none.
type conversion struct {
	flags, length    string
	width, precision int
	verb             byte
}

// sprintf formats one call. As in glibc, what is no conversion is printed as it stands.
func sprintf(format string, args arguments) (out []byte, err error) {
	for rest := format; ; {
		i := strings.IndexByte(rest, '%')
		if i < 0 {
			return append(out, rest...), nil
		}
		out, rest = append(out, rest[:i]...), rest[i:]
		m := conversionPattern.FindStringSubmatch(rest)
		if m == nil || m[6] == "%" {
			if out, rest = append(out, '%'), rest[1:]; m != nil {
				rest = rest[len(m[0])-1:]
			}
			continue
		}
		c := readConversion(m, args)
		switch rest = rest[len(m[0]):]; {
		case !args.left():
			return nil, fmt.Errorf("gave printf too few arguments for the format %q", format)
		case c.verb == 'n' || max(c.width, c.precision) > widest:
			return nil, fmt.Errorf("gave printf the conversion %q, which softwave does not carry out", m[0])
		case c.verb == 's':
			out = append(out, c.text(args.text())...)
		case m[4] == "":
			out = append(out, c.number(args.number())...)
		default:
			n, _ := strconv.Atoi(m[4])
			for _, element := range args.vector(n) {
				out = append(append(out, c.number(element)...), ',')
			}
			out = out[:len(out)-1]
		}
	}
}

func readConversion(m []string, args arguments) *conversion {
	amount := func(digits string) int {
		if digits == "*" {
			return int(int32(args.number().bits))
		}
		n, _ := strconv.Atoi(digits) // zero for none, and the largest int for too many
		return n
	}
	c := &conversion{flags: m[1], width: amount(m[2]), precision: -1, length: m[5], verb: m[6][0]}
	if c.width < 0 {
		c.flags, c.width = c.flags+"-", -c.width
	}
	if m[3] != "" {
		c.precision = amount(m[3][1:])
	}
	return c
}

func (c *conversion) has(flag string) bool { return strings.Contains(c.flags, flag) }

// pad fills the field. Zeros, if it may have them, go between the prefix and the body.
func (c *conversion) pad(prefix, body string, zeros bool) string {
	room := max(c.width-len(prefix)-len(body), 0)
	switch {
	case c.has("-"):
		return prefix + body + strings.Repeat(" ", room)
	case zeros && c.has("0"):
		return prefix + strings.Repeat("0", room) + body
	}
	return strings.Repeat(" ", room) + prefix + body
}

func (c *conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has("+"):
		return "+"
	case c.has(" "):
		return " "
	}
	return ""
}

func (c *conversion) text(s string) string {
	if c.precision >= 0 {
		s = s[:min(len(s), c.precision)]
	}
	return c.pad("", s, false)
}

func (c *conversion) number(n number) (text string) {
	switch c.verb {
	case 'c':
		return c.pad("", string([]byte{byte(n.bits)}), false)
	case 'p':
		if n.bits == 0 {
			return c.pad("", "(nil)", false)
		}
		return c.pad("0x", strconv.FormatUint(n.bits, 16), true)
	case 'd', 'i', 'o', 'u', 'x', 'X':
		text = c.integer(n.bits)
	default:
		text = c.float(n.float())
	}
	if c.verb < 'a' {
		return strings.ToUpper(text)
	}
	return text
}

func (c *conversion) integer(bits uint64) string {
	unused := map[string]int{"hh": 56, "h": 48, "hl": 32, "": 32}[c.length]
	prefix, base, value := "", 10, bits<<unused>>unused
	switch c.verb {
	case 'd', 'i':
		signed := int64(bits<<unused) >> unused
		if prefix, value = c.sign(signed < 0), uint64(signed); signed < 0 {
			value = -value
		}
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; c.has("#") && value != 0 {
			prefix = "0x"
		}
	}
	digits := strconv.FormatUint(value, base)
	if value == 0 && c.precision == 0 {
		digits = ""
	}
	digits = strings.Repeat("0", max(c.precision-len(digits), 0)) + digits
	if base == 8 && c.has("#") && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return c.pad(prefix, digits, c.precision < 0)
}

func (c *conversion) float(x float64) string {
	prefix, precision, style := c.sign(math.Signbit(x)), c.precision, c.verb|0x20
	switch x = math.Abs(x); {
	case math.IsNaN(x):
		return c.pad(prefix, "nan", false)
	case math.IsInf(x, 0):
		return c.pad(prefix, "inf", false)
	case style == 'a':
		digits, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'x', max(precision, -1), 64)[2:], "p")
		power, _ := strconv.Atoi(exponent)
		return c.pad(prefix+"0x", fmt.Sprintf("%sp%+d", c.withPoint(digits), power), true)
	case precision < 0:
		precision = 6
	}
	trims := style == 'g' && !c.has("#")
	if style == 'g' {
		style, precision = 'e', max(precision, 1)-1
		_, exponent, _ := strings.Cut(strconv.FormatFloat(x, 'e', precision, 64), "e")
		if power, _ := strconv.Atoi(exponent); power >= -4 && power <= precision {
			style, precision = 'f', precision-power
		}
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(x, style, precision, 64), "e")
	if trims && precision > 0 {
		digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
	}
	if digits = c.withPoint(digits); scientific {
		digits += "e" + exponent
	}
	return c.pad(prefix, digits, true)
}

func (c *conversion) withPoint(digits string) string {
	if c.has("#") && !strings.Contains(digits, ".") {
		return digits + "."
	}
	return digits
}
