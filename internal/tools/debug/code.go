package debug

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/tools/report"
)

// code is what is known of a dispatch's instructions.
type code struct {
	*report.Kernel
	dispatch     *engine.Dispatch
	target       isa.Target
	sites        map[uint64]*site
	variables    map[uint64][][]codeobject.Variable
	sources      report.Sources
	initializers map[dwarf.Offset]*expression
	shared       func() []codeobject.Shared
	globals      func() []codeobject.Variable
}

// site is an instruction's place in the source.
type site struct {
	pc     uint64
	frames []codeobject.Frame // innermost first; there is always one
	// own is the first frame that is not in the toolchain's headers, or -1.
	own int
	// inBody says that the function's first line, which puts its parameters in place, is past.
	inBody bool
}

func newCode(k *report.Kernel, d *engine.Dispatch, sources report.Sources) *code {
	c := &code{Kernel: k, dispatch: d, sites: map[uint64]*site{}, variables: map[uint64][][]codeobject.Variable{}}
	c.sources, c.initializers = sources, map[dwarf.Offset]*expression{}
	c.shared, c.globals = func() []codeobject.Shared { return nil }, func() []codeobject.Variable { return nil }
	if k.Object != nil && k.Metadata != nil {
		c.shared = sync.OnceValue(func() []codeobject.Shared { return k.Object.SharedOf(k.Metadata) })
		c.globals = sync.OnceValue(k.Object.Globals)
	}
	return c
}

func (c *code) site(pc uint64) *site {
	if s := c.sites[pc]; s != nil {
		return s
	}
	s := &site{pc: pc, frames: []codeobject.Frame{{Function: c.Name}}, own: -1, inBody: true}
	c.sites[pc] = s
	if c.Object == nil {
		return s
	}
	function, _ := c.Object.FunctionAt(pc - c.Base)
	s.frames[0].Function = codeobject.Demangle(function.Name)
	if frames := c.Object.Frames(pc - c.Base); len(frames) > 0 {
		s.frames = frames
		if f, own := report.Own(frames); own && f.Line != 0 {
			s.own = slices.Index(frames, f)
		}
		first := c.Object.Frames(function.Address)
		s.inBody = len(first) != 1 || len(frames) != 1 || first[0].Line != frames[0].Line
	}
	return s
}

// variablesAt gives those of one of an instruction's frames.
func (c *code) variablesAt(s *site, frame int) []codeobject.Variable {
	if c.Object == nil {
		return nil
	}
	if _, known := c.variables[s.pc]; !known {
		c.variables[s.pc] = c.Object.Variables(s.pc - c.Base)
	}
	if all, i := c.variables[s.pc], len(s.frames)-1-frame; i < len(all) {
		return all[i]
	}
	return nil
}

// sharedFor is what is known of a variable in LDS, or nil for any other.
func (c *code) sharedFor(v codeobject.Variable) *codeobject.Shared {
	if i := slices.IndexFunc(c.shared(), func(s codeobject.Shared) bool { return s.Entry == v.Entry }); i >= 0 {
		return &c.shared()[i]
	}
	return nil
}

// locates says that none of some names is, at an instruction, a variable that has been optimised out.
func (c *code) locates(s *site, names []string) bool {
	frame := max(s.own, 0)
	function, _ := c.Object.FunctionAt(s.pc - c.Base)
	inKernel := frame == len(s.frames)-1 && slices.ContainsFunc(c.Object.Kernels, func(k *codeobject.Kernel) bool { return k.Name == function.Name })
	return !slices.ContainsFunc(c.variablesAt(s, frame), func(v codeobject.Variable) bool {
		return slices.Contains(names, v.Name) && len(v.Location) == 0 && v.Address == 0 && (!v.Parameter || !inKernel) && c.sharedFor(v) == nil &&
			c.initializer(v, s.frames[frame]) == nil
	})
}

// instruction is the text and the size of the one at pc. The size is zero if there is no code.
func (c *code) instruction(pc uint64) (text string, size uint64) {
	const longest = 20
	var bytes []byte
	for word := make([]byte, 4); len(bytes) < longest && c.dispatch.Space.Transfer(pc+uint64(len(bytes)), word, false) == nil; {
		bytes = append(bytes, word...)
	}
	if len(bytes) == 0 {
		return "no code", 0
	}
	in, err := isa.Decode(c.target, bytes)
	if err != nil {
		return fmt.Sprintf(".long %#08x", le.Uint32(bytes)), 4
	}
	return c.target.Print(&in), uint64(in.Size)
}
