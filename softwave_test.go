package softwave_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave"
	"github.com/softwave-gpu/softwave/internal/testkit"
)

const kernels = "testdata/kernels.hip"

// loaded is kernels.hip on a GPU.
type loaded struct {
	*softwave.GPU
	t      *testing.T
	module *softwave.Module
}

func load(t *testing.T, target string, o softwave.Options) loaded {
	t.Helper()
	path := testkit.HIP63(t, "gfx90a", kernels, "--offload-arch=gfx1100", "--cuda-device-only")
	gpu := testkit.Must[*softwave.GPU](t)(softwave.Open(target, o))
	t.Cleanup(gpu.Close)
	return loaded{gpu, t, testkit.Must[*softwave.Module](t)(gpu.LoadFile(path))}
}

func line(groups, block uint32) softwave.Config {
	return softwave.Config{Grid: softwave.Dim{groups}, Block: softwave.Dim{block}}
}

func (l loaded) launch(name string, c softwave.Config, args ...any) (softwave.Result, error) {
	kernel, err := l.module.Kernel(name)
	if err != nil {
		return softwave.Result{}, err
	}
	return kernel.Launch(l.t.Context(), c, args...)
}

func over[T any](l loaded, data []T) *softwave.Buffer {
	return testkit.Must[*softwave.Buffer](l.t)(softwave.NewBuffer(l.GPU, data))
}

// works runs a correct launch, and checks its result.
func (l loaded) works() {
	x, y := []float32{1, 2, 3}, []float32{10, 20, 30}
	result, err := l.launch("saxpy", line(2, 2), float32(2), over(l, x), over(l, y), 3)
	if err != nil || len(result.Findings) > 0 || !slices.Equal(y, []float32{12, 24, 36}) {
		l.t.Errorf("saxpy gave %v, %v and %v", y, result.Findings, err)
	}
}

func lineOf(t *testing.T, comment string) int {
	before, _, _ := strings.Cut(string(testkit.Must[[]byte](t)(os.ReadFile(kernels))), "// "+comment)
	return strings.Count(before, "\n") + 1
}

func TestGPUsShareNothing(t *testing.T) {
	processors := runtime.GOMAXPROCS(0)
	var all sync.WaitGroup
	for i, target := range []string{"gfx90a", "gfx1100", "gfx90a", "gfx1100"} {
		l, calls := load(t, target, softwave.Options{Check: i < 2, Threads: 8}), make([]int32, 1)
		out := over(l, calls)
		all.Go(func() {
			for range 20 {
				if _, err := l.launch("count", line(1, 1), out); err != nil {
					t.Error(err)
				}
			}
			if calls[0] != 20 {
				t.Errorf("GPU %d has counted %d of its 20 launches", i, calls[0])
			}
		})
	}
	if all.Wait(); runtime.GOMAXPROCS(0) != processors {
		t.Error("GOMAXPROCS has changed")
	}
}

func TestAWrongArgumentIsNamed(t *testing.T) {
	l, other := load(t, "gfx90a", softwave.Options{}), load(t, "gfx90a", softwave.Options{})
	x, freed := over(l, make([]float32, 4)), over(l, make([]float32, 4))
	freed.Free()
	for _, c := range []struct {
		index int
		arg   any
		want  string
	}{
		{0, 2.0, "(a) of saxpy(float, float const*, float*, int) is a number of 4 bytes (f32), but 8 bytes were given"},
		{0, int32(2), "but a number of type i32 was given"},
		{0, 2, "but an int was given"},
		{0, x, "but a pointer was given"},
		{1, []float32{1}, "make a buffer over a slice"},
		{1, over(l, make([]float64, 4)), "(x) of saxpy(float, float const*, float*, int) is a pointer to f32, but the buffer holds f64"},
		{1, over(other, make([]float32, 4)), "another GPU's"},
		{2, freed, "freed"},
		{2, softwave.Pointer{Buffer: x, Offset: 17}, "offset 17 of a 16-byte buffer"},
		{3, 1 << 31, "cannot hold 2147483648"},
		{3, "4", "cannot be a string"},
		{3, softwave.LDS(4), "but LDS was given"},
	} {
		args := []any{float32(2), x, x, 4}
		args[c.index] = c.arg
		_, err := l.launch("saxpy", line(1, 4), args...)
		if wrong, ok := errors.AsType[*softwave.ArgumentError](err); !ok || wrong.Index != c.index || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%#v gave %v; wanted %q", c.arg, err, c.want)
		}
	}
	l.works()
}

func TestBuffersThatAreRefused(t *testing.T) {
	l, data := load(t, "gfx90a", softwave.Options{}), make([]int32, 8)
	first := over(l, data[:4])
	_, overlapping := softwave.NewBuffer(l.GPU, data[3:])
	_, pointers := softwave.NewBuffer(l.GPU, make([]*int32, 1))
	for want, err := range map[string]error{"overlaps": overlapping, "cannot hold *int32": pointers, "must be free": over(l, data[4:]).MoveTo(first.Address() + 4)} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; wanted %q", err, want)
		}
	}
}

