package check

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
)

// This file is the functions of HIP that launch kernels, and those that order streams.

func (p *process) withStreams(f func(m *order.Model)) {
	if p.races {
		p.mu.Lock()
		defer p.mu.Unlock()
		f(p.streams)
	}
}

// stream is what a handle means in a call.
func (p *process) stream(c *interpose.Call, handle uint64) order.Stream {
	const legacy, ofThread = 1, 2 // hipStreamLegacy and hipStreamPerThread
	switch {
	case handle > ofThread || !p.races:
		return order.Stream{Handle: handle}
	case handle == ofThread || handle != legacy && strings.HasSuffix(c.Name, perThread):
		return order.Stream{Device: p.device(c), Thread: c.Thread}
	}
	return order.Stream{Device: p.device(c)}
}

// submit makes a call that puts work in a stream, and says whether the GPU got any.
func (p *process) submit(c *interpose.Call, stream order.Stream, s *submission) (result uint64, works bool) {
	s.call = callOf(c)
	w := new(work)
	p.compareSnapshots(c, true)
	p.withStreams(func(m *order.Model) {
		if s.anyOrder {
			s.op = m.SubmitAnyOrder(stream)
		} else if s.op = m.Submit(stream); s.graph != nil {
			w.nodes, s.graph.launches = m.SubmitGraph(stream, s.graph.nodes), append(s.graph.launches, w)
		}
	})
	w.submission = *s
	c.State = w
	written := func() {}
	if s.writers != nil {
		written = s.writers.begin()
	}
	result = c.Forward()
	written()
	if c.State = nil; s.blocks && interpose.Succeeded(result) && p.captures == 0 {
		p.withStreams(func(m *order.Model) { m.SawStream(stream) })
	}
	claims := w.claims
	if works = p.settle(w); works && (!s.copies || strings.HasPrefix(c.Name, "hipGraphLaunch")) {
		p.watchKernels(c, w, claims)
	}
	return result, works
}

func (p *process) launch(c *interpose.Call, handle uint64) uint64 {
	result, _ := p.submit(c, p.stream(c, handle), new(submission))
	return result
}

// streamField is where the stream is in each struct that describes a launch, but for hipLaunchParams.
const streamField = 32

func (t functionTable) launches() {
	// The numbers are those of the arguments that hold the stream, the events to record before and after, and the flags.
	for names, at := range map[string][4]int{
		"hipLaunchKernel* hipLaunchCooperativeKernel*":           {7},
		"hipModuleLaunchKernel hipModuleLaunchCooperativeKernel": {8},
		"hipExtLaunchKernel": {7, 8, 9, 10},
		"hipExtModuleLaunchKernel _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j": {8, 11, 12, 13},
		"hipHccModuleLaunchKernel _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_":  {8, 11, 12},
	} {
		t.def(names, func(p *process, c *interpose.Call) uint64 {
			stream := p.streamIn(c, at[0])
			record := func(event int) {
				if event != 0 && c.Args[event] != 0 {
					p.withStreams(func(m *order.Model) { m.Record(c.Args[event], stream) })
				}
			}
			record(at[1])
			defer record(at[2])
			const anyOrder = 1 // hipExtAnyOrderLaunch
			result, _ := p.submit(c, stream, &submission{anyOrder: at[3] != 0 && c.Args[at[3]]&anyOrder != 0})
			return result
		})
	}
	t.def("hipLaunchKernelExC hipDrvLaunchKernelEx", func(p *process, c *interpose.Call) uint64 {
		return p.launch(c, c.Word(c.Args[0]+streamField))
	})
	t.def("hipConfigureCall", func(p *process, c *interpose.Call) uint64 {
		p.configured[c.Thread] = append(p.configured[c.Thread], c.Args[5])
		return c.Forward()
	})
	t.def("hipLaunchByPtr", func(p *process, c *interpose.Call) uint64 {
		stack := p.configured[c.Thread]
		if len(stack) == 0 {
			return c.Forward()
		}
		p.configured[c.Thread] = stack[:len(stack)-1]
		return p.launch(c, stack[len(stack)-1])
	})
	// The numbers are the size of the struct for each GPU, and where its stream is.
	for names, at := range map[string][2]uint64{
		"hipLaunchCooperativeKernelMultiDevice hipExtLaunchMultiKernelMultiDevice": {56, 48},
		"hipModuleLaunchCooperativeKernelMultiDevice":                              {56, 40},
	} {
		t.def(names, func(p *process, c *interpose.Call) uint64 {
			var streams []order.Stream
			for i := range min(uint64(uint32(c.Args[1])), uint64(p.GPUs)) {
				streams = append(streams, p.stream(c, c.Word(c.Args[0]+i*at[0]+at[1])))
			}
			return p.launchTogether(c, streams)
		})
	}
}

