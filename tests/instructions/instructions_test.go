package instructions

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
)

var exhaustive = flag.Bool("exhaustive", false, "check every encoding of each instruction, and variants of it, not only one")

// reference is the meaning of an instruction.
type reference struct {
	// prepare, if set, makes a random wave fit for the instruction: addresses in range, and so on.
	prepare func(r *rig, w *wave, in *isa.Inst)
	run     func(w *wave, in *isa.Inst)
	// variants, if set, gives other ways to write the instruction. Otherwise they are made by flipping bits.
	variants func(in *isa.Inst, text string) []string
}

// referenceFor tries each family of instructions in turn.
func referenceFor(name string) *reference {
	for _, family := range []func(name string) *reference{
		controlReference, imageReference, laneReference, tileReference, typedReference, memoryReference, scalarReference, matrixReference, minifloatReference, dotReference, aluReference,
	} {
		if ref := family(name); ref != nil {
			return ref
		}
	}
	return nil
}

// TestInstructions checks every target. SOFTWAVE_TEST_INSTRUCTIONS, a regular expression, picks mnemonics.
func TestInstructions(t *testing.T) {
	only := regexp.MustCompile(os.Getenv("SOFTWAVE_TEST_INSTRUCTIONS"))
	for _, arch := range isa.Archs() {
		for _, lanes := range arch.WaveSizes() {
			t.Run(fmt.Sprintf("%v-%d", arch, lanes), func(t *testing.T) {
				t.Parallel()
				r := newRig(t, isa.Target{Arch: arch, Lanes: lanes}, engine.Options{})
				r.runScenarios()
				var unchecked []string
				var all, refused int
				for _, m := range isa.Names(arch) {
					unsupported := lift.Status(r.Target, m.Name, false).Status == "unsupported"
					if m.Class == isa.Compute {
						all, refused = all+1, refused+int(bit(unsupported))
					}
					if unsupported || !only.MatchString(m.Name) {
						continue
					}
					if ref := referenceFor(m.Name); ref != nil {
						r.checkMnemonic(m.Name, ref)
					}
					if !r.checked[m.Name] && !r.failures[m.Name] {
						unchecked = append(unchecked, m.Name)
					}
				}
				if unchecked != nil {
					t.Errorf("supported, but never run with a checked result: %s", strings.Join(unchecked, " "))
				}
				if 50*refused > all && lanes == arch.WaveSizes()[0] { // wave64 has no VOPD
					t.Errorf("%d of %d compute instructions are unsupported, which is more than 2%%", refused, all)
				}
				t.Logf("%d instructions checked", len(r.checked))
			})
		}
	}
}

func (r *rig) checkMnemonic(name string, ref *reference) {
	for i, example := range r.Examples(name) {
		f := r.frameFor(&example)
		scalar := example.Format <= isa.SOPP || strings.HasPrefix(name, "v_s_")
		rounds := 1
		if i == 0 {
			if rounds = 4; scalar {
				rounds = 24
			}
		}
		r.check(name, ref, f, &example, rounds, true)
		if !*exhaustive && r.checked[name] {
			return
		}
		if ref.variants != nil {
			for _, text := range ref.variants(&example, r.Print(&example)) {
				if code, err := r.Assemble(text); err == nil {
					in, _ := isa.Decode(r.Target, code)
					r.check(name, ref, f, &in, 2, false)
				}
			}
			continue
		}
		for range 2 {
			if in := r.mutant(&example, f); in != nil {
				r.check(name, ref, f, in, 1+3*int(bit(scalar)), false)
			}
		}
	}
}

func operandsOf(in *isa.Inst) []isa.Operand {
	all := append([]isa.Operand{in.Dst, in.SDst, in.Addr, in.Base, in.SOffset, in.Data, in.Data1}, in.Src[:]...)
	if in.Pair != nil {
		all = append(all, operandsOf(in.Pair)...)
	}
	return all
}

