package softwave_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

// printed gives what the kernel "formats" of a file prints.
func printed(t *testing.T, target, path string, args ...any) string {
	var out strings.Builder
	gpu := testkit.Must[*softwave.GPU](t)(softwave.Open(target, softwave.Options{Stdout: &out}))
	defer gpu.Close()
	l := loaded{gpu, t, testkit.Must[*softwave.Module](t)(gpu.LoadFile(path))}
	testkit.Must[softwave.Result](t)(l.launch("formats", line(1, 1), args...))
	return out.String()
}

func TestPrintfAgreesWithTheCLibrary(t *testing.T) {
	for target, kind := range map[string]string{"gfx942": "hostcall", "gfx1201": "buffered"} {
		program := testkit.HIP63(t, target, "testdata/printf.hip", "-mprintf-kind="+kind)
		if got, want := printed(t, target, program), testkit.Exec(t, program).Stdout; got != want || want == "" {
			t.Errorf("%s printed\n%s\nand the host\n%s", kind, got, want)
		}
	}
}

func TestPrintfOfOpenCL(t *testing.T) {
	libraries := "--rocm-device-lib-path=" + testkit.ROCm63(t) + "/lib/amdgcn/bitcode"
	path := testkit.Compile(t, testkit.Tool(t, "clang-22", "clang-22"), "testdata/printf.cl", "-O2", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", libraries,
		"-Xclang", "-mlink-builtin-bitcode-postopt") // the call that allocates a record is made late
	if got := printed(t, "gfx90a", path, 1, float32(2.5)); got != "1: 2.5 words 1,2,3,-4\n" {
		t.Errorf("got %q", got)
	}
}

func TestEveryThreadPrintsOnceAndIsClean(t *testing.T) {
	for _, target := range []string{"gfx90a", "gfx1100"} {
		var out strings.Builder
		l := load(t, target, softwave.Options{Stdout: &out, Check: true})
		result, err := l.launch("greet", line(5, 100), over(l, []byte("hello\x00")))
		var want []string
		for i := range 500 {
			want = append(want, fmt.Sprintf("hello %d 0.50\n", i))
		}
		if slices.Sort(want); err != nil || len(result.Findings) > 0 || !slices.Equal(slices.Sorted(strings.Lines(out.String())), want) {
			t.Errorf("%s printed %d bytes, with %v and %v", target, out.Len(), result.Findings, err)
		}
	}
}
