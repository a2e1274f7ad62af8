package translate

import (
	"regexp"
	"sync"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// This file gives the names that a later generation has for an earlier one's instructions.

// renaming is a replacement in a mnemonic. All that match apply, in order.
type renaming struct{ pattern, with string }

var renamings = map[isa.Arch][]renaming{
	isa.GFX1100: {
		{`_load_dword_addtid$`, "_load_addtid_b32"}, {`_store_dword_addtid$`, "_store_addtid_b32"},
		{`_dwordx16$`, "_b512"}, {`_dwordx8$`, "_b256"}, {`_dwordx4$`, "_b128"}, {`_dwordx3$`, "_b96"}, {`_dwordx2$`, "_b64"}, {`_dword$`, "_b32"},
		{`_(\w?(?:byte|short))_(d16|d16_hi)$`, "_${2}_$1"},
		{`_ubyte$`, "_u8"}, {`_sbyte$`, "_i8"}, {`_byte$`, "_b8"}, {`_ushort$`, "_u16"}, {`_sshort$`, "_i16"}, {`_short$`, "_b16"},
		{`_atomic_(swap|cmpswap|and|or|xor)(_x2)?$`, "_atomic_${1}_b32$2"}, {`_atomic_(add|sub|csub|inc|dec)(_x2)?$`, "_atomic_${1}_u32$2"},
		{`_atomic_s(min|max)`, "_atomic_${1}_i32"}, {`_atomic_u(min|max)`, "_atomic_${1}_u32"}, {`_atomic_f(min|max|cmpswap)`, "_atomic_${1}_f32"},
		{`32_x2$`, "64"},
		{`^ds_(read|write|wrxchg)2st64`, "ds_${1}_2addr_stride64"}, {`^ds_(read|write|wrxchg)2`, "ds_${1}_2addr"},
		{`^ds_read`, "ds_load"}, {`^ds_write`, "ds_store"}, {`^ds_wrxchg`, "ds_storexchg"}, {`^ds_cmpst`, "ds_cmpstore"},
		{`^s_(and|or)n1_`, "s_${1}_not0_"}, {`^s_(and|or)n2_`, "s_${1}_not1_"},
		{`^s_ff1_`, "s_ctz_"}, {`^s_flbit_i32_b`, "s_clz_i32_u"}, {`^s_flbit_`, "s_cls_"},
		{`^v_ffbh_u32`, "v_clz_i32_u32"}, {`^v_ffbh_i32`, "v_cls_i32"}, {`^v_ffbl_b32`, "v_ctz_i32_b32"},
		{`_tru_`, "_t_"}, {`_flr_`, "_floor_"}, {`_rpi_`, "_nearest_"}, {`_pk(norm|rtz)_`, "_pk_${1}_"}, {`_legacy_`, "_dx9_zero_"},
		{`^v_dot2c_`, "v_dot2acc_"},
	},
	isa.GFX1200: {
		{`_(min|max|min3|max3|med3|minmax|maxmin)((?:_rtn)?_f\d\d)$`, "_${1}_num$2"}, {`_csub_`, "_sub_clamp_"},
		{`^s_(add|sub|addk)_`, "s_${1}_co_"}, {`^s_(add|sub)[cb]_`, "s_${1}_co_ci_"}, {`^v_mad_([iu]64)`, "v_mad_co_$1"},
	},
}

var (
	knownNames sync.Map // pairedName to string
	mnemonics  sync.Map // isa.Arch to map[string]bool
)

// has says whether an instruction set has a mnemonic.
func has(a isa.Arch, name string) bool {
	set, ok := mnemonics.Load(a)
	if !ok {
		names := map[string]bool{}
		for _, m := range isa.Names(a) {
			names[m.Name] = true
		}
		set, _ = mnemonics.LoadOrStore(a, names)
	}
	return set.(map[string]bool)[name]
}

// rename gives the name that an instruction would have on the target.
func rename(name string, from, to isa.Arch) string {
	if renamings[to] == nil || has(to, name) {
		return name
	}
	key := pairedName{name, from, to}
	if known, ok := knownNames.Load(key); ok {
		return known.(string)
	}
	for _, r := range renamings[to] {
		name = regexp.MustCompile(r.pattern).ReplaceAllString(name, r.with)
	}
	knownNames.Store(key, name)
	return name
}
