package launch

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

const (
	// Addresses are given out in turn from codeBase to lastAddress, so that a stale one faults for a long time.
	// The range is below those that Linux gives to a process, so that a host's pointer faults too.
	codeBase, lastAddress = 0x10_0000_0000, 0x2000_0000_0000
	// gap is the least unmapped space between buffers, so that an overrun faults.
	gap = 1 << 20
)

// Device is a GPU with one address space. It runs one kernel at a time, and is for one goroutine at a time.
type Device struct {
	// Sources is the files that an error may quote.
	Sources report.Sources
	// Stdout and Stderr get what kernels print. If one is nil, that is dropped.
	Stdout, Stderr io.Writer
	Space          vm.Space

	engine   *engine.Engine
	model    *model.Model
	start    time.Time
	programs []*Program
	lent     []*vm.Region
	next     uint64 // where the next buffer goes

	// These are made when a kernel first needs them.
	queueAddress uint64
	hostcalls    *hostcalls
	printfBuffer *vm.Region
	mapped       [][]byte // the memory of the last two
}

// NewDevice makes a GPU that has no code and no buffers.
func NewDevice(eng *engine.Engine, m *model.Model) *Device {
	return &Device{engine: eng, model: m, start: time.Now(), next: codeBase}
}

// Load loads a code object, with ECC as the code expects it.
func (v *Device) Load(o *codeobject.Object) (*Program, error) {
	m := v.model
	if !m.Runs(o.Target) {
		return nil, fmt.Errorf("the code is for %s, which a %s cannot run", o.Target, m.Target)
	}
	var size uint64
	for _, s := range o.Segments {
		size = max(size, s.Address+s.Size)
	}
	base := v.reserve(min(size, 1<<36)) // Image refuses far less
	image, free, err := o.Image(base)
	if err != nil {
		return nil, err
	}
	p := &Program{Device: v, Object: o, image: v.mapAt(base, image, false), free: free, chip: engine.Device{
		Arch: m.Arch, Chip: m.SuitedTo(o.Target + o.Features).Chip(), LDSSize: uint32(m.LDSPerGroup), Resident: m.Resident,
		Clock: func() uint64 { return uint64(time.Since(v.start) / 10) }, // 100 MHz
	}}
	v.programs = append(v.programs, p)
	v.engine.CodeChanged(&v.Space)
	return p, nil
}

func (v *Device) unload(p *Program) {
	v.programs = slices.DeleteFunc(v.programs, func(other *Program) bool { return other == p })
	v.Space.Unmap(p.image)
	p.free()
}

// Locate is the device's report.Locator.
func (v *Device) Locate(address uint64) (*codeobject.Object, uint64) {
	for _, p := range v.programs {
		if address-p.image.Base < p.image.Size {
			return p.Object, p.image.Base
		}
	}
	return nil, 0
}

// Close releases the device's programs, and what the engine holds for them.
func (v *Device) Close() {
	v.engine.Forget(&v.Space)
	for _, p := range v.programs {
		p.free()
	}
	v.programs = nil
	v.closeOutput()
}

// Map makes data, itself and not a copy, visible to kernels, and returns its address.
func (v *Device) Map(data []byte) uint64 { return v.Place(data, false).Base }

// Place is Map for memory that may be read-only, or be unmapped later.
func (v *Device) Place(data []byte, readOnly bool) *vm.Region {
	return v.mapAt(v.reserve(uint64(len(data))), data, readOnly)
}

// Move gives a placed region's memory another address. It gives the region that then stands for it.
func (v *Device) Move(r *vm.Region, base uint64) (*vm.Region, error) {
	const first, last = 1 << 16, 1 << 48
	if base < first || base >= last || r.Size > last-base || v.Space.Overlaps(base, base+r.Size) {
		return r, fmt.Errorf("%d bytes cannot lie at %#x; the range must be free, and between %#x and %#x", r.Size, base, first, last)
	}
	v.Space.Unmap(r)
	return v.mapAt(base, r.Host, r.ReadOnly), nil
}

func (v *Device) reserve(size uint64) (base uint64) {
	for {
		base, v.next = v.next, (v.next+size+3*gap-1)&^(gap-1)
		if v.next > lastAddress {
			v.next = codeBase
		} else if !v.Space.Overlaps(base-gap, v.next) {
			return base
		}
	}
}

func (v *Device) mapAt(base uint64, data []byte, readOnly bool) *vm.Region {
	r := &vm.Region{Base: base, Size: uint64(len(data)), Host: data, ReadOnly: readOnly}
	if len(data) > 0 {
		_ = v.Space.Map(r) // the caller has seen that the range is free
	}
	return r
}

// lend maps data until the dispatch ends.
func (v *Device) lend(data []byte) uint64 {
	r := v.Place(data, false)
	v.lent = append(v.lent, r)
	return r.Base
}

func (v *Device) takeBack() {
	v.Space.Unmap(v.lent...)
	clear(v.lent)
	v.lent = v.lent[:0]
}

// queue is the address of the structure that a runtime keeps for a queue.
func (v *Device) queue() uint64 {
	if v.queueAddress == 0 {
		queue := make([]byte, amdhsa.QueueSize)
		le.PutUint32(queue[amdhsa.QueueSharedAperture:], engine.SharedAperture>>32)
		le.PutUint32(queue[amdhsa.QueuePrivateAperture:], engine.PrivateAperture>>32)
		v.queueAddress = v.Map(queue)
	}
	return v.queueAddress
}
