package check

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
)

// This file is the functions of HIP that copy and fill.

// target is what a copy or a fill writes.
type target uint8

const (
	copied   target = iota // the first argument, which may be pageable memory
	filled                 // the first argument
	onDevice               // a symbol or an array
	inStruct               // something that a struct or a list names
)

// copyShape describes a function's arguments.
type copyShape struct {
	target target
	stream int
	unit   uint64 // bytes that the third argument counts; zero if the call is of another shape
}

var copyShapes = map[string]copyShape{
	"hipMemcpy* hipMemcpyHtoD hipMemcpyDtoH hipMemcpyDtoD":                                                                  {copied, nullStream, 1},
	"hipMemcpyAsync* hipMemcpyWithStream":                                                                                   {copied, 4, 1},
	"hipMemcpyHtoDAsync hipMemcpyDtoHAsync hipMemcpyDtoDAsync":                                                              {copied, 3, 1},
	"hipMemcpy2D* hipMemcpyPeer hipMemcpyFromSymbol* hipMemcpyFromArray* hipMemcpy2DFromArray* hipMemcpyAtoH hipMemcpyAtoD": {copied, nullStream, 0},
	"hipMemcpyAtoHAsync":                           {copied, 4, 0},
	"hipMemcpyPeerAsync hipMemcpyFromSymbolAsync*": {copied, 5, 0},
	"hipMemcpy2DAsync*":                            {copied, 7, 0},
	"hipMemcpy2DFromArrayAsync*":                   {copied, 8, 0},

	"hipMemcpyToSymbol* hipMemcpyToArray hipMemcpy2DToArray* hipMemcpy2DArrayToArray hipMemcpyHtoA hipMemcpyDtoA hipMemcpyAtoA": {onDevice, nullStream, 0},
	"hipMemcpyHtoAAsync":       {onDevice, 4, 0},
	"hipMemcpyToSymbolAsync*":  {onDevice, 5, 0},
	"hipMemcpy2DToArrayAsync*": {onDevice, 8, 0},

	"hipMemcpy3D* hipMemcpy3DPeer hipDrvMemcpy3D hipMemcpyParam2D hipDrvMemcpy2DUnaligned": {inStruct, nullStream, 0},
	"hipMemcpy3DAsync* hipMemcpy3DPeerAsync hipDrvMemcpy3DAsync hipMemcpyParam2DAsync":     {inStruct, 1, 0},
	"hipMemcpy3DBatchAsync": {inStruct, 4, 0},
	"hipMemcpyBatchAsync":   {inStruct, 8, 0},

	"hipMemset* hipMemsetD8":           {filled, nullStream, 1},
	"hipMemsetD16":                     {filled, nullStream, 2},
	"hipMemsetD32":                     {filled, nullStream, 4},
	"hipMemsetAsync* hipMemsetD8Async": {filled, 3, 1},
	"hipMemsetD16Async":                {filled, 3, 2},
	"hipMemsetD32Async":                {filled, 3, 4},
	"hipMemset2D* hipMemset3D* hipMemsetD2D8 hipMemsetD2D16 hipMemsetD2D32":        {filled, nullStream, 0},
	"hipMemset2DAsync* hipMemsetD2D8Async hipMemsetD2D16Async hipMemsetD2D32Async": {filled, 5, 0},
	"hipMemset3DAsync*": {filled, 1, 0}, // its structs are passed on the stack
}

func (t functionTable) copies() {
	for names, shape := range copyShapes {
		t.def(names, shape.call)
	}
	// A kernel of the runtime's writes the value, or waits for it.
	t.def("hipStreamWriteValue32 hipStreamWriteValue64", func(p *process, c *interpose.Call) uint64 {
		result, _ := p.submit(c, p.streamIn(c, 0), &submission{copies: true, writers: &p.anyWriters})
		p.withStreams(func(m *order.Model) { m.Doubt(c.Name) })
		return result
	})
	t.def("hipStreamWaitValue32 hipStreamWaitValue64 hipStreamBatchMemOp", func(p *process, c *interpose.Call) uint64 {
		p.withStreams(func(m *order.Model) { m.DoubtAll(c.Name) })
		result, _ := p.submit(c, p.streamIn(c, 0), &submission{copies: c.Name == "hipStreamBatchMemOp"})
		return result
	})
}

func (s copyShape) call(p *process, c *interpose.Call) uint64 {
	pageable := s.target == copied && p.heap.holding(c.Args[0]) == nil
	sub, stream := submission{copies: true, blocks: pageable || !strings.Contains(c.Name, "Async")}, p.streamIn(c, s.stream)
	switch b := p.heap.holding(c.Args[0]); {
	case s.target == inStruct:
		sub.writers = &p.anyWriters
	case s.target != onDevice && (b != nil || len(p.registered) > 0): // the host's address of registered memory may not be the GPU's
		sub.writers = p.writersOf(b)
	}
	if s.stream == nullStream {
		// The runtime moves such a copy to the null stream of the GPU that has the memory.
		for device := range uint64(p.GPUs) {
			if device != stream.Device {
				p.withStreams(func(m *order.Model) { m.Join(stream, order.Stream{Device: device}) })
			}
		}
	}
	result, works := p.submit(c, stream, &sub)
	if s.target == inStruct && !sub.blocks { // it has waited if the destination is pageable
		p.withStreams(func(m *order.Model) { m.Doubt(c.Name) })
	}
	if s.unit != 0 && interpose.Succeeded(result) && p.captures == 0 {
		t := gpu.Transfer{Dst: c.Args[0], Src: c.Args[1], Size: c.Args[2] * s.unit, Fill: s.target == filled}
		if p.copied(sub, works, t); !sub.blocks && t.Size > 0 {
			p.watchCopy(c, sub, t)
		}
	}
	return result
}

// copied follows a call that has copied or filled some bytes, or has given that work to the GPU.
func (p *process) copied(s submission, works bool, t gpu.Transfer) {
	switch {
	case p.space == nil:
	case works:
		p.uploaded(t)
	default: // the runtime has used the CPU
		p.copy(s, t)()
	}
}
