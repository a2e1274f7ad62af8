package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine/amd64"
	"github.com/softwave-gpu/softwave/internal/engine/vm"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// This file assembles machine code, and runs it.

const (
	codeAt, dataAt = 0x10000, 0x100000
	// groupBytes is how much of the data runCode has for each group.
	groupBytes = 1 << 14
	// privateBytes is each thread's scratch.
	privateBytes = 64
)

// targets has one of each kind that the tests of the compiler cover.
var targets = []isa.Target{{Arch: isa.GFX942, Lanes: 64}, {Arch: isa.GFX1030, Lanes: 64}, {Arch: isa.GFX1100, Lanes: 32}, {Arch: isa.GFX1200, Lanes: 32}}

// launch is how some code is to run. Its waves have 64 vector registers, with the
// data's address in s[0:1] and the group's number in s2, or on gfx12 in ttmp9.
type launch struct {
	isa.Target
	groups, threads int
	address         uint64 // of the data
	shared          uint32 // bytes of LDS
	patience        time.Duration
}

// run gives the functions, if any, the dispatch and its descriptor to change.
func (l launch) run(t testing.TB, e *Engine, code, data []byte, changes ...func(*Dispatch, []byte)) error {
	t.Helper()
	const wantsScratch, wantsGroupX, wantsKernarg, wave32 = 1 << 0, 1 << 7, 1 << 3, 1 << 10
	image := make([]byte, 256, 256+len(code))
	binary.LittleEndian.PutUint64(image[16:], 256)
	binary.LittleEndian.PutUint32(image[44:], 15*bit(l.Arch.Has(isa.UnifiedRegisters)))
	binary.LittleEndian.PutUint32(image[48:], 15|15<<6|0xf<<16|1<<21|bit(l.Arch.Generation() < 12)<<23)
	binary.LittleEndian.PutUint32(image[52:], wantsScratch|2<<1|wantsGroupX)
	binary.LittleEndian.PutUint16(image[56:], wantsKernarg|wave32*uint16(64/l.Lanes-1))
	space := new(vm.Space)
	defer e.Forget(space)
	d := &Dispatch{
		Device: &Device{Arch: l.Arch, LDSSize: l.shared}, Space: space, Descriptor: codeAt, Kernarg: l.address,
		Grid: [3]uint32{uint32(l.threads * l.groups), 1, 1}, Block: [3]uint16{uint16(l.threads), 1, 1}, GroupSize: l.shared, PrivateSize: privateBytes,
	}
	for _, change := range changes {
		change(d, image)
	}
	for base, host := range map[uint64][]byte{codeAt: append(image, code...), l.address: data} {
		if err := space.Map(&vm.Region{Base: base, Size: uint64(len(host)), Host: host}); err != nil {
			t.Fatal(err)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), l.patience)
	defer cancel()
	return e.Run(ctx, d)
}

// agree fails a test unless compiled code does to random data what the interpreter does.
func agree(t *testing.T, l launch, code []byte) {
	t.Helper()
	reference, compiled := engines(t)
	l.address, l.patience = dataAt, 10*time.Second
	data := make([]byte, l.groups*groupBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	want := slices.Clone(data)
	if err := l.run(t, reference, code, want); err != nil {
		t.Fatal(err)
	}
	for _, e := range compiled {
		got := slices.Clone(data)
		if err := l.run(t, e, code, got); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s differs from the interpreter; its error is %v", e.Backend(), err)
		}
	}
}

// runCode launches groups of one wave.
func runCode(t testing.TB, e *Engine, target isa.Target, code, data []byte) error {
	t.Helper()
	l := launch{target, max(len(data)/groupBytes, 1), target.Lanes, dataAt, 1024, 10 * time.Second}
	if len(data) < 1024 { // a fuzzer's code may well loop
		l.patience = 20 * time.Millisecond
	}
	return l.run(t, e, code, data)
}

func start(t testing.TB, o Options) *Engine {
	e, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return e
}

// engines gives the interpreter, and each engine that compiles on this host.
func engines(t testing.TB) (reference *Engine, compiled []*Engine) {
	if _, err := amd64.AVX2(); err != nil {
		testkit.Missing(t, "the JIT", err.Error())
	}
	for _, backend := range testkit.Engines()[1:] {
		compiled = append(compiled, start(t, Options{Threads: 1, Backend: backend, Heat: 2}))
	}
	return start(t, Options{Threads: 1, Backend: "interp"}), compiled
}

// regionCount is an Options.PerfMap that counts the regions that have been compiled.
type regionCount int

func (c *regionCount) Write(lines []byte) (int, error) {
	*c += regionCount(strings.Count(string(lines), "_hot\n"))
	return len(lines), nil
}

