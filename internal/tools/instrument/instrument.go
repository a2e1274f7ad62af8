// Package instrument rewrites a code object so that it counts what it runs, on any GPU, and reads the counts.
package instrument

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/cfg"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
)

const (
	// Variable is the device variable. It has two numbers of 64 bits for each Block: its runs, and the sum of their active lanes.
	Variable   = "softwave_counts"
	blockBytes = 16
	// section holds the table, as JSON.
	section      = ".softwave.blocks"
	tableVersion = 1
)

// table says what the variable counts.
type table struct {
	Version int     `json:"version"`
	Blocks  []Block `json:"blocks"`
}

// Block is instructions that always run together, and with the same lanes.
type Block struct {
	// Function is the kernel or the function that it is in, and Address where it was before the code was instrumented.
	Function     string  `json:"function"`
	Address      uint64  `json:"address"`
	Instructions int     `json:"instructions"`
	Lines        []Place `json:"lines,omitempty"`
}

// Place is a line of source. A Block has those of its instructions, and those of the calls that they were inlined at.
type Place struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

// Object gives one that counts.
func Object(o *codeobject.Object) (*rewrite.Result, error) {
	if _, ok := o.Symbol(Variable); ok {
		return nil, errors.New("it already has a variable " + Variable + "; give the code object from before it was instrumented")
	}
	job := rewrite.Job{
		Object: o, Target: o.Target, Features: o.Features, Variable: Variable,
		NewPass: func(*rewrite.Unit) rewrite.Pass { return &pass{object: o} },
		Section: func(r *rewrite.Result) (string, []byte, error) {
			t := table{Version: tableVersion, Blocks: []Block{}}
			for _, u := range r.Units {
				t.Blocks = append(t.Blocks, u.Pass.(*pass).blocks...)
			}
			data, err := json.Marshal(t)
			return section, data, err
		},
	}
	return job.Run()
}

// pass instruments a unit.
type pass struct {
	object *codeobject.Object
	blocks []Block
}

// Start implements rewrite.Pass.
func (*pass) Start(*rewrite.Site, *rewrite.Kernel, *amdhsa.Descriptor) {}

func changesLanes(in *cfg.Instruction) bool {
	return slices.ContainsFunc(in.Writes, func(u isa.Use) bool { return u.Meet(isa.Span{First: isa.RegEXEC, End: isa.RegEXEC + 2}).Any() })
}

// Instruction implements rewrite.Pass.
func (p *pass) Instruction(s *rewrite.Site) {
	u, i := s.Place()
	g := u.Graph
	op := &g.Ops[i]
	if i == g.Blocks[op.Block].First || changesLanes(g.Ops[i-1].Instruction) {
		f, _ := p.object.FunctionAt(op.PC)
		p.blocks = append(p.blocks, Block{Function: f.Name, Address: op.PC})
		offset := u.Reserve(blockBytes)
		s.Ahead(func() { count(s, offset) })
	}
	b := &p.blocks[len(p.blocks)-1]
	b.Instructions++
	for _, f := range p.object.Frames(op.PC) {
		if at := (Place{f.File, f.Line}); f.Line != 0 && !slices.Contains(b.Lines, at) {
			b.Lines = append(b.Lines, at)
		}
	}
	s.Again()
}

// count writes one atomic, in which the first lane adds to a block's runs and the second to its lanes.
func count(s *rewrite.Site, offset uint64) {
	add := "global_atomic_add_x2 %v, %v, %v"
	switch a := s.To.Arch; {
	case a.Has(isa.ScopeField):
		add = "global_atomic_add_u64 %v, %v, %v scope:SCOPE_DEV"
	case a.Generation() == 11:
		add = "global_atomic_add_u64 %v, %v, %v"
	}
	s.KeepingSCC(func() {
		s.AllLanes(func(active isa.Operand) {
			amount, place, address := s.VGPRs(2), s.VGPRs(1), s.SGPRs(2)
			low := rewrite.Part(amount, 0, 1)
			s.Emit("s_bcnt1_i32_b%d %v, %v", s.To.Lanes, rewrite.Part(address, 0, 1), active)
			s.Emit("v_mov_b32 %v, 1", low)
			s.Emit("v_writelane_b32 %v, %v, 1", low, rewrite.Part(address, 0, 1))
			s.Emit("v_mov_b32 %v, 0", rewrite.Part(amount, 1, 1))
			s.Emit("v_mov_b32 %v, 0", place)
			s.Emit("v_writelane_b32 %v, %d, 1", place, blockBytes/2)
			s.Variable(address, offset)
			s.Emit("s_mov_b%d %v, 3", s.To.Lanes, s.Exec())
			s.Emit(add, place, amount, address)
			s.Emit("s_mov_b%d %v, -1", s.To.Lanes, s.Exec())
		})
	})
}
