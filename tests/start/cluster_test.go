package start

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

// gfx1250 is the kernels of gfx1250.hip, on one engine.
type gfx1250 struct {
	*launch.Program
	t *testing.T
}

func buildGFX1250(t *testing.T) []byte {
	return testkit.Must[[]byte](t)(os.ReadFile(testkit.Compile(t, testkit.Tool(t, "clang++-22", "clang-22 lld-22"), "testdata/gfx1250.hip",
		"--offload-arch=gfx1250", "-O2", "-x", "hip", "-nogpuinc", "-nogpulib", "--cuda-device-only", "--no-gpu-bundle-output")))
}

func loadGFX1250(t *testing.T, code []byte, o engine.Options) gfx1250 {
	m, _ := model.Named("gfx1250")
	eng := testkit.Must[*engine.Engine](t)(engine.New(o))
	t.Cleanup(eng.Close)
	p := testkit.Must[*launch.Program](t)(launch.Load(eng, m, testkit.Must[*codeobject.Object](t)(codeobject.Parse(code))))
	t.Cleanup(p.Close)
	return gfx1250{p, t}
}

// onGFX1250 runs a test on each engine, with code that soon becomes hot, and once in a shuffled order.
func onGFX1250(t *testing.T, test func(*testing.T, gfx1250)) {
	t.Parallel()
	code, all := buildGFX1250(t), map[string]engine.Options{"seeded": {Seeded: true, Seed: 5}}
	for _, backend := range testkit.Engines() {
		all[backend] = engine.Options{Backend: backend, Threads: 2, Heat: 20}
	}
	for name, o := range all {
		t.Run(name, func(t *testing.T) { test(t, loadGFX1250(t, code, o)) })
	}
}

// try runs a kernel. Each argument is a uint32, or a slice that it may change.
func (g gfx1250) try(ctx context.Context, kernel string, geometry launch.Geometry, args ...any) error {
	list := make([]launch.Argument, len(args))
	for i, a := range args {
		data := testkit.Must[[]byte](g.t)(binary.Append(nil, le, a))
		if _, scalar := a.(uint32); scalar {
			list[i].Value = data
			continue
		}
		list[i].Buffer = data
		defer func() { testkit.Must[int](g.t)(binary.Decode(data, le, a)) }()
	}
	return g.Run(ctx, testkit.Must[*codeobject.Kernel](g.t)(g.Object.Kernel(kernel)), geometry, list...)
}

func (g gfx1250) run(kernel string, geometry launch.Geometry, args ...any) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Minute)
	defer cancel()
	if err := g.try(ctx, kernel, geometry, args...); err != nil {
		g.t.Fatal(err)
	}
}

func inClusters(groups, block, size uint32) launch.Geometry {
	g := launch.Line(groups, block)
	g.Cluster = [3]uint32{size, 1, 1}
	return g
}

