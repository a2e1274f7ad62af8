package asm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/softwave-gpu/softwave/internal/binary/amdhsa"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
)

// setting is one .amdhsa_ directive. One with no field is not stored as it is written.
type setting struct {
	field       amdhsa.Field
	usual       int64
	first, last isa.Arch // the instruction sets for which the assembler takes it
	userSGPRs   int64    // how many registers it asks for
}

func everywhere(field amdhsa.Field, usual int64) setting {
	return setting{field: field, usual: usual, last: isa.GFX1250}
}

func (s setting) only(first, last isa.Arch) setting {
	s.first, s.last = first, last
	return s
}

func userSGPRs(field amdhsa.Field, count int64) setting {
	return setting{field: field, last: isa.GFX1250, userSGPRs: count}
}

var settings = map[string]setting{
	"group_segment_fixed_size":   everywhere(amdhsa.GroupSize, 0),
	"private_segment_fixed_size": everywhere(amdhsa.PrivateSize, 0),
	"kernarg_size":               everywhere(amdhsa.KernargSize, 0),

	"user_sgpr_private_segment_buffer": userSGPRs(amdhsa.WantsScratchDescriptor, 4).only(isa.GFX900, isa.GFX1030),
	"user_sgpr_dispatch_ptr":           userSGPRs(amdhsa.WantsPacket, 2),
	"user_sgpr_queue_ptr":              userSGPRs(amdhsa.WantsQueue, 2),
	"user_sgpr_kernarg_segment_ptr":    userSGPRs(amdhsa.WantsKernarg, 2),
	"user_sgpr_dispatch_id":            userSGPRs(amdhsa.WantsDispatchID, 2),
	"user_sgpr_flat_scratch_init":      userSGPRs(amdhsa.WantsFlatScratch, 2).only(isa.GFX900, isa.GFX1030),
	"user_sgpr_private_segment_size":   userSGPRs(amdhsa.WantsPrivateSize, 1),
	"user_sgpr_kernarg_preload_length": userSGPRs(amdhsa.PreloadLength, 1).only(isa.GFX90A, isa.GFX1250),
	"user_sgpr_kernarg_preload_offset": everywhere(amdhsa.PreloadOffset, 0),
	"wavefront_size32":                 everywhere(amdhsa.Wave32, 1).only(isa.GFX1010, isa.GFX1250),
	"uses_dynamic_stack":               everywhere(amdhsa.DynamicStack, 0),

	"system_sgpr_private_segment_wavefront_offset": everywhere(amdhsa.WantsScratch, 0),
	"enable_private_segment":                       everywhere(amdhsa.WantsScratch, 0),
	"system_sgpr_workgroup_id_x":                   everywhere(amdhsa.WantsGroupX, 1),
	"system_sgpr_workgroup_id_y":                   everywhere(amdhsa.WantsGroupY, 0),
	"system_sgpr_workgroup_id_z":                   everywhere(amdhsa.WantsGroupZ, 0),
	"system_sgpr_workgroup_info":                   everywhere(amdhsa.WantsGroupInfo, 0),
	"system_vgpr_workitem_id":                      everywhere(amdhsa.LastThreadID, 0),

	"float_round_mode_32":      everywhere(amdhsa.RoundMode32, 0),
	"float_round_mode_16_64":   everywhere(amdhsa.RoundMode16And64, 0),
	"float_denorm_mode_32":     everywhere(amdhsa.DenormMode32, 0),
	"float_denorm_mode_16_64":  everywhere(amdhsa.DenormMode16And64, 3),
	"dx10_clamp":               everywhere(amdhsa.DX10Clamp, 1).only(isa.GFX900, isa.GFX1150),
	"round_robin_scheduling":   everywhere(amdhsa.RoundRobin, 0).only(isa.GFX1200, isa.GFX1250),
	"ieee_mode":                everywhere(amdhsa.IEEEMode, 1).only(isa.GFX900, isa.GFX1150),
	"fp16_overflow":            everywhere(amdhsa.FP16Overflow, 0),
	"workgroup_processor_mode": everywhere(amdhsa.ProcessorMode, 1).only(isa.GFX1010, isa.GFX1200),
	"memory_ordered":           everywhere(amdhsa.MemoryOrdered, 1).only(isa.GFX1010, isa.GFX1250),
	"forward_progress":         everywhere(amdhsa.ForwardProgress, 1).only(isa.GFX1010, isa.GFX1250),

	"tg_split":            everywhere(amdhsa.SplitGroups, 0).only(isa.GFX90A, isa.GFX950),
	"shared_vgpr_count":   everywhere(amdhsa.SharedVGPRCount, 0).only(isa.GFX1010, isa.GFX1150),
	"inst_pref_size":      everywhere(amdhsa.PrefetchSize, 0).only(isa.GFX1100, isa.GFX1250),
	"named_barrier_count": everywhere(amdhsa.NamedBarriers, 0).only(isa.GFX1250, isa.GFX1250),

	"user_sgpr_count":      everywhere(0, -1),
	"next_free_vgpr":       everywhere(0, -1),
	"next_free_sgpr":       everywhere(0, -1),
	"accum_offset":         everywhere(0, -1).only(isa.GFX90A, isa.GFX950),
	"reserve_vcc":          everywhere(0, 1),
	"reserve_flat_scratch": everywhere(0, 1),
	"reserve_xnack_mask":   everywhere(0, 1),
}

