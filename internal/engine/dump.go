package engine

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/lower"
)

// This file shows and checks the compiler's work.

// dump gathers the files of one block or region. A nil dump gathers nothing.
type dump struct {
	name  string
	files map[string][]byte // by the end of their names
}

func (e *Engine) newDump() *dump {
	if e.options.Dump == "" {
		return nil
	}
	return &dump{files: map[string][]byte{}}
}

// afterBlockPass is the program's lift.Source.AfterPass.
func (p *program) afterBlockPass(pass string, b *ir.Block) {
	if d := p.dump; d != nil && d.name == "" {
		for _, pc := range b.Origins {
			d.files[".isa"] = fmt.Appendf(d.files[".isa"], "%x:  %s\n", pc, p.print(pc))
		}
	}
	p.afterPass(p.dump, pass, b.PC, b)
}

// afterPass notes and verifies a block or a region.
func (p *program) afterPass(d *dump, pass string, pc uint64, code interface{ Verify() error }) {
	if d != nil {
		if d.name == "" {
			d.name = fmt.Sprintf("%05d-%x", p.engine.dumps.Add(1), pc)
		}
		d.files[".ir"] = fmt.Appendf(d.files[".ir"], "# after %s\n%v\n", pass, code)
	}
	if p.engine.options.Verify {
		if err := code.Verify(); err != nil {
			panic(fmt.Errorf("after %s: %w", pass, err))
		}
	}
}

func (d *dump) installed(code lower.Code) {
	if d != nil {
		d.files[".bin"] = code.Bytes
		d.files[".ir"] = fmt.Appendf(d.files[".ir"], "# %s.bin is %s, at %#x\n", d.name, code.Name, code.Address)
	}
}

// dumpRoutine writes one that blocks share. Like the next, it is only a help to the reader, so it may fail in silence.
func (e *Engine) dumpRoutine(code lower.Code) {
	d := e.newDump()
	d.name = fmt.Sprintf("%05d-%s", e.dumps.Add(1), code.Name)
	d.installed(code)
	_ = d.write(e)
}

// noteDrop leaves a file that says why a region was dropped.
func (e *Engine) noteDrop(root, pc uint64, wrong ir.Guess) {
	if d := e.newDump(); d != nil {
		d.name, d.files[".dropped"] = fmt.Sprintf("%05d-%x", e.dumps.Add(1), root), fmt.Appendf(nil, "%v at %x\n", wrong, pc)
		_ = d.write(e)
	}
}

func (d *dump) write(e *Engine) error {
	if d == nil {
		return nil
	}
	for ending, content := range d.files {
		if err := os.WriteFile(filepath.Join(e.options.Dump, d.name+ending), content, 0o666); err != nil {
			return fmt.Errorf("cannot write to the folder that SOFTWAVE_DUMP names: %w", err)
		}
	}
	return nil
}
