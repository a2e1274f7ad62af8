package translate

import (
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file translates gfx11's matrix products to gfx12.
//
// On gfx11 each 16 lanes hold the whole of A and B, and on gfx12 each holds its share of k. The rows of the sums lie
// otherwise too, so the rows of A are moved to where they give the sums that gfx11 had there.

func (t *step) waveProduct() {
	x := t.From.Text(t.Inst)
	modifier(x, "op_sel")
	groups := min(t.To.Lanes/16, int(t.Src[0].Dwords))
	share := int(t.Src[0].Dwords) / groups
	factors, mask := [2]isa.Operand{t.VGPRs(share), t.VGPRs(share)}, t.Mask()
	for group := 1; group < groups; group++ {
		t.setMask(mask, 0xffff<<(16*group))
		for which, to := range factors {
			for i := range share {
				others := part(to, i, 1)
				if group == 1 {
					others = part(t.Src[which], i, 1)
				}
				t.Emit("v_cndmask_b32 %v, %v, %v, %v", part(to, i, 1), others, part(t.Src[which], group*share+i, 1), mask)
			}
		}
	}
	var from uint64 // the old row that each new one is, in four bits each
	for row := range 16 {
		old := row%8*2 + row/8
		if t.To.Lanes == 64 {
			old = row%4*4 + row/4%2*2 + row/8
		}
		from |= uint64(old) << (4 * row)
	}
	t.Emit("s_mov_b32 %v, %#x", part(mask, 0, 1), uint32(from))
	for i := range share {
		t.Emit("v_permlane16_b32 %[1]v, %[1]v, %v, %#x", part(factors[0], i, 1), part(mask, 0, 1), from>>32)
	}
	x.Operands[1], x.Operands[2] = wordOf(factors[0]), wordOf(factors[1])
	if sum := t.Product.Sum; sum == "f16" || sum == "bf16" {
		t.withPackedSums(x)
	} else {
		t.write(x.String())
	}
}

// withPackedSums writes a product of 16-bit sums, of which gfx11 has one in each register and gfx12 two.
func (t *step) withPackedSums(x *isa.Text) {
	high := int(t.OpSel >> 2 & 1)
	packed := t.VGPRs(int(t.Dst.Dwords) / 2)
	if x.Operands[0] = wordOf(packed); isVector(t.Src[2]) {
		for i := range int(packed.Dwords) {
			t.Emit("v_perm_b32 %v, %v, %v, %#x", part(packed, i, 1), part(t.Src[2], 2*i+1, 1), part(t.Src[2], 2*i, 1), 0x05040100+high*0x02020202)
		}
		x.Operands[3] = wordOf(packed)
	}
	t.write(x.String())
	for i := range int(t.Dst.Dwords) {
		sum := 0x0504 + i%2*0x0202
		t.Emit("v_perm_b32 %v, %v, %[1]v, %#[3]x", part(t.Dst, i, 1), part(packed, i/2, 1), [2]int{0x03020000 | sum, sum<<16 | 0x0100}[high])
	}
}