func init() {
	for i, name := range amdhsa.ArithmeticExceptions {
		settings["exception_"+name] = everywhere(amdhsa.ArithmeticException(i), 0)
	}
}

func (s setting) on(arch isa.Arch) bool { return arch >= s.first && arch <= s.last }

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
	var d amdhsa.Descriptor
	var user int64
	for key, s := range settings {
		if s.field != 0 {
			d.Set(s.field, uint32(values[key]))
			user += s.userSGPRs * values[key]
		}
	}
	if count := values["user_sgpr_count"]; count >= 0 && count < user || max(count, user) > amdhsa.MaxUserSGPRs {
		return fmt.Errorf("the kernel asks for %d user SGPRs; .amdhsa_user_sgpr_count must be from that to %d", user, amdhsa.MaxUserSGPRs)
	}
	d.Set(amdhsa.UserSGPRCount, uint32(max(user, values["user_sgpr_count"])))
	if err := a.setRegisters(&d, values); err != nil {
		return err
	}

	defer func(s *section) { a.current = s }(a.current)
	a.current = a.section(".rodata", constants)
	a.align(len(d), 0)
	entry, kd := a.symbol(name), strings.Trim(name, `"`)+".kd"
	d.SetEntry(entry.value().n - a.here().n)
	err = a.label(kd)
	entry.global, a.symbol(kd).global, a.symbol(kd).size = true, true, int64(len(d))
	a.emit(d[:]...)
	return err
}

// isEntry reports whether a kernel could start at a symbol.
func (a *assembler) isEntry(name string) bool {
	s := a.symbol(name)
	return s.section != nil && s.section.kind == code && s.value().n%amdhsa.EntryAlignment == 0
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
	case v < 0 || s.field != 0 && v > int64(s.field.Max()):
		return fmt.Errorf("%s cannot be %d", directive, v)
	case key == "wavefront_size32" && v != values[key]:
		return fmt.Errorf("every kernel of this file must have waves of %d lanes", a.target.Lanes)
	}
	values[key] = v
	return nil
}

// setRegisters stores the register counts.
func (a *assembler) setRegisters(d *amdhsa.Descriptor, values map[string]int64) error {
	arch := a.target.Arch
	vgprs, sgprs := values["next_free_vgpr"], values["next_free_sgpr"]
	limit := int64(amdhsa.MaxVGPRs(arch))
	if offset, unified := values["accum_offset"]; unified {
		if offset < 4 || offset > 256 || offset%amdhsa.AccumulatorGranule != 0 {
			return fmt.Errorf("%s needs .amdhsa_accum_offset, a multiple of 4 from 4 to 256", a.name)
		}
		d.SetAccumulators(uint32(offset))
	}
	if vgprs < 0 || vgprs > limit || sgprs < 0 || sgprs > amdhsa.MaxSGPRs {
		return fmt.Errorf("the kernel needs .amdhsa_next_free_vgpr, at most %d, and .amdhsa_next_free_sgpr, at most %d", limit, amdhsa.MaxSGPRs)
	}
	d.SetVGPRs(arch, uint32(vgprs))
	if arch.Has(isa.AllocatedSGPRs) {
		sgprs += extraScalars(arch, values["reserve_vcc"] != 0, values["reserve_flat_scratch"] != 0, values["reserve_xnack_mask"] != 0)
		d.SetSGPRs(uint32(sgprs))
	}
	return nil
}
