package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/jit"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

const (
	codeAt, dataAt = 0x10000, 0x100000
	// Random instructions use the registers below these, and half of them are compared,
	// so that writes to the others may be dead.
	usedVectors, usedScalars = 16, 24
)

// groupBytes is how much of the data each group has.
const groupBytes = 1 << 14

// runCode runs machine code in groups of one wave with 64 vector registers, with
// the data's address in s[0:1] and the group's number in s2, or on gfx12 in ttmp9.
func runCode(t testing.TB, p *Engine, target isa.Target, code, data []byte) error {
	t.Helper()
	const wantsScratch, wantsGroupX, wantsKernarg, wave32 = 1 << 0, 1 << 7, 1 << 3, 1 << 10
	image := make([]byte, 256, 256+len(code))
	binary.LittleEndian.PutUint64(image[16:], 256)
	binary.LittleEndian.PutUint32(image[44:], 15*bit(target.Arch.Has(isa.UnifiedRegisters)))
	binary.LittleEndian.PutUint32(image[48:], 15|15<<6|0xf<<16|1<<21|bit(target.Arch.Generation() < 12)<<23)
	binary.LittleEndian.PutUint32(image[52:], wantsScratch|2<<1|wantsGroupX)
	binary.LittleEndian.PutUint16(image[56:], wantsKernarg|wave32*uint16(64/target.Lanes-1))
	space := new(vm.Space)
	defer p.Forget(space)
	for base, host := range map[uint64][]byte{codeAt: append(image, code...), dataAt: data} {
		if err := space.Map(&vm.Region{Base: base, Size: uint64(len(host)), Host: host}); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
	defer cancel()
	if len(data) < 1024 { // a fuzzer's code may well loop
		time.AfterFunc(20*time.Millisecond, cancel)
	}
	return p.Run(ctx, &Dispatch{
		Device: &Device{Arch: target.Arch, LDSSize: 1024}, Space: space, Descriptor: codeAt, Kernarg: dataAt,
		Grid: [3]uint32{uint32(target.Lanes * max(len(data)/groupBytes, 1)), 1, 1}, Block: [3]uint16{uint16(target.Lanes), 1, 1}, GroupSize: 1024, PrivateSize: 64,
	})
}

// engines gives the interpreter, and each engine that compiles on this host.
func engines(t testing.TB) (reference *Engine, compiled []*Engine) {
	if err := jit.Check(); err != nil {
		testkit.Missing(t, "the JIT", err.Error())
	}
	reference, _ = New(Options{Threads: 1, Backend: "interp"})
	for _, backend := range testkit.Engines()[1:] {
		p, err := New(Options{Threads: 1, Backend: backend, Heat: 2})
		if err != nil {
			t.Fatal(err)
		}
		compiled = append(compiled, p)
	}
	return reference, compiled
}

// writer makes a random program: arithmetic, accesses, changes of EXEC, and forward branches.
type writer struct {
	isa.Target
	t     *testing.T
	r     *rand.Rand
	names []string
}

func (w *writer) line(format string, args ...any) []byte {
	text := fmt.Sprintf(format, args...)
	if w.Arch.Generation() >= 11 {
		text = strings.NewReplacer("_dword ", "_b32 ", "andn2", "and_not1").Replace(text)
	}
	if w.Arch.Generation() >= 10 {
		text = strings.Replace(text, "v_add_u32", "v_add_nc_u32", 1)
	}
	code, err := w.Assemble(text)
	if err != nil {
		w.t.Fatalf("%s: %v", text, err)
	}
	return code
}

func usable(in *isa.Inst) bool {
	for _, o := range append([]isa.Operand{in.Dst, in.SDst}, in.Src[:]...) {
		end := int(o.Index) + int(o.Dwords)
		switch o.Kind {
		case isa.VGPR:
			if end > usedVectors {
				return false
			}
		case isa.SGPR:
			if end > usedScalars {
				return false
			}
		case isa.None, isa.VCC, isa.EXEC, isa.Null, isa.InlineInt, isa.InlineFloat, isa.Literal:
		default:
			return false
		}
	}
	return in.Pair == nil || usable(in.Pair)
}

func (w *writer) arithmetic() []byte {
	for {
		examples := w.Examples(w.names[w.r.IntN(len(w.names))])
		example := examples[w.r.IntN(len(examples))]
		code := append(example.Bytes(), make([]byte, 8)...)
		for range 40 {
			next, bit := slices.Clone(code), w.r.IntN(8*example.Size)
			next[bit/8] ^= 1 << (bit % 8)
			if in, err := isa.Decode(w.Target, next); err == nil && in.Name == example.Name && usable(&in) && in.DPP.Ctrl == example.DPP.Ctrl {
				code = next
			}
		}
		if in, _ := isa.Decode(w.Target, code); usable(&in) {
			if _, err := w.Assemble(w.Print(&in)); err == nil {
				return code[:in.Size]
			}
		}
	}
}

// access is a load or a store whose lanes are as a rule in some pattern.
func (w *writer) access() []byte {
	r, register := w.r, w.r.IntN(usedVectors/4)*4
	width := r.IntN(5)
	size, data := 1<<width, fmt.Sprint("v", register)
	if size > 4 {
		data = fmt.Sprintf("v[%d:%d]", register, register+size/4-1)
	}
	index := [][]byte{
		w.line("v_mov_b32 v22, v21"), w.line("v_mov_b32 v22, v21"), w.line("v_lshrrev_b32 v22, %d, v21", r.IntN(6)),
		w.line("v_and_b32 v22, %d, v21", 1<<r.IntN(6)-1), w.line("v_xor_b32 v22, %d, v21", r.IntN(16)),
		w.line("v_mul_u32_u24 v22, 3, v21"), w.line("v_max_u32 v22, 19, v21"), w.line("v_and_b32 v22, 63, v%d", r.IntN(usedVectors)),
	}
	code := slices.Concat(index[r.IntN(len(index))], w.line("s_and_b32 s42, s%d, 7", r.IntN(usedScalars)),
		w.line("v_add_u32 v22, s42, v22"), w.line("v_lshlrev_b32 v22, %d, v22", width))
	offset, old := size*r.IntN(16), w.Arch.Generation() < 11
	loaded, stored := []string{"u8", "i16", "b32", "b64", "b128"}[width], fmt.Sprint("b", 8*size)
	var line []byte
	switch r.IntN(4) {
	case 0:
		line = w.line("ds_%s_%s %s, v22 offset:%d", map[bool]string{true: "read", false: "load"}[old], loaded, data, offset)
	case 1:
		line = w.line("ds_%s_%s v22, %s offset:%d", map[bool]string{true: "write", false: "store"}[old], stored, data, offset)
	case 2:
		if old {
			loaded = []string{"ubyte", "sshort", "dword", "dwordx2", "dwordx4"}[width]
		}
		line = w.line("global_load_%s %s, v22, s[44:45] offset:%d", loaded, data, offset)
	default:
		if old {
			stored = []string{"byte", "short", "dword", "dwordx2", "dwordx4"}[width]
		}
		line = w.line("global_store_%s v22, %s, s[44:45] offset:%d", stored, data, offset)
	}
	return append(code, line...)
}

// prologue points s[40:41] at the group's data and s[44:45] at its second half,
// and fills the registers and LDS.
func (w *writer) prologue() []byte {
	group, store := "s2", "ds_write_b128"
	if w.Arch.Generation() >= 12 {
		group, store = "ttmp9", "ds_store_b128"
	}
	code := slices.Concat(w.line("s_mul_i32 s42, %s, %d", group, groupBytes), w.line("s_mov_b64 s[40:41], s[0:1]"), w.line("s_or_b32 s40, s40, s42"),
		w.line("s_mov_b64 s[44:45], s[40:41]"), w.line("s_or_b32 s44, s44, %d", groupBytes/2),
		w.line("v_mov_b32 v21, v0"), w.line("v_lshlrev_b32 v20, 7, v0"), w.line("v_lshlrev_b32 v22, 4, v0"), w.line("s_mov_b64 vcc, -3"))
	for v := range usedVectors {
		code = append(code, w.line("global_load_dword v%d, v20, s[40:41] offset:%d", v, 4*v)...)
	}
	for s := range usedScalars {
		if s%3 == 0 {
			code = append(code, w.line("v_readfirstlane_b32 s%d, v%d", s, s/3)...)
		} else {
			code = append(code, w.line("s_mov_b32 s%d, %d", s, []int32{w.r.Int32(), -1}[s/16])...)
		}
	}
	return slices.Concat(code, w.line("%s v22, v[0:3]", store), w.line("%s v22, v[4:7] offset:512", store), w.line("s_cmp_eq_u32 0, 0"))
}

func (w *writer) program() []byte {
	size, exec, mask := "b32", "exec_lo", "s%[1]d"
	if w.Lanes == 64 {
		size, exec, mask = "b64", "exec", "s[%d:%d]"
	}
	code := w.prologue()
	for range 6 {
		var skipped []byte
		for range 1 + w.r.IntN(8) {
			skipped = append(skipped, []func() []byte{w.arithmetic, w.arithmetic, w.access}[w.r.IntN(3)]()...)
		}
		first := 2 * w.r.IntN(usedScalars/2)
		change := []string{"s_and_", "s_or_", "s_andn2_", "s_xor_"}[w.r.IntN(4)] + size + " " + exec + ", " + exec + ", " + mask
		if w.r.IntN(2) == 0 {
			code = append(code, w.line(change, first, first+1)...)
		}
		code = slices.Concat(code, w.line("s_cbranch_%s %d", []string{"execz", "scc0", "vccz"}[w.r.IntN(3)], len(skipped)/4), skipped)
	}
	code = append(code, w.line("s_mov_%s %s, -1", size, exec)...)
	for v := range usedVectors / 2 {
		code = append(code, w.line("global_store_dword v20, v%d, s[40:41] offset:%d", v, 4*v)...)
	}
	for s := range usedScalars / 2 {
		code = slices.Concat(code, w.line("v_mov_b32 v0, s%d", s), w.line("global_store_dword v20, v0, s[40:41] offset:%d", 64+4*s))
	}
	return append(code, w.line("s_endpgm")...)
}

func TestEnginesAgreeOnRandomPrograms(t *testing.T) {
	reference, compiled := engines(t)
	for _, target := range []isa.Target{{Arch: isa.GFX942, Lanes: 64}, {Arch: isa.GFX1030, Lanes: 64}, {Arch: isa.GFX1200, Lanes: 32}} {
		w := &writer{Target: target, t: t}
		for _, m := range isa.Names(target.Arch) {
			examples := target.Examples(m.Name)
			if len(examples) == 0 || lift.Status(target, m.Name).Status == "unsupported" {
				continue
			}
			f := examples[0].Format
			steers := slices.ContainsFunc([]string{"pc_", "rel", "gpr_idx", "sendmsg", "barrier", "alloc", "sleep"}, func(s string) bool { return strings.Contains(m.Name, s) })
			if (f <= isa.SOPC || f >= isa.VOP1 && f <= isa.VOPD) && !steers {
				w.names = append(w.names, m.Name)
			}
		}
		const programs, groups = 200, 24
		refused := 0
		for seed := range uint64(programs) {
			w.r = rand.New(rand.NewPCG(seed, 0))
			code, want := w.program(), make([]byte, groups*groupBytes)
			for group := range groups { // runs of equal data, so that guesses are made, hold and fail
				_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(group / 6)}).Read(want[group*groupBytes:][:groupBytes])
			}
			got := slices.Clone(want)
			err := runCode(t, reference, target, code, want)
			if _, ok := errors.AsType[*Unsupported](err); ok { // a modifier that means nothing
				refused++
				continue
			}
			if err = errors.Join(err, runCode(t, compiled[int(seed)%len(compiled)], target, code, got)); err != nil || !bytes.Equal(got, want) {
				t.Fatalf("%v, seed %d: the engines differ, or fail: %v", target, seed, err)
			}
		}
		if refused > programs/2 {
			t.Errorf("%v: %d of %d programs were refused", target, refused, programs)
		}
	}
}

