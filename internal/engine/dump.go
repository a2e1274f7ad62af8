package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
)

// This file shows and checks the compiler's work.

// dump gathers the files of one block or trace. A nil dump gathers nothing.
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

// afterPass is the program's lift.Source.AfterPass.
func (p *program) afterPass(pass string, b *ir.Block) {
	if d := p.dump; d != nil {
		if d.name == "" {
			d.name = fmt.Sprintf("%05d-%x", p.engine.dumps.Add(1), b.PC)
			for _, pc := range b.Origins {
				d.files[".isa"] = fmt.Appendf(d.files[".isa"], "%x:  %s\n", pc, p.print(pc))
			}
		}
		d.files[".ir"] = fmt.Appendf(d.files[".ir"], "# after %s\n%v\n", pass, b)
	}
	if p.engine.options.Verify {
		if err := b.Verify(); err != nil {
			panic(fmt.Errorf("after %s: %w", pass, err))
		}
	}
}

// installed is the program's jit.Unit.Installed.
func (p *program) installed(name string, address uintptr, code []byte) {
	if d := p.dump; d != nil {
		ending := ".bin"
		if strings.HasSuffix(name, "_dense") {
			ending = ".dense.bin"
		}
		d.files[ending] = code
		d.files[".ir"] = fmt.Appendf(d.files[".ir"], "# %s%s is %s, at %#x\n", d.name, ending, name, address)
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
