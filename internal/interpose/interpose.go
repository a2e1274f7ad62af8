// Package interpose lets softwave stand between a program and functions of one
// of its libraries. It preloads a library of stubs, which it writes itself.
// A stub decides nothing: it asks softwave, by an ioctl, what to call, until it
// is told to return.
package interpose

import (
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/softwave-gpu/softwave/internal/supervisor"
)

const (
	ioctlType = 0xfa
	request   = 3<<30 | frameSize<<16 | ioctlType<<8
)

// Function stands in for one of the library's, and gives its result. Only one
// runs at a time, but others may run while it is in Forward or Invoke.
type Function func(c *Call) uint64

// Call is a call that a thread of the program has made.
type Call struct {
	Name    string
	Process *Process
	// Args is the integer arguments. It has more than the function takes.
	Args [6 + stackArguments]uint64
	// Caller is the code that made the call.
	Caller Caller

	at     uint64
	frame  frame
	yield  func(struct{}) bool
	resume func() (struct{}, bool)
}

// Forward calls the real function, with the same arguments.
func (c *Call) Forward() uint64 { return c.Invoke(c.Name, c.Args[:]...) }

// Invoke has the thread call any function of the library.
func (c *Call) Invoke(name string, args ...uint64) uint64 {
	if c.frame.Target = c.Process.symbol(name); c.frame.Target == 0 {
		return failure
	}
	copy(c.frame.Stack[:], args[copy(c.frame.Registers[:], args):])
	c.yield(struct{}{})
	return c.frame.Result
}

// Spare is the address of eight bytes that Invoke may be given for a result.
func (c *Call) Spare() uint64 { return c.at + frameSize - 8 }

// Word reads eight bytes of the program's memory. It gives zero if they are not there.
func (c *Call) Word(address uint64) uint64 {
	var b [8]byte
	_, _ = supervisor.Memory(c.Process.PID).ReadAt(b[:], int64(address))
	return le.Uint64(b[:])
}

// handler stands in front of another.
type handler struct {
	supervisor.Handler
	real      string
	names     []string
	functions map[string]Function
	processes map[int]*Process // by thread
	calls     map[int]*Call    // each thread's outermost
}

// Install arranges for functions to be called in place of those of the library
// whose file name begins with real.
func Install(o *supervisor.Options, real string, functions map[string]Function) error {
	const path = "/softwave/libinterpose.so"
	names := slices.Sorted(maps.Keys(functions))
	if err := serve(o, path, stubs(names)); err != nil {
		return fmt.Errorf("softwave cannot follow the calls of %s: %w", real, err)
	}
	h := &handler{Handler: o.Handler, real: real, names: names, functions: functions, processes: map[int]*Process{}, calls: map[int]*Call{}}
	o.Handler, o.IoctlTypes = h, append(slices.Clip(o.IoctlTypes), ioctlType)
	o.Env = extend(o.Env, "LD_PRELOAD", ":", path)
	o.Env = extend(o.Env, "ASAN_OPTIONS", ":", "verify_asan_link_order=0") // or it insists on being first
	return nil
}

func (h *handler) Ioctl(c *supervisor.Call, fd int, number uint32, at uint64) {
	switch {
	case uint8(number>>8) != ioctlType:
		h.Handler.Ioctl(c, fd, number, at)
	case fd != -1 || number != request:
		c.Continue()
	default:
		c.Return(0, h.step(c, at))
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
	c := h.calls[thread.Thread()]
	switch {
	case f.Function < uint64(len(h.names)):
		p, err := h.process(thread)
		if err != nil {
			return err
		}
		inner := c != nil && c.Process == p && at < c.at
		c = &Call{Name: h.names[f.Function], Process: p, at: at}
		_, _ = binary.Decode(raw[frameSize+16:], le, c.Args[copy(c.Args[:], f.Registers[:]):])
		if inner { // the library has called itself
			f.Function, f.Stack, f.Target = begun, [stackArguments]uint64(c.Args[6:]), p.symbol(c.Name)
			return writeFrame(thread, at, &f)
		}
		c.Caller = p.caller(le.Uint64(raw[frameSize+8:]), c.Word(le.Uint64(raw[frameSize:])+8))
		c.resume, _ = iter.Pull(func(yield func(struct{}) bool) {
			c.yield = yield
			c.frame.Result = h.functions[c.Name](c)
			c.frame.Target = 0
			delete(h.calls, thread.Thread())
		})
		h.calls[thread.Thread()], f.Function = c, begun
	case c == nil || c.at != at || f.Target != 0:
		return nil // an inner call has ended, or a signal has made the stub ask twice
	}
	c.frame = f
	c.resume()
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
		p = &Process{PID: pid, image: image, real: h.real}
	}
	h.processes[pid], h.processes[thread.Thread()] = p, p
	return p, nil
}
