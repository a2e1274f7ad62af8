package interpose

import (
	"bytes"
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/softwave-gpu/softwave/internal/host/supervisor"
)

const (
	ioctlType = 0xfa
	request   = 3<<30 | frameSize<<16 | ioctlType<<8
)

// Function stands in for one of HIP's or HSA's, and gives its result. Only one
// runs at a time, but others may run while it is in Forward or Invoke.
type Function func(c *Call) uint64

// Succeeded says whether the result of one of HIP's or HSA's functions means success.
// It is a 32-bit enum, so the upper half of its register may hold anything.
func Succeeded(result uint64) bool { return uint32(result) == 0 }

// around gives a function that runs outer, whose Forward runs inner.
func around(outer, inner Function) Function {
	return func(c *Call) uint64 {
		c.inner = append(c.inner, inner)
		defer func() { c.inner = c.inner[:len(c.inner)-1] }()
		return outer(c)
	}
}

// Call is a call that a thread of the program has made.
type Call struct {
	Name    string
	Process *Process
	Thread  int
	// Args is the integer arguments. It has more than the function takes.
	Args [6 + stackArguments]uint64
	// Caller is the code that made the call.
	Caller Site
	// Outer is the call within which the thread has made this one, if any: HIP calls HSA.
	Outer *Call
	// State is for the call's Function to leave for those of its inner calls. Only one of a run's tools may use it.
	State any

	handler *handler
	at      uint64
	call    *supervisor.Call // by which the thread is asking what to do next
	delay   func()           // holds back the answer to that
	trace   *Trace
	running bool
	inner   []Function // those that stand between the running function and the real one, the next of them last
	frame   frame
	yield   func(struct{}) bool
	resume  func() (struct{}, bool)
}

// Forward calls the real function with the same arguments, through any other stand-ins that it has.
func (c *Call) Forward() uint64 {
	last := len(c.inner) - 1
	if last < 0 {
		return c.Invoke(c.Name, c.Args[:]...)
	}
	next := c.inner[last]
	c.inner = c.inner[:last]
	defer func() { c.inner = append(c.inner, next) }()
	return next(c)
}

// Invoke has the thread call any function of HIP, HSA or the C library.
func (c *Call) Invoke(name string, args ...uint64) uint64 {
	if c.frame.Target = c.Process.function(name); c.frame.Target == 0 {
		return failure
	}
	copy(c.frame.Stack[:], args[copy(c.frame.Registers[:], args):])
	c.yield(struct{}{})
	return c.frame.Result
}

// Await has the thread do nothing until wait returns. Other calls go on meanwhile.
func (c *Call) Await(wait func()) {
	c.delay = wait
	c.Invoke("getpid") // so that the stub asks again
}

// Watch replaces the thread's watchpoints; see supervisor.Call.
func (c *Call) Watch(points []supervisor.Watchpoint) error { return c.call.Watch(points) }

// Stub is an address by which the program can call one of the run's Functions. It need not stand in for a real one.
func (c *Call) Stub(name string) uint64 {
	return c.call.Address() - uint64(bytes.Index(relay(), []byte{0x0f, 0x05})+2) + uint64(c.handler.stub(name).at)
}

// Spare is the address of eight bytes that Invoke may be given for a result.
func (c *Call) Spare() uint64 { return c.at + frameSize - 8 }

// Word reads eight bytes of the program's memory. It gives zero if they are not there.
func (c *Call) Word(address uint64) uint64 { return c.Process.word(address) }

// Store writes some words to the program's memory, if it is there.
func (c *Call) Store(address uint64, words ...uint64) {
	raw, _ := binary.Append(nil, le, words)
	_, _ = supervisor.Memory(c.Process.PID).WriteAt(raw, int64(address))
}

// handler answers the stubs. It stands in front of another handler.
type handler struct {
	supervisor.Handler
	stubs     []symbol // those of the preloaded library, in the order of their numbers
	functions map[string]Function
	processes map[int]*Process // by thread
	calls     map[int]*Call    // each thread's innermost
	files     map[string]*File // shared by the processes
}

