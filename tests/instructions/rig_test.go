package instructions

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// frame is one kind of kernel that loads a wave, calls the code under test, and stores the wave.
type frame struct {
	name                 string
	vectors, accumulated int
	memory               bool
}

var (
	smallFrame  = frame{name: "small", vectors: 16}
	memoryFrame = frame{name: "memory", vectors: 24, memory: true}
	blockFrame  = frame{name: "block", vectors: 40, memory: true}
	largeFrame  = frame{name: "large", vectors: 96, accumulated: 96}
)

const (
	scalarBytes = 256  // s0 to s31, vcc, exec, m0, scc
	laneBytes   = 1024 // each lane's VGPRs, AGPRs, share of LDS and scratch
	stateBytes  = scalarBytes + 64*laneBytes
	codeBytes   = 4 << 20
)

func (f frame) on(target isa.Target) frame {
	if target.Arch < isa.GFX908 || target.Arch > isa.GFX950 {
		f.accumulated = 0
	}
	return f
}

// spell gives gfx9's mnemonics the names that later generations have for them.
func spell(arch isa.Arch, text string) string {
	if arch == isa.GFX1250 {
		text = strings.NewReplacer("s_swappc_b64", "s_swap_pc_i64", "s_setpc_b64", "s_set_pc_i64").Replace(text)
	}
	if arch >= isa.GFX1100 {
		text = strings.NewReplacer("_dwordx16", "_b512", "_dwordx8", "_b256", "_dwordx4", "_b128", "_dwordx2", "_b64", "_dword ", "_b32 ",
			"ds_write", "ds_store", "ds_read", "ds_load").Replace(text)
	}
	return text
}

// source is the frame's kernel. Its arguments are the state before, the state after, and the code to call.
func (f frame) source(target isa.Target) string {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(fmt.Sprintf(format, args...) + "\n") }
	address, zero, spare := f.vectors, f.vectors+1, fmt.Sprintf("v[%d:%d]", f.vectors+4, f.vectors+7)
	setExec := func(low, high string) {
		if line("s_mov_b32 exec_lo, %s", low); target.Lanes == 64 {
			line("s_mov_b32 exec_hi, %s", high)
		}
	}
	// move loads or stores each lane's part of the state.
	move := func(load bool) {
		at := scalarBytes
		quad := func(registers string, in, out string) {
			if load {
				line("global_load_dwordx4 %s, v%d, s[40:41] offset:%d\n%s", registers, address, at, in)
			} else {
				line("%s\nglobal_store_dwordx4 v%d, %s, s[42:43] offset:%d", out, address, registers, at)
			}
			at += 16
		}
		for i := 0; i < f.vectors; i += 4 {
			quad(fmt.Sprintf("v[%d:%d]", i, i+3), "", "")
		}
		for i := 0; i < f.accumulated; i += 4 {
			var in, out string
			for n := range 4 {
				in += fmt.Sprintf("v_accvgpr_write_b32 a%d, v%d\n", i+n, f.vectors+4+n)
				out += fmt.Sprintf("v_accvgpr_read_b32 v%d, a%d\n", f.vectors+4+n, i+n)
			}
			quad(spare, in, out)
		}
		for i := 0; f.memory && i < ldsSize/target.Lanes; i += 16 {
			quad(spare, fmt.Sprintf("ds_write_b128 v%d, %s offset:%d", address+2, spare, i), fmt.Sprintf("ds_read_b128 %s, v%d offset:%d", spare, address+2, i))
		}
		for i := 0; f.memory && i < scratchSize; i += 16 {
			quad(spare, fmt.Sprintf("scratch_store_dwordx4 v%d, %s, off offset:%d", zero, spare, i), fmt.Sprintf("scratch_load_dwordx4 %s, v%d, off offset:%d", spare, zero, i))
		}
	}
	line(".text\n.p2align 8\n%s:", f.name)
	line("s_load_dwordx4 s[40:43], s[0:1], 0\ns_load_dwordx2 s[44:45], s[0:1], 16")
	line("v_mul_u32_u24 v%d, %d, v0\nv_mov_b32 v%d, 0\nv_mul_u32_u24 v%d, %d, v0", address, laneBytes, zero, address+2, ldsSize/target.Lanes)
	move(true)
	line("s_load_dwordx16 s[0:15], s[40:41], 0\ns_load_dwordx16 s[16:31], s[40:41], 64\ns_load_dwordx8 s[48:55], s[40:41], 128")
	line("s_mov_b64 vcc, s[48:49]\ns_mov_b32 m0, s52\ns_cmp_lg_u32 s53, 0")
	setExec("s50", "s51")
	line("s_swappc_b64 s[46:47], s[44:45]")
	line("s_mov_b64 s[32:33], vcc\ns_mov_b64 s[34:35], exec\ns_mov_b32 s36, m0\ns_cselect_b32 s37, 1, 0")
	setExec("-1", "-1")
	move(false)
	setExec("1", "0")
	for i := 0; i < 40; i += 4 {
		for n := range 4 {
			line("v_mov_b32 v%d, s%d", f.vectors+4+n, i+n)
		}
		line("global_store_dwordx4 v%d, %s, s[42:43] offset:%d", zero, spare, 4*i)
	}
	line("s_endpgm\n.amdhsa_kernel %s\n.amdhsa_kernarg_size 24\n.amdhsa_user_sgpr_kernarg_segment_ptr 1", f.name)
	line(".amdhsa_float_denorm_mode_32 3\n.amdhsa_next_free_sgpr 102")
	switch {
	case target.Arch >= isa.GFX90A && target.Arch <= isa.GFX950:
		line(".amdhsa_accum_offset %d\n.amdhsa_next_free_vgpr %d", f.vectors+8, f.vectors+8+f.accumulated)
	case target.Arch == isa.GFX1250 && f.memory:
		line(".amdhsa_next_free_vgpr 512") // to reach the second bank
	case target.Arch >= isa.GFX1010:
		line(".amdhsa_wavefront_size32 %d", 64/target.Lanes-1)
		fallthrough
	default:
		line(".amdhsa_next_free_vgpr %d", f.vectors+8)
	}
	if f.memory {
		line(".amdhsa_group_segment_fixed_size %d\n.amdhsa_private_segment_fixed_size %d\n.amdhsa_enable_private_segment 1", ldsSize, scratchSize)
	}
	line(".end_amdhsa_kernel")
	return spell(target.Arch, b.String())
}

