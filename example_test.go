package softwave_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/softwave-gpu/softwave"
)

// source multiplies each thread's element of an array by a number. Most programs would load a compiler's output with LoadFile instead.
const source = `
.p2align 8
scale:
	s_load_dwordx2 s[2:3], s[0:1], 0
	s_load_dword s4, s[0:1], 8
	v_lshlrev_b32 v0, 2, v0
	s_waitcnt lgkmcnt(0)
	global_load_dword v1, v0, s[2:3]
	s_waitcnt vmcnt(0)
	v_mul_f32 v1, s4, v1
	global_store_dword v0, v1, s[2:3]
	s_endpgm
.rodata
.amdhsa_kernel scale
	.amdhsa_user_sgpr_kernarg_segment_ptr 1
	.amdhsa_next_free_vgpr 2
	.amdhsa_next_free_sgpr 5
	.amdhsa_accum_offset 4
.end_amdhsa_kernel
`

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	gpu := must(softwave.Open("mi300x", softwave.Options{}))
	defer gpu.Close()
	scale := must(must(gpu.Assemble("scale.s", source)).Kernel("scale"))

	x := []float32{1, 2, 3, 4}
	config := softwave.Config{Grid: softwave.Dim{1}, Block: softwave.Dim{4}, Measure: true}
	result := must(scale.Launch(context.Background(), config, must(softwave.NewBuffer(gpu, x)), float32(10)))
	fmt.Println(x, result.Counters["flops_f32"])
	// Output: [10 20 30 40] 4
}

func ExampleFault() {
	gpu := must(softwave.Open("gfx942", softwave.Options{}))
	defer gpu.Close()
	scale := must(must(gpu.Assemble("scale.s", source)).Kernel("scale"))

	x := must(softwave.NewBuffer(gpu, make([]float32, 4)))
	_, err := scale.Launch(context.Background(), softwave.Config{Grid: softwave.Dim{1}, Block: softwave.Dim{5}}, x, float32(10))
	if fault, ok := errors.AsType[*softwave.Fault](err); ok {
		fmt.Println(fault.Kind, "fault in thread", fault.Thread[0], "at byte", fault.Address-x.Address())
	}
	// Output: memory fault in thread 4 at byte 16
}

func ExampleFinding() {
	gpu := must(softwave.Open("gfx942", softwave.Options{Check: true}))
	defer gpu.Close()
	scale := must(must(gpu.Assemble("scale.s", source)).Kernel("scale"))

	// The two groups scale the same elements.
	x := must(softwave.NewBuffer(gpu, []float32{1, 2, 3, 4}))
	result := must(scale.Launch(context.Background(), softwave.Config{Grid: softwave.Dim{2}, Block: softwave.Dim{4}}, x, float32(10)))
	fmt.Println(result.Findings[0].Kind)
	// Output: race
}
