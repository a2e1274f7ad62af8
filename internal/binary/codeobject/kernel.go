package codeobject

import (
	"bytes"
	"debug/elf"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
)

const noteMetadata = 32

// Kernel is a kernel's metadata. A kernel that has only a descriptor, as
// hand-written ones may, gets what the descriptor tells.
type Kernel struct {
	Name   string `json:".name"`   // mangled
	Symbol string `json:".symbol"` // of the descriptor
	Args   []Arg  `json:".args"`

	KernargSize  uint32   `json:".kernarg_segment_size"`
	KernargAlign uint32   `json:".kernarg_segment_align"`
	GroupSize    uint32   `json:".group_segment_fixed_size"`
	PrivateSize  uint32   `json:".private_segment_fixed_size"`
	DynamicStack bool     `json:".uses_dynamic_stack"`
	WaveSize     int      `json:".wavefront_size"`
	SGPRs        int      `json:".sgpr_count"`
	VGPRs        int      `json:".vgpr_count"`
	AGPRs        int      `json:".agpr_count"`
	SGPRSpills   int      `json:".sgpr_spill_count"`
	VGPRSpills   int      `json:".vgpr_spill_count"`
	MaxBlock     int      `json:".max_flat_workgroup_size"`
	FixedBlock   []uint32 `json:".reqd_workgroup_size"`
	Cluster      []uint32 `json:".cluster_dims"`
	Language     string   `json:".language"`

	Descriptor uint64 `json:"-"` // address of the descriptor
	Entry      uint64 `json:"-"` // address of the first instruction
	CodeSize   uint64 `json:"-"` // zero if the symbol has no size
}

// Arg is one kernel argument.
type Arg struct {
	Name         string `json:".name"`
	TypeName     string `json:".type_name"`
	Offset       uint32 `json:".offset"`
	Size         uint32 `json:".size"`
	Kind         string `json:".value_kind"` // by_value, global_buffer, hidden_block_count_x...
	AddressSpace string `json:".address_space"`
	PointeeAlign uint32 `json:".pointee_align"`
}

// Hidden reports whether the runtime, not the caller, supplies the argument.
func (a Arg) Hidden() bool { return strings.HasPrefix(a.Kind, "hidden_") }

// Kernel finds a kernel by its symbol, by its demangled name, or by that name
// without parameters if only one kernel has it.
func (o *Object) Kernel(name string) (*Kernel, error) {
	var matches []*Kernel
	var all, matched []string
	for _, k := range o.Kernels {
		full := Demangle(k.Name)
		if name == k.Name || name == k.Symbol || name == full {
			return k, nil
		}
		all = append(all, full)
		short, _, _ := strings.Cut(strings.TrimPrefix(full, "void "), "(")
		if base, _, _ := strings.Cut(short, "<"); name == short || name == base {
			matches, matched = append(matches, k), append(matched, full)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(matches) > 1:
		return nil, fmt.Errorf("%q could be any of: %s", name, strings.Join(matched, "; "))
	case len(all) == 0:
		return nil, fmt.Errorf("there is no kernel %q: the code object holds none", name)
	case len(all) > 20:
		all = append(all[:20], "...")
	}
	return nil, fmt.Errorf("there is no kernel %q; the code object holds: %s", name, strings.Join(all, "; "))
}

func (o *Object) readKernels() error {
	if err := o.readNotes(); err != nil {
		return err
	}
	symbols := make(map[string]Symbol, len(o.Symbols))
	for _, s := range o.Symbols {
		symbols[s.Name] = s
	}
	described := map[string]bool{}
	for _, k := range o.Kernels {
		described[k.Symbol] = true
	}
	for _, s := range o.Symbols {
		if name, ok := strings.CutSuffix(s.Name, ".kd"); ok && !described[s.Name] {
			o.Kernels = append(o.Kernels, &Kernel{Name: name, Symbol: s.Name})
		}
	}
	for _, k := range o.Kernels {
		s, ok := symbols[k.Symbol]
		if !ok {
			return fmt.Errorf("kernel %s: its .symbol, %q, is not in the symbol table", k.Name, k.Symbol)
		}
		code := symbols[strings.TrimSuffix(k.Symbol, ".kd")]
		k.Descriptor, k.Entry, k.CodeSize = s.Address, code.Address, code.Size
		if o.file.Type == elf.ET_REL {
			continue // it has no addresses until it is linked
		}
		var d amdhsa.Descriptor
		if copy(d[:], o.BytesAt(s.Address)) < len(d) {
			return fmt.Errorf("kernel %s: its descriptor at %#x is outside the loaded segments", k.Name, s.Address)
		}
		k.Entry = d.Entry(s.Address)
		if o.BytesAt(k.Entry) == nil {
			return fmt.Errorf("kernel %s: kernel_code_entry_byte_offset leads to %#x, outside the loaded segments", k.Name, k.Entry)
		}
		if !described[k.Symbol] {
			k.GroupSize, k.PrivateSize, k.KernargSize = d.Get(amdhsa.GroupSize), d.Get(amdhsa.PrivateSize), d.Get(amdhsa.KernargSize)
			// The target need not be one whose instructions are known.
			if k.DynamicStack, k.WaveSize = d.Has(amdhsa.DynamicStack), 64; d.Has(amdhsa.Wave32) || strings.HasPrefix(o.Target, "gfx125") {
				k.WaveSize = 32
			}
		}
		for i, a := range k.Args {
			if !within(uint64(a.Offset), uint64(a.Size), int(k.KernargSize)) {
				return fmt.Errorf("kernel %s: .offset and .size of argument %d pass .kernarg_segment_size (%d)", k.Name, i, k.KernargSize)
			}
		}
	}
	return nil
}

func (o *Object) readNotes() error {
	for _, s := range o.file.Sections {
		if s.Type != elf.SHT_NOTE {
			continue
		}
		err := eachNote(o.contents(s), func(_, contents []byte, isMetadata bool) error {
			if !isMetadata {
				return nil
			} else if err := o.readMetadata(contents); err != nil {
				return fmt.Errorf("the metadata note is corrupt: %w", err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachNote visits those of a section. A note's head is its sizes, its type and its name.
func eachNote(notes []byte, visit func(head, contents []byte, isMetadata bool) error) error {
	for len(notes) >= 12 {
		nameSize, size := uint64(le.Uint32(notes)), uint64(le.Uint32(notes[4:]))
		start := 12 + alignUp(nameSize, 4)
		if !within(start, size, len(notes)) {
			return fmt.Errorf("a note's n_namesz (%d) and n_descsz (%d) pass the end of its section", nameSize, size)
		}
		if err := visit(notes[:start], notes[start:][:size], le.Uint32(notes[8:]) == noteMetadata && bytes.HasPrefix(notes[12:], []byte("AMDGPU"))); err != nil {
			return err
		}
		notes = notes[min(start+alignUp(size, 4), uint64(len(notes))):]
	}
	return nil
}

func alignUp(n, unit uint64) uint64 { return (n + unit - 1) / unit * unit }

func (o *Object) readMetadata(note []byte) error {
	var metadata struct {
		Kernels []Kernel `json:"amdhsa.kernels"`
		Printf  []string `json:"amdhsa.printf"`
	}
	if err := unmarshalMessagePack(note, &metadata); err != nil {
		return err
	}
	for i := range metadata.Kernels {
		o.Kernels = append(o.Kernels, &metadata.Kernels[i])
	}
	o.Printf = append(o.Printf, metadata.Printf...)
	return nil
}
