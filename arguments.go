package softwave

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// Pointer is an argument that points into a buffer.
type Pointer struct {
	Buffer *Buffer
	Offset int // in bytes
	// Type, if set, is that of the elements there, as in [Parameter].
	Type string
}

// Value is an argument that is given as its bytes.
type Value struct {
	Bytes []byte
	// Type, if set, is as in [Parameter].
	Type string
}

// LDS is the argument for an OpenCL __local pointer: so many bytes of each group's shared memory.
type LDS uint32

// numberType names a type as a Parameter does. A byte has no name, because it stands for anything.
func numberType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind >= reflect.Int8 && kind <= reflect.Int64:
		return fmt.Sprint("i", t.Bits())
	case kind > reflect.Uint8 && kind <= reflect.Uint64:
		return fmt.Sprint("u", t.Bits())
	case kind == reflect.Float32 || kind == reflect.Float64:
		return fmt.Sprint("f", t.Bits())
	}
	return ""
}

// agree says whether data of one type may be given for another. Bytes stand for anything, signs do not count, and the bits of an f16 may be an integer.
func agree(given, wanted string) bool {
	if given == "" || wanted == "" || given == "u8" || launch.SizeOf(wanted) == 1 {
		return true
	}
	return launch.SizeOf(given) == launch.SizeOf(wanted) && ((given[0] == 'f') == (wanted[0] == 'f') || wanted == "f16")
}

// label names the kernel's argument with an index.
func (k *Kernel) label(i int) string {
	if i < len(k.Parameters) && k.Parameters[i].Name != "" {
		return fmt.Sprintf("argument %d (%s)", i+1, k.Parameters[i].Name)
	}
	return fmt.Sprint("argument ", i+1)
}

func (k *Kernel) arguments(args []any) ([]launch.Argument, error) {
	if len(k.Parameters) > 0 && len(args) != len(k.Parameters) {
		return nil, fmt.Errorf("%s takes %d arguments, not %d; `softwave inspect` lists them", k.Name, len(k.Parameters), len(args))
	}
	out := make([]launch.Argument, len(args))
	for i, arg := range args {
		var p Parameter
		if i < len(k.Parameters) {
			p = k.Parameters[i]
		}
		if size, ok := arg.(LDS); ok && size > 0 && (p.Local || p.Size == 0) {
			out[i].LDS = uint32(size)
			continue
		}
		value, err := k.module.gpu.encode(arg, p)
		if err == nil && p.Size != 0 && len(value) != p.Size {
			err = fmt.Errorf("is %s, but %d bytes were given", p.describe(), len(value))
		}
		if err != nil {
			return nil, &ArgumentError{i, fmt.Sprintf("%s of %s %v", k.label(i), k.Name, err)}
		}
		out[i].Value = value
	}
	return out, nil
}

// ArgumentError is the error for an argument of the wrong type or size.
type ArgumentError struct {
	Index   int // from zero
	Message string
}

func (e *ArgumentError) Error() string { return e.Message }

func (p Parameter) describe() string {
	switch {
	case p.Pointer && p.Type != "":
		return "a pointer to " + p.Type
	case p.Pointer:
		return "a pointer"
	case p.Type != "":
		return fmt.Sprintf("a number of %d bytes (%s)", p.Size, p.Type)
	}
	return fmt.Sprintf("a value of %d bytes", p.Size)
}

// encode gives the bytes of an argument. Its error follows the argument's name.
func (g *GPU) encode(arg any, p Parameter) ([]byte, error) {
	if p.Local {
		return nil, errors.New("is a pointer to LDS; give how many bytes it needs, as lds:BYTES or an LDS")
	}
	switch arg := arg.(type) {
	case LDS:
		return nil, fmt.Errorf("is %s, but LDS was given", p.describe())
	case nil:
		return g.encodePointer(Pointer{}, p)
	case *Buffer:
		return g.encodePointer(Pointer{Buffer: arg}, p)
	case Pointer:
		return g.encodePointer(arg, p)
	case Value:
		return arg.encode(p)
	case int:
		return encodeInt(int64(arg), p)
	}
	t := reflect.TypeOf(arg)
	data, err := binary.Append(nil, binary.LittleEndian, arg)
	switch {
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer:
		return nil, fmt.Errorf("cannot be a %v; make a buffer over a slice with NewBuffer", t)
	case err != nil || len(data) != int(t.Size()):
		return nil, fmt.Errorf("cannot be a %v; use sized numbers such as int32, and write out a struct's padding as fields", t)
	}
	return Value{data, numberType(t)}.encode(p)
}

func (v Value) encode(p Parameter) ([]byte, error) {
	if p.Pointer && v.Type != "" && v.Type != "u64" && v.Type != "i64" || !p.Pointer && len(v.Bytes) == p.Size && !agree(v.Type, p.Type) {
		return nil, fmt.Errorf("is %s, but a number of type %s was given", p.describe(), v.Type)
	}
	return v.Bytes, nil
}

func encodeInt(n int64, p Parameter) ([]byte, error) {
	unused := 64 - 8*p.Size
	switch {
	case p.Size == 0:
		return nil, errors.New("has no size that softwave knows, so an int will not do; give a sized number such as an int32")
	case p.Pointer || unused < 0 || p.Type != "" && p.Type[0] == 'f':
		return nil, fmt.Errorf("is %s, but an int was given", p.describe())
	}
	signed, unsigned := n<<unused>>unused == n, n >= 0 && uint64(n)<<unused>>unused == uint64(n)
	if fits := signed || unsigned; !fits || p.Type != "" && !map[byte]bool{'i': signed, 'u': unsigned}[p.Type[0]] {
		return nil, fmt.Errorf("is %s, which cannot hold %d", p.describe(), n)
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(n))[:p.Size], nil
}

func (g *GPU) encodePointer(to Pointer, p Parameter) ([]byte, error) {
	b := to.Buffer
	if b != nil && to.Type == "" {
		to.Type = b.typ
	}
	switch {
	case !p.Pointer && p.Type != "":
		return nil, fmt.Errorf("is %s, but a pointer was given", p.describe())
	case b == nil:
		return make([]byte, 8), nil
	case !slices.Contains(g.buffers, b):
		return nil, errors.New("is a buffer that has been freed, or that is another GPU's")
	case to.Offset < 0 || to.Offset > len(b.region.Host):
		return nil, fmt.Errorf("points to offset %d of a %d-byte buffer", to.Offset, len(b.region.Host))
	case !agree(to.Type, p.Type):
		return nil, fmt.Errorf("is %s, but the buffer holds %s", p.describe(), to.Type)
	}
	return binary.LittleEndian.AppendUint64(nil, b.Address()+uint64(to.Offset)), nil
}
