package debug

import (
	"strings"
	"testing"
)

func TestOnlyAVariableThatCannotChangeIsRecomputed(t *testing.T) {
	const declared = "int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
	for source, want := range map[string]bool{
		declared + "if (i < n) y[i] = a * x[i]; } i = 0;":    true,
		declared + "y[i] += 1; /* i++ */ z[2 * i] = 0; }":    true,
		"int i = threadIdx.y, j = 0;\n{ y[i + j++] = 1; } }": true,
		declared + "for (; i < n; i += 64) y[i] = 0; }":      false,
		declared + "y[i++] = 0; }":                           false,
		declared + "y[--i] = 0; }":                           false,
		declared + "y[i = 3] = 0; }":                         false,
		declared + "i <<= 1; }":                              false,
		declared + "advance(i); }":                           false,
		declared + "int& same = i; }":                        false,
		declared + "int* p = &i + 0; }":                      false,
		declared + "y[i] = 0;":                               false, // the block has no end
		"int i = threadIdx.x + x;\ny[i] = 0; }":              false,
		"int i = threadIdx.x + first;\ny[i] = 0; }":          false,
		"int i = threadIdx.x - 1;\ny[i] = 0; }":              false,
	} {
		if got := fixedValue("i", strings.Split(source, "\n")) != nil; got != want {
			t.Errorf("%q: recomputed is %v, want %v", source, got, want)
		}
	}
}
