package codeobject

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
)

// This file writes a code object again, with other machine code.
//
// The data stays at its addresses, so whatever points to it stays right. After it come an optional new variable, the new
// code, and new copies of the notes and the dynamic symbols, whose sizes change. The old code leaves a gap.

const pageSize = 4096

// Edit is what differs in the new code object.
type Edit struct {
	// Target and Features are as in Object.
	Target, Features string
	// Variable, if it has a name, is a new one that starts as zeros. Its address is FreeAddress.
	Variable Symbol
	// Text is the code, at TextAddress, which is a multiple of 4096 past the variable.
	Text        []byte
	TextAddress uint64
	// Move gives the new place of the old code from low up to high. An empty range stands for the instruction at low.
	Move func(low, high uint64) (newLow, newHigh uint64, ok bool)
	// Kernels has those that stay, by the addresses of their descriptors.
	Kernels map[uint64]EditedKernel
	// Section, if it has a name, is a new one that is not loaded.
	Section     string
	SectionData []byte
}

// EditedKernel is a kernel's new descriptor, and the fields of its metadata that change.
type EditedKernel struct {
	Descriptor amdhsa.Descriptor
	Metadata   map[string]any
}

// FreeAddress is the first page after all that is loaded.
func (o *Object) FreeAddress() (address uint64) {
	for _, s := range o.Segments {
		address = max(address, alignUp(s.Address+s.Size, pageSize))
	}
	return address
}

// SectionData gives the contents of a section, or nil.
func (o *Object) SectionData(name string) []byte {
	if s := o.file.Section(name); s != nil && s.Type != elf.SHT_NOBITS {
		return o.contents(s)
	}
	return nil
}

// IsCode says whether an address is in a section of machine code.
func (o *Object) IsCode(address uint64) bool {
	return slices.ContainsFunc(o.file.Sections, func(s *elf.Section) bool { return isCode(s) && address-s.Addr < s.Size })
}

func isCode(s *elf.Section) bool { return s.Flags&elf.SHF_EXECINSTR != 0 }

// Editable says why the object cannot be written again, if it cannot.
func (o *Object) Editable() error {
	switch {
	case o.file.Type != elf.ET_DYN:
		return errors.New("it has not been linked; link it with `ld.lld -shared`")
	case o.FreeAddress() > maxImageSize/2:
		return fmt.Errorf("p_vaddr and p_memsz ask for %d bytes, more than the limit of %d", o.FreeAddress(), maxImageSize/2)
	case o.file.SectionByType(elf.SHT_DYNSYM) == nil || !slices.ContainsFunc(o.file.Sections, isCode):
		return errors.New("its section headers have been stripped; use the file that the linker wrote")
	}
	if err := o.checkLayout(); err != nil {
		return fmt.Errorf("it is corrupt: %w; use the file that the linker wrote", err)
	}
	_, err := o.CodePointers()
	return err
}

// checkLayout makes sure that the sections, by which an edit goes, describe the segments, by which a loader does.
func (o *Object) checkLayout() error {
	var end uint64
	for _, s := range o.Segments {
		if s.Address < end {
			return fmt.Errorf("p_vaddr of a segment is %#x, before the end of the one before it", s.Address)
		}
		end = s.Address + s.Size
	}
	loaded := slices.DeleteFunc(slices.Clone(o.file.Sections), func(s *elf.Section) bool { return s.Flags&elf.SHF_ALLOC == 0 || s.Size == 0 })
	slices.SortStableFunc(loaded, func(a, b *elf.Section) int { return cmp.Compare(a.Addr, b.Addr) })
	for _, s := range loaded {
		if s.Type != elf.SHT_NOBITS && !bytes.HasPrefix(o.BytesAt(s.Addr), o.contents(s)) {
			return fmt.Errorf("sh_addr and sh_offset of %s name different bytes", s.Name)
		}
	}
	for i := 1; i < len(loaded); i++ {
		if before := loaded[i-1]; loaded[i].Addr-before.Addr < before.Size {
			return fmt.Errorf("the sections %s and %s overlap", before.Name, loaded[i].Name)
		}
	}
	return nil
}

