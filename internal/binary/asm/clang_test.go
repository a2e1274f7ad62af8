package asm

import (
	"bytes"
	"encoding/binary"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/binary/isa"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

var sources = flag.String("sources", "", "files that clang -S has written, with spaces between, to compare with what LLVM makes of them")

// TestTakesWhatClangWrites assembles clang's output, and compares the result with LLVM's own.
func TestTakesWhatClangWrites(t *testing.T) {
	clang := testkit.Tool(t, "clang++-22", "clang-22 lld-22")
	builds := []string{
		"gfx90a:sramecc-:xnack+ -O2 -gdwarf-4", "gfx1030 -O2 -mwavefrontsize64", "gfx11-generic -O2", "gfx942 -O0 -g", "gfx1201 -O0",
		"gfx942 -O2 -mllvm -amdgpu-s-branch-bits=5", "gfx1250 -O2 -mllvm -amdgpu-s-branch-bits=4", // branches become long
	}
	for _, arch := range isa.Archs() {
		builds = append(builds, arch.String()+" -O2", arch.String()+" -O2 -g")
	}
	for _, build := range builds {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			flags := append(strings.Fields("--offload-arch="+build), "-S", "-x", "hip", "-nogpuinc", "-nogpulib", "--cuda-device-only", "-fPIC")
			runProgram(t, compareWithLLVM(t, testkit.Compile(t, clang, "testdata/program.hip", flags...)))
		})
	}
	for path := range strings.FieldsSeq(*sources) {
		t.Run(path, func(t *testing.T) { compareWithLLVM(t, path) })
	}
}

func parse(t *testing.T, file []byte, err error) *codeobject.Object {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	o, err := codeobject.Parse(file)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func compareWithLLVM(t *testing.T, path string) *codeobject.Object {
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	id := string(regexp.MustCompile(`\.amdgcn_target ".*--(.*)"`).FindSubmatch(source)[1])
	target, _ := isa.SplitID(id)
	file, err := Assemble(target, path, source)
	ours := parse(t, file, err)
	flags := []string{"--target=amdgcn-amd-amdhsa", "-mcpu=" + id, "-nogpulib", "-x", "assembler", fmt.Sprint("-mcode-object-version=", ours.Version)}
	if ours.Kernels[0].WaveSize == 64 {
		flags = append(flags, "-mwavefrontsize64")
	}
	file, err = os.ReadFile(testkit.Compile(t, testkit.Tool(t, "clang-22", "clang-22"), path, flags...))
	theirs := parse(t, file, err)
	if ours.Features != theirs.Features || len(ours.Kernels) != len(theirs.Kernels) {
		t.Fatalf("%d kernels for %q, but LLVM has %d for %q", len(ours.Kernels), ours.Features, len(theirs.Kernels), theirs.Features)
	}
	for i, k := range ours.Kernels {
		a, b := *k, *theirs.Kernels[i]
		x, y := ours.BytesAt(a.Descriptor)[:64], theirs.BytesAt(b.Descriptor)[:64]
		if a.Descriptor, a.Entry = b.Descriptor, b.Entry; !reflect.DeepEqual(a, b) || !bytes.Equal(x[:16], y[:16]) || !bytes.Equal(x[24:], y[24:]) {
			t.Errorf("kernel %+v with the descriptor %x; LLVM has %+v with %x", a, x, b, y)
		}
	}
	arch, _ := isa.ArchOf(target)
	for _, want := range theirs.Symbols {
		if got, found := ours.Symbol(want.Name); want.Size != 0 && (!found || got.Size != want.Size || got.Function != want.Function) {
			t.Errorf("symbol %+v, but LLVM has %+v", got, want)
		} else if want.Function {
			compareCode(t, isa.Target{Arch: arch, Lanes: ours.Kernels[0].WaveSize}, ours, theirs, got, want)
		}
	}
	return ours
}

func compareCode(t *testing.T, target isa.Target, ours, theirs *codeobject.Object, got, want codeobject.Symbol) {
	sinceGetPC := 100
	for at := uint64(0); at < want.Size; sinceGetPC++ {
		a, b := ours.BytesAt(got.Address+at), theirs.BytesAt(want.Address+at)
		in, err := isa.Decode(target, b)
		if err != nil {
			t.Fatal(err)
		}
		size := in.Size
		if strings.HasPrefix(in.Name, "s_get") && strings.Contains(in.Name, "pc") {
			sinceGetPC = 0
		} else if sinceGetPC < 8 && strings.HasPrefix(in.Name, "s_add") { // the distance to a symbol depends on the layout
			size = 4
		}
		if !bytes.Equal(a[:size], b[:size]) {
			t.Fatalf("%s+%#x: %x, but LLVM has %x for %s", want.Name, at, a[:size], b[:size], target.Print(&in))
		}
		if at < 1024 { // finding a line takes time that grows with the file
			if a, b := ours.Frames(got.Address+at), theirs.Frames(want.Address+at); !slices.Equal(a, b) {
				t.Fatalf("%s+%#x is at %v, but LLVM has %v", want.Name, at, a, b)
			}
		}
		at += uint64(in.Size)
	}
}

// runProgram shows that the addresses are right.
func runProgram(t *testing.T, o *codeobject.Object) {
	eng, err := engine.New(engine.Options{Threads: 1})
	if err != nil {
		t.Fatal(err)
	}
	defer eng.Close()
	p, err := launch.Load(eng, model.For([]string{o.Target}), o)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	out, got := make([]byte, 16), make([]int32, 4)
	if err := p.Run(t.Context(), o.Kernels[0], launch.Line(1, 1), launch.Argument{Buffer: out}, launch.Argument{Value: []byte{6, 0, 0, 0}}); err != nil {
		t.Fatal(err)
	}
	want := []int32{30 + 5 + 1000 + 30, 21, '"', '"' / 2}
	if _, err := binary.Decode(out, binary.LittleEndian, got); err != nil || !slices.Equal(got, want) {
		t.Errorf("the kernel gave %v, want %v", got, want)
	}
}
