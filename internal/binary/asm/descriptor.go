package asm

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// The places of the descriptor's registers, in bits.
const (
	rsrc3      = 44 * 8
	rsrc1      = 48 * 8
	rsrc2      = 52 * 8
	properties = 56 * 8
	preload    = 58 * 8
)

// setting is one .amdhsa_ directive. One with no width is not stored as it is written.
type setting struct {
	bit, width  int
	usual       int64
	first, last isa.Arch // the instruction sets that have it
	userSGPRs   int64    // how many registers it asks for
}

func everywhere(bit, width int, usual int64) setting {
	return setting{bit: bit, width: width, usual: usual, last: isa.GFX1250}
}

func (s setting) only(first, last isa.Arch) setting {
	s.first, s.last = first, last
	return s
}

func userSGPRs(bit int, count int64) setting {
	return setting{bit: properties + bit, width: 1, last: isa.GFX1250, userSGPRs: count}
}

var settings = map[string]setting{
	"group_segment_fixed_size":   everywhere(0, 32, 0),
	"private_segment_fixed_size": everywhere(32, 32, 0),
	"kernarg_size":               everywhere(64, 32, 0),

	"user_sgpr_private_segment_buffer": userSGPRs(0, 4).only(isa.GFX900, isa.GFX1030),
	"user_sgpr_dispatch_ptr":           userSGPRs(1, 2),
	"user_sgpr_queue_ptr":              userSGPRs(2, 2),
	"user_sgpr_kernarg_segment_ptr":    userSGPRs(3, 2),
	"user_sgpr_dispatch_id":            userSGPRs(4, 2),
	"user_sgpr_flat_scratch_init":      userSGPRs(5, 2).only(isa.GFX900, isa.GFX1030),
	"user_sgpr_private_segment_size":   userSGPRs(6, 1),
	"user_sgpr_kernarg_preload_length": {bit: preload, width: 7, first: isa.GFX90A, last: isa.GFX1250, userSGPRs: 1},
	"user_sgpr_kernarg_preload_offset": everywhere(preload+7, 9, 0),
	"wavefront_size32":                 everywhere(properties+10, 1, 1).only(isa.GFX1010, isa.GFX1250),
	"uses_dynamic_stack":               everywhere(properties+11, 1, 0),

	"system_sgpr_private_segment_wavefront_offset": everywhere(rsrc2, 1, 0),
	"enable_private_segment":                       everywhere(rsrc2, 1, 0),
	"system_sgpr_workgroup_id_x":                   everywhere(rsrc2+7, 1, 1),
	"system_sgpr_workgroup_id_y":                   everywhere(rsrc2+8, 1, 0),
	"system_sgpr_workgroup_id_z":                   everywhere(rsrc2+9, 1, 0),
	"system_sgpr_workgroup_info":                   everywhere(rsrc2+10, 1, 0),
	"system_vgpr_workitem_id":                      everywhere(rsrc2+11, 2, 0),
	"exception_fp_ieee_invalid_op":                 everywhere(rsrc2+24, 1, 0),
	"exception_fp_denorm_src":                      everywhere(rsrc2+25, 1, 0),
	"exception_fp_ieee_div_zero":                   everywhere(rsrc2+26, 1, 0),
	"exception_fp_ieee_overflow":                   everywhere(rsrc2+27, 1, 0),
	"exception_fp_ieee_underflow":                  everywhere(rsrc2+28, 1, 0),
	"exception_fp_ieee_inexact":                    everywhere(rsrc2+29, 1, 0),
	"exception_int_div_zero":                       everywhere(rsrc2+30, 1, 0),

	"float_round_mode_32":      everywhere(rsrc1+12, 2, 0),
	"float_round_mode_16_64":   everywhere(rsrc1+14, 2, 0),
	"float_denorm_mode_32":     everywhere(rsrc1+16, 2, 0),
	"float_denorm_mode_16_64":  everywhere(rsrc1+18, 2, 3),
	"dx10_clamp":               everywhere(rsrc1+21, 1, 1).only(isa.GFX900, isa.GFX1150),
	"round_robin_scheduling":   everywhere(rsrc1+21, 1, 0).only(isa.GFX1200, isa.GFX1250),
	"ieee_mode":                everywhere(rsrc1+23, 1, 1).only(isa.GFX900, isa.GFX1150),
	"fp16_overflow":            everywhere(rsrc1+26, 1, 0),
	"workgroup_processor_mode": everywhere(rsrc1+29, 1, 1).only(isa.GFX1010, isa.GFX1200),
	"memory_ordered":           everywhere(rsrc1+30, 1, 1).only(isa.GFX1010, isa.GFX1250),
	"forward_progress":         everywhere(rsrc1+31, 1, 1).only(isa.GFX1010, isa.GFX1250),

	"tg_split":            everywhere(rsrc3+16, 1, 0).only(isa.GFX90A, isa.GFX950),
	"shared_vgpr_count":   everywhere(rsrc3, 4, 0).only(isa.GFX1010, isa.GFX1150),
	"inst_pref_size":      everywhere(rsrc3+4, 8, 0).only(isa.GFX1100, isa.GFX1250),
	"named_barrier_count": everywhere(rsrc3+14, 3, 0).only(isa.GFX1250, isa.GFX1250),

	"user_sgpr_count":      everywhere(0, 0, -1),
	"next_free_vgpr":       everywhere(0, 0, -1),
	"next_free_sgpr":       everywhere(0, 0, -1),
	"accum_offset":         everywhere(0, 0, -1).only(isa.GFX90A, isa.GFX950),
	"reserve_vcc":          everywhere(0, 0, 1),
	"reserve_flat_scratch": everywhere(0, 0, 1),
	"reserve_xnack_mask":   everywhere(0, 0, 1),
}

