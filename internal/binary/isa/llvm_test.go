package isa

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa/layout"
)

func eachTarget(t *testing.T, test func(t *testing.T, target Target)) {
	for _, arch := range Archs() {
		for _, lanes := range arch.WaveSizes() {
			t.Run(fmt.Sprintf("%v-%d", arch, lanes), func(t *testing.T) {
				t.Parallel()
				test(t, Target{arch, lanes})
			})
		}
	}
}

// reply is what llvm-mc made of one input. The text is empty if it refused.
type reply struct {
	text string
	code []byte
}

// llvm gives llvm-mc a list of inputs: assembly, or bytes in brackets if disassemble is set.
func llvm(t *testing.T, target Target, disassemble bool, inputs []string) []reply {
	t.Helper()
	if _, err := exec.LookPath("llvm-mc-22"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip("llvm-mc-22 is not installed")
	}
	features := fmt.Sprint("-mattr=+wavefrontsize", target.Lanes)
	if target.Arch >= GFX1100 {
		features += ",+real-true16"
	}
	cmd := exec.Command("llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu="+target.Arch.String(), features, "-show-encoding")
	divider := "\ns_and_b32 s77, s77, s77\n"
	if disassemble {
		cmd.Args = append(cmd.Args, "-disassemble")
		divider = "\n[77 77 77 128]\n"
	}
	cmd.Env = append(os.Environ(), "LLVM_DISABLE_SYMBOLIZATION=1")
	cmd.Stdin = strings.NewReader(strings.Join(inputs, divider) + divider)
	out, _ := cmd.Output() // it fails if it refuses any input
	if !cmd.ProcessState.Exited() {
		if len(inputs) == 1 {
			t.Logf("llvm-mc crashes on %s", inputs[0])
			return []reply{{}}
		}
		half := len(inputs) / 2
		return append(llvm(t, target, disassemble, inputs[:half]), llvm(t, target, disassemble, inputs[half:])...)
	}
	replies := []reply{{}}
	for line := range strings.Lines(string(out)) {
		text, list, ok := strings.Cut(line, "; encoding: [")
		r := &replies[len(replies)-1]
		switch {
		case strings.Contains(text, "s77, s77, s77"):
			replies = append(replies, reply{})
		case ok && r.text == "":
			r.text = strings.Join(strings.Fields(text), " ")
			for s := range strings.SplitSeq(strings.TrimRight(list, "]\n"), ",") {
				b, _ := strconv.ParseUint(s, 0, 8)
				r.code = append(r.code, byte(b))
			}
		}
	}
	if len(replies) != len(inputs)+1 {
		t.Fatalf("llvm-mc answered %d of %d inputs", len(replies)-1, len(inputs))
	}
	return replies[:len(inputs)]
}

func disassembleAll(t *testing.T, target Target, codes [][]byte) []reply {
	inputs := make([]string, len(codes))
	for i, code := range codes {
		inputs[i] = fmt.Sprintf("%d", code)
	}
	return llvm(t, target, true, inputs)
}

// complaints reports the first few failures of a test that may have thousands.
type complaints struct {
	*testing.T
	seen map[string]bool
}

func (c *complaints) add(kind, format string, args ...any) {
	c.Helper()
	if c.seen == nil {
		c.seen = map[string]bool{}
	}
	if !c.seen[kind] && len(c.seen) < 12 {
		c.seen[kind] = true
		c.Errorf(format, args...)
	}
}