// rig runs code on both engines for one target.
type rig struct {
	*testing.T
	isa.Target
	random  *rand.Rand
	words   []uint32 // random ones, to fill registers quickly
	engines map[string]*launch.Program
	checked map[string]bool // the mnemonics that have run with a checked result

	before, after, memory, code    []byte
	arguments                      [2]launch.Argument
	memoryBase, codeBase, codeUsed uint64
	ending                         []byte
	failures                       map[string]bool
	translation                    *translation // nil unless the code is to run on another target
}

func newRig(t *testing.T, target isa.Target, options engine.Options) *rig {
	r := &rig{
		T: t, Target: target, random: rand.New(rand.NewPCG(uint64(target.Arch), uint64(target.Lanes))),
		engines: map[string]*launch.Program{}, checked: map[string]bool{}, failures: map[string]bool{},
		before: make([]byte, stateBytes), after: make([]byte, stateBytes), memory: make([]byte, memorySize), code: make([]byte, codeBytes),
	}
	for range 1 << 16 {
		r.words = append(r.words, randomWord(r.random))
	}
	var source string
	for _, f := range []frame{smallFrame, memoryFrame, blockFrame, largeFrame} {
		source += f.on(target).source(target)
	}
	file, err := asm.Assemble(target.Arch.String(), "frame.s", []byte(source))
	r.must(err)
	object, err := codeobject.Parse(file)
	r.must(err)
	m, _ := model.Named(target.Arch.String())
	for _, backend := range testkit.Engines() {
		options.Backend, options.Threads = backend, 1
		eng, err := engine.New(options)
		r.must(err)
		t.Cleanup(eng.Close)
		p, err := launch.Load(eng, m, object)
		r.must(err)
		r.engines[backend] = p // both get the same addresses
		r.arguments = [2]launch.Argument{address(p.Map(r.before)), address(p.Map(r.after))}
		r.memoryBase, r.codeBase = p.Map(r.memory), p.Map(r.code)
	}
	r.ending, err = r.assemble(fmt.Sprintf("s_mov_b32 s%d, 1; s_setpc_b64 s[46:47]", marker))
	r.must(err)
	return r
}

