package machine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/softwave-gpu/softwave/internal/testkit"
)

// hip is a HIP release and a target that it can run.
type hip struct {
	name, target string
	compile      func(t testing.TB, target, source string, flags ...string) string
}

var (
	hip52 = hip{"hip5.2", "gfx90a", testkit.HIP52}
	hip63 = hip{"hip6.3", "gfx942", testkit.HIP63}
)

func (h hip) build(t *testing.T, name string) string {
	t.Helper()
	flags := []string{"-std=c++17", "-pthread"}
	if h.name == hip63.name {
		flags = append(flags, "-DRUNTIME_6", "-L"+testkit.ROCm63(t)+"/lib", "-l:libhiprtc.so.6")
	}
	return h.compile(t, h.target, filepath.Join("testdata", name), flags...)
}

func eachHIP(t *testing.T, test func(*testing.T, hip)) {
	for _, h := range []hip{hip52, hip63} {
		t.Run(h.name, func(t *testing.T) { test(t, h) })
	}
}

// run is `softwave run` with a timeout, so that a hang says where it was.
func run(t *testing.T, args ...string) testkit.Result {
	t.Helper()
	return testkit.Run(t, append([]string{"run", "--timeout=1m"}, args...)...)
}

// expectOutput checks a run in which all is well.
func expectOutput(t *testing.T, r testkit.Result, stdout string) {
	t.Helper()
	if r.Code != 0 || r.Stdout != stdout || r.Stderr != "" {
		t.Errorf("want only %q, got %v", stdout, r)
	}
}

func expectMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no match for `%s` in:\n%s", pattern, text)
		}
	}
}

func modelFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "card.toml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestRuntime(t *testing.T) {
	t.Parallel()
	eachHIP(t, func(t *testing.T, h hip) {
		program := h.build(t, "runtime.hip")
		small := "--gpu=" + modelFile(t, "memory_mib = 256\ntarget = '"+h.target+"'\n")
		for _, c := range []struct {
			name, flag, output string
			only               string // the release that has the feature, if not both
		}{
			{name: "copies"}, {name: "rectangles"}, {name: "growing_copies"}, {name: "host_memory"}, {name: "streams"}, {name: "timing"},
			{name: "clocks"}, {name: "graph"}, {name: "stream_ordered_memory"}, {name: "stream_values"},
			{name: "system_atomics"}, {name: "grid_sync"}, {name: "device_malloc"}, {name: "threads"},
			{name: "ipc_memory"}, {name: "ipc_event"}, {name: "fork_after_use"}, {name: "hiprtc"}, {name: "sleeps_in_waits"},
			{name: "virtual_memory", only: hip63.name},
			{name: "printf", output: "thread 70 1.25\n"},
			{name: "groups_wait", flag: "--threads=1"},
			{name: "any_order"}, {name: "any_order", flag: "--threads=1"},
			{name: "late_leader"}, {name: "late_leader", flag: "--engine=interp"},
			{name: "wide_values_stay_whole", flag: "--threads=2"}, {name: "wide_values_stay_whole", flag: "--engine=interp"},
			{name: "out_of_memory", flag: small},
			{name: "child_dies", flag: small},
			{name: "peers", flag: "--gpus=3"},
			{name: "count", flag: "--gpus=8", output: "8\n"},
		} {
			if c.only != "" && c.only != h.name {
				continue
			}
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				args := []string{program, c.name}
				if c.flag != "" {
					args = append([]string{c.flag}, args...)
				}
				r := run(t, args...)
				// Debian's HSA runtime logs an allocation that fails.
				r.Stderr = strings.ReplaceAll(r.Stderr, "HSA exception: MemoryRegion::BlockAllocator::alloc failed.\n", "")
				expectOutput(t, r, c.output+"ok\n")
			})
		}
	})
}

