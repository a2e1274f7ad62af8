package record

import (
	"bytes"
	"cmp"
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/host/hsaruntime"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// comparedHeader is how much of the beginning of a loaded object, where its
// metadata is, tells it from another that has since taken its place.
const comparedHeader = 4096

// kernels is what the recorder knows of the code of one process.
type kernels struct {
	runtime *hsaruntime.Process
	mu      sync.Mutex
	locate  report.Locator
	known   map[uint64]*kernel // by descriptor
	stored  map[*codeobject.Object]content
}

type kernel struct {
	habits
	name   string
	file   content
	base   uint64
	images map[uint64][]byte // what memory holds while this is the kernel there
}

func newKernels(runtime *hsaruntime.Process) *kernels {
	return &kernels{runtime: runtime, locate: runtime.Locator(), known: map[uint64]*kernel{}, stored: map[*codeobject.Object]content{}}
}

func (k *kernel) loadedIn(space *vm.Space) bool {
	for address, want := range k.images {
		got := make([]byte, len(want))
		if space.Read(address, got) != nil || !bytes.Equal(got, want) {
			return false
		}
	}
	return true
}

// find identifies a dispatch's kernel, and stores its code object.
func (ks *kernels) find(d *engine.Dispatch, file *writer) *kernel {
	ks.mu.Lock()
	defer ks.mu.Unlock()
	k := ks.known[d.Descriptor]
	if k != nil && k.loadedIn(d.Space) {
		return k
	}
	if k = ks.identify(d, file); k == nil {
		// The locator remembers objects, and the program may have unloaded one.
		ks.locate, ks.stored = ks.runtime.Locator(), map[*codeobject.Object]content{}
		k = ks.identify(d, file)
	}
	if k == nil {
		k = nameless(d)
	}
	ks.known[d.Descriptor] = k
	return k
}

func (ks *kernels) identify(d *engine.Dispatch, file *writer) *kernel {
	o, base := ks.locate(d.Descriptor)
	found := kernelAt(o, d.Descriptor-base)
	if found == nil {
		return nil
	}
	code, header := codeOf(o, found), o.BytesAt(0)
	k := &kernel{name: found.Name, base: base, images: map[uint64][]byte{
		base + found.Entry: code, base: header[:min(len(header), comparedHeader)],
	}}
	if !k.loadedIn(d.Space) {
		return nil
	}
	target := isa.Target{Arch: d.Device.Arch, Lanes: cmp.Or(found.WaveSize, 64)}
	if k.scan(code, target); k.calls {
		k.scanFunctions(o, target)
	}
	if _, ok := ks.stored[o]; !ok {
		ks.stored[o] = file.content(o.Data)
	}
	k.file = ks.stored[o]
	return k
}

// nameless describes a kernel whose code object is not to be found, such as the runtime's own for copies.
func nameless(d *engine.Dispatch) *kernel {
	const longest = 256 << 10
	var descriptor amdhsa.Descriptor
	_ = d.ReadDescriptor(d.Space, &descriptor) // the dispatch reports it
	k := &kernel{habits: unknownHabits, images: map[uint64][]byte{d.Descriptor: descriptor[:]}}
	entry := descriptor.Entry(d.Descriptor)
	r := d.Space.Find(entry)
	if r == nil {
		return k
	}
	code, target := make([]byte, min(r.Base+r.Size-entry, longest)), isa.Target{Arch: d.Device.Arch, Lanes: 64}
	if d.Space.Read(entry, code) != nil {
		return k
	}
	var h habits
	if code = reachable(code, target); code != nil {
		if h.scan(code, target); !h.calls {
			k.habits, k.images[entry] = h, slices.Clone(code)
		}
	}
	return k
}

// reachable cuts code after the s_endpgm that no branch passes. It gives nil if it cannot tell.
func reachable(code []byte, target isa.Target) []byte {
	for at, farthest := 0, 0; at < len(code); {
		in, err := isa.Decode(target, code[at:])
		if err != nil {
			break
		}
		if at += in.Size; in.Branches() {
			to := at + 4*int(int16(in.Imm))
			if to < 0 {
				break
			}
			farthest = max(farthest, to)
		}
		if in.Flow == isa.End && at > farthest {
			return code[:at]
		}
	}
	return nil
}

// kernelAt finds a kernel by its descriptor. The object may be nil.
func kernelAt(o *codeobject.Object, descriptor uint64) *codeobject.Kernel {
	if o != nil {
		if i := slices.IndexFunc(o.Kernels, func(k *codeobject.Kernel) bool { return k.Descriptor == descriptor }); i >= 0 {
			return o.Kernels[i]
		}
	}
	return nil
}

// codeOf gives a kernel's instructions. With no size, they reach to the next kernel.
func codeOf(o *codeobject.Object, k *codeobject.Kernel) []byte {
	code := o.BytesAt(k.Entry)
	size := uint64(len(code))
	if k.CodeSize > 0 {
		return code[:min(size, k.CodeSize)]
	}
	for _, other := range o.Kernels {
		if other.Entry > k.Entry {
			size = min(size, other.Entry-k.Entry)
		}
	}
	return code[:size]
}

// scanFunctions adds what any function that a kernel could call does.
func (h *habits) scanFunctions(o *codeobject.Object, target isa.Target) {
	entries := map[uint64]bool{}
	for _, k := range o.Kernels {
		entries[k.Entry] = true
	}
	for _, s := range o.Symbols {
		if code := o.BytesAt(s.Address); s.Function && !entries[s.Address] && !h.polls {
			h.scan(code[:min(uint64(len(code)), s.Size)], target)
		}
	}
}
