package isa

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

// dimensions gives, for each value of dim, its name and how many coordinates and gradients it takes.
var dimensions = [8]struct {
	name                   string
	coordinates, gradients int
}{
	{"1D", 1, 2}, {"2D", 2, 4}, {"3D", 3, 6}, {"CUBE", 3, 4},
	{"1D_ARRAY", 2, 2}, {"2D_ARRAY", 3, 4}, {"2D_MSAA", 3, 4}, {"2D_MSAA_ARRAY", 4, 4},
}

func (t *table) imageDataWidth(f *form, w *layout.Words) uint8 {
	if strings.Contains(f.name, "bvh") {
		return f.slots[0].dwords
	}
	n := max(bits.OnesCount32(f.Field("dmask").Get(w)), 1)
	if strings.Contains(f.name, "gather4") || f.name == "image_msaa_load" && t.generation >= 11 {
		n = 4
	}
	if f.Field("d16").Get(w) != 0 {
		n = (n + 1) / 2
	}
	return uint8(n) + uint8(f.tfe.Get(w))
}

// imageAddressParts gives the size in registers of each part of an address.
func (t *table) imageAddressParts(in *Inst) []uint8 {
	if strings.Contains(in.Name, "bvh") {
		parts := []uint8{1, 1, 3, 3, 3} // node, extent, origin, direction, inverse direction
		switch {
		case strings.Contains(in.Name, "dual"):
			return []uint8{2, 2, 3, 3, 2}
		case strings.Contains(in.Name, "bvh8"):
			return []uint8{2, 2, 3, 3, 1}
		case strings.Contains(in.Name, "bvh64"):
			parts[0] = 2
		}
		if in.Image.A16 {
			parts = parts[:4]
		}
		if t.generation == 10 {
			return slices.Repeat([]uint8{1}, int(sum(parts)))
		}
		return parts
	}
	words := strings.Split(in.Name, "_")
	has := func(names ...string) int {
		return len(slices.DeleteFunc(names, func(n string) bool { return !slices.Contains(words, n) }))
	}
	dim := dimensions[in.Image.Dim]
	n := dim.coordinates + has("l", "cl", "mip")
	if has("resinfo") > 0 {
		n = 1
	}
	if in.Image.A16 {
		n = (n + 1) / 2
	}
	n += has("o", "b", "c")
	if has("d", "cd") > 0 {
		if has("g16") > 0 {
			n += (dim.gradients/2 + 1) &^ 1
		} else {
			n += dim.gradients
		}
	}
	return slices.Repeat([]uint8{1}, n)
}

func sum(parts []uint8) (n uint8) {
	for _, p := range parts {
		n += p
	}
	return n
}

// imageAddressFields lists the fields that can name address registers, and counts the words that they add.
func (t *table) imageAddressFields(f *form, w *layout.Words) (fields []layout.Field, words int) {
	byteAt := func(bit int) layout.Field { return layout.ParseField(fmt.Sprint(bit+7, ":", bit)) }
	fields = []layout.Field{f.Field("addr")}
	if t.generation >= 12 {
		fields = append(fields, byteAt(72), byteAt(80), byteAt(88))
		if f.Name == "vimage" {
			fields = append(fields, byteAt(56))
		}
		return fields, 0
	}
	words = int(f.Field("addr.words").Get(w))
	for i := range 4 * words {
		fields = append(fields, byteAt(64+8*i))
	}
	return fields, words
}

// imageAddress finds the address registers. The last field names all that remain.
func (t *table) imageAddress(in *Inst) error {
	if t.generation == 9 { // the count depends on the descriptor, and the assembly shows the least
		in.Image.Addr = []Operand{in.Addr}
		return nil
	}
	fields, words := t.imageAddressFields(in.form, &in.words)
	in.Size += 4 * words
	parts := t.imageAddressParts(in)
	for i, field := range fields[:min(len(fields), len(parts))] {
		o := Operand{Kind: VGPR, Index: uint16(field.Get(&in.words)), Dwords: parts[i]}
		if i == len(fields)-1 {
			if o.Dwords = sum(parts[i:]); o.Dwords > 12 {
				o.Dwords = 16
			}
		}
		if !t.fits(o) {
			return fmt.Errorf("the address of %s runs past the last register", in.Name)
		}
		in.Image.Addr = append(in.Image.Addr, o)
	}
	in.Addr = in.Image.Addr[0]
	return nil
}
