package profile

import (
	"testing"

	"github.com/softwave-gpu/softwave/internal/tools/profile/count"
)

func TestShortNames(t *testing.T) {
	const config = "lib::config<256u, 16u, true>, "
	cases := []struct {
		name, factors string
		threads       uint16
		want          string
	}{
		{name: "saxpy", want: "saxpy"},
		{name: "at 0x1000", want: "at 0x1000"},
		{name: "(anonymous namespace)::scale(float*, void (*)(int))", want: "scale"},
		{name: "void dot<256, float>(float*)", want: "dot<256, float>"},
		{name: "fill(float*)", want: "fill [float]"},
		{name: "fill(int*)", want: "fill [int]"},
		{name: "void each<main::{lambda(int)#1}>(int, main::{lambda(int)#1})", want: "each<lambda 1 in main>"},
		{name: "void each<Grid::step<a<b> >(int) const::{lambda(int)#2}>(int)", want: "each<lambda 2 in step>"},
		{name: "std::enable_if<true, void>::type lib::LIB_400_NS::detail::block::scan<" + config + "lib::plus<int> >(int*)", want: "lib::scan<...> [plus]"},
		{name: "std::enable_if<true, void>::type lib::LIB_400_NS::detail::block::scan<" + config + "lib::least<int> >(int*)", want: "lib::scan<...> [least]"},
		{"matmul", "bf16", 256, "matmul [bf16]"},
		{"matmul", "f16", 512, "matmul [f16, 512 threads]"},
		{"matmul", "f16", 256, "matmul [f16, 256 threads, variant 1]"},
		{"matmul", "f16", 256, "matmul [f16, 256 threads, variant 2]"},
		{name: "<(", want: "<("},
	}
	var kernels []*Kernel
	for _, c := range cases {
		product := &Instruction{Factors: c.factors, Cost: Cost{Counters: count.Counters{count.Matrix: 1}}}
		shape := &Dispatch{Grid: [3]uint32{1024, 1, 1}, Block: [3]uint16{c.threads, 1, 1}}
		kernels = append(kernels, &Kernel{Name: c.name, Instructions: []*Instruction{product}, Largest: shape})
	}
	nameBriefly(kernels)
	for i, c := range cases {
		if kernels[i].Short != c.want {
			t.Errorf("%s is called %s, want %s", c.name, kernels[i].Short, c.want)
		}
	}
}