// eachRelocation visits those that a loader applies. It gives the address of each, its symbol's index, and the address in the object that it stands for, if it has one.
func (o *Object) eachRelocation(visit func(address uint64, symbol uint32, target uint64, defined bool) error) error {
	symbols, _ := o.file.DynamicSymbols() // without them, any index is too large
	for _, s := range o.file.Sections {
		data := o.contents(s)
		for at := 0; s.Type == elf.SHT_RELA && s.Flags&elf.SHF_ALLOC != 0 && at+relaSize <= len(data); at += relaSize {
			kind, index, target := le.Uint32(data[at+8:]), le.Uint32(data[at+12:]), le.Uint64(data[at+16:])
			defined := kind == relocRelative64
			switch {
			case int(index) > len(symbols):
				return fmt.Errorf("r_info names symbol %d of %d", index, len(symbols))
			case o.IsCode(le.Uint64(data[at:])):
				return errors.New("the loader writes addresses into its code; build it with -fPIC")
			case index > 0:
				s := symbols[index-1]
				target, defined = target+s.Value, s.Section != elf.SHN_UNDEF && s.Section != elf.SHN_ABS
			}
			if err := visit(s.Addr+uint64(at), index, target, defined); err != nil {
				return err
			}
		}
	}
	return nil
}

// CodePointers lists the addresses of code that the object's data holds.
func (o *Object) CodePointers() (all []uint64, err error) {
	err = o.eachRelocation(func(_ uint64, _ uint32, target uint64, defined bool) error {
		if defined && o.IsCode(target) {
			all = append(all, target)
		}
		return nil
	})
	return all, err
}

// editor is an edit under way.
type editor struct {
	*Object
	*Edit
	sections []*section
	became   map[elf.SectionIndex]*section // by the old index
	loads    []*segment                    // the old ones that stay
	dropped  map[string]bool               // the symbols of the kernels that go
	variable *section
}

// With gives the edited code object. The object must be Editable.
func (o *Object) With(edit *Edit) ([]byte, error) {
	e := &editor{Object: o, Edit: edit, became: map[elf.SectionIndex]*section{}, dropped: map[string]bool{}}
	for _, p := range o.file.Progs {
		holdsData := slices.ContainsFunc(o.file.Sections, func(s *elf.Section) bool {
			return s.Flags&elf.SHF_ALLOC != 0 && !isCode(s) && s.Addr-p.Vaddr < p.Memsz
		})
		if p.Type == elf.PT_LOAD && holdsData {
			e.loads = append(e.loads, &segment{address: p.Vaddr, size: p.Memsz, flags: p.Flags &^ elf.PF_X, data: slices.Clone(o.Data[p.Off:][:p.Filesz]), first: p.Off == 0})
		}
	}
	for _, k := range o.Kernels {
		edited, stays := edit.Kernels[k.Descriptor]
		e.dropped[k.Name], e.dropped[k.Symbol] = !stays, !stays
		copy(e.loaded(k.Descriptor, amdhsa.DescriptorSize), edited.Descriptor[:])
	}
	if err := e.chooseSections(); err != nil {
		return nil, err
	}
	if err := e.writeSymbols(); err != nil {
		return nil, err
	}
	data := e.write()
	if again, err := Parse(data); err != nil || len(again.Kernels) != len(edit.Kernels) {
		return nil, fmt.Errorf("it is corrupt: its sections, symbols and metadata disagree (%w)", cmp.Or(err, errors.New("about which kernels it has")))
	}
	return data, nil
}

// loaded is the new file's bytes at an address, or nil.
func (e *editor) loaded(address, size uint64) []byte {
	for _, s := range e.loads {
		if address >= s.address && within(address-s.address, size, len(s.data)) {
			return s.data[address-s.address:][:size]
		}
	}
	return nil
}

func (e *editor) add(name string, kind elf.SectionType, flags elf.SectionFlag, alignment uint64, data []byte) *section {
	s := &section{name: name, data: data, Section64: elf.Section64{Type: uint32(kind), Flags: uint64(flags), Addralign: alignment}, index: len(e.sections) + 1}
	e.sections = append(e.sections, s)
	return s
}