// TestEveryOpcode takes every encoding of every instruction through both
// printers and both assemblers.
func TestEveryOpcode(t *testing.T) {
	eachTarget(t, func(t *testing.T, target Target) {
		c := complaints{T: t}
		table, _ := target.table()
		var examples []Inst
		var codes [][]byte
		var texts []string
		for _, m := range Names(target.Arch) {
			list := target.Examples(m.Name)
			if len(list) != len(table.byName()[m.Name]) {
				c.add(m.Name, "%s has %d examples for %d encodings", m.Name, len(list), len(table.byName()[m.Name]))
			}
			for _, in := range list {
				examples, codes, texts = append(examples, in), append(codes, in.Bytes()), append(texts, target.Print(&in))
			}
		}
		printed, assembled := disassembleAll(t, target, codes), llvm(t, target, false, texts)
		for i, in := range examples {
			kind := in.form.Name
			if printed[i].text != texts[i] && (in.Class != Image || printed[i].text != "") {
				c.add(kind, "% x\n  printed %s\n  LLVM    %s", codes[i], texts[i], printed[i].text)
				continue
			}
			// Where two encodings are printed alike, the bytes that come back are those of the shorter.
			want := codes[i]
			if first := slices.Index(texts[max(i-8, 0):i], texts[i]); first >= 0 {
				want = codes[max(i-8, 0)+first]
			}
			if code, err := target.Assemble(texts[i]); err != nil || !bytes.Equal(code, want) {
				c.add(kind, "%s\n  assembled to % x (%v)\n  and not      % x", texts[i], code, err, want)
			} else if len(assembled[i].code) == len(code) && !bytes.Equal(code, assembled[i].code) {
				c.add(kind, "%s\n  assembled to % x\n  LLVM         % x", texts[i], code, assembled[i].code)
			}
		}
		t.Logf("%d encodings of %d instructions", len(examples), len(Names(target.Arch)))
	})
}

// TestNoOpcodeIsMissing walks the opcode bits of the first word, without the
// help of the tables or the layouts, and wants whatever LLVM decodes.
func TestNoOpcodeIsMissing(t *testing.T) {
	eachTarget(t, func(t *testing.T, target Target) {
		if target.Lanes != target.Arch.WaveSizes()[0] {
			t.Skip("the opcodes are those of the other wave size")
		}
		var codes [][]byte
		add := func(words ...uint32) {
			in := Inst{Size: 4 * len(words)}
			copy(in.words[:], words)
			codes = append(codes, in.Bytes())
		}
		for op := range uint32(256) {
			add(0xbe800000|op<<8, 0)  // SOP1
			add(0x7e000100|op<<9, 0)  // VOP1
			add(0x7e000000|op<<9, 0)  // the same, with no source
			add(op<<23|0x100, 0x4248) // VOP2
			add(0x7c000100|op<<17, 0) // VOPC
		}
		for top := uint32(0x8000); top < 0xc000; top += max(0x80*min(0xbf00/(top+1), 1), 1) { // SOP2, SOPK, SOPC, SOPP
			add(top<<16, 0)
		}
		var step uint32
		for w := uint32(0xc0000000); w != 0; w += step {
			if step = 1 << 16; target.Arch >= GFX1200 && slices.Contains([]uint32{0x31, 0x3b, 0x3d}, w>>26) {
				step = 1 << 13
			}
			if w>>24 != 0xcc || w>>16&0xff != 0x33 { // which crashes LLVM
				add(w, 0, 0)
			}
		}
		if target.Arch == GFX950 { // the scaled products, which are two instructions in one
			for op := range uint32(128) {
				add(0xd3ac0000, 0, 0xd3800800|op<<16, 0)
			}
		}
		if target.Arch == GFX1250 {
			for op := range uint32(256) {
				add(0xcc350000|op&1*0x50000, 0x04000000)
				if op != 0x33 {
					add(0xcc350000, 0x04000000, 0xcc004000|op<<16, 0x18000000)
					add(0xcc3a0000, 0x04000000, 0xcc004000|op<<16, 0x18000000)
				}
			}
		}
		known := map[string]bool{}
		table, _ := target.table()
		for _, f := range table.forms {
			known[f.mnemonic] = true
		}
		found := map[string]bool{}
		for i, r := range disassembleAll(t, target, codes) {
			mnemonic, _, _ := strings.Cut(r.text, " ")
			if mnemonic != "" && !found[mnemonic] && !known[mnemonic] {
				t.Errorf("LLVM decodes % x as %s, which is not in the table", codes[i], r.text)
			}
			found[mnemonic] = true
		}
		if len(found) < len(Names(target.Arch))*3/4 {
			t.Errorf("the walk found only %d instructions", len(found))
		}
	})
}

