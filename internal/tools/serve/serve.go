// Package serve lets another process use the package softwave. The Python package is its client.
//
// Requests and answers are lines of JSON, one request at a time. Only a cancel may be sent while one is under way.
// Buffers lie in a file that both processes have open. The client fills it before a launch, and reads it afterwards.
package serve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/softwave-gpu/softwave"
)

// Server serves one client.
type Server struct {
	// Defaults is the options of each GPU, and Timeout that of each launch, unless a request has its own.
	Defaults softwave.Options
	Timeout  time.Duration
	Memory   *os.File

	gpus    map[int]*softwave.GPU
	modules map[int]owned[*softwave.Module]
	kernels map[int]owned[*softwave.Kernel]
	mapped  []byte

	mu  sync.Mutex // guards out, which kernels print to
	out *json.Encoder
}

// owned is a module or a kernel, and the IDs of what it belongs to.
type owned[T any] struct {
	it          T
	gpu, module int
}

// Serve answers requests until there are no more. The end of the input also stops a launch, since the client has then gone.
func (s *Server) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	s.out, s.gpus = json.NewEncoder(out), map[int]*softwave.GPU{}
	s.modules, s.kernels = map[int]owned[*softwave.Module]{}, map[int]owned[*softwave.Kernel]{}
	var running sync.WaitGroup
	stop := func() {}
	for decoder := json.NewDecoder(in); ; {
		r := new(request)
		err := decoder.Decode(r)
		if err != nil || r.Op == "cancel" {
			stop()
		}
		running.Wait()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("cannot read a request: %w", err)
		case r.Op != "cancel":
			stop = s.start(ctx, r, &running)
		}
	}
}

func (s *Server) start(ctx context.Context, r *request, running *sync.WaitGroup) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	running.Go(func() {
		defer stop()
		_ = s.send(s.answer(ctx, r)) // if the client has gone, its input ends too
	})
	return stop
}

func (s *Server) send(message any) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Encode(message)
}

// stream sends what is written to it as events.
type stream struct {
	*Server
	name string
}

func (s stream) Write(text []byte) (int, error) { return len(text), s.send(event{s.name, text}) }

func (s *Server) answer(ctx context.Context, r *request) (a answer) {
	var err error
	switch r.Op {
	case "hello":
		a.Value = map[string]any{"protocol": protocol, "version": softwave.Version()}
	case "open":
		a.Value, err = s.open(r)
	case "load":
		err = s.load(r)
	case "kernel":
		a.Value, err = s.findKernel(r)
	case "launch":
		var result softwave.Result
		result, err = s.launch(ctx, r)
		a.Value, a.Checked = result, result.Checked()
	case "profile":
		if err = softwave.ErrClosed; s.gpus[r.ID] != nil {
			a.Value, err = s.gpus[r.ID].WriteProfile(string(r.Path))
		}
	case "close":
		s.close(r.ID)
	default:
		err = fmt.Errorf("there is no request %q", r.Op)
	}
	if wrong, ok := errors.AsType[*softwave.ArgumentError](err); ok {
		a.Argument = &wrong.Index
	}
	if a.Fault, _ = errors.AsType[*softwave.Fault](err); err != nil {
		a.Error = err.Error()
	}
	return a
}

func (s *Server) open(r *request) (any, error) {
	o, asked := s.Defaults, r.Options
	o.Stdout, o.Stderr = stream{s, "stdout"}, stream{s, "stderr"}
	o.Notify = func(message string) { _ = s.send(event{"notice", []byte(message)}) } // as in start
	o.Check, o.Tools, o.Profile = asked.Check, asked.Tools, asked.Profile
	o.Threads, o.Seed = cmp.Or(asked.Threads, o.Threads), cmp.Or(asked.Seed, o.Seed)
	o.HardwareArithmetic = *cmp.Or(asked.Hardware, &o.HardwareArithmetic)
	o.ModelClock, o.Translate = *cmp.Or(asked.ModelClock, &o.ModelClock), *cmp.Or(asked.Translate, &o.Translate)
	for _, path := range asked.Suppress {
		o.Suppress = append(o.Suppress, string(path))
	}
	gpu, err := softwave.Open(r.Name, o)
	if err != nil {
		return nil, err
	}
	s.gpus[r.ID] = gpu
	return opened{gpu.Properties(), o.ModelClock}, nil
}