// chooseSections lists the new file's, but for its tables of symbols.
func (e *editor) chooseSections() error {
	text := e.add(".text", elf.SHT_PROGBITS, elf.SHF_ALLOC|elf.SHF_EXECINSTR, amdhsa.EntryAlignment, e.Edit.Text)
	text.Addr = e.TextAddress
	var notes []byte
	for i, s := range e.file.Sections {
		stale := s.Type == elf.SHT_NOTE || s.Type == elf.SHT_DYNSYM || s.Type == elf.SHT_HASH || s.Type == elf.SHT_GNU_HASH || s.Type == elf.SHT_STRTAB ||
			s.Name == ".eh_frame" || s.Name == ".eh_frame_hdr" || isCode(s)
		switch loaded := s.Flags&elf.SHF_ALLOC != 0; {
		case stale && loaded:
			clear(e.loaded(s.Addr, s.Size))
		case loaded:
			kept := e.add(s.Name, s.Type, s.Flags, s.Addralign, nil)
			kept.Addr, kept.Size, kept.Entsize, kept.stays = s.Addr, s.Size, s.Entsize, true
			e.became[elf.SectionIndex(i)] = kept
		case s.Name == ".comment":
			e.add(s.Name, elf.SHT_PROGBITS, 0, 1, e.contents(s))
		}
		if isCode(s) {
			e.became[elf.SectionIndex(i)] = text
		} else if s.Type == elf.SHT_NOTE {
			if err := eachNote(e.contents(s), func(head, contents []byte, isMetadata bool) (err error) {
				notes, err = e.appendNote(notes, head, contents, isMetadata)
				return err
			}); err != nil {
				return err
			}
		}
	}
	if notes != nil {
		e.add(".note", elf.SHT_NOTE, elf.SHF_ALLOC, 4, notes)
	}
	if v := e.Variable; v.Name != "" {
		e.variable = e.add(".bss."+v.Name, elf.SHT_NOBITS, elf.SHF_ALLOC|elf.SHF_WRITE, 8, nil)
		e.variable.Addr, e.variable.Size = e.FreeAddress(), v.Size
	}
	for _, s := range e.debug().encode(e.Move) {
		e.add(s.name, elf.SHT_PROGBITS, 0, 1, s.data)
	}
	if e.Section != "" {
		e.add(e.Section, elf.SHT_PROGBITS, 0, 8, e.Edit.SectionData)
	}
	return nil
}

func (e *editor) appendNote(notes, head, contents []byte, isMetadata bool) (_ []byte, err error) {
	if isMetadata {
		if contents, err = e.metadata(contents); err != nil {
			return nil, err
		}
	}
	at := len(notes)
	notes = append(append(notes, head...), contents...)
	le.PutUint32(notes[at+4:], uint32(len(contents)))
	return pad(notes, 4), nil
}

func pad(data []byte, unit uint64) []byte {
	return append(data, make([]byte, alignUp(uint64(len(data)), unit)-uint64(len(data)))...)
}

func (e *editor) metadata(note []byte) ([]byte, error) {
	tree, err := decodeValue(msgpack.NewDecoder(bytes.NewReader(note)), 0)
	root, ok := tree.(map[string]any)
	if !ok {
		return nil, cmp.Or(err, errors.New("the metadata note is not a map"))
	}
	if _, ok := root["amdhsa.target"]; ok {
		root["amdhsa.target"] = "amdgcn-amd-amdhsa--" + e.Edit.Target + e.Edit.Features
	}
	changes := map[any]map[string]any{}
	for _, k := range e.Object.Kernels {
		if edited, stays := e.Edit.Kernels[k.Descriptor]; stays {
			changes[k.Symbol] = edited.Metadata
		}
	}
	listed, _ := root["amdhsa.kernels"].([]any)
	kernels := []any{}
	for _, k := range listed {
		fields, _ := k.(map[string]any)
		symbol, _ := fields[".symbol"].(string)
		if changed, stays := changes[symbol]; stays {
			for name, value := range changed {
				if fields[name] = value; value == nil {
					delete(fields, name)
				}
			}
			kernels = append(kernels, fields)
		}
	}
	root["amdhsa.kernels"] = kernels
	return EncodeMetadata(root)
}

// EncodeMetadata gives the contents of a note.
func EncodeMetadata(tree map[string]any) ([]byte, error) {
	var out bytes.Buffer
	encoder := msgpack.NewEncoder(&out)
	encoder.SetSortMapKeys(true)
	encoder.UseCompactInts(true)
	err := encoder.Encode(tree)
	return out.Bytes(), err
}