func address(a uint64) launch.Argument { return launch.Argument{Value: le.AppendUint64(nil, a)} }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// assemble encodes instructions that semicolons separate.
func (r *rig) assemble(text string) (code []byte, err error) {
	for line := range strings.SplitSeq(spell(r.Arch, text), ";") {
		one, err := r.Assemble(line)
		if err != nil {
			return nil, err
		}
		code = append(code, one...)
	}
	return code, nil
}

// install puts code where it can be called, and gives its address.
func (r *rig) install(code []byte) uint64 {
	at := r.codeUsed
	r.codeUsed += uint64(copy(r.code[at:], append(code, r.ending...)))
	return r.codeBase + at
}

// newWave is a random wave. In every other round all of its lanes are active.
func (r *rig) newWave(f frame, pc uint64, round int) *wave {
	f = f.on(r.Target)
	w := &wave{Target: r.Target, v: make([]register, f.vectors), a: make([]register, f.accumulated), pc: pc, memoryBase: r.memoryBase}
	fill := func(to []uint32) { copy(to, r.words[r.random.IntN(len(r.words)-len(to)):]) }
	for _, file := range [][]register{w.v, w.a} {
		for i := range file {
			fill(file[i][:])
		}
	}
	fill(w.s[:])
	w.vcc, w.exec, w.m0, w.scc = r.random.Uint64(), w.allLanes(), r.random.Uint32(), r.random.IntN(2) == 0
	if round%2 == 1 {
		w.exec &= r.random.Uint64()
	}
	if f.memory {
		w.lds, w.memory, w.scratch = r.randomBytes(ldsSize), r.randomBytes(memorySize), r.randomBytes(scratchSize*r.Lanes)
	}
	return w
}

func (r *rig) randomBytes(n int) []byte {
	b := make([]byte, n)
	for i, word := range r.words[r.random.IntN(len(r.words)-n):][:n/4] {
		le.PutUint32(b[4*i:], word)
	}
	return b
}

// transfer copies a wave to the bytes that a frame loads, or from those that it stored.
func transfer(w *wave, state []byte, out bool) {
	word := func(at int, p *uint32) {
		if out {
			le.PutUint32(state[at:], *p)
		} else {
			*p = le.Uint32(state[at:])
		}
	}
	special := [...]uint32{uint32(w.vcc), uint32(w.vcc >> 32), uint32(w.exec), uint32(w.exec >> 32), w.m0, uint32(bit(w.scc))}
	for i := range w.s {
		word(4*i, &w.s[i])
	}
	for i := range special {
		word(4*(scalars+i), &special[i])
	}
	w.vcc, w.exec = uint64(special[0])|uint64(special[1])<<32, (uint64(special[2])|uint64(special[3])<<32)&w.allLanes()
	w.m0, w.scc = special[4], special[5] != 0
	for lane := range w.Lanes {
		at := scalarBytes + lane*laneBytes
		for _, file := range [][]register{w.v, w.a} {
			for i := range file {
				word(at, &file[i][lane])
				at += 4
			}
		}
		for _, all := range [][]byte{w.lds, w.scratch} {
			n := len(all) / w.Lanes
			if out {
				copy(state[at:], all[lane*n:][:n])
			} else {
				copy(all[lane*n:][:n], state[at:])
			}
			at += n
		}
	}
}

// run calls the code at the wave's pc, and gives the wave that results.
func (r *rig) run(backend string, f frame, w *wave) (*wave, error) {
	p := r.engines[backend]
	kernel, err := p.Object.Kernel(f.name)
	r.must(err)
	transfer(w, r.before, true)
	copy(r.memory, w.memory)
	clear(r.after[:scalarBytes])
	ctx, cancel := context.WithTimeout(r.Context(), 20*time.Second)
	defer cancel()
	if err := p.Run(ctx, kernel, launch.Line(1, uint32(r.Lanes)), r.arguments[0], r.arguments[1], address(w.pc)); err != nil {
		return nil, err
	}
	got := w.clone()
	transfer(got, r.after, false)
	copy(got.memory, r.memory)
	return got, nil
}

// fail reports the first failure of each mnemonic.
func (r *rig) fail(name, format string, args ...any) {
	if !r.failures[name] {
		r.failures[name] = true
		r.Errorf(format, args...)
	}
}
