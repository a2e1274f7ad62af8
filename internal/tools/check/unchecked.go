package check

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/gpu"
	"github.com/softwave-gpu/softwave/internal/host/interpose"
	"github.com/softwave-gpu/softwave/internal/tools/check/finding"
	"github.com/softwave-gpu/softwave/internal/tools/check/order"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// This file names what the requested tools could not check.

// kernelTools are those that need a kernel to run.
var kernelTools = slices.DeleteFunc(slices.Clone(finding.Choices), func(k finding.Kind) bool { return k == finding.Leak || k == finding.APIError })

// unchecked counts a finding, if any of the tools that it is about has been asked for.
// The finding is described only once, and gets its kind and the list of tools here.
func (c *Checker) unchecked(key findingKey, tools []finding.Kind, describe func() *finding.Finding) {
	if !slices.ContainsFunc(tools, func(k finding.Kind) bool { return c.Tools[k] }) {
		return
	}
	key.kind = finding.Unchecked
	c.count(key, 1, func() *finding.Finding {
		f := describe()
		f.Kind, f.Tools = finding.Unchecked, c.Tools.among(tools)
		f.Message += "; not checked for " + finding.List(f.Tools)
		return f
	})
}

// uncheckedCall is about the work or the memory of a call.
func (p *process) uncheckedCall(call *hostCall, why string, tools ...finding.Kind) {
	p.unchecked(findingKey{at: instruction{trace: call.trace}, why: why}, tools, func() *finding.Finding {
		return &finding.Finding{Message: why, At: call.place(""), Unit: "call", Program: p.program}
	})
}

// executable is the place of a finding that has no nearer one.
func (p *process) executable() finding.Place {
	return finding.Place{Code: filepath.Base(p.program), Binary: p.program}
}

// uncheckedProcess is about a process as a whole.
func (p *process) uncheckedProcess(unit, why, advice string, tools ...finding.Kind) {
	p.unchecked(findingKey{why: p.program + why}, tools, func() *finding.Finding {
		return &finding.Finding{Message: why, At: p.executable(), Unit: unit, Advice: advice, Program: p.program}
	})
}

// uncheckedRun is about a kernel, or the call of a copy. The reason follows its name.
func (r *run) uncheckedRun(why string, tools ...finding.Kind) {
	if !r.builtin() && r.kernel.muted {
		return
	}
	r.unchecked(findingKey{at: r.where(0), why: why}, tools, func() *finding.Finding {
		f := r.finding(finding.Unchecked, r.entry(), nil, why)
		f.Unit = "run"
		return f
	})
}

// Skipped is for a replay, to say what it has left out of a recording.
func (c *Checker) Skipped(why string) {
	(&process{Checker: c, program: c.Program}).uncheckedProcess("recording", why, "", finding.Tools...)
}

// gap is a reason why a run is not wholly checked.
type gap uint32

const (
	unknownOrder gap = 1 << iota
	unknownMemory
	sharedMemory
	otherBarrier
	tensorStore
)

// first says whether this is the first time that the run has met a gap.
func (r *run) first(g gap) bool {
	return !r.met(g) && gap(r.gaps.Or(uint32(g)))&g == 0
}

// met says whether the run has met a gap.
func (r *run) met(g gap) bool { return gap(r.gaps.Load())&g != 0 }

// ofBuffers is the tools that need to know a program's buffers and streams.
var ofBuffers = []finding.Kind{finding.OutOfBounds, finding.UseAfterFree, finding.Race, finding.Uninitialized, finding.Leak}

// noteLaunch looks at how one of the program's kernels has come to run.
func (r *run) noteLaunch() {
	switch {
	case r.gpu == nil: // a replay knows nothing of the host
	case !r.hasRuntime():
		r.uncheckedProcess("kernel run", "the process drives the GPU with no shared HSA runtime, so softwave knows its buffers only to the page, and not the order of its work",
			"each kernel was still checked for races among its own waves", ofBuffers...)
	case !r.catalog.Process.Followed():
		r.uncheckedProcess("kernel run", "softwave could not follow the process's calls of HIP and HSA, so it knows buffers only to the page, and no streams",
			"the runtime must be a shared library that glibc loads on x86-64, without RTLD_DEEPBIND or dlmopen", ofBuffers...)
	default:
		r.firstQueue.CompareAndSwap(0, r.dispatch.Queue)
		r.noteOrder(r.firstQueue.Load() != r.dispatch.Queue)
		r.noteArguments()
	}
}