func (s *Server) load(r *request) (err error) {
	var module *softwave.Module
	switch gpu := s.gpus[r.Of]; {
	case gpu == nil:
		err = softwave.ErrClosed
	case r.Path != nil:
		module, err = gpu.LoadFile(string(r.Path))
	default:
		module, err = gpu.Load(r.Code)
	}
	if err == nil {
		s.modules[r.ID] = owned[*softwave.Module]{module, r.Of, r.ID}
	}
	return err
}

func (s *Server) findKernel(r *request) (any, error) {
	module, ok := s.modules[r.Of]
	if !ok {
		return nil, softwave.ErrClosed
	}
	kernel, err := module.it.Kernel(r.Name)
	if err != nil {
		return nil, err
	}
	s.kernels[r.ID] = owned[*softwave.Kernel]{kernel, module.gpu, r.Of}
	return kernel, nil
}

// close releases a GPU, a module or a kernel, and all that belongs to it.
func (s *Server) close(id int) {
	for key, kernel := range s.kernels {
		if kernel.gpu == id || kernel.module == id || key == id {
			delete(s.kernels, key)
		}
	}
	for key, module := range s.modules {
		if module.gpu == id || key == id {
			module.it.Close()
			delete(s.modules, key)
		}
	}
	if gpu := s.gpus[id]; gpu != nil {
		gpu.Close()
		delete(s.gpus, id)
	}
}

func (s *Server) launch(ctx context.Context, r *request) (none softwave.Result, err error) {
	kernel, ok := s.kernels[r.ID]
	if !ok {
		return none, softwave.ErrClosed
	}
	if err := s.mapMemory(r.Memory); err != nil {
		return none, err
	}
	buffers := make([]*softwave.Buffer, len(r.Buffers))
	for i, b := range r.Buffers {
		if buffers[i], err = s.newBuffer(s.gpus[kernel.gpu], b); err != nil {
			return none, err
		}
		defer buffers[i].Free()
		if b.Address != 0 {
			if err := buffers[i].MoveTo(b.Address); err != nil {
				return none, err
			}
		}
	}
	args := make([]any, len(r.Args))
	for i, a := range r.Args {
		switch {
		case a.Value != nil:
			args[i] = softwave.Value{Bytes: a.Value, Type: a.Type}
		case a.LDS != nil:
			args[i] = softwave.LDS(*a.LDS)
		case a.Buffer == nil:
		case *a.Buffer < 0 || *a.Buffer >= len(buffers):
			return none, fmt.Errorf("argument %d names a buffer that the request does not have", i+1)
		default:
			args[i] = softwave.Pointer{Buffer: buffers[*a.Buffer], Offset: a.Offset, Type: a.Type}
		}
	}
	if timeout := cmp.Or(time.Duration(min(r.Timeout, 1e9)*float64(time.Second)), s.Timeout); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	return kernel.it.Launch(ctx, r.Config, args...)
}

func (s *Server) newBuffer(gpu *softwave.GPU, b buffer) (*softwave.Buffer, error) {
	if b.At < 0 || b.Size < 0 || b.Size > len(s.mapped)-b.At {
		return nil, errors.New("a buffer lies outside the shared file")
	}
	over := softwave.NewBuffer[byte]
	if b.ReadOnly {
		over = softwave.NewReadOnlyBuffer[byte]
	}
	made, err := over(gpu, s.mapped[b.At:][:b.Size])
	if err == nil {
		made.Name = b.Name
	}
	return made, err
}

func (s *Server) mapMemory(size int) (err error) {
	if size == len(s.mapped) {
		return nil
	}
	if s.mapped != nil {
		_ = unix.Munmap(s.mapped) // it cannot fail for a whole mapping
	}
	if s.mapped, err = unix.Mmap(int(s.Memory.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return fmt.Errorf("cannot map the %d bytes of the launch's arrays: %w", size, err)
	}
	return nil
}
