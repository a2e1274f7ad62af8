package report

import (
	"strings"
	"testing"
)

func TestShorten(t *testing.T) {
	long := strings.Repeat("std::pair<int, float>, ", 10) + "int"
	for line, want := range map[string]string{
		"kernel void f<int>(int*) wrote 4 bytes":                                    "kernel void f<int>(int*) wrote 4 bytes",
		"kernel void rocprim::ROCPRIM_400200_NS::sort<" + long + ">(int*) wrote":    "kernel void rocprim::sort<...>(int*) wrote",
		"kernel f<2>(" + long + ") read memory that kernel g<" + long + ">() wrote": "kernel f<2>(...) read memory that kernel g<...>() wrote",
		"kernel f(less::operator<, " + long + ") wrote":                             "kernel f(...) wrote",
		strings.Repeat("x", 200) + "(":                                              strings.Repeat("x", 200) + "(",
	} {
		if got := Shorten(line); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