func counting(n int) []uint32 {
	values := make([]uint32, n)
	for i := range values {
		values[i] = 1000 * uint32(i)
	}
	return values
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestClusterIDs(t *testing.T) {
	onGFX1250(t, func(t *testing.T, g gfx1250) {
		for _, size := range [][3]uint32{{}, {1, 1, 1}, {16, 1, 1}, {1, 3, 1}, {1, 1, 4}, {2, 3, 2}} {
			rows := make([][12]uint32, 32*6*4)
			g.run("ids", launch.Geometry{Groups: [3]uint32{32, 6, 4}, Block: [3]uint32{40, 1, 1}, Cluster: size}, rows, uint32(32), uint32(6))
			x, y, z := max(size[0], 1), max(size[1], 1), max(size[2], 1)
			for i, got := range rows {
				a, b, c := uint32(i%32), uint32(i/32%6), uint32(i/32/6)
				if want := [12]uint32{a / x, b / y, c / z, a % x, b % y, c % z, x - 1, y - 1, z - 1, a%x + x*(b%y+y*(c%z)), x*y*z - 1, min(x*y*z-1, 1)}; got != want {
					t.Fatalf("in clusters of %v, group %d was told %v, want %v", size, i, got, want)
				}
			}
		}
		got := make([]uint32, 4)
		if g.run("pairs", launch.Line(4, 1), got); !slices.Equal(got, []uint32{0, 0, 1, 1}) {
			t.Errorf("a kernel that was built for pairs has the clusters %v", got)
		}
		expectError(t, g.try(t.Context(), "pairs", inClusters(4, 1, 4), got), "built for clusters of exactly [2 1 1]")
		expectError(t, g.try(t.Context(), "pairs", launch.Line(3, 1), got), "no whole number of clusters in dimension x")
		expectError(t, g.try(t.Context(), "rotate", inClusters(17, 1, 17), got), "from 1 to 16")
	})
}

func TestClusterBarrier(t *testing.T) {
	onGFX1250(t, func(t *testing.T, g gfx1250) {
		const rounds = 7
		for _, c := range []struct{ groups, size, stay uint32 }{{3, 1, 1}, {40, 5, 5}, {32, 16, 16}, {12, 4, 3}} {
			values, first := counting(64*int(c.groups)), counting(64*int(c.groups))
			g.run("rotate", inClusters(c.groups, 64, c.size), values, uint32(rounds), c.stay)
			for i, got := range values {
				want, rank := first[i], uint32(i)/64%c.size
				if rank < c.stay {
					want = first[uint32(i)+64*((rank+rounds)%c.stay-rank)] + rounds
				}
				if got != want {
					t.Fatalf("%+v: thread %d has %d, want %d", c, i, got, want)
				}
			}
		}
	})
}

func TestNamedBarriers(t *testing.T) {
	onGFX1250(t, func(t *testing.T, g gfx1250) {
		const rounds = 9
		values, first := counting(128*20), counting(128*20)
		g.run("partners", launch.Line(20, 128), values, uint32(rounds))
		for i, got := range values {
			if want := [2]uint32{first[i^64] + rounds, first[i] + 2*rounds}[i/32%2]; got != want {
				t.Fatalf("thread %d has %d, want %d", i, got, want)
			}
		}
	})
}

// The actions of the kernel script.
const (
	initialise = iota
	join
	leave
	signal
	wait
	state
)

func TestBarrierScripts(t *testing.T) {
	const clusters, groups = 0xfffd, 0xffff
	of := func(members, signals uint32) uint32 { return 1 | members<<4 | signals<<16 | 1<<24 }
	onGFX1250(t, func(t *testing.T, g gfx1250) {
		for _, c := range []struct {
			block, cluster uint32
			steps          [][3]uint32 // an action, M0, and the result
			failure        string
		}{
			{64, 1, [][3]uint32{{state, 4, of(0, 0)}, {initialise, 3<<16 | 4, 1}, {join, 4, 1}, {signal, 4, 1}, {signal, 4, 0}, {state, 4, of(3, 2)},
				{state, 3, of(0, 0)}, {signal, 4, 0}, {state, 4, of(3, 0)}, {wait, 0, 1}, {leave, 0, 0}, {state, 4, of(2, 0)}}, ""},
			{64, 1, [][3]uint32{{signal, 5<<16 | 1, 1}, {state, 1, of(5, 1)}, {initialise, 1, 1}, {state, 1, of(5, 0)}}, ""},
			{64, 1, [][3]uint32{{initialise, 1<<16 | 2, 1}, {join, 2, 1}, {leave, 0, 1}, {wait, 0, 1}, {signal, 0, 1}, {state, 0, 0}}, ""},
			{64, 1, [][3]uint32{{signal, clusters, 1}, {signal, clusters, 1}, {state, clusters, 0}}, ""},
			{32, 1, [][3]uint32{{initialise, 2<<16 | 1, 1}, {join, 1, 1}, {signal, 1, 1}, {wait, 0, 1}, {state, 1, 0}}, ""},
			{64, 1, [][3]uint32{{signal, 1}}, "the barrier has no members"},
			{64, 1, [][3]uint32{{join, 5}}, "past those that the kernel's descriptor asks for"},
			{64, 1, [][3]uint32{{signal, 0xfffe}}, "trap handler"},
			{64, 1, [][3]uint32{{join, groups}}, "only a named barrier"},
			{64, 1, [][3]uint32{{signal, 3<<16 | 1}, {signal, 1<<16 | 1}}, "no more members than have already signalled"},
			{64, 2, [][3]uint32{{signal, clusters}, {signal, clusters}, {signal, clusters}}, "already signalled its cluster's barrier"},
		} {
			var steps, want []uint32
			for _, s := range c.steps {
				steps, want = append(steps, s[0], s[1]), append(want, s[2])
			}
			got := make([]uint32, len(want))
			if err := g.try(t.Context(), "script", inClusters(c.cluster, c.block, c.cluster), steps, got, uint32(len(got))); c.failure != "" {
				expectError(t, err, c.failure)
			} else if err != nil || !slices.Equal(got, want) {
				t.Errorf("%x gave %x, %v", c.steps, got, err)
			}
		}
		// The other wave may have come to the group's barrier by then.
		got := []uint32{0}
		if g.run("script", launch.Line(1, 64), []uint32{state, groups}, got, uint32(1)); got[0] != of(2, 0) && got[0] != of(2, 1) {
			t.Errorf("the group's barrier has the state %#x", got[0])
		}
		// A wave that joins a barrier has not seen its earlier completions.
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		err := g.try(ctx, "script", launch.Line(1, 64), []uint32{join, 1, signal, 1<<16 | 1, join, 1, wait, 0}, make([]uint32, 4), uint32(4))
		if _, stopped := errors.AsType[*engine.Stopped](err); !stopped {
			t.Errorf("a wait for a barrier that never completes gave %v", err)
		}
	})
}

// LLVM 22 cannot build for this target. Its code is gfx1250's, with the number 0x5b of LLVM's ELF.h in e_flags.
func TestGenericGFX1250(t *testing.T) {
	t.Parallel()
	code := buildGFX1250(t)
	code[48] = 0x5b
	g, got := loadGFX1250(t, code, engine.Options{}), make([]uint32, 2)
	if g.run("pairs", launch.Line(2, 1), got); g.Object.Target != "gfx12-5-generic" {
		t.Errorf("the target is %s", g.Object.Target)
	}
	for _, m := range model.All() {
		if m.Runs(g.Object.Target) != (m.Target == "gfx1250") {
			t.Errorf("%s is wrong about running it", m.Target)
		}
	}
}
