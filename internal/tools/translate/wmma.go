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
	share, mask := int(t.Src[0].Dwords)/groups, t.Mask()
	var factors [2]isa.Operand
	var traded []isa.Operand // those that are rearranged where they are, for want of free registers
	for which, old := range t.Src[:2] {
		var free bool
		if overlap(old, t.Src[1-which], t.Src[2], t.Dst) {
			factors[which], free = t.VGPRs(share), true
		} else if factors[which], free = t.Free(isa.VGPR, share); !free {
			factors[which], traded = part(old, 0, share), append(traded, old)
		}
		for group := 1; free && group < groups; group++ {
			t.setMask(mask, 0xffff<<(16*group))
			for i := range share {
				others := part(factors[which], i, 1)
				if group == 1 {
					others = part(old, i, 1)
				}
				t.Emit("v_cndmask_b32 %v, %v, %v, %v", part(factors[which], i, 1), others, part(old, group*share+i, 1), mask)
			}
		}
	}
	var there, back uint64 // the old row that each new one is, and the reverse, in four bits each
	for row := range 16 {
		old := row%8*2 + row/8
		if t.To.Lanes == 64 {
			old = row%4*4 + row/4%2*2 + row/8
		}
		there, back = there|uint64(old)<<(4*row), back|uint64(row)<<(4*old)
	}
	t.tradeShares(traded, share)
	t.moveRows(factors[0], there, part(mask, 0, 1))
	x.Operands[1], x.Operands[2] = wordOf(factors[0]), wordOf(factors[1])
	if sum := t.Product.Sum; sum == "f16" || sum == "bf16" {
		t.withPackedSums(x)
	} else {
		t.write(x.String())
	}
	if overlap(factors[0], traded...) {
		t.moveRows(factors[0], back, part(mask, 0, 1))
	}
	t.tradeShares(traded, share)
}

// tradeShares swaps the first registers of some factors with those that hold each 16 lanes' share. To do it twice undoes it.
func (t *step) tradeShares(factors []isa.Operand, share int) {
	if factors == nil {
		return
	}
	for group := 1; group*share < int(factors[0].Dwords); group++ {
		t.setMask(t.Exec(), 0xffff<<(16*group))
		for _, o := range factors {
			for i := range share {
				t.Emit("v_swap_b32 %v, %v", part(o, i, 1), part(o, group*share+i, 1))
			}
		}
	}
	t.Emit("s_mov_b%d %v, -1", t.To.Lanes, t.Exec())
}

func (t *step) moveRows(factor isa.Operand, from uint64, spare isa.Operand) {
	t.Emit("s_mov_b32 %v, %#x", spare, uint32(from))
	for i := range int(factor.Dwords) {
		t.Emit("v_permlane16_b32 %[1]v, %[1]v, %v, %#x", part(factor, i, 1), spare, from>>32)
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
