package x86

import (
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

func TestEncodingsAgainstLLVM(t *testing.T) {
	far, near := At(R13, 0x1234).Indexed(R9, 4), At(RSP, -8)
	cases := map[string]func(*Asm){
		"add r10, qword ptr [r13 + 4*r9 + 4660]":        func(a *Asm) { a.Op(Add, Qword, R10, far) },
		"mov eax, dword ptr [r13]":                      func(a *Asm) { a.Op(Mov, Dword, RAX, At(R13, 0)) },
		"mov byte ptr [rsp - 8], sil":                   func(a *Asm) { a.Op(Store8, Dword, RSI, near) },
		"mov word ptr [r12], r9w":                       func(a *Asm) { a.Op(Store16, Dword, R9, At(R12, 0)) },
		"tzcnt r14, r8":                                 func(a *Asm) { a.Op(Tzcnt, Qword, R14, Direct(R8)) },
		"cmovl rdi, r11":                                func(a *Asm) { a.Op(Cmov(Less), Qword, RDI, Direct(R11)) },
		"cmp qword ptr [rsp - 8], -1":                   func(a *Asm) { a.Imm(Cmp, Qword, near, -1) },
		"test r9d, 1000":                                func(a *Asm) { a.Imm(Test, Dword, Direct(R9), 1000) },
		"xor r9d, 1000":                                 func(a *Asm) { a.Imm(Xor, Dword, Direct(R9), 1000) },
		"movabs r8, 4294967296":                         func(a *Asm) { a.Const(R8, 1<<32) },
		"sar r11, 7":                                    func(a *Asm) { a.ShiftImm(Sar, Qword, R11, 7) },
		"shrx rdi, r8, rcx":                             func(a *Asm) { a.Vex(Shrx.Quad(Qword), RDI, RCX, Direct(R8)) },
		"shlx edi, r8d, r11d":                           func(a *Asm) { a.Vex(Shlx, RDI, R11, Direct(R8)) },
		"sarx eax, dword ptr [rsp - 8], ecx":            func(a *Asm) { a.Vex(Sarx, RAX, RCX, near) },
		"andn ebx, r10d, esi":                           func(a *Asm) { a.Vex(Andn, RBX, R10, Direct(RSI)) },
		"blsr r9, rdi":                                  func(a *Asm) { a.Vex(Blsr.Quad(Qword), Blsr.Field, R9, Direct(RDI)) },
		"xadd dword ptr [r12], r9d":                     func(a *Asm) { a.Op(Xadd, Dword, R9, At(R12, 0)) },
		"cmpxchg qword ptr [r12], rsi":                  func(a *Asm) { a.Op(Cmpxchg, Qword, RSI, At(R12, 0)) },
		"prefetcht0 byte ptr [rsp - 8]":                 func(a *Asm) { a.Prefetch(near) },
		"vmovq xmm9, qword ptr [rsp - 8]":               func(a *Asm) { a.Vex(Vmovq, 9, 0, near) },
		"vmovq xmm9, r10":                               func(a *Asm) { a.Vex(Vmovd.Quad(Qword), 9, 0, Direct(R10)) },
		"vpextrb byte ptr [rsp - 8], xmm10, 2":          func(a *Asm) { a.Vex(VpextrbTo, 10, 0, near, 2) },
		"vpextrw word ptr [rsp - 8], xmm10, 2":          func(a *Asm) { a.Vex(VpextrwTo, 10, 0, near, 2) },
		"vpaddq ymm9, ymm14, ymm2":                      func(a *Asm) { a.Vex(Vpaddq, 9, 14, Direct(2)) },
		"vpcmpgtq ymm9, ymm14, ymm2":                    func(a *Asm) { a.Vex(Vpcmpgtq, 9, 14, Direct(2)) },
		"vpbroadcastq ymm9, qword ptr [rsp - 8]":        func(a *Asm) { a.Vex(Vpbroadcastq, 9, 0, near) },
		"vpermq ymm1, ymm8, 9":                          func(a *Asm) { a.Vex(Vpermq, 1, 0, Direct(8), 9) },
		"jmp qword ptr [rax]":                           func(a *Asm) { a.JumpThrough(At(RAX, 0)) },
		"vmaskmovps ymmword ptr [rdi], ymm3, ymm4":      func(a *Asm) { a.Vex(VmaskmovpsTo, 4, 3, At(RDI, 0)) },
		"vpextrd dword ptr [rsp - 8], xmm10, 2":         func(a *Asm) { a.Vex(VpextrdTo, 10, 0, near, 2) },
		"vpaddd ymm9, ymm14, ymm2":                      func(a *Asm) { a.Vex(Vpaddd, 9, 14, Direct(2)) },
		"vmulpd ymm1, ymm2, ymm12":                      func(a *Asm) { a.Vex(Vmulps.Double(), 1, 2, Direct(12)) },
		"vfmadd231pd ymm1, ymm2, ymm3":                  func(a *Asm) { a.Vex(Vfmadd231ps.Double(), 1, 2, Direct(3)) },
		"vpsrlq ymm10, ymm3, 32":                        func(a *Asm) { a.Vex(Vpsrld.Double(), Vpsrld.Field, 10, Direct(3), 32) },
		"vroundpd ymm1, ymm8, 9":                        func(a *Asm) { a.Vex(Vroundps.Double(), 1, 0, Direct(8), 9) },
		"vblendvps ymm1, ymm2, ymm3, ymm15":             func(a *Asm) { a.Vex(Vblendvps, 1, 2, Direct(3), 15<<4) },
		"vmovups ymmword ptr [r13 + 4*r9 + 4660], ymm8": func(a *Asm) { a.Vex(VmovupsTo, 8, 0, far) },
	}
	maps.Copy(cases, wideCases())
	mc := testkit.Tool(t, "llvm-mc-22", "llvm-22")
	var a Asm
	order := slices.Sorted(maps.Keys(cases))
	for _, want := range order {
		cases[want](&a)
	}
	cmd := exec.Command(mc, "--disassemble", "-triple=x86_64", "--output-asm-variant=1")
	cmd.Stdin = strings.NewReader(fmt.Sprintf("% #x", a.Finish(0)))
	out, err := cmd.CombinedOutput()
	var lines []string
	for line := range strings.Lines(string(out)) {
		if text, _, _ := strings.Cut(line, "#"); strings.TrimSpace(text) != "" {
			lines = append(lines, strings.Join(strings.Fields(text), " "))
		}
	}
	if err != nil || len(lines) != len(order) {
		t.Fatalf("got %d instructions, want %d: %v\n%s", len(lines), len(order), err, out)
	}
	for i, want := range order {
		if lines[i] != want {
			t.Errorf("got %q, want %q", lines[i], want)
		}
	}
}

// wideCases has each AVX-512 instruction that the JIT uses, with registers and with memory.
func wideCases() map[string]func(*Asm) {
	cases := map[string]func(*Asm){
		"vpblendmd zmm30 {k1}, zmm17, zmm9":                   func(a *Asm) { a.Masked(Vpblendmd, 1, 30, 17, Direct(9)) },
		"vpmovm2d zmm24, k1":                                  func(a *Asm) { a.Evex(Vpmovm2d, 24, 0, Direct(1)) },
		"kmovw word ptr [rax + 2], k3":                        func(a *Asm) { a.Vex(KmovwStore, 3, 0, At(RAX, 2)) },
		"knotw k3, k6":                                        func(a *Asm) { a.Vex(Knotw, 3, 0, Direct(6)) },
		"kunpckbw k2, k7, k4":                                 func(a *Asm) { a.Vex(Kunpckbw, 2, 7, Direct(4)) },
		"kshiftrw k3, k6, 8":                                  func(a *Asm) { a.Vex(Kshiftrw, 3, 0, Direct(6), 8) },
		"vpcmpleuq k4, zmm20, zmm5":                           func(a *Asm) { a.Evex(Vpcmpuq, 4, 20, Direct(5), 2) },
		"vpsraq zmm18, zmm2, 63":                              func(a *Asm) { a.Evex(Vpsraq, Vpsraq.Field, 18, Direct(2), 63) },
		"vpbroadcastd zmm21, r9d":                             func(a *Asm) { a.Evex(VpbroadcastdFrom, 21, 0, Direct(R9)) },
		"vpbroadcastq zmm21, r9":                              func(a *Asm) { a.Evex(VpbroadcastqFrom, 21, 0, Direct(R9)) },
		"vpbroadcastb zmm21, byte ptr [r15 + 3]":              func(a *Asm) { a.Evex(Vpbroadcastb, 21, 0, At(R15, 3)) },
		"vpbroadcastw zmm21, word ptr [r15 + 6]":              func(a *Asm) { a.Evex(Vpbroadcastw, 21, 0, At(R15, 6)) },
		"vpbroadcastq zmm21, qword ptr [r15 + 24]":            func(a *Asm) { a.Evex(Vpbroadcastq, 21, 0, At(R15, 24)) },
		"vpaddd zmm1, zmm2, dword ptr [rax + 12]{1to16}":      func(a *Asm) { a.Evex(Vpaddd, 1, 2, Operand{Memory: true, Broadcast: true, Disp: 12}) },
		"vpaddq zmm1, zmm2, qword ptr [rax + 24]{1to8}":       func(a *Asm) { a.Evex(Vpaddq, 1, 2, Operand{Memory: true, Broadcast: true, Disp: 24}) },
		"vinsertf32x4 zmm1, zmm20, xmmword ptr [rax + 48], 3": func(a *Asm) { a.Evex(Vinsert128, 1, 20, At(RAX, 48), 3) },
		"vextractf32x4 xmmword ptr [rax + 48], zmm20, 3":      func(a *Asm) { a.Evex(Vextract128, 20, 0, At(RAX, 48), 3) },
		"vpmovd2m k1, zmm25":                                  func(a *Asm) { a.Evex(Vpmovd2m, 1, 0, Direct(25)) },
		"kmovw k1, word ptr [r13 + rax + 2]":                  func(a *Asm) { a.Vex(Kmovw, 1, 0, At(R13, 2).Indexed(RAX, 1)) },
		"kmovw eax, k1":                                       func(a *Asm) { a.Vex(KmovwFrom, RAX, 0, Direct(1)) },
		"kmovw k5, r8d":                                       func(a *Asm) { a.Vex(KmovwTo, 5, 0, Direct(R8)) },
		"kandw k2, k7, k4":                                    func(a *Asm) { a.Vex(Kandw, 2, 7, Direct(4)) },
		"kandnw k2, k7, k4":                                   func(a *Asm) { a.Vex(Kandnw, 2, 7, Direct(4)) },
		"korw k2, k7, k4":                                     func(a *Asm) { a.Vex(Korw, 2, 7, Direct(4)) },
		"kxorw k2, k7, k4":                                    func(a *Asm) { a.Vex(Kxorw, 2, 7, Direct(4)) },
		"vmovups zmm19 {k6} {z}, zmm3":                        func(a *Asm) { a.Masked(Vmovups, 6|Zeroing, 19, 0, Direct(3)) },
		"vpmovdb xmmword ptr [rax + 48] {k1}, zmm2":           func(a *Asm) { a.Masked(VpmovdbTo, 1, 2, 0, At(RAX, 48)) },
		"vpmovdw ymmword ptr [rax + 96] {k1}, zmm2":           func(a *Asm) { a.Masked(VpmovdwTo, 1, 2, 0, At(RAX, 96)) },
		"vpmovzxbd zmm2, xmmword ptr [rax + 48]":              func(a *Asm) { a.Evex(Vpmovzxbd, 2, 0, At(RAX, 48)) },
		"vpcmpleud k4, zmm20, zmm5":                           func(a *Asm) { a.Evex(Vpcmpud, 4, 20, Direct(5), 2) },
		"vpmovdw ymm20, zmm11":                                func(a *Asm) { a.Evex(VpmovdwTo, 11, 0, Direct(20)) },
		"vcvtps2ph ymm9, zmm31, 3":                            func(a *Asm) { a.Evex(Vcvtps2phTo, 31, 0, Direct(9), 3) },
		"vextractf64x4 ymm27, zmm16, 1":                       func(a *Asm) { a.Evex(Vextract256, 16, 0, Direct(27), 1) },
		"vpsrlq zmm26, zmm19, 32":                             func(a *Asm) { a.Evex(Vpsrld.Double(), Vpsrld.Field, 26, Direct(19), 32) },
		"vpslld zmm7, zmm28, 3":                               func(a *Asm) { a.Evex(Vpslld, Vpslld.Field, 7, Direct(28), 3) },
		"vpsraw zmm18, zmm2, 8":                               func(a *Asm) { a.Evex(Vpsraw, Vpsraw.Field, 18, Direct(2), 8) },
		"vpsrad zmm18, zmm2, 31":                              func(a *Asm) { a.Evex(Vpsrad, Vpsrad.Field, 18, Direct(2), 31) },
		"vpbroadcastd zmm21, dword ptr [r15 + 12]":            func(a *Asm) { a.Evex(Vpbroadcastd, 21, 0, At(R15, 12)) },
		"vmovups zmmword ptr [r13 + 4*r9 + 96], zmm16":        func(a *Asm) { a.Evex(VmovupsTo, 16, 0, At(R13, 96).Indexed(R9, 4)) },
	}
	// In each form, % stands for the last register or for memory.
	for form, op := range map[string]Vex{
		"vpaddd z, z, %z": Vpaddd, "vpsubd z, z, %z": Vpsubd, "vpmulld z, z, %z": Vpmulld, "vpmaddwd z, z, %z": Vpmaddwd, "vpshufb z, z, %z": Vpshufb,
		"vpandd z, z, %z": Vpand, "vpandnd z, z, %z": Vpandn, "vpord z, z, %z": Vpor, "vpxord z, z, %z": Vpxor,
		"vpminud z, z, %z": Vpminud, "vpmaxud z, z, %z": Vpmaxud, "vpminsd z, z, %z": Vpminsd, "vpmaxsd z, z, %z": Vpmaxsd,
		"vpsllvd z, z, %z": Vpsllvd, "vpsrlvd z, z, %z": Vpsrlvd, "vpsravd z, z, %z": Vpsravd,
		"vpmuludq z, z, %z": Vpmuludq, "vpmuldq z, z, %z": Vpmuldq, "vpmullq z, z, %z": Vpmullq,
		"vpaddq z, z, %z": Vpaddq, "vpsubq z, z, %z": Vpsubq, "vpcmpeqq k, z, %z": Vpcmpeqq, "vpcmpgtq k, z, %z": Vpcmpgtq,
		"vpblendmq z, z, %z": Vpblendmq, "vpternlogd z, z, %z, 9": Vpternlogd, "vpdpwssd z, z, %z": Vpdpwssd,
		"vpermd z, z, %z": Vpermd, "vpermi2d z, z, %z": Vpermi2d, "vptestmd k, z, %z": Vptestmd,
		"vunpcklps z, z, %z": Vunpcklps, "vunpckhps z, z, %z": Vunpckhps, "vshufps z, z, %z, 9": Vshufps,
		"vaddps z, z, %z": Vaddps, "vsubps z, z, %z": Vsubps, "vmulps z, z, %z": Vmulps, "vdivps z, z, %z": Vdivps, "vsqrtps z, %z": Vsqrtps,
		"vaddpd z, z, %z": Vaddps.Double(), "vsubpd z, z, %z": Vsubps.Double(), "vmulpd z, z, %z": Vmulps.Double(),
		"vminps z, z, %z": Vminps, "vmaxps z, z, %z": Vmaxps, "vminpd z, z, %z": Vminps.Double(), "vdivpd z, z, %z": Vdivps.Double(), "vsqrtpd z, %z": Vsqrtps.Double(),
		"vfmadd132ps z, z, %z": Vfmadd132ps, "vfmadd213ps z, z, %z": Vfmadd213ps, "vfmadd231pd z, z, %z": Vfmadd231ps.Double(),
		"vrndscaleps z, %z, 9": Vroundps, "vrndscalepd z, %z, 9": Vroundps.Double(), "vmovups z, %z": Vmovups,
		"vpcmpeqd k, z, %z": Vpcmpeqd, "vpcmpgtd k, z, %z": Vpcmpgtd, "vcmpngeps k, z, %z": Vcmpps, "vcmpngepd k, z, %z": Vcmpps.Double(),
		"vcvtdq2ps z, %z": Vcvtdq2ps, "vcvttps2dq z, %z": Vcvttps2dq, "vcvtpd2ps y, %z": Vcvtpd2ps, "vcvttpd2dq y, %z": Vcvttpd2dq,
		"vcvtps2pd z, %y": Vcvtps2pd, "vcvtdq2pd z, %y": Vcvtdq2pd, "vcvtph2ps z, %y": Vcvtph2ps, "vpmovzxwd z, %y": Vpmovzxwd,
		"vinsertf64x4 z, z, %y, 9": Vinsert256,
	} {
		reg, second, imm := Reg(25), Reg(0), []byte(nil)
		if strings.Contains(form, " k,") {
			reg = 1
		}
		if strings.Contains(form, ", z,") {
			second = 18
		}
		if strings.HasSuffix(form, "9") || strings.HasPrefix(form, "vcmp") {
			imm = []byte{9}
		}
		for last, rm := range map[string]Operand{"28": Direct(28), "word ptr [r13 + 4*rcx + 128]": At(R13, 128).Indexed(RCX, 4)} {
			want := strings.NewReplacer(" z,", " zmm25,", " y,", " ymm25,", " k,", " k1,", "%z", "zmm"+last, "%y", "ymm"+last)
			cases[want.Replace(strings.Replace(form, ", z,", ", zmm18,", 1))] = func(a *Asm) { a.Evex(op, reg, second, rm, imm...) }
		}
	}
	return cases
}
