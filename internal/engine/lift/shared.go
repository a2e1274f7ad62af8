package lift

import (
	"strings"

	"github.com/softwave-gpu/softwave/internal/engine/ir"
	"github.com/softwave-gpu/softwave/internal/engine/wave"
)

func init() {
	family(sharedTransfers)
	family(sharedAtomics)
}

func (l *lifter) sharedAt(address value, offset int32) location {
	if l.in.GDS {
		l.refuse("softwave has no global data share")
	}
	return location{space: ir.Shared, Address: ir.Address{Low: address}, offset: offset}
}

func (l *lifter) sharedLocation() location { return l.sharedAt(l.dword(&l.in.Addr, 0, 0), l.in.Offset) }

// twoAddresses defines the forms that use two places, whose offsets count
// elements, or rows of 64 elements.
func (t table) twoAddresses(old, renamed, tail string, meaning func(l *lifter, at [2]location, dwords int)) {
	for _, k := range []kind{b32, b64} {
		for names, scale := range map[string]int32{old + "2 " + renamed + "_2addr": 1, old + "2st64 " + renamed + "_2addr_stride64": 64} {
			t.def(named(names, tail+"_"+k.name), func(l *lifter) {
				address, step := l.dword(&l.in.Addr, 0, 0), scale*int32(k.bits/8)
				meaning(l, [2]location{l.sharedAt(address, l.in.Offset*step), l.sharedAt(address, l.in.Offset1*step)}, int(k.bits/32))
			})
		}
	}
}

func sharedTransfers(t table) {
	for names, s := range shapes() {
		t.def(prefixed("ds_read_", names)+" "+prefixed("ds_load_", names), func(l *lifter) { l.loadRegisters(l.sharedLocation(), s) })
		t.def(prefixed("ds_write_", names)+" "+prefixed("ds_store_", names), func(l *lifter) { l.storeRegisters(l.sharedLocation(), s) })
	}
	t.twoAddresses("ds_read", "ds_load", "", func(l *lifter, at [2]location, dwords int) {
		l.write(&l.in.Dst, append(l.load(at[0], 4, dwords), l.load(at[1], 4, dwords)...)...)
	})
	t.twoAddresses("ds_write", "ds_store", "", func(l *lifter, at [2]location, dwords int) {
		first, second := l.dwords(&l.in.Data, 1, dwords), l.dwords(&l.in.Data1, 2, dwords)
		l.store(at[0], 4, first)
		l.store(at[1], 4, second)
	})
	swaps := []atomic{1: atomic{}.onIntegers(b32, swapped), 2: atomic{}.onIntegers(b64, swapped)}
	t.twoAddresses("ds_wrxchg", "ds_storexchg", "_rtn", func(l *lifter, at [2]location, dwords int) {
		swap := swaps[dwords]
		first, second := l.dwords(&l.in.Data, 1, dwords), l.dwords(&l.in.Data1, 2, dwords)
		l.write(&l.in.Dst, append(l.update(at[0], swap, first), l.update(at[1], swap, second)...)...)
	})
	afterM0 := func(l *lifter) location { return l.laneAfter(ir.Shared, l.And(l.scalar(wave.M0), l.Int(0xfffff))) }
	dword := shape{size: 4, count: 1}
	t.def("ds_read_addtid_b32 ds_load_addtid_b32", func(l *lifter) { l.loadRegisters(afterM0(l), dword) })
	t.def("ds_write_addtid_b32 ds_store_addtid_b32", func(l *lifter) { l.storeRegisters(afterM0(l), dword) })
}

func sharedAtomics(t table) {
	for _, a := range atomics() {
		for name := range strings.FieldsSeq(a.shared) {
			name = "ds_" + name
			t.def(strings.Replace(name, "%", "", 1)+" "+strings.Replace(name, "%", "_rtn", 1), func(l *lifter) {
				data := l.dwords(&l.in.Data, 1, a.dwords)
				if present(&l.in.Data1) {
					if second := l.dwords(&l.in.Data1, 2, a.dwords); strings.HasPrefix(name, "ds_cmpst%") {
						data = append(second, data...) // the older form has the comparand first
					} else {
						data = append(data, second...)
					}
				}
				l.atomic(l.sharedLocation(), a, data)
			})
			if !strings.Contains(name, "cmpst") {
				t.def(strings.Replace(name, "%", "_src2", 1), func(l *lifter) { l.fromShared(a) })
			}
		}
	}
	for _, k := range []kind{b32, b64} {
		swap := atomic{}.onIntegers(k, swapped)
		t.def("ds_write_src2_"+k.name, func(l *lifter) { l.fromShared(swap) })
	}
	exchange := atomic{}.onIntegers(b64, func(l *lifter, m, a, _ value) value {
		each := func(m, a value) value { return l.Select(l.negative(a), l.field(a, 0, 31, false), m) }
		return l.Pack(each(l.Lo(m), l.Lo(a)), each(l.Hi(m), l.Hi(a)))
	})
	t.def("ds_condxchg32_rtn_b64", func(l *lifter) {
		at := l.sharedAt(l.And(l.Add(l.dword(&l.in.Addr, 0, 0), l.Int(uint32(l.in.Offset))), l.Int(0xfff8)), 0)
		l.atomic(at, exchange, l.dwords(&l.in.Data, 1, 2))
	})
	// These add or subtract the number of active lanes, once.
	add := atomic{like: ir.Add}.onIntegers(u32, withOperand((*lifter).Add))
	for name, sign := range map[string]uint32{"ds_append": 1, "ds_consume": ^uint32(0)} {
		t.def(name, func(l *lifter) {
			base := l.Int(0)
			if l.arch.Generation() < 12 {
				base = l.And(l.scalar(wave.M0), l.Int(0xffff))
			}
			at := l.sharedAt(base, l.in.Offset)
			at.scalar = true
			l.atomic(at, add, []value{l.Mul(l.Count(ir.OnesCount, l.exec()), l.Int(sign))})
		})
	}
}

// fromShared is the src2 forms, whose operand is in LDS too, a signed number of
// dwords away. That is in the offset or, if its top bit is set, atop the address.
func (l *lifter) fromShared(a atomic) {
	address := l.dword(&l.in.Addr, 0, 0)
	distance := l.field(l.Int(uint32(l.in.Offset)), 0, 15, true)
	if l.in.Offset&0x8000 != 0 {
		distance = l.field(address, 17, 15, true)
	}
	address = l.field(address, 0, 17, false)
	data := l.load(l.sharedAt(l.Add(address, l.Shl(distance, l.Int(2))), 0), 4, a.dwords)
	l.update(l.sharedAt(address, 0), a, data)
}