func TestImages(t *testing.T) {
	t.Parallel()
	const common = "texture volume gather srgb"
	for _, c := range []struct {
		hip
		cases string
	}{
		{hip{hip52.name, "gfx906", hip52.compile}, common + " surface"},
		{hip{hip52.name, "gfx1030", hip52.compile}, common + " surface"},
		{hip{hip63.name, "gfx1100", hip63.compile}, common},
	} {
		t.Run(c.target, func(t *testing.T) {
			program := c.build(t, "images.hip")
			for name := range strings.FieldsSeq(c.cases) {
				t.Run(name, func(t *testing.T) { expectOutput(t, run(t, program, name), "ok\n") })
			}
		})
	}
}

func TestCTest(t *testing.T) {
	t.Parallel()
	ctest, dir, program := testkit.Tool(t, "ctest", "cmake"), t.TempDir(), hip52.build(t, "runtime.hip")
	var list string
	for _, name := range []string{"copies", "streams", "graph", "printf", "threads"} {
		list += fmt.Sprintf("add_test(%s %q %[1]s)\n", name, program)
	}
	if err := os.WriteFile(filepath.Join(dir, "CTestTestfile.cmake"), []byte(list), 0o644); err != nil {
		t.Fatal(err)
	}
	expectMatches(t, run(t, "--", ctest, "-j4", "--test-dir", dir).Stdout, `100% tests passed, 0 tests failed out of 5`)
}

func TestRuntimeVariables(t *testing.T) {
	t.Parallel()
	program := hip52.build(t, "runtime.hip")
	expectOutput(t, run(t, "--gpus=4", "env", "HIP_VISIBLE_DEVICES=1,3", program, "count"), "2\nok\n")
	expectOutput(t, run(t, "env", "HSA_ENABLE_SDMA=0", program, "host_memory"), "ok\n")
	expectOutput(t, run(t, "env", "-i", program, "streams"), "ok\n")
	// With this, queues and signals are in the program's private memory.
	expectOutput(t, run(t, "env", "HSA_USERPTR_FOR_PAGED_MEM=1", program, "streams"), "ok\n")
}

func TestExamples(t *testing.T) {
	t.Parallel()
	example := func(name string) testkit.Result {
		return run(t, testkit.HIP52(t, "gfx90a", filepath.Join(testkit.Root(), "examples", name)))
	}
	expectOutput(t, example("saxpy.hip"), "device: AMD Instinct MI210 (gfx90a:sramecc+:xnack-)\nsaxpy: 1000000 of 1000000 results are right\n")
	expectOutput(t, example("reduce.hip"), "waves have 64 lanes\n1 + ... + 1000000 = 500000500000\n")
	expectMatches(t, example("fault.hip").Stderr, `kernel scale\(float\*, float\) read 4 bytes .* not GPU memory`, `fault.hip:12 +y\[threadIdx.x\] \*= a;`)
}

func TestPackets(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "hipcc", "hipcc") // it brings the HSA headers
	// The older runtime hears of a queue's errors by a signal, and the newer through the queue's save area.
	t.Run("hsa5.2", func(t *testing.T) { testPackets(t, "-lhsa-runtime64") })
	t.Run("hsa6.3", func(t *testing.T) {
		dir := testkit.ROCm63(t) + "/lib"
		testPackets(t, dir+"/libhsa-runtime64.so.1", "-Wl,-rpath,"+dir, "-Wl,--allow-shlib-undefined")
	})
}

func testPackets(t *testing.T, link ...string) {
	program := host(t, "packets.cpp", append([]string{"-Wl,--no-as-needed"}, link...)...)
	for _, name := range []string{"barriers", "barrier_value", "fill", "silent_signal", "start_again"} {
		t.Run(name, func(t *testing.T) { expectOutput(t, run(t, program, name), "ok\n") })
	}
	for name, reports := range map[string][]string{
		"malformed":  {"has type 77", "has no dimensions", "1088 threads", "1048576 bytes of shared memory", "names no kernel"},
		"bad_ioctls": nil,
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, program, name)
			if r.Code != 0 || r.Stdout != "ok\n" {
				t.Fatal(r)
			}
			expectMatches(t, r.Stderr, reports...)
		})
	}
}

