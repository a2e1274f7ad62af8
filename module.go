package softwave

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

// Module is code that is loaded on a GPU. Its kernels share its global variables.
type Module struct {
	gpu      *GPU
	path     string // empty if it is from no file
	entries  []codeobject.Entry
	programs map[*byte]*launch.Program // by the first byte of their code objects; nil once it is closed
	// translations is nil unless the entries are for another target. Its keys are their first bytes.
	translations map[*byte]*rewrite.Result
}

// Load loads a code object, or the GPU's code from an offload bundle, an executable, a library or an object file.
func (g *GPU) Load(code []byte) (*Module, error) {
	entries, err := codeobject.Find(bytes.Clone(code))
	if err != nil {
		return nil, err
	}
	return g.load("", entries)
}

// LoadFile is [GPU.Load] for a file.
func (g *GPU) LoadFile(path string) (*Module, error) {
	entries, err := codeobject.FindInFile(path)
	if err != nil {
		return nil, err
	}
	return g.load(path, entries)
}

// Assemble loads code that is written in assembly, as `softwave asm` reads it. Errors begin with the name.
func (g *GPU) Assemble(name, source string) (*Module, error) {
	code, err := asm.Assemble(g.model.Target, name, []byte(source))
	if err != nil {
		return nil, err
	}
	return g.Load(code)
}

func (g *GPU) load(path string, entries []codeobject.Entry) (m *Module, err error) {
	m = &Module{gpu: g, path: path, programs: map[*byte]*launch.Program{}}
	if m.entries, err = launch.Runnable(entries, g.model); err != nil && len(entries) > 0 {
		err = m.takeForeign(entries, err)
	}
	if err != nil {
		return nil, m.named(err)
	}
	return m, nil
}

func (m *Module) named(err error) error {
	return fmt.Errorf("%s: %w", cmp.Or(m.path, "the code"), err)
}

// Close unloads the module. Closing its GPU does so too.
func (m *Module) Close() {
	m.gpu.mu.Lock()
	defer m.gpu.mu.Unlock()
	for _, p := range m.programs {
		if !m.gpu.closed { // or else it has freed them
			p.Close()
		}
	}
	m.programs = nil
}

// Kernel is a kernel of a module. Its fields are only to be read.
type Kernel struct {
	Name string `json:"name"` // as the source has it
	// Parameters is empty if the code has no metadata. Arguments are then laid out as in a C struct.
	Parameters []Parameter `json:"parameters"`
	// Registers and Spills count vector registers, and MaxBlock is the most threads that a group may have, or zero if that is not said.
	Registers int `json:"registers"`
	Spills    int `json:"spills"`
	MaxBlock  int `json:"max_block"`

	module   *Module
	program  *launch.Program
	metadata *codeobject.Kernel
}

// Parameter is what is known of one of a kernel's, from its metadata, its C++ name and its debug information.
type Parameter struct {
	Name string `json:"name"` // empty if it is not known
	// Type is that of a number, or of what a pointer points to: i8 to i64, u8 to u64, f16, f32 or f64. It is empty for any other, or if it is not known.
	Type    string `json:"type"`
	Size    int    `json:"size"`
	Pointer bool   `json:"pointer"` // to global memory
	Local   bool   `json:"local"`   // it is an OpenCL __local pointer, which takes an [LDS]
}

// Kernel finds a kernel by its symbol, by its C++ name, or by that name without parameters if only one kernel has it.
func (m *Module) Kernel(name string) (*Kernel, error) {
	g := m.gpu
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || m.programs == nil {
		return nil, ErrClosed
	}
	object, found, err := launch.Find(m.entries, name)
	if err == nil && m.translations != nil {
		object, found, err = m.translate(object, found)
	}
	if err != nil {
		return nil, m.named(err)
	}
	program := m.programs[&object.Data[0]]
	if program == nil {
		if program, err = g.device.Load(object); err != nil {
			return nil, m.named(err)
		}
		m.programs[&object.Data[0]] = program
	}
	k := &Kernel{
		Name: codeobject.Demangle(found.Name), Registers: found.VGPRs, Spills: found.VGPRSpills, MaxBlock: found.MaxBlock,
		module: m, program: program, metadata: found,
	}
	for _, p := range launch.Parameters(program.Object, found) {
		k.Parameters = append(k.Parameters, Parameter{p.Name, p.Type, int(p.Size), p.Kind == "global_buffer", p.Kind == "dynamic_shared_pointer"})
	}
	return k, nil
}
