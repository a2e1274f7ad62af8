package rewriting

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/asm"
	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/instrument"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
	"github.com/softwave-gpu/softwave/internal/tools/lint"
	"github.com/softwave-gpu/softwave/internal/tools/rewrite"
	"github.com/softwave-gpu/softwave/internal/tools/translate"
)

// This file runs kernels that are written in assembly, before they are rewritten and after.

// kernel is one with a single argument, the address of a buffer. That is in s[2:3] when its body begins.
type kernel struct {
	strings.Builder
	target     string
	directives string
}

func (k *kernel) emit(format string, args ...any) {
	_, _ = fmt.Fprintf(k, format+"\n", args...) // a Builder does not fail
}

func (k *kernel) assemble(t testing.TB) []byte {
	t.Helper()
	load, directives := "s_load_dwordx2", k.directives+".amdhsa_next_free_vgpr 256\n"
	switch k.target {
	case "gfx1100":
		load = "s_load_b64"
	case "gfx90a", "gfx942", "gfx950":
		directives += ".amdhsa_accum_offset 256\n"
	}
	source := fmt.Sprintf(".text\n.p2align 8\n.type k,@function\nk:\n%s s[2:3], s[0:1], 0\ns_waitcnt lgkmcnt(0)\n%s\ns_endpgm\n.Lend:\n.size k, .Lend-k\n"+
		".rodata\n.amdhsa_kernel k\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n.amdhsa_next_free_sgpr 96\n%s.end_amdhsa_kernel\n", load, k.String(), directives)
	return testkit.Must[[]byte](t)(asm.Assemble(k.target, "k.s", []byte(source)))
}

func parse(t testing.TB, code []byte) *codeobject.Object {
	t.Helper()
	return testkit.Must[*codeobject.Object](t)(codeobject.Parse(code))
}

// instrumented stands for a target, among those that a kernel is rewritten for.
const instrumented = "instrumented"

func rewritten(o *codeobject.Object, to string) (*rewrite.Result, error) {
	if to == instrumented {
		return instrument.Object(o)
	}
	return translate.Object(o, to)
}

// holdsThrough rewrites a kernel for each target in turn. Each time it must leave the same in its buffer, and be clean to lint.
func (k *kernel) holdsThrough(t *testing.T, targets ...string) {
	t.Helper()
	o := parse(t, k.assemble(t))
	want := run(t, o)
	if bytes.Equal(want, pattern()) {
		t.Fatal("the kernel stores nothing")
	}
	for _, to := range targets {
		r := testkit.Must[*rewrite.Result](t)(rewritten(o, to))
		if why := r.Kernels[0].Refusal; why != "" {
			t.Fatalf("%s: it %s", to, why)
		}
		if o = parse(t, r.Data); !bytes.Equal(run(t, o), want) {
			t.Fatalf("%s: the results differ for\n%.6000s", to, k)
		}
		var l lint.Linter
		if err := l.Add("k", codeobject.Entry{Target: o.Target, Data: r.Data}); err != nil || len(l.Report(nil).Findings) > 0 {
			t.Fatalf("%s: lint says %v, %+v", to, err, l.Report(nil).Findings)
		}
	}
}

func pattern() []byte {
	data := make([]byte, 1<<17)
	for i := range data {
		data[i] = byte(i * i >> 3)
	}
	return data
}

// run gives the buffer after 64 threads have run.
func run(t *testing.T, o *codeobject.Object) []byte {
	t.Helper()
	eng := testkit.Must[*engine.Engine](t)(engine.New(engine.Options{Backend: "interp", Threads: 1}))
	defer eng.Close()
	p := testkit.Must[*launch.Program](t)(launch.Load(eng, testkit.Must[*model.Model](t)(model.Find(o.Target)), o))
	defer p.Close()
	buffer := pattern()
	address := launch.Argument{Value: binary.LittleEndian.AppendUint64(nil, p.Map(buffer))}
	if err := p.Run(t.Context(), o.Kernels[0], launch.Line(1, 64), address); err != nil {
		t.Fatal(err)
	}
	return buffer
}