// holds reports whether the frame has every register that an instruction names.
func (f frame) holds(in *isa.Inst) bool {
	return !slices.ContainsFunc(operandsOf(in), func(o isa.Operand) bool {
		end := int(o.Index) + int(o.Dwords)
		switch o.Kind {
		case isa.VGPR:
			return end > f.vectors
		case isa.AGPR:
			return end > f.accumulated
		case isa.SGPR:
			return end > marker
		}
		return !slices.Contains([]isa.Kind{isa.None, isa.VCC, isa.Null, isa.InlineInt, isa.InlineFloat, isa.Literal, isa.Literal64}, o.Kind) &&
			o != in.SDst && (o.Kind != isa.M0 || o == in.Dst)
	})
}

func (r *rig) frameFor(in *isa.Inst) frame {
	switch {
	case strings.HasSuffix(in.Name, "_block"):
		return blockFrame
	case in.Format >= isa.DS || in.Format == isa.SMEM:
		return memoryFrame
	case smallFrame.holds(in):
		return smallFrame
	}
	return largeFrame
}

// mutant is the same instruction with other operands and modifiers, if some can be found.
func (r *rig) mutant(example *isa.Inst, f frame) *isa.Inst {
	code := le.AppendUint32(le.AppendUint32(example.Bytes(), randomWord(r.random)), randomWord(r.random))
	var last *isa.Inst
	for range 24 {
		next := slices.Clone(code)
		at := r.random.IntN(8 * example.Size)
		next[at/8] ^= 1 << (at % 8)
		if source := []int{0, 4}[bit(example.Format >= isa.VOP3)]; r.random.IntN(12) == 0 && source < example.Size {
			next[source] = []byte{255, 128, 135, 193, 240, 243, 248, 4}[r.random.IntN(8)] // a constant or an SGPR as the first source
			next[source+1] &^= byte(bit(example.Format >= isa.VOP1))
		}
		in, err := isa.Decode(r.Target, next)
		if err != nil || in.Name != example.Name || in.Format != example.Format || !f.on(r.Target).holds(&in) ||
			in.Pair != nil && in.Pair.Name != example.Pair.Name || in.SDst.Kind > isa.VCC && in.SDst != example.SDst {
			continue
		}
		code, last = next, &in
	}
	if last == nil {
		return nil
	}
	if _, err := r.Assemble(r.Print(last)); err != nil { // it breaks a rule of the hardware
		return nil
	}
	return last
}

// check runs one instruction on random waves. Unless it is required, the engines may refuse it by name.
func (r *rig) check(name string, ref *reference, f frame, in *isa.Inst, rounds int, required bool) {
	if r.translation != nil && !r.installTranslated(f, in) {
		return
	}
	pc := r.install(in.Bytes())
	first := r.random.IntN(2)
	for round := range rounds {
		before := r.newWave(f, pc, first+round)
		if ref.prepare != nil {
			ref.prepare(r, before, in)
		}
		want, ok := expect(before, func(w *wave) { ref.run(w, in) })
		if !ok {
			continue
		}
		for backend := range r.engines {
			got, err := r.run(backend, f, before)
			if _, refused := errors.AsType[*engine.Unsupported](err); refused && !required {
				return
			}
			if err != nil {
				r.fail(name, "%s on %s: %v", r.Print(in), backend, err)
				return
			}
			if d := want.difference(got); d != "" {
				r.fail(name, "%s on %s: %s; it had %s", r.Print(in), backend, d, describeInputs(before, in, d))
				return
			}
		}
		r.checked[name] = r.checked[name] || want.exec&^want.undefined != 0 || want.undefined == 0
	}
}

// expect applies a reference to a copy of a wave. It reports false if the result is not fixed.
func expect(before *wave, run func(*wave)) (want *wave, ok bool) {
	defer func() {
		if p := recover(); p != nil && p != (noReference{}) {
			panic(p)
		}
	}()
	want = before.clone()
	if run(want); !want.branched {
		want.s[marker] = 1
	}
	return want, true
}

func describeInputs(w *wave, in *isa.Inst, difference string) string {
	_, number, _ := strings.Cut(difference, "in lane ")
	lane, _ := strconv.Atoi(number)
	var list []string
	for _, o := range operandsOf(in) {
		if o.Kind != isa.None && o.Kind < isa.InlineInt {
			list = append(list, fmt.Sprintf("%x", w.get(o, lane)))
		}
	}
	return strings.Join(list, " ")
}