func (p *process) hasRuntime() bool {
	p.runtimeOnce.Do(func() { p.runtimeLoaded = interpose.HSA.LoadedIn(p.gpu.Image.PID) })
	return p.runtimeLoaded
}

// noteOrder is for a run that uses the program's memory. If it is in no known stream, it counts as
// ordered with all other work. That is true only if nothing can run beside it, as something may if it is apart.
func (r *run) noteOrder(apart bool) {
	if r.op != nil || !r.process.races || r.gpu == nil || !r.first(unknownOrder) {
		return
	}
	r.withStreams(func(m *order.Model) {
		apart = apart || m.Concurrent()
		if r.call == nil || r.call.caller().In(interpose.HIP) {
			m.SawAll() // a call that is not followed may wait for anything
			r.anyWriters.begin()()
		}
	})
	if apart {
		r.uncheckedProcess("run", "work was submitted outside the streams that softwave follows, and may have run beside other work",
			"each kernel was still checked for races among its own waves", finding.Race)
	}
}

// noteArguments finds the mappings that a kernel has pointers to, but that no followed call has allocated.
func (r *run) noteArguments() {
	if r.kernel.Metadata == nil || !r.usesHIP.Load() {
		return
	}
	for _, arg := range r.kernel.Metadata.Args {
		if arg.Kind != "global_buffer" && (arg.Kind != "hidden_heap_v1" || r.kernel.allocator != nil) {
			continue
		}
		if arg.Kind == "hidden_heap_v1" {
			r.unseenBlocks.Store(true)
		}
		address, _ := r.space.Load64(r.dispatch.Kernarg + uint64(arg.Offset)) // if that fails, so does the kernel
		region := r.space.Find(address)
		if region != nil && !region.OfHost() && r.heap.owner(region, address) == nil && !r.heap.isSlab(region) && !r.catalog.Process.HasCode(region.Base, region.Size) {
			r.given = append(r.given, region)
		}
	}
}

// noteUse is for an access to a mapping that is no buffer's. It says whether that is the program's all the same.
func (r *run) noteUse(region *vm.Region) bool {
	own := slices.Contains(r.given, region) || r.heap.isForeign(region.Base) || region.OfHost() && !r.builtin() && r.gpu.XNACK()
	if own && !r.builtin() && r.first(unknownMemory) {
		r.uncheckedRun("used memory whose buffers are not known, such as that of another process, of a graph, or of malloc on the host",
			finding.OutOfBounds, finding.UseAfterFree, finding.Uninitialized)
	}
	return own
}

// noteBuffer is for an access to one of the program's buffers.
func (r *run) noteBuffer(b *buffer) {
	if r.builtin() {
		r.noteOrder(r.call != nil && !r.blocks && !r.call.caller().In(interpose.HIP))
	} else if b.exported.Load() && r.first(sharedMemory) {
		r.uncheckedRun("used a buffer that is shared with other processes, whose accesses are not followed", finding.Race, finding.Uninitialized)
	}
}

// noteEnd is given the result of a dispatch that has not faulted.
func (r *run) noteEnd(err error) {
	if r.op == nil && r.races != nil && !r.builtin() &&
		slices.ContainsFunc(r.queues(), func(q *gpu.Queue) bool { return q.ID() == r.dispatch.Queue && q.MayOverlap(r.dispatch.ID+1) }) {
		r.uncheckedRun("may run beside the next kernel of its queue, which lacks the barrier bit", finding.Race)
	}
	if r.races != nil && r.races.OutOfPhases.Load() {
		r.uncheckedRun("has waves that share global memory after their group's 2,047th barrier", finding.Race)
	}
	if e, ok := errors.AsType[*engine.Unsupported](err); ok {
		r.uncheckedRun(report.Failure(r.dispatch, e), kernelTools...)
	} else if err != nil && !r.failed.Load() && !r.builtin() {
		r.uncheckedRun("was stopped before its end", kernelTools...)
	}
}

// noteExit is for a process that has ended. finished says that it and the whole program ran to their ends.
func (p *process) noteExit(finished bool) {
	if p.failed.Load() {
		return // the fault says why
	}
	for _, call := range p.neverBegun() {
		p.uncheckedCall(call, "the process ended before the work of "+call.name+" had begun", kernelTools...)
	}
	if !finished && len(p.leaked()) > 0 {
		p.uncheckedProcess("process", "the program was cut short with buffers still allocated", "", finding.Leak)
	}
}