func (s setting) on(arch isa.Arch) bool { return arch >= s.first && arch <= s.last }

type descriptor [codeobject.DescriptorSize]byte

func (d *descriptor) set(bit int, v int64) {
	word := d[bit/32*4:]
	binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)|uint32(v)<<(bit%32))
}

// kernel reads an .amdhsa_kernel block and emits its descriptor.
func (a *assembler) kernel(name string) error {
	if name == "" {
		return errors.New(".amdhsa_kernel needs the kernel's name")
	}
	first := a.line
	values, err := a.readSettings()
	if err != nil {
		return err
	}
	if a.usedSymbols = true; !a.isEntry(name) {
		return &errorAt{first, fmt.Errorf("kernel %s needs a label of that name in .text, after .p2align 8", name)}
	}
	var d descriptor
	var user int64
	for key, s := range settings {
		if s.width > 0 {
			d.set(s.bit, values[key])
			user += s.userSGPRs * values[key]
		}
	}
	if count := values["user_sgpr_count"]; count >= 0 && count < user || max(count, user) > 32 {
		return fmt.Errorf("the kernel asks for %d user SGPRs; .amdhsa_user_sgpr_count must be from that to 32", user)
	}
	d.set(rsrc2+1, max(user, values["user_sgpr_count"]))
	if err := a.setRegisters(&d, values); err != nil {
		return err
	}

	defer func(s *section) { a.current = s }(a.current)
	a.current = a.section(".rodata", constants)
	a.align(len(d), 0)
	entry, kd := a.symbol(name), strings.Trim(name, `"`)+".kd"
	binary.LittleEndian.PutUint64(d[16:], uint64(entry.value().n-a.here().n))
	err = a.label(kd)
	entry.global, a.symbol(kd).global, a.symbol(kd).size = true, true, int64(len(d))
	a.emit(d[:]...)
	return err
}

// isEntry reports whether a kernel could start at a symbol.
func (a *assembler) isEntry(name string) bool {
	s := a.symbol(name)
	return s.section != nil && s.section.kind == code && s.value().n%256 == 0
}

// readSettings reads the whole block even after an error, which a later pass may not have.
func (a *assembler) readSettings() (values map[string]int64, failed error) {
	values = map[string]int64{}
	for key, s := range settings {
		if s.on(a.target.Arch) {
			values[key] = s.usual
		}
	}
	if values["reserve_xnack_mask"] = truth(!strings.Contains(a.features, "xnack-")); a.target.Lanes == 64 {
		values["wavefront_size32"] = 0
	}
	for a.line++; a.line < len(a.lines); a.line++ {
		word, rest := cutWord(a.lines[a.line])
		if word == ".end_amdhsa_kernel" {
			return values, failed
		} else if word == "" || failed != nil {
			continue
		}
		if err := a.readSetting(values, word, rest); err != nil {
			failed = &errorAt{a.line, err}
		}
	}
	return nil, cmp.Or(failed, errors.New(".amdhsa_kernel has no .end_amdhsa_kernel"))
}

func (a *assembler) readSetting(values map[string]int64, directive, expression string) error {
	key := strings.TrimPrefix(directive, ".amdhsa_")
	s, ok := settings[key]
	if !ok || !s.on(a.target.Arch) {
		return fmt.Errorf("a kernel descriptor of %s has no %s", a.name, directive)
	}
	v, err := a.evaluate(expression)
	switch {
	case err != nil:
		return err
	case v < 0 || s.width > 0 && v >= 1<<s.width:
		return fmt.Errorf("%s cannot be %d", directive, v)
	case key == "wavefront_size32" && v != values[key]:
		return fmt.Errorf("every kernel of this file must have waves of %d lanes", a.target.Lanes)
	}
	values[key] = v
	return nil
}

// setRegisters stores the register counts, which the descriptor has in granules.
func (a *assembler) setRegisters(d *descriptor, values map[string]int64) error {
	arch := a.target.Arch
	vgprs, sgprs := values["next_free_vgpr"], values["next_free_sgpr"]
	granule, limit := int64(256/a.target.Lanes), int64(256)
	if offset, unified := values["accum_offset"]; unified {
		if offset < 4 || offset > 256 || offset%4 != 0 {
			return fmt.Errorf("%s needs .amdhsa_accum_offset, a multiple of 4 from 4 to 256", a.name)
		}
		d.set(rsrc3, offset/4-1)
		granule, limit = 8, 512
	} else if arch == isa.GFX1250 {
		granule, limit = 16, 1024
	}
	if vgprs < 0 || vgprs > limit || sgprs < 0 || sgprs > 106 {
		return fmt.Errorf("the kernel needs .amdhsa_next_free_vgpr, at most %d, and .amdhsa_next_free_sgpr, at most 106", limit)
	}
	d.set(rsrc1, max(vgprs-1, 0)/granule)
	if arch.Generation() == 9 {
		sgprs += extraScalars(arch, values["reserve_vcc"] != 0, values["reserve_flat_scratch"] != 0, values["reserve_xnack_mask"] != 0)
		d.set(rsrc1+6, min(max(sgprs-1, 0)/8, 15))
	}
	return nil
}
