package inspect

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// Instruction is one line of a disassembly.
type Instruction struct {
	Address  uint64 `json:"address"`
	Text     string `json:"text"`
	Unknown  bool   `json:"unknown,omitempty"`  // the word is no instruction
	Function string `json:"function,omitempty"` // the one that begins here
	Source   string `json:"source,omitempty"`   // file:line
	Branch   uint64 `json:"branch,omitempty"`   // where it may go
	code     []byte
}

// Disassemble lists the instructions of every function of a code object.
func Disassemble(o *codeobject.Object) (iter.Seq[Instruction], error) {
	arch, ok := isa.ArchOf(o.Target)
	if !ok {
		return nil, fmt.Errorf("softwave does not know the instructions of %s", o.Target)
	}
	return func(yield func(Instruction) bool) {
		for _, f := range functions(o, arch) {
			for at := 0; at+4 <= len(f.code); {
				line := disassembleOne(f.target, f.address+uint64(at), f.code[at:])
				if at == 0 {
					line.Function = codeobject.Demangle(f.name)
				}
				if frames := o.Frames(line.Address); len(frames) > 0 && frames[0].Line > 0 {
					line.Source = fmt.Sprint(frames[0].File, ":", frames[0].Line)
				}
				if at += len(line.code); !yield(line) {
					return
				}
			}
		}
	}, nil
}

type function struct {
	target  isa.Target
	name    string
	address uint64
	code    []byte
}

// functions cuts the code at its symbols. One with no size reaches to the next, less the padding.
func functions(o *codeobject.Object, arch isa.Arch) []function {
	lanes := map[string]int{}
	usual := arch.WaveSizes()[0]
	for _, k := range o.Kernels {
		if len(arch.WaveSizes()) > 1 && (k.WaveSize == 32 || k.WaveSize == 64) {
			lanes[k.Name], usual = k.WaveSize, k.WaveSize
		}
	}
	start, text := o.Text()
	end := start + uint64(len(text))
	var all []function
	for i, s := range o.Symbols {
		if !s.Function || s.Address < start || s.Address >= end || len(all) > 0 && all[len(all)-1].address == s.Address {
			continue
		}
		size := min(s.Size, end-s.Address)
		if size == 0 {
			size = end - s.Address
			for _, next := range o.Symbols[i+1:] {
				if next.Address > s.Address && (next.Function || strings.HasSuffix(next.Name, ".kd")) {
					size = min(size, next.Address-s.Address)
					break
				}
			}
			for size >= 8 && binary.LittleEndian.Uint64(text[s.Address-start+size-8:]) == 0 {
				size -= 4
			}
		}
		all = append(all, function{isa.Target{Arch: arch, Lanes: cmp.Or(lanes[s.Name], usual)}, s.Name, s.Address, text[s.Address-start:][:size]})
	}
	return all
}

func disassembleOne(target isa.Target, address uint64, code []byte) Instruction {
	in, err := isa.Decode(target, code)
	if err != nil {
		return Instruction{Address: address, Text: fmt.Sprintf(".long %#08x", binary.LittleEndian.Uint32(code)), Unknown: true, code: code[:4]}
	}
	line := Instruction{Address: address, Text: target.Print(&in), code: code[:in.Size]}
	if in.Is(isa.Relative) && (in.Branches() || in.Flow == isa.Call) {
		line.Branch = in.Destination(address)
	}
	return line
}

// WriteListing prints a disassembly, with each source line where it changes.
func WriteListing(w io.Writer, lines iter.Seq[Instruction]) error {
	out := bufio.NewWriter(w)
	var source string
	var b []byte
	for line := range lines {
		if b = b[:0]; line.Function != "" {
			b, source = fmt.Appendf(b, "\n%s:\n", line.Function), ""
		}
		if line.Source != source && line.Source != "" {
			b, source = fmt.Appendf(b, "; %s\n", line.Source), line.Source
		}
		b = fmt.Appendf(b, "\t%-58s ; %06x:", line.Text, line.Address)
		for i := 0; i < len(line.code); i += 4 {
			b = fmt.Appendf(b, " %08x", binary.LittleEndian.Uint32(line.code[i:]))
		}
		if line.Unknown {
			b = append(b, " unknown"...)
		} else if line.Branch != 0 {
			b = fmt.Appendf(b, " -> %06x", line.Branch)
		}
		if _, err := out.Write(append(b, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}
