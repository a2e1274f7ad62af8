package start

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

var le = binary.LittleEndian

func newEngine(t *testing.T, backend string) *engine.Engine {
	eng := testkit.Must[*engine.Engine](t)(engine.New(engine.Options{Backend: backend, Threads: 2}))
	t.Cleanup(eng.Close)
	return eng
}

// builds lists each model with its own target, and then each target feature on and off. A build is a
// target ID and flags; it runs on each model that it covers.
func builds() []string {
	return append(model.Targets(),
		"gfx9-generic", "gfx9-4-generic", "gfx10-1-generic", "gfx10-3-generic", "gfx11-generic", "gfx12-generic",
		"gfx906:sramecc-", "gfx908:sramecc-:xnack+", "gfx90a:sramecc-:xnack-", "gfx90a:sramecc+:xnack+", "gfx942:sramecc-", "gfx1010:xnack+",
		"gfx90a -mtgsplit", "gfx942 -mllvm -amdgpu-kernarg-preload-count=4", "gfx1030 -mcumode", "gfx1201 -mcumode",
		"gfx1030 -mwavefrontsize64", "gfx1100 -mwavefrontsize64", "gfx1201 -mwavefrontsize64")
}

func TestCompiledKernels(t *testing.T) {
	clang := testkit.Tool(t, "clang++-22", "clang-22 lld-22")
	for _, build := range builds() {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			flags := append(strings.Fields("--offload-arch="+build), "-O2", "-x", "hip", "-nogpuinc", "-nogpulib", "--cuda-device-only", "--no-gpu-bundle-output")
			data := testkit.Must[[]byte](t)(os.ReadFile(testkit.Compile(t, clang, "testdata/ids.hip", flags...)))
			object := testkit.Must[*codeobject.Object](t)(codeobject.Parse(data))
			for _, m := range model.All() {
				if !m.Runs(object.Target) {
					continue
				}
				for _, backend := range testkit.Engines() {
					p := testkit.Must[*launch.Program](t)(launch.Load(newEngine(t, backend), m, object))
					t.Run(m.Target+" "+backend, func(t *testing.T) {
						for subset := range 64 {
							checkIDs(t, p, subset)
						}
						checkHalves(t, p)
					})
					p.Close()
				}
			}
		})
	}
}

func checkIDs(t *testing.T, p *launch.Program, subset int) {
	sizes := [6]uint32{7, 5, 3, 4, 3, 2} // of a block, and then of the grid
	want := [][6]uint32{{}}
	for axis, size := range sizes {
		var next [][6]uint32
		for _, ids := range want {
			for id := range size {
				ids[axis] = id * uint32(subset>>axis&1)
				next = append(next, ids)
			}
		}
		want = next
	}
	list, got := make([]byte, 24*len(want)), make([][6]uint32, len(want))
	kernel := testkit.Must[*codeobject.Kernel](t)(p.Object.Kernel(fmt.Sprintf("ids<%d>", subset)))
	g := launch.Geometry{Block: [3]uint32(sizes[:3]), Groups: [3]uint32(sizes[3:])}
	if err := p.Run(t.Context(), kernel, g, launch.Argument{Buffer: make([]byte, 4)}, launch.Argument{Buffer: list}); err != nil {
		t.Fatal(err)
	}
	testkit.Must[int](t)(binary.Decode(list, le, got))
	for _, all := range [][][6]uint32{got, want} {
		slices.SortFunc(all, func(a, b [6]uint32) int { return slices.Compare(a[:], b[:]) })
	}
	if !slices.Equal(got, want) {
		t.Errorf("subset %06b: the last thread has IDs %v, want %v", subset, got[len(got)-1], want[len(want)-1])
	}
}

func checkHalves(t *testing.T, p *launch.Program) {
	in, out := []byte{10, 0, 0, 0, 0, 0, 20, 0}, make([]byte, 4)
	kernel := testkit.Must[*codeobject.Kernel](t)(p.Object.Kernel("halves"))
	if err := p.Run(t.Context(), kernel, launch.Line(1, 1), launch.Argument{Buffer: in}, launch.Argument{Buffer: out}); err != nil {
		t.Fatal(err)
	}
	if want := []byte{11, 0, 21, 0}; !slices.Equal(out, want) {
		t.Errorf("two 16-bit loads gave %v, want %v", out, want)
	}
}