func TestAStructMayPointToABuffer(t *testing.T) {
	l, out := load(t, "gfx1100", softwave.Options{Check: true}), make([]int32, 3)
	job := struct {
		Out          uint64
		Value, Count int32
	}{Out: 0x7000_0000_0004, Value: 7}
	if err := over(l, out).MoveTo(job.Out); err != nil {
		t.Fatal(err)
	}
	if result, err := l.launch("follow", line(1, 2), job); err != nil || len(result.Findings) > 0 || !slices.Equal(out, []int32{7, 7, 0}) {
		t.Errorf("got %v, %v and %v", out, result.Findings, err)
	}
}

func TestFaultsHaveTheirKindsAndLines(t *testing.T) {
	var said strings.Builder
	l := load(t, "gfx90a", softwave.Options{Stderr: &said, Stdout: &said})
	readOnly := testkit.Must[*softwave.Buffer](t)(softwave.NewReadOnlyBuffer(l.GPU, make([]float32, 1)))
	for _, c := range []struct {
		kernel  string
		args    []any
		kind    softwave.FaultKind
		comment string
	}{
		{"saxpy", []any{float32(1), nil, nil, 1}, softwave.MemoryFault, "the sum"},
		{"saxpy", []any{float32(1), readOnly, readOnly, 1}, softwave.MemoryFault, "the sum"},
		{"positive", []any{0}, softwave.Trap, ""},
		{"wait_for", []any{over(l, make([]int32, 1))}, softwave.Deadlock, ""},
	} {
		_, err := l.launch(c.kernel, line(1, 1), c.args...)
		fault, _ := errors.AsType[*softwave.Fault](err)
		if fault == nil || fault.Kind != c.kind || fault.Line == 0 || c.comment != "" && fault.Line != lineOf(t, c.comment) {
			t.Errorf("%s gave %v, as %#v", c.kernel, err, fault)
		}
		l.works()
	}
	if !strings.Contains(said.String(), fmt.Sprint(kernels, ":", lineOf(t, "the assertion"))) {
		t.Errorf("the assertion printed %q", said.String())
	}
	if _, err := l.launch("allocate", line(1, 1), over(l, make([]uint64, 1))); err == nil || !strings.Contains(err.Error(), "malloc or new") {
		t.Errorf("malloc gave %v", err)
	}
}

func TestTheContextStopsAKernel(t *testing.T) {
	l := load(t, "gfx90a", softwave.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := testkit.Must[*softwave.Kernel](t)(l.module.Kernel("count_forever")).Launch(ctx, line(1, 1), over(l, make([]int64, 1)))
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	l.works()
}

func TestEachLaunchHasItsOwnFindings(t *testing.T) {
	for _, target := range []string{"gfx90a", "gfx1100"} {
		l, unwritten := load(t, target, softwave.Options{Check: true}), make([]float32, 4)
		if err := softwave.Poison(unwritten); err != nil {
			t.Fatal(err)
		}
		x, empty, total := over(l, make([]float32, 4)), over(l, unwritten), over(l, make([]int32, 1))
		for range 2 {
			for _, c := range []struct {
				kernel        string
				config        softwave.Config
				args          []any
				kind, comment string
			}{
				{"saxpy", line(1, 5), []any{float32(1), x, over(l, make([]float32, 5)), 5}, "out-of-bounds", "the sum"},
				{"saxpy", line(1, 4), []any{float32(1), empty, over(l, make([]float32, 4)), 4}, "uninitialized", "the sum"},
				{"tally", line(2, 1), []any{total}, "race", "the tally"},
			} {
				result, err := l.launch(c.kernel, c.config, c.args...)
				wrong := func(f softwave.Finding) bool { return f.Kind != c.kind || f.Line != lineOf(t, c.comment) }
				if err != nil || len(result.Findings) == 0 || slices.ContainsFunc(result.Findings, wrong) {
					t.Errorf("%s: wanted %s; got %v and %v", target, c.kind, result.Findings, err)
				}
				l.works()
			}
		}
	}
}

func TestWhatIsClosedIsRefused(t *testing.T) {
	l := load(t, "gfx90a", softwave.Options{})
	kernel := testkit.Must[*softwave.Kernel](t)(l.module.Kernel("positive"))
	for _, closeIt := range []func(){l.module.Close, l.Close, l.module.Close} {
		closeIt()
		if _, err := kernel.Launch(t.Context(), line(1, 1), 1); !errors.Is(err, softwave.ErrClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAModuleMayBeClosedAfterItsGPU(t *testing.T) {
	l := load(t, "gfx90a", softwave.Options{})
	l.works()
	l.Close()
	l.module.Close()
	if _, err := l.module.Kernel("saxpy"); !errors.Is(err, softwave.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkLaunch(b *testing.B) {
	gpu := must(softwave.Open("gfx942", softwave.Options{}))
	defer gpu.Close()
	scale, x := must(must(gpu.Assemble("scale.s", source)).Kernel("scale")), must(softwave.NewBuffer(gpu, make([]float32, 256)))
	for b.Loop() {
		must(scale.Launch(b.Context(), line(1, 256), x, float32(2)))
	}
}
