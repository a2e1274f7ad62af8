package codeobject

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	maxImageSize = 4 << 30
	relaSize     = 24
	// fetchAhead is the room after code for instructions to be fetched from.
	fetchAhead = 256
)

// The relocations that a linked code object may hold.
const (
	relocNone       = 0
	relocAbs32Lo    = 1
	relocAbs32Hi    = 2
	relocAbs64      = 3
	relocAbs32      = 6
	relocRelative64 = 13
)

// Image lays out the segments and relocates them, to be mapped at base. A small file
// may ask for much, so the image takes memory only as it is touched, until free is called.
func (o *Object) Image(base uint64) (image []byte, free func(), err error) {
	if o.file.Type != elf.ET_DYN {
		return nil, nil, fmt.Errorf("e_type is %v, which cannot be loaded; link it with `ld.lld -shared`", o.file.Type)
	}
	var size uint64
	for _, s := range o.Segments {
		size = max(size, s.Address+s.Size)
	}
	if size > maxImageSize {
		return nil, nil, fmt.Errorf("p_vaddr and p_memsz ask for %d bytes, more than the limit of %d", size, maxImageSize)
	}
	image, err = unix.Mmap(-1, 0, int(size+fetchAhead), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, nil, fmt.Errorf("there is no room for the code object's %d bytes: %w", size, err)
	}
	free = sync.OnceFunc(func() { _ = unix.Munmap(image) }) // it cannot fail for a whole mapping
	if err := o.layOut(image[:size], base); err != nil {
		free()
		return nil, nil, err
	}
	return image, free, nil
}

func (o *Object) layOut(image []byte, base uint64) error {
	for _, s := range o.Segments {
		copy(image[s.Address:], s.Data)
	}
	symbols, err := o.file.DynamicSymbols()
	if err != nil && !errors.Is(err, elf.ErrNoSymbols) {
		return fmt.Errorf("the dynamic symbol table is corrupt: %w", err)
	}
	for _, s := range o.file.Sections {
		if s.Type != elf.SHT_RELA || s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		if s.FileSize%relaSize != 0 {
			return fmt.Errorf("sh_size of %s is not a whole number of relocations", s.Name)
		}
		for rela := range slices.Chunk(o.contents(s), relaSize) {
			if err := relocate(image, base, rela, symbols); err != nil {
				return err
			}
		}
	}
	return nil
}

func relocate(image []byte, base uint64, rela []byte, symbols []elf.Symbol) error {
	offset, kind, index, value := le.Uint64(rela), le.Uint32(rela[8:]), le.Uint32(rela[12:]), le.Uint64(rela[16:])
	if index > uint32(len(symbols)) {
		return fmt.Errorf("r_info names symbol %d of %d", index, len(symbols))
	}
	if index > 0 {
		switch s := symbols[index-1]; {
		case s.Section == elf.SHN_ABS:
			value += s.Value
		case s.Section != elf.SHN_UNDEF:
			value += base + s.Value
		case elf.ST_BIND(s.Info) != elf.STB_WEAK:
			return fmt.Errorf("the code object uses %s, which it does not define", Demangle(s.Name))
		}
	}
	var patch []byte
	switch kind {
	case relocNone:
	case relocAbs32Lo, relocAbs32:
		patch = le.AppendUint32(nil, uint32(value))
	case relocAbs32Hi:
		patch = le.AppendUint32(nil, uint32(value>>32))
	case relocAbs64:
		patch = le.AppendUint64(nil, value)
	case relocRelative64:
		patch = le.AppendUint64(nil, base+value)
	default:
		return fmt.Errorf("r_info has relocation type %d, which a loader does not apply", kind)
	}
	if !within(offset, uint64(len(patch)), len(image)) {
		return fmt.Errorf("r_offset %#x is outside the loaded segments", offset)
	}
	copy(image[offset:], patch)
	return nil
}
