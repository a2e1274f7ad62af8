package differential

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
	"github.com/softwave-gpu/softwave/internal/engine"
	"github.com/softwave-gpu/softwave/internal/gpu/model"
	"github.com/softwave-gpu/softwave/internal/testkit"
	"github.com/softwave-gpu/softwave/internal/tools/launch"
)

var (
	// Contraction is off so that both sides round the same operations.
	commonFlags = []string{"-std=c++20", "-w", "-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv"}
)

type testCase struct {
	name          string
	input, result numberType
	ulps          uint64
	want          []byte // the host's results, then its state
}

// suite is the cases, with their inputs in files in dir.
type suite struct {
	dir   string
	cases []testCase
}

func runOnHost(t testing.TB) *suite {
	clang := testkit.Tool(t, "clang++-22", "clang-22 lld-22")
	host := testkit.Compile(t, clang, "testdata/cases.cpp", append([]string{"-O1", "-pthread", "-fexcess-precision=16"}, commonFlags...)...)
	s := &suite{dir: t.TempDir()}
	for line := range strings.Lines(testkit.Exec(t, host).Stdout) {
		var c testCase
		testkit.Must[int](t)(fmt.Sscan(line, &c.name, &c.input, &c.result, &c.ulps))
		if err := os.WriteFile(filepath.Join(s.dir, string(c.input)+".in"), c.input.inputs(), 0o666); err != nil {
			t.Fatal(err)
		}
		s.cases = append(s.cases, c)
	}
	if r := testkit.Exec(t, host, s.dir); r.Code != 0 || len(s.cases) == 0 {
		t.Fatalf("the host failed to run %d cases: %v", len(s.cases), r)
	}
	for i, c := range s.cases {
		s.cases[i].want = testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(s.dir, c.name+".host")))
	}
	return s
}

// targets lists names such as gfx90a, or gfx1100/64 for the other wave size.
func targets() []string {
	switch list := os.Getenv("SOFTWAVE_TEST_TARGETS"); list {
	case "":
		return []string{"gfx90a", "gfx942", "gfx1100"}
	case "all":
		var all []string
		for _, m := range model.All() {
			if all = append(all, m.Target); len(m.Arch.WaveSizes()) > 1 {
				all = append(all, m.Target+"/64")
			}
		}
		return all
	default:
		return strings.Split(list, ",")
	}
}

// build compiles the kernels without HIP's headers, which do not know the newest targets.
func build(t testing.TB, m *model.Model, wave64 bool, level string) string {
	flags := append([]string{
		level, "--offload-arch=" + m.Target, "--cuda-device-only", "--no-gpu-bundle-output",
		"-mcode-object-version=5", "-nogpuinc", "-nogpulib",
	}, commonFlags...)
	wave := "off"
	if wave64 || m.WaveSize == 64 {
		wave, flags = "on", append(flags, "-mwavefrontsize64")
	}
	version := strings.Replace(m.Target[len("gfx"):], "1250", "1200", 1) // the library is older than gfx1250
	for _, library := range []string{
		"ocml", "oclc_daz_opt_off", "oclc_finite_only_off", "oclc_unsafe_math_off", "oclc_correctly_rounded_sqrt_on",
		"oclc_wavefrontsize64_" + wave, "oclc_isa_version_" + version,
	} {
		flags = append(flags, "-Xclang", "-mlink-builtin-bitcode", "-Xclang", filepath.Join(testkit.ROCm63(t), "lib/amdgcn/bitcode", library+".bc"))
	}
	return testkit.Compile(t, testkit.Tool(t, "clang++-22", "clang-22 lld-22"), "testdata/cases.cpp", append(flags, "-x", "hip")...)
}

func TestHostAndDeviceAgree(t *testing.T) {
	s := runOnHost(t)
	for _, target := range targets() {
		for _, level := range []string{"-O0", "-O3"} {
			t.Run(strings.Replace(target, "/", "w", 1)+level, func(t *testing.T) {
				t.Parallel()
				name, wave64 := strings.CutSuffix(target, "/64")
				m := testkit.Must[*model.Model](t)(model.Find(name))
				path := build(t, m, wave64, level)
				for _, backend := range testkit.Engines() {
					t.Run(backend, func(t *testing.T) { s.launch(t, m, path, engine.Options{Backend: backend, Threads: 2, Heat: 2}, "") })
					t.Run(backend+"-one-thread", func(t *testing.T) { s.launch(t, m, path, engine.Options{Backend: backend, Threads: 1}, "groups_") })
					if name != "gfx950" && name != "gfx1250" { // which HIP 6.3 refuses
						t.Run(backend+"-hip", func(t *testing.T) { s.throughHIP(t, name, path, backend) })
					}
				}
			})
		}
	}
}

// launch runs the cases whose names have a prefix, with no runtime.
func (s *suite) launch(t testing.TB, m *model.Model, path string, options engine.Options, prefix string) {
	eng, err := engine.New(options)
	if err != nil {
		testkit.Missing(t, "the "+options.Backend+" backend", err.Error())
	}
	defer eng.Close()
	object := testkit.Must[*codeobject.Object](t)(codeobject.Parse(testkit.Must[[]byte](t)(os.ReadFile(path))))
	program := testkit.Must[*launch.Program](t)(launch.Load(eng, m, object))
	defer program.Close()
	for _, c := range s.cases {
		if !strings.HasPrefix(c.name, prefix) {
			continue
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		out := make([]byte, 8*(threads+stateWords))
		err := program.Run(ctx, testkit.Must[*codeobject.Kernel](t)(object.Kernel(c.name)), launch.Line(groups, block),
			launch.Argument{Buffer: c.input.inputs()}, launch.Argument{Buffer: out[:8*threads]}, launch.Argument{Buffer: out[8*threads:]})
		if cancel(); err != nil {
			t.Errorf("%s: %v", c.name, err)
			continue
		}
		c.compare(t, out)
	}
}

// throughHIP runs every case under `softwave run`, on one host thread.
func (s *suite) throughHIP(t *testing.T, target, path, backend string) {
	runner := testkit.HIP63(t, "gfx90a", "testdata/runner.hip", "--cuda-host-only")
	outputs := t.TempDir()
	args := []string{"run", "--gpu", target, "--engine", backend, "--threads", "1", "--", runner, path, s.dir, outputs}
	for _, c := range s.cases {
		args = append(args, c.name, string(c.input))
	}
	if r := testkit.Run(t, args...); r.Code != 0 {
		t.Fatal(r)
	}
	for _, c := range s.cases {
		c.compare(t, testkit.Must[[]byte](t)(os.ReadFile(filepath.Join(outputs, c.name))))
	}
}

func (c testCase) compare(t testing.TB, out []byte) {
	t.Helper()
	word := func(data []byte, i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }
	for i := range threads + stateWords {
		got, want := word(out, i), word(c.want, i)
		if i >= threads && got != want {
			t.Errorf("%s: word %d of the state is %#x, but %#x on the host", c.name, i-threads, got, want)
			return
		}
		if !c.result.agree(got, want, c.ulps) {
			in := c.input.inputs()
			t.Errorf("%s(%#x, %#x, %#x) in thread %d is %#x, but %#x on the host", c.name, word(in, 3*i), word(in, 3*i+1), word(in, 3*i+2), i, got, want)
			return
		}
	}
}