// Whatever the code, a dispatch ends with one of the documented errors.
func FuzzInstructionStreams(f *testing.F) {
	_, compiled := engines(f)
	r := rand.New(rand.NewPCG(1, 1))
	for i, arch := range isa.Archs() {
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[0]}
		names := isa.Names(arch)
		for range 150 {
			for _, in := range target.Examples(names[r.IntN(len(names))].Name) {
				code := in.Bytes()
				for range 3 {
					code[r.IntN(len(code))] ^= 1 << r.IntN(8)
				}
				f.Add(byte(i), code)
			}
		}
	}
	f.Fuzz(func(t *testing.T, which byte, code []byte) {
		arch := isa.Archs()[int(which)%len(isa.Archs())]
		target := isa.Target{Arch: arch, Lanes: arch.WaveSizes()[int(which)/len(isa.Archs())%len(arch.WaveSizes())]}
		end, err := target.Assemble("s_endpgm")
		if err != nil {
			t.Fatal(err)
		}
		switch err := runCode(t, compiled[len(code)%len(compiled)], target, slices.Concat(code, end, end, end), make([]byte, 256)); err.(type) {
		case nil, *Fault, *Unsupported, *Trap, *Stopped:
		default:
			t.Errorf("got %T: %v", err, err)
		}
	})
}