// dlsym gives a stub in place of the real function. Its third argument is where the stubs' code begins.
func (h *handler) dlsym(c *Call) uint64 {
	found := c.Forward()
	name, _ := supervisor.Memory(c.Process.PID).String(c.Args[1])
	if found == 0 || h.functions[name] == nil || found != c.Process.function(name) {
		return found
	}
	return c.Args[2] + uint64(h.stub(name).at)
}

func (h *handler) stub(name string) symbol {
	return h.stubs[slices.IndexFunc(h.stubs, func(s symbol) bool { return s.name == name })]
}

func (h *handler) Ioctl(c *supervisor.Call, fd int, number uint32, at uint64) {
	switch {
	case uint8(number>>8) != ioctlType:
		h.Handler.Ioctl(c, fd, number, at)
	case fd != -1 || number != request:
		c.Continue()
	default:
		err := h.step(c, at)
		call := h.calls[c.Thread()]
		if call == nil || call.delay == nil {
			c.Return(0, err)
			return
		}
		go func(wait func()) {
			wait()
			c.Return(0, err)
		}(call.delay)
		call.delay = nil
	}
}

// step answers a stub.
func (h *handler) step(thread *supervisor.Call, at uint64) error {
	var raw [frameSize + 16 + 8*stackArguments]byte
	var f frame
	// The stack may end before the last argument that could be there.
	if n, err := thread.Memory().ReadAt(raw[:], int64(at)); n < frameSize+16 {
		return err
	}
	_, _ = binary.Decode(raw[:], le, &f)
	id := thread.Thread()
	c := h.calls[id]
	switch {
	case f.Function < uint64(len(h.stubs)):
		p, err := h.process(thread)
		if err != nil {
			return err
		}
		for c != nil && (c.Process != p || c.at <= at) {
			c = c.Outer // it will never return
		}
		name := h.stubs[f.Function].name
		function := h.functions[name]
		c = &Call{Name: name, Process: p, Thread: id, Outer: c, handler: h, at: at}
		_, _ = binary.Decode(raw[frameSize+16:], le, c.Args[copy(c.Args[:], f.Registers[:]):])
		if c.Outer != nil && libraryOf(c.Outer.Name) == libraryOf(c.Name) { // the library has called itself
			f.Function, f.Stack, f.Target = begun, [stackArguments]uint64(c.Args[6:]), c.Process.function(c.Name)
			return writeFrame(thread, at, &f)
		}
		c.Caller = p.Site(le.Uint64(raw[frameSize+8:]))
		c.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
			c.yield = yield
			c.frame.Result = function(c)
			c.frame.Target = 0
			if h.calls[id] = c.Outer; c.Outer == nil {
				delete(h.calls, id)
			}
		})
		h.calls[id], f.Function = c, begun
	case c == nil || c.at != at || f.Target != 0:
		return nil // an inner call has ended, or a signal has made the stub ask twice
	}
	c.frame, c.call = f, thread
	c.running = true
	c.resume()
	c.running = false
	return writeFrame(thread, at, &c.frame)
}

func writeFrame(thread *supervisor.Call, at uint64, f *frame) error {
	raw, _ := binary.Append(nil, le, f)
	_, err := thread.Memory().WriteAt(raw, int64(at))
	return err
}

func (h *handler) process(thread *supervisor.Call) (*Process, error) {
	p := h.processes[thread.Thread()]
	if p != nil && p.image.Has(thread.Thread()) && p.image.Live() {
		return p, nil
	}
	maps.DeleteFunc(h.processes, func(_ int, p *Process) bool {
		gone := !p.image.Live()
		if gone {
			p.image.Close()
		}
		return gone
	})
	pid := thread.ProcessID()
	if p = h.processes[pid]; p == nil || p.PID != pid {
		image, err := supervisor.OpenImage(pid)
		if err != nil {
			return nil, err
		}
		p = &Process{PID: pid, image: image, files: h.files, entries: map[string]entry{}, traces: map[string]*Trace{}}
	}
	h.processes[pid], h.processes[thread.Thread()] = p, p
	return p, nil
}
