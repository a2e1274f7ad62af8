package isa

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

func decodeText(t *testing.T, target Target, line string) Inst {
	t.Helper()
	code, err := target.Assemble(line)
	if err != nil {
		t.Fatal(err)
	}
	in, err := Decode(target, code)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Decode(target, code[:len(code)-1]); !errors.Is(err, ErrTruncated) {
		t.Errorf("%s less a byte gives %v", line, err)
	}
	return in
}

func TestOperandsStandByRole(t *testing.T) {
	cdna, rdna := Target{GFX90A, 64}, Target{GFX1100, 32}
	vcc := Operand{Kind: VCC, Dwords: 2}
	for _, c := range []struct {
		target Target
		line   string
		holds  func(in Inst) bool
	}{
		{cdna, "v_addc_co_u32 v1, vcc, v2, v3, vcc", func(in Inst) bool { return in.SDst == vcc && in.Src[2] == vcc && in.Size == 4 }},
		{cdna, "v_madmk_f32 v1, v2, 1.5, v3", func(in Inst) bool { return in.Src[1].Value == 0x3fc00000 && in.Src[2].Index == 3 }},
		{cdna, "global_atomic_add v1, v[2:3], a4, off", nil},
		{cdna, "global_load_dword a1, v[2:3], off offset:-8", func(in Inst) bool { return in.Dst.Kind == AGPR && in.Base.Kind == None && in.Offset == -8 }},
		{cdna, "buffer_atomic_cmpswap v[2:3], off, s[4:7], 0 glc", func(in Inst) bool { return in.Dst.Dwords == 1 && in.Data.Dwords == 2 }},
		{cdna, "s_load_dword s1, s[2:3], s4", func(in Inst) bool { return in.SOffset.Index == 4 && in.Offset == 0 }},
		{cdna, "s_mov_b32 s0, flat_scratch_hi", func(in Inst) bool { return in.Src[0].Kind == FlatScratch && in.Src[0].Index == 1 }},
		{rdna, "s_mov_b32 s0, s103", func(in Inst) bool { return in.Src[0].Kind == SGPR && in.Src[0].Index == 103 }},
		{rdna, "v_cmpx_lt_f16 v1.h, v2.l", func(in Inst) bool { return in.SDst.Kind == EXEC && in.Src[0].High && in.Src[0].Index == 1 }},
		{rdna, "scratch_load_b32 v1, off, s2", func(in Inst) bool { return in.Addr.Kind == None && in.Base.Index == 2 }},
		{rdna, "v_dual_mov_b32 v0, 100 :: v_dual_cndmask_b32 v3, v1, v2", func(in Inst) bool {
			return in.Size == 12 && in.Pair.Dst.Index == 3 && in.Pair.Src[2].Kind == VCC
		}},
	} {
		if c.holds == nil {
			if _, err := c.target.Assemble(c.line); err == nil {
				t.Errorf("%s was accepted", c.line)
			}
		} else if in := decodeText(t, c.target, c.line); !c.holds(in) {
			t.Errorf("%s decodes as %+v", c.line, in)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"v_add_f33 v0, v1, v2":                          `no instruction "v_add_f33"`,
		"v_add_f32 v0, v1":                              "takes 3 operands, not 2",
		"v_add_f64 v[0:1], v2, v[4:5]":                  "must be 2 registers wide",
		"v_add_f64 v[1:2], v[2:3], v[4:5]":              "starts at an even one",
		"v_add_f32_e64 v0, s1, s2":                      "only 1 scalar",
		"s_load_dwordx2 s[1:2], s[2:3], 0":              "misaligned",
		"global_load_dword v0, v[2:3], off offset:9000": "from -4096 to 4095",
		"s_mov_b32 s0, 0x123456789":                     "too large",
		"s_waitcnt vmcnt(99)":                           "vmcnt cannot be 99",
	} {
		if _, err := (Target{GFX90A, 64}).Assemble(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, which lacks %q", line, err, want)
		}
	}
}

func fuzzTarget(n uint8) Target {
	arch := Arch(n % uint8(numArchs))
	return Target{arch, arch.WaveSizes()[int(n/128)%len(arch.WaveSizes())]}
}

func seedExamples(add func(n uint8, target Target, in *Inst)) {
	for _, arch := range Archs() {
		target := fuzzTarget(uint8(arch))
		for i, m := range Names(arch) {
			if examples := target.Examples(m.Name); i%40 == 0 {
				add(uint8(arch), target, &examples[i/40%len(examples)])
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	seedExamples(func(n uint8, _ Target, in *Inst) { f.Add(n, in.Bytes()) })
	f.Fuzz(func(t *testing.T, n uint8, code []byte) {
		target := fuzzTarget(n)
		in, err := Decode(target, code)
		if err != nil {
			return
		}
		if !bytes.HasPrefix(code, in.Bytes()) || !strings.HasPrefix(target.Print(&in), in.Name) {
			t.Errorf("% x decodes as % x, %s", code, in.Bytes(), target.Print(&in))
		}
	})
}

func FuzzAssemble(f *testing.F) {
	seedExamples(func(n uint8, target Target, in *Inst) { f.Add(n, target.Print(in)) })
	f.Fuzz(func(t *testing.T, n uint8, line string) {
		target := fuzzTarget(n)
		code, err := target.Assemble(line)
		if err != nil {
			return
		}
		if in, err := Decode(target, code); err != nil || in.Size != len(code) {
			t.Errorf("%q gives % x, which decodes as %d bytes (%v)", line, code, in.Size, err)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		load(Target{GFX1100, 32})
	}
}