// launchTogether makes a call that launches a kernel on each of several GPUs. They count as one piece of work.
func (p *process) launchTogether(c *interpose.Call, streams []order.Stream) uint64 {
	if len(streams) == 0 {
		return c.Forward()
	}
	for _, other := range streams[1:] {
		p.withStreams(func(m *order.Model) { m.Join(streams[0], other) })
	}
	result, works := p.submit(c, streams[0], new(submission))
	for _, other := range streams[1:] {
		p.withStreams(func(m *order.Model) { m.Join(other, streams[0]) })
	}
	if works && len(streams) > 1 {
		p.uncheckedCall(callOf(c), "the kernels that one call of "+c.Name+" launches are not compared with each other", finding.Race)
	}
	return result
}

func (t functionTable) synchronization() {
	// after defines functions that change the model once they have succeeded. Those that
	// take a stream say in which argument; the others are given the caller's null stream.
	after := func(names string, streamArg int, change func(m *order.Model, c *interpose.Call, s order.Stream)) {
		t.def(names, func(p *process, c *interpose.Call) uint64 {
			result := c.Forward()
			if interpose.Succeeded(result) {
				stream := p.streamIn(c, streamArg)
				p.withStreams(func(m *order.Model) { change(m, c, stream) })
			}
			return result
		})
	}
	create := func(hasFlags bool) func(*order.Model, *interpose.Call, order.Stream) {
		return func(m *order.Model, c *interpose.Call, null order.Stream) {
			m.Create(order.Stream{Handle: c.Word(c.Args[0]), Device: null.Device}, hasFlags && c.Args[1]&1 != 0)
		}
	}
	after("hipStreamCreate hipExtStreamCreateWithCUMask", nullStream, create(false))
	after("hipStreamCreateWithFlags hipStreamCreateWithPriority", nullStream, create(true))
	after("hipStreamDestroy", 0, func(m *order.Model, _ *interpose.Call, s order.Stream) { m.Destroy(s) })
	after("hipStreamSynchronize* hipStreamQuery*", 0, func(m *order.Model, _ *interpose.Call, s order.Stream) { m.SawStream(s) })
	after("hipDeviceSynchronize hipCtxSynchronize", nullStream, func(m *order.Model, _ *interpose.Call, s order.Stream) { m.SawDevice(s.Device) })
	after("hipStreamWaitEvent*", 0, func(m *order.Model, c *interpose.Call, s order.Stream) { m.Wait(s, c.Args[1]) })
	after("hipEventRecord* hipEventRecordWithFlags", 1, func(m *order.Model, c *interpose.Call, s order.Stream) { m.Record(c.Args[0], s) })
	after("hipEventSynchronize hipEventQuery", nullStream, func(m *order.Model, c *interpose.Call, _ order.Stream) { m.SawEvent(c.Args[0]) })
	after("hipEventElapsedTime", nullStream, func(m *order.Model, c *interpose.Call, _ order.Stream) {
		m.SawEvent(c.Args[1])
		m.SawEvent(c.Args[2])
	})
	after("hipEventDestroy", nullStream, func(m *order.Model, c *interpose.Call, _ order.Stream) { m.Forget(c.Args[0]) })
	// These wait for all streams before they release something.
	after("hipFreeArray hipArrayDestroy hipFreeMipmappedArray hipMipmappedArrayDestroy hipModuleUnload hipLibraryUnload hipIpcCloseMemHandle", nullStream,
		func(m *order.Model, _ *interpose.Call, _ order.Stream) { m.SawAll() })
	// These let the host or another process learn how far a stream has got. What that then does is not followed.
	t.def("hipLaunchHostFunc* hipStreamAddCallback* hipSignalExternalSemaphoresAsync", func(p *process, c *interpose.Call) uint64 {
		doubt := func(m *order.Model) { m.Doubt(c.Name) }
		p.withStreams(doubt)
		defer p.withStreams(doubt) // another thread may have waited meanwhile
		return c.Forward()
	})
	// With these a stream may wait for work that has yet to be submitted.
	after("hipWaitExternalSemaphoresAsync hipIpcOpenEventHandle", nullStream, func(m *order.Model, c *interpose.Call, _ order.Stream) { m.DoubtAll(c.Name) })
}

// nullStream stands for the argument that a call on the null stream lacks.
const nullStream = -1

// streamIn is the stream that one of a call's arguments names.
func (p *process) streamIn(c *interpose.Call, arg int) order.Stream {
	if arg == nullStream {
		return p.stream(c, 0)
	}
	return p.stream(c, c.Args[arg])
}
