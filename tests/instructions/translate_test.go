package instructions

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/engine/lift"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

// translation makes a rig run each instruction on another target.
type translation struct {
	to      *model.Model
	engine  *engine.Engine
	refused map[string]string // the reason, by mnemonic
}

// refusable matches the instructions that docs/translate.md says are refused.
var refusable = regexp.MustCompile(`_src2_|^v_smfmac_|_format_|_store_lds_|fcmpswap_x2|cmp(swap|store)(_rtn)?_f|ds_wrap|ds_append|ds_consume|ds_gws|s_gl1_inv|v_clrexcp|s_[gs]etreg|s_waitcnt_\w+cnt|ld_scale`)

// TestTranslation holds what stands for each instruction to that instruction's reference.
// Without -exhaustive, it leaves out the pairs with a target between them, and the instructions that keep their names.
func TestTranslation(t *testing.T) {
	only := regexp.MustCompile(os.Getenv("SOFTWAVE_TEST_INSTRUCTIONS"))
	for _, from := range isa.Archs() {
		for _, to := range isa.Archs() {
			if from == to || !translate.Covers(from.String(), to.String()) || !*exhaustive && from.Generation() == 9 && max(from, to)-min(from, to) > 1 {
				continue
			}
			for _, lanes := range from.WaveSizes() {
				t.Run(fmt.Sprintf("%v-%v-%d", from, to, lanes), func(t *testing.T) {
					t.Parallel()
					checkTranslations(t, isa.Target{Arch: from, Lanes: lanes}, to, only)
				})
			}
		}
	}
}

func checkTranslations(t *testing.T, from isa.Target, to isa.Arch, only *regexp.Regexp) {
	r := newRig(t, from, engine.Options{})
	eng, err := engine.New(engine.Options{Backend: "interp", Threads: 1})
	r.must(err)
	defer eng.Close()
	gpu, _ := model.Named(to.String())
	r.translation, r.engines = &translation{gpu, eng, map[string]string{}}, map[string]*launch.Program{}
	kept := isa.Names(to)
	for _, m := range isa.Names(from.Arch) {
		ref, examples := referenceFor(m.Name), from.Examples(m.Name)
		if ref == nil || m.Class != isa.Compute || !only.MatchString(m.Name) || lift.Status(from, m.Name, false).Status == "unsupported" ||
			examples[0].Flow != isa.Continue || examples[0].Is(isa.UsesPC) {
			continue
		}
		if !*exhaustive && slices.Contains(kept, m) && examples[0].Product == nil && !strings.Contains(m.Name, "p8") && examples[0].Update != isa.FloatAdd {
			continue
		}
		r.checkMnemonic(m.Name, ref)
		if why := r.translation.refused[m.Name]; why != "" && !r.checked[m.Name] && !refusable.MatchString(m.Name) {
			t.Errorf("%s is refused: it %s", m.Name, why)
		} else if why != "" {
			t.Logf("%s %s", m.Name, why)
		}
	}
	t.Logf("%d instructions checked", len(r.checked))
}

// installTranslated loads a frame that has the instruction in place of its call. It reports false if that is refused.
func (r *rig) installTranslated(f frame, in *isa.Inst) bool {
	if in.Product != nil && in.Clamp { // it saturates at other steps, as its note says
		return false
	}
	var body strings.Builder
	for word := range slices.Chunk(in.Bytes(), 4) {
		fmt.Fprintf(&body, ".long %#x\n", le.Uint32(word))
	}
	source := strings.Replace(f.on(r.Target).source(r.Target), "s_swappc_b64 s[46:47], s[44:45]", fmt.Sprintf("%ss_mov_b32 s%d, 1", &body, marker), 1)
	file, err := asm.Assemble(r.Arch.String(), "frame.s", []byte(source))
	r.must(err)
	object, err := codeobject.Parse(file)
	r.must(err)
	result, err := translate.Object(object, r.translation.to.Target)
	r.must(err)
	if why := result.Kernels[0].Refusal; why != "" {
		r.translation.refused[in.Name] = why
		return false
	}
	object, err = codeobject.Parse(result.Data)
	r.must(err)
	if old := r.engines["translated"]; old != nil {
		old.Close()
	}
	p, err := launch.Load(r.translation.engine, r.translation.to, object)
	r.must(err)
	r.engines["translated"], r.arguments = p, [2]launch.Argument{address(p.Map(r.before)), address(p.Map(r.after))}
	r.memoryBase = p.Map(r.memory)
	return true
}
