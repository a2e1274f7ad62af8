; Each thread counts the steps that its point takes to leave the Mandelbrot set.
; A group is one row. Arguments: the counts, the width, and the limit of steps.
; It is written for gfx942.

.text
.p2align 8
mandelbrot:
	s_load_dwordx4 s[4:7], s[0:1], 0    ; counts, width, limit
	v_cvt_f32_u32 v1, v0
	v_cvt_f32_u32 v2, s2
	v_mul_f32 v1, 0.0390625, v1
	v_mul_f32 v2, 0.09375, v2
	v_add_f32 v1, -2.125, v1            ; c, real
	v_add_f32 v2, -1.125, v2            ; c, imaginary
	v_mov_b32 v3, 0                     ; z, real
	v_mov_b32 v4, 0                     ; z, imaginary
	v_mov_b32 v5, 0                     ; steps
	s_mov_b64 s[8:9], exec
	s_waitcnt lgkmcnt(0)
.Lstep:
	v_mul_f32 v6, v3, v3
	v_mul_f32 v7, v4, v4
	v_add_f32 v8, v6, v7
	v_cmp_ge_f32 vcc, 4.0, v8
	s_and_b64 exec, exec, vcc           ; lanes that have left stop here
	s_cbranch_execz .Ldone
	v_mul_f32 v4, v3, v4
	v_add_f32 v4, v4, v4
	v_add_f32 v4, v4, v2
	v_sub_f32 v3, v6, v7
	v_add_f32 v3, v3, v1
	v_add_u32 v5, 1, v5
	s_sub_u32 s7, s7, 1
	s_cmp_lg_u32 s7, 0
	s_cbranch_scc1 .Lstep
.Ldone:
	s_mov_b64 exec, s[8:9]
	s_mul_i32 s2, s2, s6
	v_add_lshl_u32 v0, v0, s2, 2
	global_store_dword v0, v5, s[4:5]
	s_endpgm

.rodata
.amdhsa_kernel mandelbrot
	.amdhsa_kernarg_size 16
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_float_denorm_mode_32 3
	.amdhsa_next_free_vgpr 9
	.amdhsa_next_free_sgpr 10
	.amdhsa_accum_offset 12
.end_amdhsa_kernel