// mutate gives some fields of an instruction random values.
func mutate(r *rand.Rand, in *Inst) []byte {
	w := in.words
	literals := []uint32{0x3c00, 0x3f80, 0x3f800000, 0x3ff00000, 7, 0xfffffff0, 0xffff, r.Uint32(), r.Uint32() >> 16}
	for i := in.Size / 4; i < len(w); i++ {
		w[i] = literals[r.IntN(len(literals))]
	}
	for half := in; half != nil; half = half.Pair {
		var fields []layout.Field
		for _, s := range half.form.slots {
			fields = append(fields, s.field, s.field, s.neg, s.abs, s.sext, s.acc, s.high, s.scalar, s.enable)
		}
		for _, m := range half.form.modifiers {
			fields = append(fields, m.field)
		}
		for _, f := range fields {
			if f == nil || r.IntN(4) != 0 {
				continue
			}
			values := []uint32{r.Uint32(), r.Uint32(), r.Uint32N(64) * 4, 100 + r.Uint32N(32), 230 + r.Uint32N(26), 255}
			f.Set(&w, values[r.IntN(len(values))])
		}
	}
	return (&Inst{Size: MaxSize, words: w}).Bytes()
}

// TestRandomOperands compares printing and assembling with LLVM's for random
// operands and modifiers, wherever LLVM's assembler takes the instruction.
func TestRandomOperands(t *testing.T) {
	eachTarget(t, func(t *testing.T, target Target) {
		c := complaints{T: t}
		r := rand.New(rand.NewPCG(uint64(target.Arch), uint64(target.Lanes)))
		var codes [][]byte
		var texts, kinds []string
		for _, m := range Names(target.Arch) {
			for _, example := range target.Examples(m.Name) {
				tries := 2
				if example.Format == SOPP || example.Format == SOPK || m.Name == "ds_swizzle_b32" {
					tries = 30
				}
				for range tries {
					if in, err := Decode(target, mutate(r, &example)); err == nil && in.Class == Compute && (in.DPP.Kind != DPP8 || in.DPP.Ctrl > 255) {
						codes, texts, kinds = append(codes, in.Bytes()), append(texts, target.Print(&in)), append(kinds, in.form.Name)
					}
				}
			}
		}
		printed := disassembleAll(t, target, codes)
		lines := make([]string, len(printed))
		for i, p := range printed {
			lines[i] = p.text
		}
		compared := 0
		for i, a := range llvm(t, target, false, lines) {
			if a.code == nil || strings.Contains(lines[i], "/*") {
				continue
			}
			// LLVM misreads a DPP control that looks like an inline constant, and
			// drops the mark from some literals, so that neither assembles back.
			if strings.Contains(kinds[i], "dpp") && !bytes.Equal(printed[i].code, codes[i]) ||
				strings.Contains(texts[i], "lit(") && !strings.Contains(lines[i], "lit(") {
				continue
			}
			if strings.Contains(lines[i], "lit(") && strings.Count(lines[i], "0x") > 1 { // LLVM lets two literals by if one is marked
				continue
			}
			compared++
			if texts[i] != lines[i] {
				c.add(kinds[i], "% x\n  printed %s\n  LLVM    %s", codes[i], texts[i], lines[i])
			} else if code, err := target.Assemble(lines[i]); err != nil || !bytes.Equal(code, a.code) && !bytes.Equal(code, codes[i]) {
				c.add(kinds[i], "%s\n  assembled to % x (%v)\n  LLVM         % x", lines[i], code, err, a.code)
			}
		}
		if compared < len(codes)/3 {
			t.Errorf("LLVM took only %d of %d instructions", compared, len(codes))
		}
	})
}
