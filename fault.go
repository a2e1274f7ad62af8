package softwave

import (
	"context"
	"errors"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// FaultKind is a way in which a kernel fails to reach its end.
type FaultKind string

// The kinds of fault.
const (
	MemoryFault FaultKind = "memory"      // an access outside the memory that it may use
	Trap        FaultKind = "trap"        // a failed assert, abort or s_trap
	Deadlock    FaultKind = "deadlock"    // its waves wait for what can never happen
	Stopped     FaultKind = "stopped"     // the context ended first
	Unsupported FaultKind = "unsupported" // an instruction that softwave cannot run
)

// Fault is the error of a kernel that has not reached its end. Buffers hold what it had written by then.
type Fault struct {
	Kind   FaultKind `json:"kind"`
	Kernel string    `json:"kernel"`
	// Message says what happened, where and to which thread, in a few lines.
	Message string `json:"message"`
	Place
	// Address and Write describe the access of a MemoryFault.
	Address uint64 `json:"address"`
	Write   bool   `json:"write"`

	cause error
}

func (f *Fault) Error() string { return f.Message }

// Unwrap gives the context's error for a kernel that was Stopped.
func (f *Fault) Unwrap() error { return f.cause }

// Place is an instruction, and a thread that has run it.
type Place struct {
	// File and Line are the innermost place outside the toolchain and installed libraries, if there is one.
	// They are zero, and Frames is empty, for code with no debug information.
	File string `json:"file"`
	Line int    `json:"line"`
	// Frames is the instruction's place in the source, and then the calls that led there.
	Frames []Frame   `json:"frames"`
	Group  [3]uint32 `json:"group"`
	Thread [3]uint32 `json:"thread"`
}

// Frame is a place in the source.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

func placeOf(frames []codeobject.Frame, group, thread [3]uint32) Place {
	own, _ := report.Own(frames)
	if i := slices.IndexFunc(frames, func(f codeobject.Frame) bool { return !report.OfLibrary(f.File) }); i >= 0 {
		own = frames[i]
	}
	p := Place{File: own.File, Line: own.Line, Group: group, Thread: thread}
	for _, f := range frames {
		p.Frames = append(p.Frames, Frame{f.Function, f.File, f.Line})
	}
	return p
}

// fault gives a plain error for a kernel that could not start.
func (k *Kernel) fault(ctx context.Context, failed *launch.Error) error {
	f, at := &Fault{Kernel: k.Name, Message: failed.Report}, engine.Place{}
	switch cause := failed.Cause.(type) {
	case *engine.Fault:
		f.Kind, at, f.Address, f.Write = MemoryFault, cause.Place, cause.Address, cause.Write
	case *engine.Trap:
		f.Kind, at = Trap, cause.Place
	case *engine.Unsupported:
		f.Kind, at = Unsupported, cause.Place
	case *engine.Stopped:
		if f.Kind = Deadlock; !cause.Deadlocked {
			f.Kind, f.cause = Stopped, ctx.Err()
		}
		if i := slices.IndexFunc(cause.Waves, func(w engine.WaveState) bool { return !w.AtBarrier }); len(cause.Waves) > 0 {
			at = cause.Waves[max(i, 0)].Place
		}
	default:
		return errors.New(failed.Report)
	}
	var frames []codeobject.Frame
	if object, base := k.program.Locate(at.PC); object != nil {
		frames = report.WithLines(object.Frames(at.PC - base))
	}
	f.Place = placeOf(frames, at.Group, at.Thread)
	return f
}