// writer assembles for any target from one spelling, which is gfx11's. A mnemonic
// that ends in _mask works on a bit for each lane, as do the operands EXEC and VCC.
type writer struct {
	isa.Target
	t     testing.TB
	known map[string][]byte
}

// line assembles instructions that are separated by semicolons. The result must not be changed.
func (w *writer) line(format string, args ...any) []byte {
	text := fmt.Sprintf(format, args...)
	code, known := w.known[text]
	if known {
		return code
	}
	for one := range strings.SplitSeq(text, "; ") {
		if one != text {
			code = append(code, w.line("%s", one)...)
			continue
		}
		var err error
		if code, err = w.Assemble(w.spell(text)); err != nil {
			w.t.Fatalf("%v: %s: %v", w.Target, w.spell(text), err)
		}
	}
	if w.known == nil || len(w.known) > 1<<17 {
		w.known = map[string][]byte{}
	}
	w.known[text] = code[:len(code):len(code)]
	return w.known[text]
}

var (
	masks = map[int]*strings.Replacer{
		32: strings.NewReplacer("_mask ", "_b32 ", "EXEC", "exec_lo", "VCC", "vcc_lo"),
		64: strings.NewReplacer("_mask ", "_b64 ", "EXEC", "exec", "VCC", "vcc"),
	}
	before10     = strings.NewReplacer("_nc_u32", "_u32", "v_add_co_ci_u32", "v_addc_co_u32")
	before11     = strings.NewReplacer("and_not1", "andn2", "or_not1", "orn2", "ds_load", "ds_read", "ds_store", "ds_write", "_2addr", "2")
	sizeBefore11 = strings.NewReplacer("_u8 ", "_ubyte ", "_i16 ", "_sshort ", "_b8 ", "_byte ", "_b16 ", "_short ", "_b32 ", "_dword ", "_b64 ", "_dwordx2 ", "_b128 ", "_dwordx4 ")
	atomBefore11 = strings.NewReplacer("max_u32", "umax", "min_i32", "smin", "_u32", "", "_b32", "")
	since12      = strings.NewReplacer("s_add_u32", "s_add_co_u32", "s_addc_u32", "s_add_co_ci_u32", "s_sub_u32", "s_sub_co_u32", "v_mad_u64", "v_mad_co_u64")
)

func (w *writer) spell(text string) string {
	text = masks[w.Lanes].Replace(text)
	switch generation := w.Arch.Generation(); {
	case generation >= 12 && !strings.HasPrefix(text, "ds_"):
		return since12.Replace(text)
	case generation >= 11:
		return text
	case generation < 10:
		text = before10.Replace(text)
	}
	switch text = before11.Replace(text); {
	case strings.Contains(text, "_atomic_"):
		return atomBefore11.Replace(text)
	case strings.Contains(text, "_load_"), strings.Contains(text, "_store_"):
		return sizeBefore11.Replace(text)
	}
	return text
}

// mask names the scalar registers from an even one on that hold a bit for each lane.
func (w *writer) mask(first int) string { return registers("s", first, w.Lanes/32) }

func registers(file string, first, count int) string {
	if count <= 1 {
		return fmt.Sprint(file, first)
	}
	return fmt.Sprintf("%s[%d:%d]", file, first, first+count-1)
}

func (w *writer) groupID() string {
	if w.Arch.Has(isa.GroupIDInTemporaries) {
		return "ttmp9"
	}
	return "s2"
}

func (w *writer) barrier() []byte {
	if w.Arch.Generation() >= 12 {
		return w.line("s_barrier_signal -1; s_barrier_wait -1")
	}
	return w.line("s_barrier")
}

// skip puts a branch over some code.
func (w *writer) skip(branch string, code []byte) []byte {
	return append(w.line("%s %d", branch, len(code)/4), code...)
}

// repeat puts a branch after some code, to its start.
func (w *writer) repeat(code []byte, branch string) []byte {
	return append(code[:len(code):len(code)], w.line("%s %d", branch, uint16(-len(code)/4-1))...)
}

// listing disassembles code.
func (w *writer) listing(code []byte) string {
	var text strings.Builder
	for at := 0; at < len(code); {
		in, err := isa.Decode(w.Target, code[at:])
		if err != nil {
			w.t.Fatal(err)
		}
		fmt.Fprintf(&text, "%x:  %s", codeAt+256+at, w.Print(&in))
		if at += in.Size; strings.Contains(in.Name, "branch") {
			fmt.Fprintf(&text, "  ; to %x", codeAt+256+at+4*int(int16(in.Imm)))
		}
		text.WriteByte('\n')
	}
	return text.String()
}
