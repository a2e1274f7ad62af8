package launch

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
)

const maxBuffer = 16 << 30

// elementTypes gives NumPy's name for each type that a user can write.
var elementTypes = map[string]string{
	"i8": "|i1", "i16": "<i2", "i32": "<i4", "i64": "<i8", "u8": "|u1", "u16": "<u2", "u32": "<u4", "u64": "<u8",
	"f16": "<f2", "f32": "<f4", "f64": "<f8",
}

// Spec is an argument as the command line gives it.
type Spec struct {
	Argument
	array array
	// Type is that of a scalar, or of a buffer's elements, such as f32. It is empty if there are only bytes.
	Type string
	// Empty says that the buffer's contents are unspecified.
	Empty bool
	// Input and Output are the files that it is read from and saved in, if any.
	Input, Output string
}

// ParseSpec reads one --arg: TYPE:VALUE, bytes:HEX, lds:BYTES, zeros:BYTES,
// zeros:TYPE[SHAPE], the same with empty:, or file:PATH. A buffer may end in ,out=PATH.
func ParseSpec(text string) (*Spec, error) {
	s := new(Spec)
	rest, output, saved := strings.Cut(text, ",out=")
	kind, value, _ := strings.Cut(rest, ":")
	err := s.parse(kind, value)
	for typ, descr := range elementTypes {
		if typ == kind || descr == s.array.descr {
			s.Type = typ
		}
	}
	if s.Output = output; err == nil && saved && (s.Buffer == nil || output == "") {
		err = errors.New("out= needs a file name, and goes only after a buffer")
	} else if err == nil && hasExtension(output, ".npz") {
		err = errors.New("a buffer cannot be saved as .npz; end the name in .npy")
	}
	if err != nil {
		return nil, fmt.Errorf("--arg %s: %w", text, err)
	}
	return s, nil
}

func (s *Spec) parse(kind, value string) (err error) {
	switch kind {
	case "bytes":
		s.Value, err = hex.DecodeString(value)
	case "lds":
		n, _ := strconv.ParseUint(value, 0, 24)
		if s.LDS = uint32(n); n == 0 {
			err = errors.New("give the size in bytes")
		}
	case "zeros", "empty":
		s.Empty = kind == "empty"
		typ, shape, typed := strings.Cut(strings.TrimSuffix(value, "]"), "[")
		if !typed {
			typ, shape = "u8", value
		}
		if s.array.descr = elementTypes[typ]; s.array.descr == "" {
			return fmt.Errorf("there is no type %q; give i8 to i64, u8 to u64, f16, f32 or f64", typ)
		}
		var size int
		if size, err = s.array.setShape(shape); err == nil {
			s.Buffer = make([]byte, size)
		}
	case "file":
		if info, err := os.Stat(value); err == nil && info.Size() > maxBuffer {
			return fmt.Errorf("a buffer may have at most %d GiB", maxBuffer>>30)
		}
		if s.Buffer, err = os.ReadFile(value); err == nil {
			s.Input = value
			s.array, s.Buffer, err = readArray(value, s.Buffer)
		}
	default:
		s.Value, err = scalar(kind, value)
	}
	return err
}

func scalar(typ, text string) ([]byte, error) {
	if elementTypes[typ] == "" {
		return nil, errors.New("expected TYPE:VALUE (such as i32:5 or f32:1.5), bytes:HEX, lds:BYTES, zeros:SIZE, empty:SIZE or file:PATH")
	}
	width, _ := strconv.Atoi(typ[1:])
	var bits uint64
	var err error
	switch typ[0] {
	case 'i':
		var n int64
		n, err = strconv.ParseInt(text, 0, width)
		bits = uint64(n)
	case 'u':
		bits, err = strconv.ParseUint(text, 0, width)
	default:
		var x float64
		x, err = strconv.ParseFloat(text, max(width, 32))
		bits = map[int]uint64{16: halfBits(x), 32: uint64(math.Float32bits(float32(x))), 64: math.Float64bits(x)}[width]
	}
	if err != nil {
		return nil, fmt.Errorf("%q is not a value of type %s", text, typ)
	}
	return le.AppendUint64(nil, bits)[:width/8], nil
}

// halfBits rounds to the nearest f16.
func halfBits(x float64) uint64 {
	sign := math.Float64bits(x) >> 63 << 15
	switch {
	case x != x:
		return 0x7e00
	case math.Abs(x) >= 65520:
		return sign | 0x7c00
	}
	exponent := max(math.Ilogb(x), -14)
	return sign | (uint64(exponent+14)<<10 + uint64(math.RoundToEven(math.Ldexp(math.Abs(x), 10-exponent))))
}

// Save writes the buffer to the file that out= named, if any.
func (s *Spec) Save() error {
	switch {
	case s.Output == "":
		return nil
	case hasExtension(s.Output, ".npy"):
		return os.WriteFile(s.Output, append(s.array.header(), s.Buffer...), 0o666)
	}
	return os.WriteFile(s.Output, s.Buffer, 0o666)
}

// ParseSize reads X[,Y[,Z]].
func ParseSize(text string) ([3]uint32, error) {
	size := [3]uint32{1, 1, 1}
	for i, part := range strings.Split(text, ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 32)
		if err != nil || n == 0 || i >= len(size) {
			return size, fmt.Errorf("%q is not a size; give one to three positive numbers, such as 256 or 16,16", text)
		}
		size[i] = uint32(n)
	}
	return size, nil
}
