package asm

import (
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

const kernel = `.text
.p2align 8
k: s_branch .Lend
.Lend: s_endpgm
.rodata
n = 2 * (3 + 1)
.long n, -1
.amdhsa_kernel k
.amdhsa_group_segment_fixed_size n << 4
.amdhsa_next_free_vgpr 1
.amdhsa_next_free_sgpr 1
.end_amdhsa_kernel
`

const metadata = `.amdgpu_metadata
amdhsa.kernels:
- .name: k
  .symbol: k.kd
  .kernarg_segment_size: 8
  .args: [{.offset: 4, .size: 4, .name: 'n'}]
.end_amdgpu_metadata
`

func TestObjectHoldsWhatTheSourceSays(t *testing.T) {
	for source, holds := range map[string]func(*codeobject.Kernel) bool{
		kernel: func(k *codeobject.Kernel) bool { return k.GroupSize == 128 && k.WaveSize == 32 },
		kernel + metadata: func(k *codeobject.Kernel) bool {
			return len(k.Args) == 1 && k.Args[0].Name == "n" && k.Args[0].Offset == 4
		},
	} {
		file, err := Assemble("gfx11-generic", "k.s", []byte(source))
		if err != nil {
			t.Fatal(err)
		}
		o, err := codeobject.Parse(file)
		if err != nil {
			t.Fatal(err)
		}
		if o.Target != "gfx11-generic" || o.Version != 6 || !holds(o.Kernels[0]) {
			t.Errorf("%s version %d has the kernel %+v", o.Target, o.Version, o.Kernels[0])
		}
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	for source, want := range map[string]string{
		"a:\na: s_endpgm":          "k.s:2: a is defined twice",
		"s_endpgm\n.macro m":       "k.s:2: there is no directive .macro",
		".rodata\ns_endpgm":        "k.s:2: s_endpgm is outside the code",
		"/* one\ntwo */ .byte 300": "k.s:2: 300 does not fit",
		".zero 1 << 40":            "k.s:1: 1099511627776 times 1 bytes is out of range",
		strings.Replace(kernel, ".p2align 8", "s_nop 0", 1):          "k.s:8: kernel k needs a label of that name in .text, after .p2align 8",
		strings.Replace(kernel, "next_free_sgpr", "accum_offset", 1): "k.s:11: a kernel descriptor of gfx1100 has no .amdhsa_accum_offset",
		kernel + strings.Replace(metadata, "}]", "}", 1):             "k.s:17: in the metadata: did not find expected",
		"s_endpgm\n.long x": "k.s:2: x is not defined",
		"s_endpgm\nx = x + 1\n.long y\ny = z + 1\nz = y": "k.s:5: the values of symbols do not settle",
		"k: s_endpgm\n.long k":                           "k.s:2: an address needs a .quad",
		"s_endpgm\n.bss\n.byte 1":                        "k.s:3: .bss holds only zeros",
		"s_branch .L\n.zero 1 << 17\n.L:":                "k.s:1: .L is too far for a branch",
	} {
		if _, err := Assemble("gfx1100", "k.s", []byte(source)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, not %s", err, want)
		}
	}
}

func FuzzAssemble(f *testing.F) {
	f.Add(kernel + metadata)
	f.Fuzz(func(t *testing.T, source string) {
		file, err := Assemble("gfx1100", "k.s", []byte(source))
		if err != nil {
			return
		}
		o, err := codeobject.Parse(file)
		if err == nil {
			var free func()
			if _, free, err = o.Image(1 << 32); err == nil {
				free()
			}
		}
		if err != nil {
			t.Errorf("the result does not load: %v", err)
		}
	})
}
