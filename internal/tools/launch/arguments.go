package launch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
)

// Argument is one argument of a kernel. Exactly one field is set.
type Argument struct {
	Value  []byte
	Buffer []byte // passed by address
	LDS    uint32 // the size of an OpenCL __local buffer
}

func (a Argument) size() uint32 {
	switch {
	case a.Buffer != nil:
		return 8
	case a.LDS != 0:
		return 4
	}
	return uint32(len(a.Value))
}

// arguments builds the kernarg segment. It adds the LDS that arguments ask for to d.
func (p *Program) arguments(k *codeobject.Kernel, g Geometry, d *engine.Dispatch, args []Argument) ([]byte, error) {
	name := func() string { return codeobject.Demangle(k.Name) }
	places := slices.DeleteFunc(slices.Clone(k.Args), codeobject.Arg.Hidden)
	size := k.KernargSize
	if len(k.Args) == 0 && k.MaxBlock == 0 { // no metadata
		places, size = naturalLayout(args)
		if size < k.KernargSize || k.KernargSize != 0 && size >= k.KernargSize+8 {
			return nil, fmt.Errorf("%s takes %d bytes of arguments, but those given make %d", name(), k.KernargSize, size)
		}
	}
	if len(args) != len(places) {
		return nil, fmt.Errorf("%s takes %d arguments, not %d; `softwave inspect` lists them", name(), len(places), len(args))
	}
	segment := make([]byte, (size+127)&^63) // compilers widen loads past the end
	for i, a := range args {
		place, value := places[i], a.Value
		switch {
		case a.size() != place.Size:
			return nil, fmt.Errorf("argument %d of %s is a %s of %d bytes, but %d were given",
				i+1, name(), strings.ReplaceAll(place.Kind, "_", " "), place.Size, a.size())
		case a.Buffer != nil:
			value = le.AppendUint64(nil, p.lend(a.Buffer))
		case a.LDS != 0:
			align := max(place.PointeeAlign, 16)
			d.GroupSize = (d.GroupSize + align - 1) / align * align
			value = le.AppendUint32(nil, d.GroupSize)
			d.GroupSize += a.LDS
		}
		copy(segment[place.Offset:], value)
	}
	for _, a := range k.Args {
		if v := p.hidden(a.Kind, g, d); v != 0 {
			copy(segment[a.Offset:][:a.Size], le.AppendUint64(nil, v))
		}
	}
	return segment, nil
}

// hidden is the value of an argument that the runtime supplies. It is zero for any other, and for those such as the heap of malloc.
func (p *Program) hidden(kind string, g Geometry, d *engine.Dispatch) uint64 {
	switch kind {
	case "hidden_block_count_x", "hidden_block_count_y", "hidden_block_count_z":
		return uint64(g.Groups[kind[len(kind)-1]-'x'])
	case "hidden_group_size_x", "hidden_group_size_y", "hidden_group_size_z":
		return uint64(g.Block[kind[len(kind)-1]-'x'])
	case "hidden_grid_dims":
		return uint64(g.dimensions())
	case "hidden_dynamic_lds_size":
		return uint64(g.LDS)
	case "hidden_queue_ptr":
		return d.Queue
	case "hidden_shared_base":
		return engine.SharedAperture >> 32
	case "hidden_private_base":
		return engine.PrivateAperture >> 32
	case hostcallArgument:
		return p.hostcalls.Base
	case printfArgument:
		return p.printfBuffer.Base
	}
	return 0
}

// wants says whether a kernel has a hidden argument of some kind.
func wants(k *codeobject.Kernel, kind string) bool {
	return slices.ContainsFunc(k.Args, func(a codeobject.Arg) bool { return a.Kind == kind })
}

// naturalLayout places arguments as a C compiler would, and gives their size rounded up to 8.
func naturalLayout(args []Argument) (places []codeobject.Arg, size uint32) {
	for _, a := range args {
		align := max(min(a.size()&-a.size(), 8), 1)
		size = (size + align - 1) &^ (align - 1)
		places = append(places, codeobject.Arg{Offset: size, Size: a.size()})
		size += a.size()
	}
	return places, (size + 7) &^ 7
}
