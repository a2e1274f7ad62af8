package record

import (
	"fmt"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
)

// Replacement is a kernel to run in place of the recorded one with the same name.
type Replacement struct {
	Object *codeobject.Object
	Kernel *codeobject.Kernel

	used     bool
	rounding string // how the results of a translated kernel may differ
}

// substitute is a replacement, loaded for one dispatch.
type substitute struct {
	*Replacement
	region vm.Region
	free   func()
	// variables pairs the bytes of each of the object's variables with those of the recorded one.
	variables [][2][]byte
}

// load puts a replacement where no recorded memory is, and points a dispatch at it.
func (r *Replacement) load(saved *Dispatch, original *codeobject.Object, buffers []*buffer, d *engine.Dispatch) (*substitute, error) {
	r.used = true
	old := kernelAt(original, saved.Descriptor-saved.ObjectBase)
	if old == nil {
		return nil, fmt.Errorf("cannot replace %s: the recording lacks its code object", saved.name())
	}
	if saved.Order != nil && saved.Order.Changes.Size > 0 {
		return nil, fmt.Errorf("cannot replace %s: it talked to the host or another kernel, whose answers suit only the recorded code", saved.name())
	}
	for _, a := range r.Kernel.Args {
		same := func(b codeobject.Arg) bool { return a.Offset == b.Offset && a.Size == b.Size && a.Kind == b.Kind }
		if a.Kind != "hidden_none" && !slices.ContainsFunc(old.Args, same) {
			return nil, fmt.Errorf("cannot replace %s: the new kernel takes a %s argument of %d bytes at offset %d, and the recorded one did not; "+
				"keep the parameters and the compiler's flags, or record the new program", saved.name(), a.Kind, a.Size, a.Offset)
		}
	}
	if want, had := r.Kernel.Cluster, saved.Cluster; want != nil && !slices.Equal(want, []uint32{uint32(had[0]), uint32(had[1]), uint32(had[2])}) {
		return nil, fmt.Errorf("cannot replace %s: the new kernel was built for clusters of %v, and the recorded launch had %v; record the new program", saved.name(), want, had)
	}
	base := uint64(1 << 32)
	for _, a := range saved.Memory {
		if a.Base < base+1<<33 {
			base = max(base, (a.Base+a.Size)>>32<<32+1<<33)
		}
	}
	image, free, err := r.Object.Image(base)
	if err != nil {
		return nil, err
	}
	s := &substitute{Replacement: r, free: free, region: vm.Region{Base: base, Size: uint64(len(image)), Host: image}}
	s.pairVariables(original, saved.ObjectBase, buffers)
	for _, pair := range s.variables {
		copy(pair[0], pair[1])
	}
	d.Descriptor = base + r.Kernel.Descriptor
	d.GroupSize += r.Kernel.GroupSize - min(old.GroupSize, d.GroupSize)
	d.PrivateSize += r.Kernel.PrivateSize - min(old.PrivateSize, d.PrivateSize)
	return s, nil
}

func (s *substitute) pairVariables(original *codeobject.Object, base uint64, buffers []*buffer) {
	for _, v := range s.Object.Symbols {
		old, ok := original.Symbol(v.Name)
		writable := slices.ContainsFunc(s.Object.Segments, func(g codeobject.Segment) bool {
			return g.Write && v.Address-g.Address < g.Size && v.Size <= g.Size-(v.Address-g.Address)
		})
		if b := bufferAt(buffers, base+old.Address); ok && writable && b != nil && old.Size == v.Size && !strings.HasPrefix(v.Name, "_DYNAMIC") {
			s.pair(s.region.Host[v.Address:][:v.Size], b.data[base+old.Address-b.address:])
		}
	}
}

// pair leaves out the words of a variable that point to the replacement's functions. The recorded ones point to the old code.
func (s *substitute) pair(own, recorded []byte) {
	const word = 8
	start, size := 0, min(len(own), len(recorded))
	for at := 0; at+word <= size; at += word {
		if address := le.Uint64(own[at:]); address >= s.region.Base && s.Object.IsCode(address-s.region.Base) {
			s.variables, start = append(s.variables, [2][]byte{own[start:at], recorded[start:at]}), at+word
		}
	}
	s.variables = append(s.variables, [2][]byte{own[start:size], recorded[start:size]})
}

// finish puts the variables where the recorded kernel left its own, and frees the code.
func (s *substitute) finish() {
	for _, pair := range s.variables {
		copy(pair[1], pair[0])
	}
	s.free()
}