func TestMPI(t *testing.T) {
	t.Parallel()
	mpirun := []string{testkit.Tool(t, "mpirun", "openmpi-bin"), "--allow-run-as-root", "--oversubscribe", "-n", "4"}
	mpicxx := testkit.Tool(t, "mpicxx", "libopenmpi-dev")
	program := testkit.HIP52(t, "gfx90a", "testdata/ranks.hip", strings.Fields(testkit.Exec(t, mpicxx, "--showme").Stdout)[1:]...)
	for name, r := range map[string]testkit.Result{
		"outside": run(t, append(append([]string{"--gpus=2", "--"}, mpirun...), program)...),
		"inside":  testkit.Exec(t, mpirun[0], append(mpirun[1:], testkit.Softwave(t), "run", "--", program)...),
	} {
		if r.Code != 0 || r.Stdout != "14\n" {
			t.Errorf("softwave %s mpirun: %v", name, r)
		}
	}
}

func TestOpenMP(t *testing.T) {
	t.Parallel()
	testkit.Tool(t, "x86_64-linux-gnu-accel-amdgcn-amdhsa-gcc-12", "gcc-12-offload-amdgcn")
	program := testkit.Compile(t, testkit.Tool(t, "gcc-12", "gcc-12"), "testdata/offload.c",
		"-O2", "-fopenmp", "-foffload=amdgcn-amdhsa", "-no-pie", "-foffload-options=-march=gfx906")
	expectOutput(t, run(t, program), "0 332833500\n") // 999*1000*1999/6
}

func TestRocminfo(t *testing.T) {
	t.Parallel()
	rocminfo := testkit.Tool(t, "rocminfo", "rocminfo")
	expectMatches(t, run(t, rocminfo).Stdout, `Name: +gfx90a`, `Marketing Name: +AMD Instinct MI210`, `Compute Unit: +104 `, `Wavefront Size: +64`)
	own := modelFile(t, "target = 'gfx1030'\nname = 'My Card'\ncompute_units = 6\n")
	expectMatches(t, run(t, "--gpu", own, "--gpus=2", rocminfo).Stdout, `(?s)(Marketing Name: +My Card.*){2}`, `Compute Unit: +6 `, `Wavefront Size: +32`)
}

func TestSMI(t *testing.T) {
	t.Parallel()
	smi := testkit.Tool(t, "rocm-smi", "rocm-smi")
	r := run(t, "--gpus=2", "env", "DURING="+smi+" --showid --showuse --showmeminfo vram --showpids --showclocks", hip52.build(t, "runtime.hip"), "busy")
	pid, _, _ := strings.Cut(strings.TrimPrefix(r.Stdout, "pid "), "\n")
	expectMatches(t, r.Stdout, `GPU\[1\].*ID: 0x740f`, `GPU\[0\].*use \(%\): (100|9\d)`, `GPU\[1\].*use \(%\): 0`, `sclk.*1700Mhz`, `(?m)^`+pid+`\s+runtime`)
	used := regexp.MustCompile(`GPU\[0\].*Used Memory \(B\): (\d+)`).FindStringSubmatch(r.Stdout)
	if used == nil {
		t.Fatal(r)
	}
	if n, _ := strconv.Atoi(used[1]); n < 64<<20 || n > 80<<20 {
		t.Errorf("%d bytes are in use, but the program holds 64 MiB", n)
	}
	// amd-smi finds processes by their descriptors.
	r = run(t, "env", "DURING=readlink /proc/$PPID/fd/*; cat /proc/$PPID/fdinfo/*", hip52.build(t, "runtime.hip"), "busy")
	expectMatches(t, r.Stdout, `(?m)^/dev/kfd$`, `drm-pdev:\t0000:e1:00.0\ndrm-memory-vram:\t\d{5} KiB`)
	const device = "/sys/class/drm/card0/device/"
	r = run(t, "sh", "-c", "echo manual >"+device+"power_dpm_force_performance_level; echo 1 >"+device+"pp_dpm_sclk; "+smi+" --showclocks --showperflevel")
	expectMatches(t, r.Stdout, `sclk.*800Mhz`, `Performance Level: manual`)
}
